"""The device `cpu` and plain NumPy in one process: form 0 is NumPy's, and form 1 webtensor's."""

import math
import tracemalloc
from collections.abc import Callable
from typing import Any

import numpy as np

import webtensor as wt
from benchmarks.workers.serve import Data, Library, Stopwatch, load, serve
from benchmarks.workers.webtensor import OPERATIONS
from webtensor.backends.cpu import threads
from webtensor.graph import simd


def softmax(x: Data) -> Data:
    powers = np.exp(x - x.max(axis=-1, keepdims=True))
    return np.asarray(powers / powers.sum(axis=-1, keepdims=True))


def gelu(x: Data, a: Data, b: Data) -> Data:
    """With Python's floats, which keep it in float32, and without `**`, which is slow."""
    y = x * a + b
    return np.asarray(0.5 * y * (1 + np.tanh(math.sqrt(2 / math.pi) * (y + 0.044715 * y * y * y))))


PLAIN: dict[str, Callable[..., Data]] = {"softmax": softmax, "gelu": gelu, "matmul": np.matmul}


class OnTheCpu(Library[Any]):
    def describe(self) -> dict[str, Any]:
        return {"numpy": np.__version__, "threads": str(threads.count()), "simd": simd.AVAILABLE}

    def steps(self, operation: str, inputs: list[Data], shape: list[int]) -> list[Any]:
        arrays = [wt.asarray(x, device="cpu") for x in inputs]

        def ours() -> wt.Array:
            result = OPERATIONS[operation](*arrays)
            wt.eval(result)
            return result

        return [lambda: PLAIN[operation](*inputs), ours]

    def wait(self, result: Any) -> None:
        """Work on the CPU has ended when its call returns."""

    def read(self, result: Any) -> Data:
        return np.asarray(result)


def peak(operation: str, inputs: list[dict[str, Any]], form: int) -> float:
    """The most MiB that a first call allocates, with its result."""
    step = OnTheCpu().steps(operation, list(map(load, inputs)), [])[form]
    tracemalloc.start()
    step()
    return tracemalloc.get_traced_memory()[1] / 2**20


if __name__ == "__main__":
    watch = Stopwatch(OnTheCpu())
    handlers: dict[str, Callable[..., object]] = {
        "describe": watch.library.describe,
        "load": watch.load,
        "warm_up": watch.warm_up,
        "time": watch.time,
        "peak": peak,
    }
    serve(handlers)
