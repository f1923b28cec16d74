"""Repeating, rolling and turning an array's elements."""

import operator
from collections import Counter
from math import prod
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from webtensor.api.arguments import Axis, as_array, as_shape
from webtensor.api.array import Array, view_of
from webtensor.api.creation import arange, zeros
from webtensor.api.cumulative import cumsum
from webtensor.api.indexing import take
from webtensor.api.joining import concatenate
from webtensor.api.searching import searchsorted
from webtensor.api.shapes import flip, moveaxis, reshape, swapaxes
from webtensor.api.splitting import sliced, with_axis
from webtensor.graph.dtypes import INT64, HostArray
from webtensor.graph.view import View
from webtensor.runtime.devices import is_gpu

__all__ = [
    "fliplr", "flipud", "lib", "repeat", "resize", "roll", "rollaxis", "rot90",
    "sliding_window_view", "tile",
]  # fmt: skip


def roll(a: Any, shift: Any, axis: Axis = None) -> Array:
    """Shifts elements along axes, or in the flattened array. What leaves one end re-enters."""
    x = as_array(a)
    if axis is None:
        return reshape(roll(reshape(x, -1), shift, 0), x.shape)
    axes = normalize_axis_tuple(axis, x.ndim, allow_duplicate=True)
    pairs = np.broadcast(np.asarray(shift), np.asarray(axes))
    if pairs.ndim > 1:
        raise ValueError("roll: shift and axis should be scalars or 1-D sequences")
    totals: Counter[int] = Counter()
    for distance, each in pairs:
        totals[int(each)] += int(distance)
    for each, distance in totals.items():
        if x.size and (cut := -distance % x.shape[each]):
            x = concatenate([sliced(x, each, cut), sliced(x, each, 0, cut)], each)
    return x.copy()


def tile(A: Any, reps: Any) -> Array:
    """The whole array, repeated this many times along each axis."""
    a, counts = as_array(A), as_shape(reps)
    counts = (1,) * (a.ndim - len(counts)) + counts
    view = a._view.broadcast_to((1,) * (len(counts) - a.ndim) + a.shape)
    shape = tuple(map(operator.mul, counts, view.shape))
    for axis, count in reversed(list(enumerate(counts))):
        view = view.insert(axis, (count,))
    return reshape(view_of(a, view), shape, copy=True)


def repeat(a: Any, repeats: Any, axis: int | None = None) -> Array:
    """Each element, repeated a number of times that is the same for all or given for each."""
    a = as_array(a)
    a, axis = with_axis(a if a.ndim else reshape(a, 1), axis)
    length, counts = a.shape[axis], repeats if isinstance(repeats, Array) else np.asarray(repeats)
    if counts.dtype.kind not in "biu" and counts.size:
        raise TypeError(f"repeat: counts must be integers, not {counts.dtype}")
    if counts.shape not in ((), (1,), (length,)):
        raise ValueError(f"repeat: counts of shape {counts.shape} do not fit {length} elements")
    if counts.size and counts.min() < 0:
        raise ValueError("repeat: counts may not be negative")
    if counts.size != 1:
        return take(a, _sources(counts), axis)
    count = int(counts.item())
    shape = (*a.shape[:axis], length * count, *a.shape[axis + 1 :])
    return reshape(view_of(a, a._view.insert(axis + 1, (count,))), shape, copy=True)


def resize(a: Any, new_shape: Any) -> Array:
    """A new array, filled with the elements in order, as many times over as it takes."""
    flat, shape = reshape(a, -1), as_shape(new_shape)
    if not flat.size:
        return zeros(shape, flat.dtype, device=flat.device)
    size = prod(shape)
    return reshape(tile(flat[:size], -(-size // flat.size))[:size], shape, copy=True)


def fliplr(m: Any) -> Array:
    """A view with the columns reversed."""
    return flip(m, 1)


def flipud(m: Any) -> Array:
    """A view with the rows reversed."""
    return flip(m, (0,))


def rot90(m: Any, k: int = 1, axes: tuple[int, int] = (0, 1)) -> Array:
    """A view turned by `k` quarters, from the first of `axes` towards the second."""
    if len(axes) != 2:
        raise ValueError(f"rot90: needs two axes, not {axes}")
    m = as_array(m)
    first, second = normalize_axis_tuple(axes, m.ndim)
    turns = operator.index(k) % 4
    flipped = flip(m, [(), (second,), (first, second), (first,)][turns])
    return swapaxes(flipped, first, second) if turns % 2 else flipped


def rollaxis(a: Any, axis: int, start: int = 0) -> Array:
    """A view with `axis` moved to lie before the axis `start`."""
    a = as_array(a)
    axis = normalize_axis_index(axis, a.ndim)
    if start != a.ndim:
        start = normalize_axis_index(start, a.ndim, "start")
    return moveaxis(a, axis, start - (axis < start))


def sliding_window_view(
    x: Any, window_shape: Any, axis: Axis = None, *, writeable: bool = False
) -> Array:
    """A read-only view of every window. The windows' own axes come last."""
    if writeable:
        raise ValueError("sliding_window_view: windows overlap, so they cannot be writeable")
    x, window = as_array(x), as_shape(window_shape)
    axes = normalize_axis_tuple(range(x.ndim) if axis is None else axis, x.ndim, None, True)
    if len(window) != len(axes):
        raise ValueError(f"sliding_window_view: a window of shape {window} for axes {axes}")
    shape, strides = [*x.shape, *window], x._view.strides + x._view.pick(axes).strides
    for each, length in zip(axes, window, strict=True):
        if length > shape[each]:
            raise ValueError(f"sliding_window_view: window {window} is larger than {x.shape}")
        shape[each] -= length - 1
    strides = tuple(0 if n == 1 else stride for n, stride in zip(shape, strides, strict=True))
    return Array(x._cell, View(tuple(shape), strides, x._view.offset), writeable=False)


def _sources(counts: Array | HostArray) -> Array | HostArray:
    """Each position, as many times as its count. Of counts on a GPU, only the total is read."""
    if isinstance(counts, Array) and counts.size and is_gpu(counts.device):
        ends = cumsum(counts.astype(INT64))
        return searchsorted(ends, arange(int(ends[-1]), device=counts.device), "right")
    return np.repeat(np.arange(counts.size), np.asarray(counts).astype(np.intp))


#: The path at which NumPy keeps `sliding_window_view`.
lib = SimpleNamespace(stride_tricks=SimpleNamespace(sliding_window_view=sliding_window_view))
