"""What is timed: each case's inputs, its answer in float64, and its target.

A new case is an entry here. If its operation is new too, each worker needs a line for that.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from benchmarks import models
from benchmarks.models import Numbers

M = 1 << 20


def softmax(x: Numbers) -> Numbers:
    exponentials = np.exp(x - x.max(axis=-1, keepdims=True))
    return np.asarray(exponentials / exponentials.sum(axis=-1, keepdims=True))


def gelu(x: Numbers) -> Numbers:
    return np.asarray(x / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x * x * x))))


def attention(q: Numbers, k: Numbers, v: Numbers) -> Numbers:
    """Causal and grouped-query, on [batch, heads, tokens, dim]. The last query sees every key."""
    k, v = (np.repeat(x, q.shape[1] // x.shape[1], axis=1) for x in (k, v))
    rows, columns = q.shape[2], k.shape[2]
    scores = q @ k.mT / np.sqrt(q.shape[3])
    return softmax(np.where(np.tri(rows, columns, columns - rows), scores, -np.inf)) @ v


def stencil(x: Numbers) -> Numbers:
    u = x.copy()
    for _ in range(100):
        u[1:-1, 1:-1] = 0.2 * (
            u[1:-1, 1:-1] + u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]
        )
    return u


REFERENCES: dict[str, Callable[..., Numbers]] = {
    "matmul": lambda a, b: a @ b,
    "matmul_transposed": lambda x, w: x @ w.T,
    "softmax": softmax,
    "sum": lambda x: x.sum(),
    "sum_axis0": lambda x: x.sum(axis=0),
    "sum_axis1": lambda x: x.sum(axis=1),
    "gelu": lambda x, a, b: gelu(x * a + b),
    "adds": lambda x, b: x + 1000 * b,
    "sort": np.sort,
    "cumsum": np.cumsum,
    "fft2": np.fft.fft2,
    "gather": lambda table, rows: table[rows],
    "stencil": stencil,
    "attention": attention,
    "attention_decode": attention,
    "mlp_step": models.trained,
    "cnn_step": models.trained,
}


def in_float64(inputs: list[Numbers]) -> list[Numbers]:
    return [x if x.dtype.kind == "i" else x * np.float64(1) for x in inputs]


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
    #: Of the last input. One of int32 holds row numbers of the first.
    dtype: str = "float32"

    def inputs(self) -> list[Numbers]:
        random = np.random.default_rng(0)
        arrays = [random.standard_normal(shape, dtype=np.float32) for shape in self.shapes]
        if self.dtype == "int32":
            arrays[-1] = random.integers(len(arrays[0]), size=self.shapes[-1], dtype=np.int32)
        elif self.dtype == "complex64":
            arrays[-1] = arrays[-1] + 1j * random.standard_normal(self.shapes[-1], np.float32)
        return arrays

    def reference(self, inputs: list[Numbers]) -> Numbers:
        """A complex answer has its two parts along a last axis."""
        answer = np.asarray(REFERENCES[self.operation](*in_float64(inputs)))
        return np.stack([answer.real, answer.imag], -1) if answer.dtype.kind == "c" else answer


class TrainingCase(Case):
    def inputs(self) -> list[Numbers]:
        return models.network_inputs(self.shapes)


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
    Case("sort", "sort of 1M", "sort", [(M,)], Target(1.5)),
    Case("cumsum", "cumsum of 4M", "cumsum", [(4 * M,)], Target(1.5)),
    Case("fft2", "2-D FFT of 1024²", "fft2", [(1024, 1024)], Target(1.5), dtype="complex64"),
    Case("gather", "gather of 64K rows of 256", "gather", [(1 << 16, 256), (1 << 16,)], Target(1.5),
         dtype="int32"),
    # Two dispatches for each step, and one to copy the input.
    Case("stencil", "100 stencil steps on 1024²", "stencil", [(1024, 1024)], Target(1.5),
         max_dispatches=201),
    TrainingCase("mlp-step", "MLP step 784-256-10, batch 128", "mlp_step", models.MLP, Target(1.5)),
    TrainingCase("cnn-step", "CNN step, batch 64 of 28x28", "cnn_step", models.CNN, Target(2)),
    Case("causal", "causal attention, 8 heads x 512 x 64", "attention", [(1, 8, 512, 64)] * 3,
         Target(4)),
    Case("gqa-decode", "grouped-query decode, 32 over 8 heads x 128, 4,096 keys",
         "attention_decode", [(1, 32, 1, 128), *[(1, 8, 4096, 128)] * 2], Target(2)),
]
# fmt: on
