"""webtensor's forms of the programs in benchmarks/models.py."""

from collections.abc import Callable
from functools import partial
from math import isqrt
from typing import Any

import webtensor as wt
from benchmarks.workers import LEARNING_RATE, STENCIL_STEPS
from benchmarks.workers.serve import Data, Training
from webtensor import nn


def mlp() -> nn.Module:
    return nn.Sequential(nn.Linear(784, 256), nn.ReLU(), nn.Linear(256, 10))


def cnn() -> nn.Module:
    return nn.Sequential(
        *(nn.Conv2d(1, 16, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(16, 32, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Flatten(), nn.Linear(1568, 10)),
    )


def loss(model: nn.Module, x: wt.Array, labels: wt.Array) -> wt.Array:
    return nn.cross_entropy(model(x), labels)


def diffuse(u: wt.Array, steps: int) -> wt.Array:
    u = u.copy()
    for _ in range(steps):
        c = u[1:-1, 1:-1]
        around = u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]
        u[1:-1, 1:-1] = 0.2 * (c + around) - 0.01 * c * c * c
    return u


def energy(u: wt.Array, steps: int = STENCIL_STEPS, checkpoint: bool = False) -> wt.Array:
    """With `checkpoint`, the steps are a square number."""
    if checkpoint:
        segment = wt.checkpoint(partial(diffuse, steps=isqrt(steps)))
        for _ in range(isqrt(steps)):
            u = segment(u)
    else:
        u = diffuse(u, steps)
    return wt.square(u[1:-1, 1:-1]).sum()


def training(network: Callable[[], nn.Module], inputs: list[Data]) -> list[Callable[[], Any]]:
    model, batch = network(), _uploaded(inputs[:2])
    optimiser = wt.optim.SGD(model, LEARNING_RATE)

    def step(x: wt.Array, labels: wt.Array) -> wt.Array:
        value, gradients = wt.value_and_grad(loss)(model, x, labels)
        optimiser.step(gradients)
        return value

    restart = partial(_assign, model, inputs[2:])
    restart()
    return [Training(_replay(step, *batch), restart, lambda: list(model.parameters()))]


def passes(network: Callable[[], nn.Module], inputs: list[Data]) -> list[Callable[[], Any]]:
    model, batch = network(), _uploaded(inputs[:2])
    _assign(model, inputs[2:])
    return [_replay(partial(each, model), *batch) for each in (loss, wt.grad(loss))]


def diffusion(inputs: list[Data]) -> list[Callable[[], Any]]:
    return [_replay(each, *_uploaded(inputs)) for each in (energy, wt.grad(energy))]


PROGRAMS: dict[str, Callable[[list[Data]], list[Callable[[], Any]]]] = {
    "mlp_step": partial(training, mlp),
    "cnn_step": partial(training, cnn),
    "mlp": partial(passes, mlp),
    "cnn": partial(passes, cnn),
    "diffusion": diffusion,
}


def _replay(function: Callable[..., Any], *arguments: wt.Array) -> Callable[[], Any]:
    """A jitted call submits its work, so it needs no `eval`."""
    return partial(wt.jit(function), *arguments)


def _uploaded(inputs: list[Data]) -> list[wt.Array]:
    arrays = [wt.asarray(x) for x in inputs]
    wt.synchronize(*arrays)
    return arrays


def _assign(model: nn.Module, weights: list[Data]) -> None:
    for parameter, values in zip(model.parameters(), weights, strict=True):
        parameter[...] = values
    wt.synchronize(*model.parameters())
