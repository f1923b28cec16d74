"""webtensor, on the desktop or under Deno. Outside `learning`, each repetition builds its graph."""

import platform
import sys
from collections.abc import Callable
from importlib.metadata import version

import numpy as np

import webtensor as wt
from benchmarks.workers.learning import PROGRAMS
from benchmarks.workers.serve import Data, Library, compete

Step = Callable[[], wt.Array]


def adds(x: wt.Array, b: wt.Array) -> wt.Array:
    for _ in range(1000):
        x = x + b
    return x


def relax(u: wt.Array, steps: int) -> wt.Array:
    for _ in range(steps):
        u[1:-1, 1:-1] = 0.2 * (
            u[1:-1, 1:-1] + u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]
        )
    return u


OPERATIONS: dict[str, Callable[..., wt.Array]] = {
    "matmul": lambda a, b: a @ b,
    "matmul_transposed": lambda x, w: x @ w.T,
    "softmax": lambda x: wt.nn.softmax(x, axis=-1),
    "sum": lambda x: x.sum(),
    "sum_axis0": lambda x: x.sum(axis=0),
    "sum_axis1": lambda x: x.sum(axis=1),
    "gelu": lambda x, a, b: wt.nn.gelu(x * a + b, approximate="tanh"),
    "adds": adds,
    "sort": lambda x: wt.sort(x),
    "cumsum": lambda x: wt.cumsum(x),
    "fft2": lambda x: wt.fft.fft2(x),
    "gather": lambda table, rows: table[rows],
    "stencil": lambda x: relax(x.copy(), 100),
    "attention": lambda q, k, v: wt.nn.attention(q, k, v, causal=True),
    "attention_decode": lambda q, k, v: wt.nn.attention(q, k, v, causal=True),
}


def host() -> str:
    if sys.platform == "emscripten":
        import js
        import pyodide

        return f"Deno {js.Deno.version.deno} and Pyodide {pyodide.__version__}"
    return f"wgpu {version('wgpu')} and Python {platform.python_version()}"


class Webtensor(Library[wt.Array]):
    def describe(self) -> dict[str, str]:
        release = f"webtensor {version('webtensor')} on {host()}"
        return {"adapter": str(wt.info().gpu), "version": release}

    def steps(self, operation: str, inputs: list[Data], shape: list[int]) -> list[Step]:
        if operation in PROGRAMS:
            return PROGRAMS[operation](inputs)
        function = OPERATIONS[operation]
        arrays = [wt.asarray(x) for x in inputs]
        wt.synchronize(*arrays)

        def step() -> wt.Array:
            result = function(*arrays)
            wt.eval(result)
            return result

        return [step]

    def wait(self, result: wt.Array) -> None:
        wt.synchronize(*wt.tree.leaves(result))

    def read(self, result: wt.Array) -> Data:
        return np.concatenate([x.numpy() for x in wt.tree.leaves(result)], axis=None)

    def count(self, step: Step) -> tuple[int, int]:
        with wt.profile() as profile:
            self.wait(step())
        return len(profile.dispatches), len(profile.fallbacks)


if __name__ == "__main__":
    wt.use("webgpu")
    compete(Webtensor())
