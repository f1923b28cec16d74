"""Matrix factorisations and what comes of them, computed by NumPy's LAPACK.

A node has one value, so a factorisation with several results packs them end to end in a vector.
"""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from typing import Any, ClassVar, Literal, TypeAlias

import numpy as np
from numpy.linalg import LinAlgError

from webtensor.graph import functions
from webtensor.graph.dtypes import COMPLEX64, DType, HostArray
from webtensor.graph.movement import strided
from webtensor.graph.node import Node, apply
from webtensor.graph.primitive import Primitive, compute
from webtensor.graph.view import Shape, broadcast_shapes, contiguous

Results: TypeAlias = list[tuple[Shape, DType]]


class Factorisation(Primitive):
    """A function of stacks of matrices, of one single- or double-precision dtype."""

    obstacle: ClassVar[str] = "matrix factorisations have no GPU kernels, and use LAPACK"

    @abstractmethod
    def results(self, *operands: Node) -> Results:
        """The shape and dtype of each result. Raises what NumPy would for the wrong shapes."""

    @abstractmethod
    def lapack(self, *operands: HostArray) -> Sequence[Any]:
        """Each result."""

    def infer(self, *operands: Node) -> tuple[Shape, DType]:
        results = self.results(*operands)
        if len(results) == 1:
            return results[0]
        shapes, dtypes = zip(*results, strict=True)
        return (sum(map(prod, shapes)),), np.result_type(*dtypes)

    def numpy(self, *operands: HostArray) -> HostArray:
        values = self.lapack(*operands)
        return np.asarray(values[0]) if len(values) == 1 else np.concatenate(values, axis=None)

    def runs_on_gpu(self, *dtypes: DType) -> bool:
        return False

    def work(self, result: Shape, *operands: Shape) -> int:
        """None that could count towards a choice of device."""
        return 0

    def matrices(self, a: Node, square: bool = False) -> tuple[Shape, int, int]:
        """The shape of the stack, and the numbers of rows and columns."""
        return matrix_shape(self.name, a.shape, square)


@dataclass(frozen=True)
class Cholesky(Factorisation):
    upper: bool

    name = "cholesky"

    def results(self, *operands: Node) -> Results:
        (a,) = operands
        self.matrices(a, square=True)
        return [(a.shape, a.dtype)]

    def lapack(self, *operands: HostArray) -> Sequence[Any]:
        return [np.linalg.cholesky(operands[0], upper=self.upper)]


@dataclass(frozen=True)
class Qr(Factorisation):
    mode: Literal["reduced", "complete", "r"]

    name = "qr"

    def results(self, *operands: Node) -> Results:
        (a,) = operands
        stack, m, n = self.matrices(a)
        k = m if self.mode == "complete" else min(m, n)
        q, r = ((*stack, m, k), a.dtype), ((*stack, k, n), a.dtype)
        return [r] if self.mode == "r" else [q, r]

    def lapack(self, *operands: HostArray) -> Sequence[Any]:
        factors: Any = np.linalg.qr(operands[0], self.mode)
        return [factors] if self.mode == "r" else list(factors)


@dataclass(frozen=True)
class Svd(Factorisation):
    vectors: bool
    full: bool = False
    hermitian: bool = False

    name = "svd"

    def results(self, *operands: Node) -> Results:
        (a,) = operands
        stack, m, n = self.matrices(a, square=self.hermitian)
        k = min(m, n)
        values = (*stack, k), _real(a.dtype)
        left, right = (m, n) if self.full else (k, k)
        u, vh = ((*stack, m, left), a.dtype), ((*stack, right, n), a.dtype)
        return [u, values, vh] if self.vectors else [values]

    def lapack(self, *operands: HostArray) -> Sequence[Any]:
        if self.vectors:
            return np.linalg.svd(operands[0], self.full, True, self.hermitian)
        return [np.linalg.svd(operands[0], compute_uv=False, hermitian=self.hermitian)]


@dataclass(frozen=True)
class Eigh(Factorisation):
    vectors: bool
    triangle: Literal["L", "U"]

    name = "eigh"

    def results(self, *operands: Node) -> Results:
        (a,) = operands
        self.matrices(a, square=True)
        values = a.shape[:-1], _real(a.dtype)
        return [values, (a.shape, a.dtype)] if self.vectors else [values]

    def lapack(self, *operands: HostArray) -> Sequence[Any]:
        if self.vectors:
            return np.linalg.eigh(operands[0], self.triangle)
        return [np.linalg.eigvalsh(operands[0], self.triangle)]


