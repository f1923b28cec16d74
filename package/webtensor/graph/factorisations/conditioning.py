"""Systems that may have no exact solution, and how near a matrix is to one."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from typing import Any, Literal

import numpy as np
from numpy.linalg import LinAlgError

from webtensor.graph import functions
from webtensor.graph.dtypes import HostArray
from webtensor.graph.elementwise import where
from webtensor.graph.factorisations.base import Factorisation, Results, real_dtype
from webtensor.graph.factorisations.matrices import (
    adjoint,
    as_column,
    as_row,
    conjugate,
    hermitian_part,
    product,
    real_part,
    total,
)
from webtensor.graph.factorisations.spectral import Svd
from webtensor.graph.factorisations.square import Inverse
from webtensor.graph.matmul import matmul
from webtensor.graph.movement import constant, filled, reshaped
from webtensor.graph.node import Node, apply
from webtensor.graph.primitive import Tangents
from webtensor.graph.reduction import reduce


@dataclass(frozen=True)
class PseudoInverse(Factorisation):
    """The second operand is each matrix's cutoff, as a share of its largest singular value.

    If it `truncates`, the values below the cutoff may be more than rounding errors.
    """

    hermitian: bool = False
    truncates: bool = False

    name = "pinv"

    def results(self, *operands: Node) -> Results:
        a, _ = operands
        stack, m, n = self.matrices(a, square=self.hermitian)
        return [((*stack, n, m), a.dtype)]

    def lapack(self, *operands: HostArray) -> Sequence[Any]:
        a, cutoff = operands
        return [np.linalg.pinv(a, cutoff.real, self.hermitian)]

    def tangent(self, index: int, tangents: Tangents, found: Node, *operands: Node) -> Node | None:
        (a, cutoff), t = operands, tangents[0]
        if t is None:
            return None
        t = hermitian_part(t) if self.hermitian else t
        change = _of_pseudo_inverse(t, a, found)
        return change + _of_truncation(t, a, real_part(cutoff)) if self.truncates else change


@dataclass(frozen=True)
class LeastSquares(Factorisation):
    """The solution, the squared residuals, the rank and the singular values, for one stack."""

    cutoff: float | None

    name = "lstsq"

    def results(self, *operands: Node) -> Results:
        a, b = operands
        (stack, m, n), sides = self.matrices(a), b.shape[a.ndim - 1 :]
        reals = [(*stack, prod(sides)), stack, (*stack, min(m, n))]
        return [((*stack, n, *sides), a.dtype), *((x, real_dtype(a.dtype)) for x in reals)]

    def lapack(self, *operands: HostArray) -> Sequence[Any]:
        a, b = operands
        each = [self._fit(a[i], b[i]) for i in np.ndindex(a.shape[:-2])]
        return [np.stack(results) for results in zip(*each, strict=True)]

    def _fit(self, a: HostArray, b: HostArray) -> Sequence[Any]:
        x, residuals, rank, values = np.linalg.lstsq(a, b, self.cutoff)
        if not residuals.size:
            residuals = np.reshape(np.sum(np.abs(b - a @ x) ** 2, axis=0), -1)
        return [x, residuals, np.array(rank, values.dtype), values]

    def tangent(self, index: int, tangents: Tangents, found: Node, *operands: Node) -> Node | None:
        (a, b), (da, db) = operands, filled(tangents, operands)
        if index == 2:
            return None
        if index == 3:
            return _of_singular_values(da, a)[1]
        solution = x = self.unpack(found, a, b)[0]
        if b.ndim < a.ndim:
            x, b, db = map(as_column, (x, b, db))
        if index == 1:
            return 2 * real_part(total(conjugate(b - matmul(a, x)) * (db - matmul(da, x)), -2))
        # As NumPy and LAPACK choose it, in double precision whatever the dtype.
        epsilon = np.finfo(np.float64).eps
        cutoff = epsilon * max(a.shape[-2:]) if self.cutoff is None else self.cutoff
        cutoffs = constant(
            a.shape[:-2], np.array(cutoff if 0 < cutoff < 1 else epsilon / 2), a.device, a.dtype
        )
        op = PseudoInverse(truncates=self.cutoff is not None)
        inverse = apply(op, a, cutoffs)
        change = op.tangent(0, [da, None], inverse, a, cutoffs)
        assert change is not None
        return reshaped(matmul(inverse, db) + matmul(change, b), solution.shape)


@dataclass(frozen=True)
class Condition(Factorisation):
    """Infinite for a singular matrix, where `Inverse` would raise."""

    norm: Any

    name = "cond"

    def results(self, *operands: Node) -> Results:
        (a,) = operands
        if not prod(a.shape[-2:]):
            raise LinAlgError("cond is not defined on empty arrays")
        return [(self.matrices(a, square=self.norm not in (None, 2, -2))[0], real_dtype(a.dtype))]

    def lapack(self, *operands: HostArray) -> Sequence[Any]:
        (a,) = operands
        return [np.real(np.linalg.cond(a, self.norm)).astype(real_dtype(a.dtype))]

    def tangent(self, index: int, tangents: Tangents, found: Node, *operands: Node) -> Node | None:
        (a,), (t,) = operands, filled(tangents, operands)
        if self.norm in (None, 2, -2):
            values, changes = _of_singular_values(t, a)
            ratio = _of_extreme("max", changes, values) - _of_extreme("min", changes, values)
            return found * (-ratio if self.norm == -2 else ratio)
        inverse = apply(Inverse(), a)
        return found * (self._growth(t, a) - self._growth(product(inverse, t, inverse), inverse))

    def _growth(self, t: Node, a: Node) -> Node:
        """The tangent of the norm's logarithm."""
        if self.norm == "nuc":
            values, changes = _of_singular_values(t, a)
            return total(changes, -1) / total(values, -1)
        sizes, changes = functions.abs(a), real_part(conjugate(functions.sign(a)) * t)
        if isinstance(self.norm, str):
            return total(sizes * changes, -2, -1) / total(sizes * sizes, -2, -1)
        axis = -2 if abs(self.norm) == 1 else -1
        return _of_extreme(
            "max" if self.norm > 0 else "min", total(changes, axis), total(sizes, axis)
        )


