"""The request loop and the stopwatch that every Python contestant shares; js/serve.ts is its twin.

A request is a line of JSON, `[name, arguments]`. Arrays travel as files of raw values.
"""

import gc
import json
import statistics
import sys
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from benchmarks.workers import CHECKED_STEPS, REPLY

Result = TypeVar("Result")
Data = NDArray[Any]


def serve(handlers: Mapping[str, Callable[..., object]]) -> None:
    while line := sys.stdin.readline():
        request, arguments = json.loads(line)
        print(f"\n{REPLY}{json.dumps(handlers[request](**arguments))}", flush=True)


def load(file: Mapping[str, Any]) -> Data:
    return np.fromfile(file["path"], file["dtype"]).reshape(file["shape"])


@dataclass
class Training(Generic[Result]):
    """A step that gives the loss and changes the weights, which `restart` puts back."""

    step: Callable[[], Result]
    restart: Callable[[], object]
    weights: Callable[[], list[Result]]

    def __call__(self) -> Result:
        return self.step()


class Library(ABC, Generic[Result]):
    """What a contestant supplies. A step submits one repetition to the GPU and does not wait."""

    @abstractmethod
    def describe(self) -> dict[str, str]:
        """Its `adapter` and its `version`."""

    @abstractmethod
    def steps(
        self, operation: str, inputs: list[Data], shape: list[int]
    ) -> list[Callable[[], Result]]:
        """Uploads the inputs, and gives a step for each form that might be the fastest.

        A library that cannot run the operation on the GPU gives none.
        """

    @abstractmethod
    def wait(self, result: Result) -> None:
        """Returns when everything submitted has run."""

    @abstractmethod
    def read(self, result: Result) -> Data: ...

    def count(self, step: Callable[[], Result]) -> tuple[int | None, int]:
        """Runs a step, and gives its dispatches (None where unknown) and CPU fallbacks."""
        self.wait(step())
        return None, 0


class Stopwatch(Generic[Result]):
    def __init__(self, library: Library[Result]) -> None:
        self.library = library
        self.steps: list[Callable[[], Result]] = []

    def load(self, operation: str, inputs: list[dict[str, Any]], shape: list[int]) -> int:
        self.steps = []
        gc.collect()
        self.steps = self.library.steps(operation, list(map(load, inputs)), shape)
        return len(self.steps)

    def warm_up(self, form: int) -> dict[str, int | None]:
        # The first call compiles. The second shows whether a repetition really does the work.
        counts = [self.library.count(self.steps[form]) for _ in range(2)]
        return {"dispatches": counts[-1][0], "fallbacks": sum(count[1] for count in counts)}

    def time(self, form: int, repetitions: int, output: str) -> float:
        step = self.steps[form]
        start = time.perf_counter()
        for _ in range(repetitions - 1):
            step()
        result = step()
        self.library.wait(result)
        seconds = time.perf_counter() - start
        with open(output, "wb") as file:
            for part in self._retrained(step) if isinstance(step, Training) else [result]:
                file.write(self.library.read(part).tobytes())
        return seconds

    def time_call(self, form: int, repetitions: int) -> float:
        """The median time in a call itself. The GPU is idle before each, so none waits for it."""
        seconds = []
        for _ in range(repetitions):
            start = time.perf_counter()
            result = self.steps[form]()
            seconds.append(time.perf_counter() - start)
            self.library.wait(result)
        return statistics.median(seconds)

    def _retrained(self, training: Training[Result]) -> list[Result]:
        """Over a whole batch of steps, float32 would drift from any reference."""
        training.restart()
        for _ in range(CHECKED_STEPS):
            loss = training()
        return [loss, *training.weights()]


def compete(library: Library[Result]) -> None:
    watch = Stopwatch(library)
    handlers: dict[str, Callable[..., object]] = {
        "describe": library.describe,
        "load": watch.load,
        "warm_up": watch.warm_up,
        "time": watch.time,
        "time_call": watch.time_call,
    }
    serve(handlers)
