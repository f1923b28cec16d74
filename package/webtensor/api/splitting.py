"""Cutting an array along an axis, and inserting or deleting slices there."""

import operator
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from webtensor.api.arguments import as_array
from webtensor.api.array import Array
from webtensor.api.creation import asarray
from webtensor.api.indexing import take
from webtensor.api.joining import concatenate
from webtensor.api.shapes import broadcast_to, moveaxis, reshape

__all__ = ["array_split", "delete", "dsplit", "hsplit", "insert", "split", "unstack", "vsplit"]


def array_split(ary: Any, indices_or_sections: Any, axis: int = 0) -> list[Array]:
    """Views between the given positions, or that many views of nearly equal length."""
    ary = as_array(ary)
    length = ary.shape[normalize_axis_index(axis, ary.ndim)]
    cuts = np.asarray(indices_or_sections).tolist()
    if not isinstance(cuts, list):
        count = int(cuts)
        if count <= 0:
            raise ValueError(f"the number of sections must be larger than 0, not {count}")
        each, extra = divmod(length, count)
        cuts = [i * each + min(i, extra) for i in range(1, count)]
    return [sliced(ary, axis, start, stop) for start, stop in pairwise([0, *cuts, length])]


def split(ary: Any, indices_or_sections: Any, axis: int = 0) -> list[Array]:
    """Views between the given positions, or that many views of equal length."""
    ary, cuts = as_array(ary), np.asarray(indices_or_sections)
    length = ary.shape[normalize_axis_index(axis, ary.ndim)]
    if not cuts.ndim and length % cuts.item():
        raise ValueError(
            f"array split does not result in an equal division: {length} into {cuts} sections; "
            "use array_split"
        )
    return array_split(ary, cuts, axis)


def hsplit(ary: Any, indices_or_sections: Any) -> list[Array]:
    """`split` into columns."""
    ary = _with_rank("hsplit", ary, 1)
    return split(ary, indices_or_sections, min(ary.ndim - 1, 1))


def vsplit(ary: Any, indices_or_sections: Any) -> list[Array]:
    """`split` into rows."""
    return split(_with_rank("vsplit", ary, 2), indices_or_sections, 0)


def dsplit(ary: Any, indices_or_sections: Any) -> list[Array]:
    """`split` along the third axis."""
    return split(_with_rank("dsplit", ary, 3), indices_or_sections, 2)


def unstack(x: Any, /, *, axis: int = 0) -> tuple[Array, ...]:
    """The slices along an axis, without that axis."""
    return tuple(moveaxis(_with_rank("unstack", x, 1), axis, 0))


def insert(arr: Any, obj: Any, values: Any, axis: int | None = None) -> Array:
    """A copy with `values` before the positions `obj`, which are read on the host."""
    arr, axis = with_axis(arr, axis)
    length = arr.shape[axis]
    values = asarray(values, arr.dtype, device=None if isinstance(values, Array) else arr.device)
    values = reshape(values, (1,) * (arr.ndim - values.ndim) + values.shape)
    places = np.arange(*obj.indices(length)) if isinstance(obj, slice) else np.asarray(obj)
    if places.ndim > 1:
        raise ValueError(f"insert: positions must be a scalar or 1-D, not of shape {places.shape}")
    if places.dtype == bool:
        places = np.flatnonzero(places)
    if places.size != 1:
        slots = length + np.arange(places.size)
        order = np.insert(np.arange(length), places if places.size else [], slots)
        return take(concatenate([arr, _slab(values, arr, axis, places.size)], axis), order, axis)
    place = operator.index(places.item())
    if not -length <= place <= length:
        raise IndexError(f"index {place} is out of bounds for axis {axis} with size {length}")
    if not places.ndim:
        values = moveaxis(values, 0, axis)
    middle = _slab(values, arr, axis, values.shape[axis - arr.ndim])
    return concatenate([sliced(arr, axis, 0, place), middle, sliced(arr, axis, place)], axis)


def delete(arr: Any, obj: Any, axis: int | None = None) -> Array:
    """A copy without the positions `obj`, which are read on the host."""
    arr, axis = with_axis(arr, axis)
    length = arr.shape[axis]
    if isinstance(obj, Array):
        obj = obj.numpy()
    if isinstance(obj, bool) or not isinstance(obj, int | np.integer):
        return take(arr, np.delete(np.arange(length), obj), axis)
    if not -length <= obj < length:
        raise IndexError(f"index {obj} is out of bounds for axis {axis} with size {length}")
    place = int(obj) % length
    return concatenate([sliced(arr, axis, 0, place), sliced(arr, axis, place + 1)], axis)


def sliced(a: Array, axis: int, start: int | None, stop: int | None = None) -> Array:
    """The view `start:stop` along one axis."""
    return a[(slice(None),) * (axis % a.ndim) + (slice(start, stop),)]


def with_axis(a: Any, axis: int | None) -> tuple[Array, int]:
    """The array and a valid axis of it. None stands for the only axis of the flattened array."""
    a = as_array(a)
    return (reshape(a, -1), 0) if axis is None else (a, normalize_axis_index(axis, a.ndim))


def _with_rank(name: str, a: Any, rank: int) -> Array:
    array = as_array(a)
    if array.ndim < rank:
        raise ValueError(f"{name}: needs {rank} or more dimensions, not shape {array.shape}")
    return array


def _slab(values: Array, beside: Array, axis: int, length: int) -> Array:
    """`values`, broadcast to this many slices of another array."""
    shape = (*beside.shape[:axis], length, *beside.shape[axis + 1 :])
    return reshape(broadcast_to(values, (1,) * (values.ndim - len(shape)) + shape), shape)
