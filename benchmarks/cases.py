"""What is timed: each case's inputs, its answer in float64, and its target.

A new case is an entry here. If its operation is new too, each worker needs a line for that.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating]

M = 1 << 20


def softmax(x: Floats) -> Floats:
    exponentials = np.exp(x - x.max(axis=-1, keepdims=True))
    return np.asarray(exponentials / exponentials.sum(axis=-1, keepdims=True))


def gelu(x: Floats) -> Floats:
    return np.asarray(x / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x * x * x))))


REFERENCES: dict[str, Callable[..., Floats]] = {
    "matmul": lambda a, b: a @ b,
    "matmul_transposed": lambda x, w: x @ w.T,
    "softmax": softmax,
    "sum": lambda x: x.sum(),
    "sum_axis0": lambda x: x.sum(axis=0),
    "sum_axis1": lambda x: x.sum(axis=1),
    "gelu": lambda x, a, b: gelu(x * a + b),
    "adds": lambda x, b: x + 1000 * b,
}


@dataclass(frozen=True)
class Target:
    """How many times faster than the fastest peer webtensor should be."""

    ratio: float
    javascript_only: bool = False


@dataclass(frozen=True)
class Case:
    name: str
    title: str
    operation: str
    shapes: list[tuple[int, ...]]
    target: Target
    deno_target: Target | None = None
    max_dispatches: int | None = None

    def inputs(self) -> list[Floats]:
        random = np.random.default_rng(0)
        return [random.standard_normal(shape, dtype=np.float32) for shape in self.shapes]

    def reference(self, inputs: list[Floats]) -> Floats:
        return np.asarray(REFERENCES[self.operation](*(x.astype(np.float64) for x in inputs)))


# fmt: off
CASES = [
    Case("matmul", "matmul 1024³", "matmul", [(1024, 1024)] * 2, Target(2)),
    Case("matmul-odd", "matmul 1000x777x1111", "matmul", [(1000, 777), (777, 1111)], Target(1.5)),
    Case("matmul-batch", "matmul 64 of 128³", "matmul", [(64, 128, 128)] * 2, Target(1.5)),
    Case("matvec-t", "`x @ W.T`, 4096²", "matmul_transposed", [(1, 4096), (4096, 4096)], Target(2)),
    Case("matvec", "`x @ W`, 4096²", "matmul", [(1, 4096), (4096, 4096)], Target(1)),
    Case("softmax", "softmax 4096x1024", "softmax", [(4096, 1024)], Target(2)),
    Case("sum", "sum of 4M", "sum", [(4 * M,)], Target(2.5)),
    Case("sum-axis0", "sum of 2048², axis 0", "sum_axis0", [(2048, 2048)], Target(1.5)),
    Case("sum-axis1", "sum of 2048², axis 1", "sum_axis1", [(2048, 2048)], Target(1.5)),
    Case("gelu", "`gelu(x*a+b)` on 4M", "gelu", [(4 * M,)] * 3, Target(1), max_dispatches=1),
    Case("adds", "1000 dependent adds on 16", "adds", [(16,)] * 2, Target(1),
         deno_target=Target(2, javascript_only=True)),
]
# fmt: on
