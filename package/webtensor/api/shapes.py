"""Changing an array's shape. The result is a view wherever NumPy's would be."""

from collections.abc import Sequence
from math import prod
from typing import Any

from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from webtensor.api.arguments import Axis, Order, as_array, as_axes, as_shape, check_order
from webtensor.api.array import Array, value_of, view_of, wrap
from webtensor.graph.view import View, broadcasts_to, contiguous

__all__ = [
    "broadcast_to", "expand_dims", "flip", "matrix_transpose", "moveaxis", "permute_dims", "ravel",
    "reshape", "squeeze", "swapaxes", "transpose",
]  # fmt: skip


def reshape(a: Any, /, shape: Any, order: Order = "C", *, copy: bool | None = None) -> Array:
    """The same elements in another shape. One length may be -1."""
    a, asked = as_array(a), as_shape(shape, unknown=True)
    if _reads_columns(a, order):
        return reshape(a.T, asked[::-1], copy=copy).T
    known = [length for length in asked if length >= 0]
    if len(asked) - len(known) > 1:
        raise ValueError(f"reshape: can only specify one unknown dimension, not {asked}")
    shape = tuple(length if length >= 0 else a.size // (prod(known) or 1) for length in asked)
    if prod(shape) != a.size or (shape != asked and 0 in known):
        raise ValueError(f"cannot reshape array of size {a.size} into shape {asked}")
    view = None if copy else a._view.reshape(shape)
    if view is not None:
        return view_of(a, view)
    if copy is False:
        raise ValueError(f"reshape: this view needs a copy to take shape {asked}, but copy=False")
    return view_of(wrap(value_of(a), scalar=False), contiguous(shape))


def ravel(a: Any, order: Order = "C") -> Array:
    """The elements in one axis: a view if they are contiguous, and otherwise a copy."""
    a = as_array(a)
    if order == "K":
        a = transpose(a, sorted(range(a.ndim), key=lambda axis: -abs(a._view.strides[axis])))
    elif _reads_columns(a, order):
        a = a.T
    return reshape(a, -1, copy=a._view.strides != contiguous(a.shape).strides or None)


def flatten(a: Array, order: Order = "C") -> Array:
    """A copy of the elements, in one axis."""
    return reshape(ravel(a, order), -1, copy=True)


def _reads_columns(a: Array, order: Order) -> bool:
    check_order(order)
    if order == "A":
        return a._view.strides == contiguous(a.shape[::-1]).strides[::-1]
    return order == "F"


def transpose(a: Any, axes: Sequence[int] | None = None) -> Array:
    """The axes in the given order, or reversed."""
    a = as_array(a)
    order = range(a.ndim)[::-1] if axes is None else normalize_axis_tuple(axes, a.ndim)
    if len(order) != a.ndim:
        raise ValueError(f"transpose: axes {axes} don't match an array of shape {a.shape}")
    return view_of(a, a._view.pick(order))


permute_dims = transpose


def swapaxes(a: Any, axis1: int, axis2: int) -> Array:
    a = as_array(a)
    order = list(range(a.ndim))
    first, second = (normalize_axis_index(axis, a.ndim) for axis in (axis1, axis2))
    order[first], order[second] = second, first
    return transpose(a, order)


def matrix_transpose(x: Any, /) -> Array:
    """Each matrix of a stack, transposed."""
    x = as_array(x)
    if x.ndim < 2:
        raise ValueError(f"matrix_transpose: needs at least two axes, not shape {x.shape}")
    return swapaxes(x, -1, -2)


def moveaxis(a: Any, source: int | Sequence[int], destination: int | Sequence[int]) -> Array:
    a = as_array(a)
    sources, places = (normalize_axis_tuple(axes, a.ndim) for axes in (source, destination))
    if len(sources) != len(places):
        raise ValueError("moveaxis: source and destination must name the same number of axes")
    order = [axis for axis in range(a.ndim) if axis not in sources]
    for place, axis in sorted(zip(places, sources, strict=True)):
        order.insert(place, axis)
    return transpose(a, order)


def expand_dims(a: Any, axis: int | Sequence[int] = 0) -> Array:
    a = as_array(a)
    view = a._view
    for position in as_axes(axis, a.ndim + (len(axis) if isinstance(axis, Sequence) else 1)):
        view = view.insert(position, (1,))
    return view_of(a, view)


def squeeze(a: Any, axis: Axis = None) -> Array:
    a = as_array(a)
    dropped = [i for i in as_axes(axis, a.ndim) if axis is not None or a.shape[i] == 1]
    if any(a.shape[i] != 1 for i in dropped):
        raise ValueError(f"squeeze: axis {axis} of shape {a.shape} does not have length one")
    return view_of(a, a._view.pick([i for i in range(a.ndim) if i not in dropped]))


def flip(m: Any, axis: Axis = None) -> Array:
    m = as_array(m)
    shape, strides, offset = m._view
    axes = as_axes(axis, m.ndim)
    offset += sum((shape[i] - 1) * strides[i] for i in axes)
    flipped = tuple(-stride if i in axes else stride for i, stride in enumerate(strides))
    return view_of(m, View(shape, flipped, offset))


def broadcast_to(array: Any, shape: Any) -> Array:
    """A read-only view that repeats the array."""
    array, shape = as_array(array), as_shape(shape)
    if not broadcasts_to(array.shape, shape):
        raise ValueError(f"broadcast_to: shape {array.shape} cannot be broadcast to {shape}")
    return Array(array._cell, array._view.broadcast_to(shape), writeable=False)
