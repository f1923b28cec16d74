"""Times one case on every worker, and refuses anything that would not be a fair comparison."""

import math
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.cases import Case, Numbers
from benchmarks.install import ROOT
from benchmarks.process import BenchmarkError, Worker

# Deno takes about 11 ms to notice that the GPU has finished, which is under 4% of this.
BATCH_SECONDS = 0.3
# Every form runs this many rounds. Then a contestant's fastest goes on, while it has time left.
HEATS = 2
# The time that each round adds to that allowance. Only a very slow repetition can use it up.
ALLOWANCE_SECONDS = 2 * BATCH_SECONDS
# Loose enough for float32 in any order of summation; tight enough to see one add in 1000 lost.
TOLERANCE = 1e-4


class WrongResult(BenchmarkError):
    pass


def common_adapter(adapters: Mapping[str, str]) -> str:
    """The fullest description of the one adapter that every contestant named."""
    shortest = min(adapters.values(), key=len)
    # Some follow the device's name with its driver, after a comma or in brackets.
    same = re.compile(rf"{re.escape(shortest)}(, .*| \(.*)?")
    if not shortest or not all(map(same.fullmatch, adapters.values())):
        listing = "".join(f"\n  {name}: {adapter}" for name, adapter in adapters.items())
        raise BenchmarkError(
            f"the contestants are on different adapters:{listing}\n"
            "Hide all but one (with Vulkan, by VK_ICD_FILENAMES), or choose with --contestants."
        )
    return max(adapters.values(), key=len)


def check_result(
    who: str, result: Numbers, expected: Numbers, tolerance: float = TOLERANCE
) -> None:
    if result.size != expected.size:
        raise BenchmarkError(f"{who} gave {result.size} values, not {expected.size}")
    # Cancellation leaves some values near zero, with the absolute error of a typical one.
    allowed = tolerance * (np.abs(expected) + np.sqrt(np.mean(np.square(expected))))
    wrong = ~(np.abs(result.reshape(expected.shape) - expected) <= allowed)
    if wrong.any():
        raise WrongResult(f"{who} got {wrong.sum()} of {wrong.size} values wrong")


def check_work(who: str, dispatches: int | None, fallbacks: int, limit: int | None) -> None:
    if fallbacks:
        raise BenchmarkError(f"{who} fell back to the CPU")
    if dispatches == 0:
        raise BenchmarkError(f"{who} dispatched nothing when asked to repeat the work")
    if dispatches and limit and dispatches > limit:
        raise BenchmarkError(f"{who} took {dispatches} dispatches; the limit is {limit}")


@dataclass
class Entry:
    """One form in which one contestant computes the case."""

    worker: Worker
    form: int
    label: str
    output: Path
    expected: Numbers
    dispatches: int
    repetitions: int = 1
    best: float = math.inf
    spent: float = 0

    def time_batch(self) -> float:
        """Runs a batch, checks its last result, and gives the seconds that it took."""
        seconds: float = self.worker.ask(
            "time", form=self.form, repetitions=self.repetitions, output=relative(self.output)
        )
        check_result(self.label, np.fromfile(self.output, np.float32), self.expected)
        return seconds

    def size_batch(self) -> None:
        """Scales the batch from trials long enough for the final wait not to dominate."""
        while (seconds := self.time_batch()) < BATCH_SECONDS / 5:
            self.repetitions *= 4
        self.repetitions = math.ceil(self.repetitions * BATCH_SECONDS / seconds)

    def time_round(self) -> None:
        seconds = self.time_batch()
        self.spent += seconds
        self.best = min(self.best, seconds / self.repetitions)
        # A trial that was disturbed leaves the batch too short.
        self.repetitions = max(self.repetitions, math.ceil(BATCH_SECONDS / self.best))


def stage(arrays: list[Numbers], folder: Path) -> list[dict[str, object]]:
    """Writes the inputs where workers can load them."""
    inputs: list[dict[str, object]] = []
    for index, array in enumerate(arrays):
        array.tofile(path := folder / f"input{index}.bin")
        inputs.append({"path": relative(path), "shape": array.shape, "dtype": array.dtype.name})
    return inputs


def enter(
    worker: Worker, form: int, case: str, expected: Numbers, folder: Path, limit: int | None = None
) -> Entry:
    """Readies a form that the worker has loaded: compiled, checked, and with its batch sized."""
    label, work = f"{worker.name} on {case}", worker.ask("warm_up", form=form)
    check_work(label, **work, limit=limit)
    entry = Entry(worker, form, label, folder / "output.f32", expected, work["dispatches"])
    entry.size_batch()
    return entry


def race(
    case: Case, workers: Sequence[Worker], subjects: set[str], rounds: int, folder: Path
) -> dict[str, float]:
    """Each worker's best time for one repetition, in milliseconds, if it has the operation."""
    arrays = case.inputs()
    expected = case.reference(arrays)
    inputs = stage(arrays, folder)

    entries = []
    for worker in workers:
        forms = worker.ask("load", operation=case.operation, inputs=inputs, shape=expected.shape)
        if not forms and worker.name in subjects:
            raise BenchmarkError(f"{worker.name} has no {case.operation}")
        limit = case.max_dispatches if worker.name in subjects else None
        wrong = []
        for form in range(forms):
            try:
                entries.append(enter(worker, form, case.name, expected, folder, limit))
            except WrongResult as error:
                # ONNX Runtime's fused prefill is wrong on lavapipe; its other forms are right.
                wrong.append(form)
                if worker.name in subjects or len(wrong) == forms:
                    raise
                print(f"Leaving out form {form}: {error}", flush=True)

    best = {entry.worker.name: math.inf for entry in entries}
    for done in range(1, rounds + 1):
        for entry in entries:
            entry.time_round()
            best[entry.worker.name] = min(best[entry.worker.name], entry.best)
        if done >= HEATS:
            allowance = rounds * ALLOWANCE_SECONDS
            entries = [e for e in entries if e.best == best[e.worker.name] and e.spent < allowance]
        entries = entries[1:] + entries[:1]
    return {name: 1000 * seconds for name, seconds in best.items()}


def relative(path: Path) -> str:
    """Pyodide sees the current folder and nothing else of the disk."""
    return os.path.relpath(path, ROOT)
