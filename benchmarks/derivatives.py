"""webtensor against its own targets: the cost of a replay, of a gradient, and of its memory."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks import models
from benchmarks.cases import in_float64
from benchmarks.contestants import HOSTS
from benchmarks.models import Numbers
from benchmarks.process import Worker
from benchmarks.race import check_result, enter, relative, stage
from benchmarks.workers import STENCIL_STEPS

MAX_MICROSECONDS = 10
MAX_GRADIENT_RATIO = 4
#: A square root has 0.5. The pool's size classes alone move a fit by a few hundredths.
MAX_EXPONENT = 0.55
STEP_COUNTS = (25, 100, 400)
#: Whether `checkpoint` is used, and whether `jit` is.
MEMORY_MODES = {
    "without `checkpoint`": (False, False),
    "with `checkpoint`": (True, False),
    "with `checkpoint`, jitted": (True, True),
}


class Model(NamedTuple):
    title: str
    #: Its forms in the webtensor worker are the loss, and then the gradient.
    operation: str
    inputs: Callable[[], list[Numbers]]
    gradient: Callable[..., list[Numbers]]


def _grid() -> list[Numbers]:
    return [np.random.default_rng(0).standard_normal(models.GRID, np.float32)]


MLP = Model("MLP", "mlp", partial(models.network_inputs, models.MLP), models.network_gradient)
CNN = Model("CNN", "cnn", partial(models.network_inputs, models.CNN), models.network_gradient)
STENCIL = Model(
    f"{STENCIL_STEPS}-step stencil",
    "diffusion",
    _grid,
    partial(models.stencil_gradient, steps=STENCIL_STEPS),
)


def gradient_times(
    workers: Sequence[Worker], rounds: int, folder: Path
) -> dict[str, dict[str, tuple[float, float]]]:
    """For each model and host, the best milliseconds for the loss and for its gradient."""
    figures = {}
    for model in (MLP, CNN, STENCIL):
        arrays = model.inputs()
        loss, *gradients = model.gradient(*in_float64(arrays))
        answers = [loss, np.concatenate(gradients, axis=None)]
        inputs, pairs = stage(arrays, folder), {}
        for worker in workers:
            worker.ask("load", operation=model.operation, inputs=inputs, shape=[])
            pairs[worker.name] = [
                enter(worker, form, model.title, answer, folder)
                for form, answer in enumerate(answers)
            ]
        for _ in range(rounds):
            for pair in pairs.values():
                for entry in pair:
                    entry.time_round()
        figures[model.title] = {h: (1000 * f.best, 1000 * g.best) for h, (f, g) in pairs.items()}
    return figures


def replay_times(
    workers: Sequence[Worker], rounds: int, folder: Path
) -> dict[str, dict[str, tuple[float, int]]]:
    """For each program and host, the microseconds in one call and the dispatches that it makes."""
    figures: dict[str, dict[str, tuple[float, int]]] = {}
    for title, model, operation, form, answer in [
        ("MLP step", MLP, "mlp_step", 0, models.trained),
        ("CNN step", CNN, "cnn_step", 0, models.trained),
        (f"gradient of the {STENCIL.title}", STENCIL, "diffusion", 1, _stencil_answer),
    ]:
        arrays = model.inputs()
        inputs, expected = stage(arrays, folder), answer(*in_float64(arrays))
        figures[title] = {}
        for worker in workers:
            worker.ask("load", operation=operation, inputs=inputs, shape=[])
            entry = enter(worker, form, title, expected, folder)
            seconds = worker.ask("time_call", form=form, repetitions=4 * rounds + 1)
            figures[title][worker.name] = (1e6 * seconds, entry.dispatches)
    return figures


def checkpoint_peaks(hosts: Sequence[str], folder: Path) -> dict[tuple[str, str], list[float]]:
    """For each mode and host, the MiB at each step count. A process knows only its highest peak."""
    (start,) = _grid()
    (staged,), output = stage([start], folder), folder / "output.f32"
    answers = {steps: models.stencil_gradient(start, steps)[1] for steps in STEP_COUNTS}
    figures: dict[tuple[str, str], list[float]] = {}
    for mode, (checkpoint, jit) in MEMORY_MODES.items():
        for host in hosts:
            figures[mode, host] = []
            with Worker(host, [*HOSTS[host], "-m", "benchmarks.workers.memory"], folder) as worker:
                for steps, answer in answers.items():
                    settings = {"steps": steps, "checkpoint": checkpoint, "jit": jit}
                    peak = worker.ask("gradient", start=staged, output=relative(output), **settings)
                    check_result(f"{host} {mode}", np.fromfile(output, np.float32), answer)
                    figures[mode, host].append(peak)
    return figures


def _stencil_answer(start: Numbers) -> Numbers:
    return STENCIL.gradient(start)[1]
