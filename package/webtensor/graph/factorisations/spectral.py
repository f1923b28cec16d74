"""Eigenvalues, singular values and their vectors.

A complex vector is fixed only up to its phase. Its derivative is that of a vector whose phase
does not drift, which is right for any function that does not depend on the phase.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from webtensor.graph.dtypes import COMPLEX64, HostArray
from webtensor.graph.elementwise import Elementwise, where
from webtensor.graph.factorisations.base import Factorisation, Results, real_dtype
from webtensor.graph.factorisations.matrices import (
    adjoint,
    as_column,
    as_row,
    conjugate,
    hermitian_part,
    leading,
    on_diagonal,
    real_part,
    total,
)
from webtensor.graph.factorisations.square import Inverse
from webtensor.graph.matmul import matmul, transposed
from webtensor.graph.movement import filled
from webtensor.graph.node import Node, apply
from webtensor.graph.primitive import Tangents

#: Division in which 0 / 0 is 0, so that vectors with equal values matter only if they are used.
_over: Elementwise = Elementwise(
    "divide_unless_zero",
    lambda x, y: np.where(x == 0, x, x / y),
    {
        "f32": "opaque(select(divide_f32({x}, {y}), 0.0, equal_f32({x}, 0.0)))",
        "c64": "opaque_c64(select(divide_c64({x}, {y}), vec2(0.0), equal_c64({x}, vec2(0.0))))",
    },
    cost=50,
    complex_cost=180,
    typed_like=np.divide,
    derivative=(lambda g, y: _over(g, y), lambda g, y, out: -_over(g * out, y)),
)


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
        values = (*stack, k), real_dtype(a.dtype)
        left, right = (m, n) if self.full else (k, k)
        u, vh = ((*stack, m, left), a.dtype), ((*stack, right, n), a.dtype)
        return [u, values, vh] if self.vectors else [values]

    def lapack(self, *operands: HostArray) -> Sequence[Any]:
        if self.vectors:
            return np.linalg.svd(operands[0], self.full, True, self.hermitian)
        return [np.linalg.svd(operands[0], compute_uv=False, hermitian=self.hermitian)]

    def tangent(self, index: int, tangents: Tangents, found: Node, *operands: Node) -> Node | None:
        (a,), (t,) = operands, filled(tangents, operands)
        _, m, n = self.matrices(a)
        k, of_values = min(m, n), index == 1 or not self.vectors
        t = hermitian_part(t) if self.hermitian else t
        if self.full and not of_values and (m if index == 0 else n) > k:
            raise NotImplementedError(
                "svd: the longer singular vectors of a matrix that is not square have no "
                "derivative with full_matrices=True; pass full_matrices=False"
            )
        again = not self.vectors or (of_values and self.full and m != n)
        u, s, vh = Svd(True, False, self.hermitian)(a) if again else self.unpack(found, a)
        u, v = leading(u, m, k), adjoint(leading(vh, k, n))
        if of_values:
            return real_part(total(conjugate(u) * matmul(t, v), -2))
        if index == 0:
            return _left_vectors(t, u, s, v)
        return adjoint(_left_vectors(adjoint(t), v, s, u))


@dataclass(frozen=True)
class Eigh(Factorisation):
    vectors: bool
    triangle: Literal["L", "U"]

    name = "eigh"

    def results(self, *operands: Node) -> Results:
        (a,) = operands
        self.matrices(a, square=True)
        values = a.shape[:-1], real_dtype(a.dtype)
        return [values, (a.shape, a.dtype)] if self.vectors else [values]

    def lapack(self, *operands: HostArray) -> Sequence[Any]:
        if self.vectors:
            return np.linalg.eigh(operands[0], self.triangle)
        return [np.linalg.eigvalsh(operands[0], self.triangle)]

    def tangent(self, index: int, tangents: Tangents, found: Node, *operands: Node) -> Node | None:
        (a,), (t,) = operands, filled(tangents, operands)
        values, vectors = self.unpack(found, a) if self.vectors else Eigh(True, self.triangle)(a)
        moved = matmul(hermitian_part(t), vectors)
        if index == 0:
            return real_part(total(conjugate(vectors) * moved, -2))
        return matmul(vectors, _over_gaps(matmul(adjoint(vectors), moved), values))


@dataclass(frozen=True)
class Eig(Factorisation):
    """Always complex, so that the dtype does not depend on the values.

    A second operand is the eigenvalues in the order wanted. LAPACK orders those of a large matrix
    differently when it also finds the vectors.
    """

    vectors: bool

    name = "eig"

    def results(self, *operands: Node) -> Results:
        a = operands[0]
        self.matrices(a, square=True)
        dtype = np.result_type(a.dtype, COMPLEX64)
        values = a.shape[:-1], dtype
        return [values, (a.shape, dtype)] if self.vectors else [values]

    def lapack(self, *operands: HostArray) -> Sequence[Any]:
        a, *wanted = operands
        found = list(np.linalg.eig(a)) if self.vectors else [np.linalg.eigvals(a)]
        if wanted:
            values, vectors = found
            for i in np.ndindex(a.shape[:-2]):
                order = _matching(wanted[0][i], values[i])
                values[i], vectors[i] = values[i][order], vectors[i][:, order]
        return [each.astype(np.result_type(a.dtype, COMPLEX64)) for each in found]

    def tangent(self, index: int, tangents: Tangents, found: Node, *operands: Node) -> Node | None:
        a, t = operands[0], tangents[0]
        if t is None:
            return None
        values, vectors = self.unpack(found, *operands) if self.vectors else Eig(True)(a, found)
        inverse, moved = apply(Inverse(), vectors), matmul(t, vectors)
        if index == 0:
            return total(transposed(inverse) * moved, -2)
        change = matmul(vectors, _over_gaps(matmul(inverse, moved), values))
        # Each vector keeps its length of 1.
        return change - vectors * as_row(total(conjugate(vectors) * change, -2))


def _matching(wanted: HostArray, values: HostArray) -> list[int]:
    """For each wanted value, the position of the nearest that is not yet taken."""
    free = list(range(len(values)))
    return [free.pop(np.abs(values[free] - value).argmin()) for value in wanted]


def _over_gaps(a: Node, values: Node) -> Node:
    """a[i, j] / (values[j] - values[i]), and 0 on the diagonal."""
    diagonal = on_diagonal(a)
    return _over(where(diagonal, 0, a), where(diagonal, 1, as_row(values) - as_column(values)))


def _left_vectors(t: Node, u: Node, s: Node, v: Node) -> Node:
    """The tangent of `u`. The sums and the gaps divide apart, since squares could overflow."""
    moved = matmul(t, v)
    inner = matmul(adjoint(u), moved)
    even = hermitian_part(inner)
    odd, sums = inner - even, as_row(s) + as_column(s)
    if t.dtype.kind != "c":
        sums = where(on_diagonal(sums), 1, sums)
    change = matmul(u, _over_gaps(even, s) + _over(odd, sums))
    if u.shape[-2] == u.shape[-1]:
        return change
    return change + _over(moved - matmul(u, inner), as_row(s))
