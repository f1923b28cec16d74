"""The request loop and the stopwatch that every Python contestant shares; js/serve.ts is its twin.

A request is a line of JSON, `[name, arguments]`. Arrays travel as files of raw values.
"""

import gc
import json
import sys
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from benchmarks.workers import REPLY

Result = TypeVar("Result")
Data = NDArray[Any]


def serve(handlers: Mapping[str, Callable[..., object]]) -> None:
    while line := sys.stdin.readline():
        request, arguments = json.loads(line)
        print(f"\n{REPLY}{json.dumps(handlers[request](**arguments))}", flush=True)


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
        arrays = [np.fromfile(x["path"], x["dtype"]).reshape(x["shape"]) for x in inputs]
        self.steps = self.library.steps(operation, arrays, shape)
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
            file.write(self.library.read(result).tobytes())
        return seconds


def compete(library: Library[Result]) -> None:
    watch = Stopwatch(library)
    handlers: dict[str, Callable[..., object]] = {
        "describe": library.describe,
        "load": watch.load,
        "warm_up": watch.warm_up,
        "time": watch.time,
    }
    serve(handlers)