def _of_pseudo_inverse(t: Node, a: Node, inverse: Node) -> Node:
    """Its tangent at a constant rank, through no square matrix of the longer side."""
    if a.shape[-2] < a.shape[-1]:
        return adjoint(_of_pseudo_inverse(adjoint(t), adjoint(a), adjoint(inverse)))
    back, inverse_back = adjoint(t), adjoint(inverse)
    outside_range = product(inverse, inverse_back, back - product(back, a, inverse))
    lifted = product(back, inverse_back, inverse)
    return outside_range + lifted - product(inverse, a, lifted) - product(inverse, t, inverse)


def _of_truncation(t: Node, a: Node, cutoff: Node) -> Node:
    """What that leaves out: kept singular vectors turn towards dropped ones of nonzero value."""
    u, values, vh = Svd(vectors=True)(a)
    largest = reduce("max", values, (values.ndim - 1,), keepdims=True)
    kept = values > as_column(cutoff) * largest
    pairs, sides = (
        functions.not_equal(as_row(kept), as_column(kept)),
        (as_row(values), as_column(values)),
    )
    large = where(pairs, functions.maximum(*sides), 1)
    ratio = where(pairs, functions.minimum(*sides), 0) / large
    inner = product(adjoint(u), t, adjoint(vh))
    turn = (inner + ratio * adjoint(inner)) * (ratio / (1 - ratio * ratio)) / large / large
    return product(adjoint(vh), turn, adjoint(u))


def _of_singular_values(t: Node, a: Node) -> tuple[Node, Node]:
    """The values, and their tangents."""
    u, values, vh = Svd(vectors=True)(a)
    return values, real_part(total(conjugate(u) * matmul(t, adjoint(vh)), -2))


def _of_extreme(name: Literal["max", "min"], t: Node, x: Node) -> Node:
    """The tangent of the logarithm of an extreme along the last axis. Ties share evenly."""
    chosen = functions.equal(x, reduce(name, x, (x.ndim - 1,), keepdims=True))
    return total(where(chosen, t, 0), -1) / total(where(chosen, x, 0), -1)
