"""Inverses, solutions and determinants of square matrices."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np

from webtensor.graph import functions
from webtensor.graph.dtypes import HostArray
from webtensor.graph.factorisations.base import Factorisation, Results, real_dtype
from webtensor.graph.factorisations.matrices import (
    as_column,
    product,
    real_part,
    total,
)
from webtensor.graph.matmul import matmul, transposed
from webtensor.graph.movement import aligned, filled, moved_axis, reshaped
from webtensor.graph.node import Node, apply
from webtensor.graph.primitive import Pullbacks, Tangents
from webtensor.graph.view import broadcast_shapes


@dataclass(frozen=True)
class Inverse(Factorisation):
    name = "inv"

    def results(self, *operands: Node) -> Results:
        (a,) = operands
        self.matrices(a, square=True)
        return [(a.shape, a.dtype)]

    def lapack(self, *operands: HostArray) -> Sequence[Any]:
        return [np.linalg.inv(operands[0])]

    def tangent(self, index: int, tangents: Tangents, found: Node, *operands: Node) -> Node | None:
        return -product(found, *filled(tangents, operands), found)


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

    def tangent(self, index: int, tangents: Tangents, found: Node, *operands: Node) -> Node | None:
        (a, b), (da, db) = operands, tangents
        x, db = _columns(found, b.ndim), db and _columns(db, b.ndim)
        terms = [each for each in (db, da and -matmul(da, x)) if each]
        return reshaped(apply(self, a, sum(terms[1:], terms[0])), found.shape)

    def pullbacks(self, result: Node, *operands: Node) -> Pullbacks:
        a, rank = operands[0], operands[1].ndim

        def solved(g: Node) -> Node:
            return apply(self, transposed(a), _columns(g, rank))

        return [
            lambda g: -matmul(solved(g), transposed(_columns(result, rank))),
            lambda g: reshaped(solved(g), g.shape),
        ]

    def batched(self, mapped: Sequence[bool], *operands: Node) -> Node:
        a, b = operands
        rank = b.ndim - mapped[1]
        b = _columns(b, rank)
        if mapped[0]:
            x = apply(self, *aligned(mapped, (a, b)))
        else:
            # Side by side, all the right-hand sides share one factorisation.
            sides = (b.shape[0], b.shape[-1])
            b = moved_axis(b, 0, b.ndim - 2)
            x = apply(self, a, reshaped(b, (*b.shape[:-2], prod(sides))))
            x = moved_axis(reshaped(x, (*x.shape[:-1], *sides)), x.ndim - 1, 0)
        return reshaped(x, x.shape[:-1]) if rank == 1 else x


@dataclass(frozen=True)
class Det(Factorisation):
    name = "det"

    def results(self, *operands: Node) -> Results:
        (a,) = operands
        return [(self.matrices(a, square=True)[0], a.dtype)]

    def lapack(self, *operands: HostArray) -> Sequence[Any]:
        return [np.linalg.det(operands[0])]

    def tangent(self, index: int, tangents: Tangents, found: Node, *operands: Node) -> Node | None:
        (a,), (t,) = operands, filled(tangents, operands)
        return total(apply(Cofactors(), a) * t, -2, -1)


@dataclass(frozen=True)
class Cofactors(Factorisation):
    """The determinant's gradient, which a singular matrix has too."""

    name = "det"

    def results(self, *operands: Node) -> Results:
        return [(operands[0].shape, operands[0].dtype)]

    def lapack(self, *operands: HostArray) -> Sequence[Any]:
        a = operands[0].astype(np.result_type(operands[0], np.float64))
        determinants = np.asarray(np.linalg.det(a))
        singular = (determinants == 0) & np.isfinite(a).all((-2, -1))
        regular = determinants != 0
        cofactors = np.full_like(a, np.nan)
        cofactors[regular] = determinants[regular][:, None, None] * np.linalg.inv(a[regular]).mT
        u, values, vh = np.linalg.svd(a[singular])
        phases = np.linalg.det(u @ vh)[:, None, None]
        cofactors[singular] = phases * np.conj(u * _products_of_others(values)[:, None] @ vh)
        return [cofactors.astype(operands[0].dtype)]

    def tangent(self, index: int, tangents: Tangents, found: Node, *operands: Node) -> Node | None:
        (a,), (t,) = operands, filled(tangents, operands)
        return apply(CofactorChange(), a, t)


@dataclass(frozen=True)
class CofactorChange(Factorisation):
    """The determinant's Hessian, times the second operand.

    It works from singular values, since the formula with an inverse cancels near a singular matrix.
    """

    name = "det"

    def results(self, *operands: Node) -> Results:
        return [(broadcast_shapes(self.name, *(x.shape for x in operands)), operands[0].dtype)]

    def lapack(self, *operands: HostArray) -> Sequence[Any]:
        a, t = operands
        finite, eye = np.isfinite(a).all((-2, -1), keepdims=True), np.eye(a.shape[-1], dtype=bool)
        u, values, vh = np.linalg.svd(np.where(finite, a, 0))
        phases = np.where(finite, np.linalg.det(u @ vh)[..., None, None], np.nan)
        minors = np.where(eye, 0, _products_of_others(np.where(eye, 1, values[..., None, :])))
        inner = u.conj().mT @ t @ vh.conj().mT
        change = np.where(eye, minors @ inner.diagonal(0, -2, -1)[..., None], -minors * inner.mT)
        return [phases * (u.conj() @ change @ vh.conj())]

    def tangent(self, index: int, tangents: Tangents, found: Node, *operands: Node) -> Node | None:
        da, dt = tangents
        return _third_derivative(da) if da else dt and apply(self, operands[0], dt)

    def pullbacks(self, result: Node, *operands: Node) -> Pullbacks:
        a = operands[0]
        return [_third_derivative, lambda g: apply(self, a, g)]

    def batched(self, mapped: Sequence[bool], *operands: Node) -> Node:
        return apply(self, *aligned(mapped, operands))


@dataclass(frozen=True)
class Slogdet(Factorisation):
    name = "slogdet"

    def results(self, *operands: Node) -> Results:
        (a,) = operands
        stack = self.matrices(a, square=True)[0]
        return [(stack, a.dtype), (stack, real_dtype(a.dtype))]

    def lapack(self, *operands: HostArray) -> Sequence[Any]:
        return np.linalg.slogdet(operands[0])

    def tangent(self, index: int, tangents: Tangents, found: Node, *operands: Node) -> Node | None:
        (a,), (t,) = operands, filled(tangents, operands)
        if index == 0 and a.dtype.kind != "c":
            return None
        change = total(transposed(apply(Inverse(), a)) * t, -2, -1)
        if index == 0:
            return 1j * self.unpack(found, a)[0] * functions.imag(change)
        return real_part(change)


def _third_derivative(g: Node) -> Node:
    raise NotImplementedError("det has no derivative past the second; use slogdet")


def _products_of_others(x: HostArray) -> HostArray:
    """Along the last axis, without dividing."""
    before, after = np.ones_like(x), np.ones_like(x)
    before[..., 1:] = x[..., :-1].cumprod(-1)
    after[..., :-1] = x[..., :0:-1].cumprod(-1)[..., ::-1]
    return np.asarray(before * after)


def _columns(x: Node, rank: int) -> Node:
    """As matrices, what goes with a right-hand side of this rank."""
    return as_column(x) if rank == 1 else x
