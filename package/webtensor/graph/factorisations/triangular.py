"""Factorisations with a triangular factor."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from webtensor.graph.dtypes import HostArray
from webtensor.graph.elementwise import where
from webtensor.graph.factorisations.base import Factorisation, Results
from webtensor.graph.factorisations.matrices import (
    adjoint,
    hermitian_part,
    leading,
    offsets,
    on_diagonal,
    product,
)
from webtensor.graph.factorisations.square import Inverse
from webtensor.graph.matmul import matmul
from webtensor.graph.movement import concatenate, constant, filled
from webtensor.graph.node import Node, apply
from webtensor.graph.primitive import Tangents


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

    def tangent(self, index: int, tangents: Tangents, found: Node, *operands: Node) -> Node | None:
        (t,) = filled(tangents, operands)
        lower = adjoint(found) if self.upper else found
        inverse = apply(Inverse(), lower)
        inner = product(inverse, hermitian_part(t), adjoint(inverse))
        change = matmul(lower, _lower_half(inner))
        return adjoint(change) if self.upper else change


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

    def tangent(self, index: int, tangents: Tangents, found: Node, *operands: Node) -> Node | None:
        (a,), (t,) = operands, filled(tangents, operands)
        stack, m, n = self.matrices(a)
        k, of_q = min(m, n), index == 0 and self.mode != "r"
        padded = self.mode == "complete" and m > n
        if padded and of_q:
            raise NotImplementedError(
                "qr: the complete Q of a tall matrix has no derivative; use mode='reduced'"
            )
        q, r = Qr("reduced")(a) if padded or self.mode == "r" else self.unpack(found, a)
        moved = matmul(leading(t, m, k), apply(Inverse(), leading(r, k, k)))
        inner = matmul(adjoint(q), moved)
        # Q turns by a skew-Hermitian matrix, just so that R stays triangular with a real diagonal.
        half = _lower_half(inner)
        turn = half - adjoint(half)
        if of_q:
            return matmul(q, turn - inner) + moved
        change = where(offsets(r) < 0, 0, matmul(adjoint(q), t) - matmul(turn, r))
        if not padded:
            return change
        zeros = constant((*stack, m - n, n), np.zeros(()), a.device, a.dtype)
        return concatenate([change, zeros], a.ndim - 2)


def _lower_half(a: Node) -> Node:
    """The lower triangle, with half of the diagonal."""
    return where(offsets(a) < 0, a, where(on_diagonal(a), a * 0.5, 0))
