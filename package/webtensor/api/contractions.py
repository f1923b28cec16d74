"""Products of vectors and tensors."""

import operator
from collections.abc import Sequence
from typing import Any

from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from webtensor.api.array import Array
from webtensor.api.einsum import einsum
from webtensor.api.elementwise import conj, multiply
from webtensor.api.joining import stack
from webtensor.api.networks import Term, contract
from webtensor.api.operands import as_views, deliver_exactly
from webtensor.api.products import matmul
from webtensor.api.shapes import expand_dims, moveaxis, reshape
from webtensor.graph.dtypes import promote

__all__ = [
    "cross", "dot", "einsum", "inner", "kron", "matvec", "outer", "tensordot", "vdot", "vecdot",
    "vecmat",
]  # fmt: skip


def dot(a: Any, b: Any, out: Array | None = None) -> Array:
    """Sums over the last axis of `a` and the second to last of `b`. A scalar just multiplies."""
    x, y = as_views((a, b))
    if not (x.ndim and y.ndim):
        return deliver_exactly("dot", multiply(a, b), out)
    return deliver_exactly("dot", _paired("dot", x, y, [x.ndim - 1], [max(y.ndim - 2, 0)]), out)


def inner(a: Any, b: Any, /) -> Array:
    """Sums over the last axis of each. A scalar just multiplies."""
    x, y = as_views((a, b))
    if not (x.ndim and y.ndim):
        return multiply(a, b)
    return deliver_exactly("inner", _paired("inner", x, y, [x.ndim - 1], [y.ndim - 1]), None)


def vdot(a: Any, b: Any, /) -> Array:
    """The dot product of the flattened arrays, with the first conjugated."""
    x, y = as_views((a, b))
    if x.size != y.size:
        raise ValueError(f"vdot: shapes {x.shape} and {y.shape} differ in size")
    return matmul(reshape(_conjugate(x), -1), reshape(y, -1))


def outer(a: Any, b: Any, out: Array | None = None) -> Array:
    """The matrix of each element of `a` times each element of `b`."""
    x, y = as_views((a, b))
    return multiply(reshape(x, (x.size, 1)), reshape(y, y.size), out=out)


def tensordot(a: Any, b: Any, axes: Any = 2) -> Array:
    """Sums over the last `axes` axes of `a` and the first of `b`, or over two lists of axes."""
    x, y = as_views((a, b))
    if not isinstance(axes, Sequence) and not getattr(axes, "ndim", 0):
        if operator.index(axes) < 0:
            raise ValueError(f"tensordot: cannot sum over {axes} axes")
        axes = range(-axes, 0), range(axes)
    left, right = axes
    left, right = normalize_axis_tuple(left, x.ndim), normalize_axis_tuple(right, y.ndim)
    return _paired("tensordot", x, y, left, right)


def vecdot(x1: Any, x2: Any, /, out: Array | None = None, *, axis: int = -1) -> Array:
    """Dot products along an axis, with the first conjugated. The other axes broadcast."""
    x, y = _stacks("vecdot", x1, x2, 1, 1)
    x, y = moveaxis(x, axis, -1), moveaxis(y, axis, -1)
    _check_aligned("vecdot", x, y, [-1], [-1])
    return deliver_exactly("vecdot", einsum("...i,...i", _conjugate(x), y), out)


def matvec(x1: Any, x2: Any, /, out: Array | None = None) -> Array:
    """Each matrix of a stack times each vector of another."""
    x, y = _stacks("matvec", x1, x2, 2, 1)
    _check_aligned("matvec", x, y, [-1], [-1])
    return deliver_exactly("matvec", einsum("...ij,...j", x, y), out)


def vecmat(x1: Any, x2: Any, /, out: Array | None = None) -> Array:
    """Each vector of a stack, conjugated, times each matrix of another."""
    x, y = _stacks("vecmat", x1, x2, 1, 2)
    _check_aligned("vecmat", x, y, [-1], [-2])
    return deliver_exactly("vecmat", einsum("...i,...ij", _conjugate(x), y), out)


def kron(a: Any, b: Any) -> Array:
    """The Kronecker product: a block of `b`, scaled, for each element of `a`."""
    x, y = as_views((a, b))
    if not (x.ndim and y.ndim):
        return multiply(a, b)
    rank = max(x.ndim, y.ndim)
    x, y = (reshape(each, (1,) * (rank - each.ndim) + each.shape) for each in (x, y))
    blocks = expand_dims(x, range(1, 2 * rank, 2)) * expand_dims(y, range(0, 2 * rank, 2))
    return reshape(blocks, tuple(map(operator.mul, x.shape, y.shape)))


def cross(
    a: Any, b: Any, axisa: int = -1, axisb: int = -1, axisc: int = -1, axis: int | None = None
) -> Array:
    """Cross products. Vectors of length 2 lie in the plane, and two of them give a scalar."""
    if axis is not None:
        axisa = axisb = axisc = axis
    x, y = _stacks("cross", a, b, 1, 1)
    x, y = moveaxis(x, axisa, 0), moveaxis(y, axisb, 0)
    if not {len(x), len(y)} <= {2, 3}:
        raise ValueError(f"cross: vectors must have length 2 or 3, not {len(x)} and {len(y)}")

    def component(i: int, j: int) -> Array:
        if j >= len(y) or i >= len(x):
            return -(x[j] * y[i])
        return x[i] * y[j] - x[j] * y[i] if j < len(x) and i < len(y) else x[i] * y[j]

    z = component(0, 1)
    if len(x) == len(y) == 2:
        return z
    return stack([component(1, 2), component(2, 0), z], normalize_axis_index(axisc, z.ndim + 1))


def _conjugate(x: Array) -> Array:
    return conj(x) if x.dtype.kind == "c" else x


def _stacks(name: str, a: Any, b: Any, rank_a: int, rank_b: int) -> tuple[Array, Array]:
    x, y = as_views((a, b))
    if x.ndim < rank_a or y.ndim < rank_b:
        raise ValueError(
            f"{name}: needs at least {rank_a} and {rank_b} axes, not shapes {x.shape} and {y.shape}"
        )
    return x, y


def _check_aligned(
    name: str, x: Array, y: Array, left: Sequence[int], right: Sequence[int]
) -> None:
    """The axes that are summed over do not broadcast."""
    ours, theirs = [x.shape[axis] for axis in left], [y.shape[axis] for axis in right]
    if ours != theirs:
        raise ValueError(
            f"{name}: shapes {x.shape} and {y.shape} do not align ({ours} != {theirs})"
        )


def _paired(name: str, x: Array, y: Array, left: Sequence[int], right: Sequence[int]) -> Array:
    """Sums over these axes of each. The result has the other axes of `x`, then those of `y`."""
    _check_aligned(name, x, y, left, right)
    if len(left) == 1 and max(x.ndim, y.ndim) <= 2:
        return matmul(moveaxis(x, left, -1), moveaxis(y, right, 0))
    shared = dict(zip(right, left, strict=True))
    first = tuple(range(x.ndim))
    second = tuple(shared.get(axis, x.ndim + axis) for axis in range(y.ndim))
    dtype = promote(x.dtype, y.dtype)
    terms = [Term(x.astype(dtype, copy=False), first), Term(y.astype(dtype, copy=False), second)]
    return contract(name, terms, tuple(label for label in first + second if label not in left))