@dataclass(frozen=True)
class Eig(Factorisation):
    """Always complex, so that the dtype does not depend on the values."""

    vectors: bool

    name = "eig"

    def results(self, *operands: Node) -> Results:
        (a,) = operands
        self.matrices(a, square=True)
        dtype = np.result_type(a.dtype, COMPLEX64)
        values = a.shape[:-1], dtype
        return [values, (a.shape, dtype)] if self.vectors else [values]

    def lapack(self, *operands: HostArray) -> Sequence[Any]:
        (a,) = operands
        found = np.linalg.eig(a) if self.vectors else [np.linalg.eigvals(a)]
        return [each.astype(np.result_type(a.dtype, COMPLEX64)) for each in found]


@dataclass(frozen=True)
class Det(Factorisation):
    name = "det"

    def results(self, *operands: Node) -> Results:
        (a,) = operands
        return [(self.matrices(a, square=True)[0], a.dtype)]

    def lapack(self, *operands: HostArray) -> Sequence[Any]:
        return [np.linalg.det(operands[0])]


@dataclass(frozen=True)
class Slogdet(Factorisation):
    name = "slogdet"

    def results(self, *operands: Node) -> Results:
        (a,) = operands
        stack = self.matrices(a, square=True)[0]
        return [(stack, a.dtype), (stack, _real(a.dtype))]

    def lapack(self, *operands: HostArray) -> Sequence[Any]:
        return np.linalg.slogdet(operands[0])


@dataclass(frozen=True)
class Inverse(Factorisation):
    name = "inv"

    def results(self, *operands: Node) -> Results:
        (a,) = operands
        self.matrices(a, square=True)
        return [(a.shape, a.dtype)]

    def lapack(self, *operands: HostArray) -> Sequence[Any]:
        return [np.linalg.inv(operands[0])]


@dataclass(frozen=True)
class Condition(Factorisation):
    """Infinite for a singular matrix, where `Inverse` would raise."""

    norm: Any

    name = "cond"

    def results(self, *operands: Node) -> Results:
        (a,) = operands
        if not prod(a.shape[-2:]):
            raise LinAlgError("cond is not defined on empty arrays")
        return [(self.matrices(a, square=self.norm not in (None, 2, -2))[0], _real(a.dtype))]

    def lapack(self, *operands: HostArray) -> Sequence[Any]:
        (a,) = operands
        return [np.real(np.linalg.cond(a, self.norm)).astype(_real(a.dtype))]


@dataclass(frozen=True)
class Solve(Factorisation):
    """The second operand is one vector, or a stack of matrices."""

    name = "solve"

    def results(self, *operands: Node) -> Results:
        a, b = operands
        stack, _, n = self.matrices(a, square=True)
        if b.shape[-2:][:1] != (n,):
            raise ValueError(f"solve: shapes {a.shape} and {b.shape} do not align")
        return [((*broadcast_shapes(self.name, stack, b.shape[:-2]), *b.shape[-2:]), a.dtype)]

    def lapack(self, *operands: HostArray) -> Sequence[Any]:
        return [np.linalg.solve(operands[0], operands[1])]


@dataclass(frozen=True)
class LeastSquares(Factorisation):
    """The solution, the residuals (zeros where LAPACK has none), the rank and singular values."""

    cutoff: float | None

    name = "lstsq"

    def results(self, *operands: Node) -> Results:
        a, b = operands
        if a.ndim != 2 or b.ndim not in (1, 2) or a.shape[0] != b.shape[0]:
            raise LinAlgError(f"lstsq: incompatible dimensions {a.shape} and {b.shape}")
        real_shapes = [(prod(b.shape[1:]),), (), (min(a.shape),)]
        return [((a.shape[1], *b.shape[1:]), a.dtype), *((x, _real(a.dtype)) for x in real_shapes)]

    def lapack(self, *operands: HostArray) -> Sequence[Any]:
        a, b = operands
        x, residuals, rank, values = np.linalg.lstsq(a, b, self.cutoff)
        return [x, np.resize(residuals, prod(b.shape[1:])), np.array(rank, values.dtype), values]


def matrix_shape(name: str, shape: Shape, square: bool = False) -> tuple[Shape, int, int]:
    """The shape of a stack of matrices, and their numbers of rows and columns."""
    if len(shape) < 2:
        raise LinAlgError(f"{name}: the array must be at least two-dimensional, not {shape}")
    if square and shape[-1] != shape[-2]:
        raise LinAlgError(f"{name}: the last two dimensions must be square, not {shape}")
    return shape[:-2], shape[-2], shape[-1]


def unpack(packed: Node, results: Results) -> list[Node]:
    """Each result of an evaluated factorisation, in host memory of its own."""
    if len(results) == 1:
        return [packed]
    parts, start = [], 0
    for shape, dtype in results:
        part = _settled(strided(packed, contiguous(shape)._replace(offset=start)))
        parts.append(part if dtype == packed.dtype else _settled(apply(functions.real, part)))
        start += prod(shape)
    return parts


def _settled(node: Node) -> Node:
    if node.op is not None:
        node.settle(compute(node).copy())
    return node


def _real(dtype: DType) -> DType:
    return np.finfo(dtype).dtype
