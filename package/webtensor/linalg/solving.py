"""Solving linear systems, and how well they can be solved."""

from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np
from numpy.linalg import LinAlgError

from webtensor.api.arguments import as_array
from webtensor.api.array import Array, value_of
from webtensor.api.creation import asarray
from webtensor.api.elementwise import multiply
from webtensor.api.operands import as_views
from webtensor.api.shapes import broadcast_to, moveaxis, reshape
from webtensor.graph.dtypes import FLOAT32, INT64, promote
from webtensor.graph.factorisations.base import matrix_shape
from webtensor.graph.factorisations.conditioning import Condition, LeastSquares, PseudoInverse
from webtensor.graph.factorisations.square import Inverse, Solve
from webtensor.linalg.decompositions import factorise, svd

#: For `pinv`, an `rtol` of None is not the same as none given.
_UNSET: Any = object()


def solve(a: Any, b: Any) -> Array:
    """The `x` with `a @ x == b`. A 1-D `b` is a vector, and any other a stack of matrices."""
    return factorise(Solve(), a, b)[0]


def inv(a: Any) -> Array:
    """The inverse of each matrix."""
    return factorise(Inverse(), a)[0]


def lstsq(a: Any, b: Any, rcond: float | None = None) -> tuple[Array, Array, Array, Array]:
    """The least-squares solution, its squared residuals, and the rank and singular values of `a`.

    There are residuals only if `a` has full rank and more rows than columns. Under `jit` and
    `vmap`, where a shape cannot depend on values, the rank makes no difference to that.
    """
    a, b = as_views((a, b))
    if a.ndim != 2 or b.ndim not in (1, 2) or a.shape[0] != b.shape[0]:
        raise LinAlgError(f"lstsq: incompatible dimensions {a.shape} and {b.shape}")
    op = LeastSquares(None if rcond is None else float(rcond))
    x, residuals, rank, values = factorise(op, a, b)
    overdetermined = a.shape[1] < a.shape[0] and (
        value_of(rank).abstract or int(rank) == a.shape[1]
    )
    return x, residuals if overdetermined else residuals[:0], rank.astype(INT64), values


def pinv(a: Any, rcond: Any = None, hermitian: bool = False, *, rtol: Any = _UNSET) -> Array:
    """The pseudo-inverse, without singular values up to `rcond` (or `rtol`) times the largest.

    As in NumPy, that is 1e-15 by default, and `rtol=None` means the longer side times epsilon.
    """
    if rcond is not None and rtol is not _UNSET:
        raise ValueError("pinv: give rcond or rtol, not both")
    a = as_array(a)
    stack, m, n = matrix_shape("pinv", a.shape)
    dtype = promote(FLOAT32, a.dtype)
    op = PseudoInverse(bool(hermitian), rcond is not None or not (rtol is _UNSET or rtol is None))
    if rtol is _UNSET:
        rtol = 1e-15 if rcond is None else rcond
    elif rtol is None:
        rtol = max(m, n) * float(np.finfo(dtype).eps)
    cutoffs = asarray(rtol, dtype=dtype, device=a.device)
    stack = np.broadcast_shapes(stack, cutoffs.shape)
    operands = broadcast_to(a, (*stack, m, n)), broadcast_to(cutoffs, stack)
    return factorise(op, *operands)[0]


def matrix_rank(A: Any, tol: Any = None, hermitian: bool = False, *, rtol: Any = None) -> Array:
    """How many singular values exceed `tol`, or else `rtol` times the largest.

    By default `rtol` is the longer side times epsilon.
    """
    if tol is not None and rtol is not None:
        raise ValueError("matrix_rank: give tol or rtol, not both")
    a = as_array(A)
    if a.ndim < 2:
        return a.any().astype(INT64)
    values = svd(a, compute_uv=False, hermitian=hermitian)
    least = _cutoff(a, values, rtol) if tol is None else _for_each_matrix(tol, values)
    rank: Array = (values > least).sum(-1)
    return rank


def cond(x: Any, p: Any = None) -> Array:
    """The condition number in the matrix norm `p`, which is 2 by default."""
    return factorise(Condition(p), x)[0]


def tensorinv(a: Any, ind: int = 2) -> Array:
    """The inverse under `tensordot` over `ind` axes."""
    if ind <= 0:
        raise ValueError(f"tensorinv: ind must be positive, not {ind}")
    a = as_array(a)
    rows, columns = a.shape[:ind], a.shape[ind:]
    return reshape(inv(reshape(a, (prod(rows), prod(columns)))), columns + rows)


def tensorsolve(a: Any, b: Any, axes: Sequence[int] | None = None) -> Array:
    """The `x` with `tensordot(a, x, x.ndim) == b`, once `axes` of `a` are moved to its end."""
    a, b = as_views((a, b))
    if axes is not None:
        a = moveaxis(a, axes, range(-len(axes), 0))
    shape = a.shape[b.ndim :]
    if a.size != prod(shape) ** 2:
        raise LinAlgError(f"tensorsolve: shapes {a.shape} and {b.shape} make no square system")
    return reshape(solve(reshape(a, (prod(shape),) * 2), reshape(b, -1)), shape)


def _cutoff(a: Array, values: Array, rtol: Any) -> Array:
    if rtol is None:
        rtol = max(a.shape[-2:]) * float(np.finfo(values.dtype).eps)
    return multiply(values[..., :1], _for_each_matrix(rtol, values))


def _for_each_matrix(tolerance: Any, values: Array) -> Any:
    if np.isscalar(tolerance):
        return tolerance
    return as_views((tolerance, values))[0].astype(values.dtype)[..., None]
