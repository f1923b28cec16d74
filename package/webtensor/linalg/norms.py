"""Norms of vectors and matrices."""

from math import inf
from typing import Any

from numpy.lib.array_utils import normalize_axis_tuple

from webtensor.api.arguments import Axis, as_array
from webtensor.api.array import Array, value_of, wrap
from webtensor.api.elementwise import abs, imag, pow, real, square, where
from webtensor.api.operands import working
from webtensor.api.shapes import expand_dims, moveaxis
from webtensor.graph.elementwise import cast
from webtensor.linalg.decompositions import svdvals


def norm(x: Any, ord: Any = None, axis: Axis = None, keepdims: bool = False) -> Array:
    """The vector norm along one axis, or the matrix norm over two. By default it is Euclidean."""
    x = as_array(x)
    axes = _axes(x, axis)
    if len(axes) == 1 or (ord is None and axis is None):
        return vector_norm(x, axis=axes, keepdims=keepdims, ord=ord)
    if len(axes) != 2:
        raise ValueError(f"norm: improper number of dimensions: needs one or two, not {len(axes)}")
    matrices = moveaxis(x, axes, (-2, -1)).astype(working(x.dtype))
    return _finish(_of_matrices(matrices, ord), x, axes, keepdims)


def vector_norm(x: Any, /, *, axis: Axis = None, keepdims: bool = False, ord: Any = 2) -> Array:
    """The `ord`-norm over any axes. Order 0 counts the elements that are not zero."""
    x = as_array(x)
    axes = _axes(x, axis)
    return _finish(_of_vectors(x.astype(working(x.dtype)), ord, axes), x, axes, keepdims)


def matrix_norm(x: Any, /, *, keepdims: bool = False, ord: Any = "fro") -> Array:
    """The norm of each matrix. The orders 2, -2 and "nuc" take a singular value decomposition."""
    return norm(x, ord, (-2, -1), keepdims)


def _of_vectors(x: Array, order: Any, axes: tuple[int, ...]) -> Array:
    if isinstance(order, str):
        raise ValueError(f"invalid norm order {order!r} for vectors")
    if order is None or order == 2:
        squares = square(real(x)) + square(imag(x)) if x.dtype.kind == "c" else square(x)
        return _power(squares.sum(axes), 0.5)
    order, sizes = float(order), abs(x)
    if order == 0:
        return (x != 0).sum(axes).astype(sizes.dtype)
    if order == 1 or (order == inf and not x.size):
        return sizes.sum(axes)
    if order in (inf, -inf):
        return sizes.max(axes) if order > 0 else sizes.min(axes)
    return _power(_power(sizes, order).sum(axes), 1 / order)


def _power(x: Array, exponent: float) -> Array:
    """Where the slope at 0 would be infinite it is 0, so that a zero vector has a gradient."""
    if exponent >= 1:
        return pow(x, exponent)
    zero = x == 0
    return where(zero, 0 if exponent > 0 else inf, pow(where(zero, 1, x), exponent))


def _of_matrices(x: Array, order: Any) -> Array:
    if order in (None, "fro", "f"):
        return _of_vectors(x, 2, (-2, -1))
    if order == "nuc":
        return svdvals(x).sum(-1)
    if order not in (1, -1, 2, -2, inf, -inf):
        raise ValueError(f"invalid norm order {order!r} for matrices")
    sizes = svdvals(x) if order in (2, -2) else abs(x).sum(-2 if order in (1, -1) else -1)
    return _of_vectors(sizes, order * inf, (-1,))


def _axes(x: Array, axis: Axis) -> tuple[int, ...]:
    return normalize_axis_tuple(range(x.ndim) if axis is None else axis, x.ndim)


def _finish(norms: Array, x: Array, axes: tuple[int, ...], keepdims: bool) -> Array:
    result = value_of(expand_dims(norms, axes) if keepdims and axes else norms)
    return wrap(cast(result, x.dtype) if x.dtype.kind == "f" else result)
