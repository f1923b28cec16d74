"""Reading and writing with `[]`, and `take`."""

import operator
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from webtensor.api.arguments import as_array, deliver, from_data
from webtensor.api.array import Array, value_of, view_of, wrap, write
from webtensor.api.shapes import moveaxis, reshape
from webtensor.graph import functions
from webtensor.graph.dtypes import INT64, HostArray
from webtensor.graph.elementwise import cast, elementwise
from webtensor.graph.movement import Gather, strided
from webtensor.graph.node import Node, apply, leaf
from webtensor.graph.require import require
from webtensor.graph.view import View, broadcasts_to, contiguous
from webtensor.runtime import devices
from webtensor.runtime.fallbacks import count_fallback

__all__ = ["take"]

_BASIC = frozenset({int, slice, type(None), type(...)})


def getitem(array: Array, key: Any) -> Array:
    entries = _entries(key)
    advanced = [i for i, entry in enumerate(entries) if type(entry) not in _BASIC]
    if not advanced:
        view, _ = _select(array._view, entries)
        if view.shape or ... in entries:
            return view_of(array, view)
        return wrap(strided(array._cell.node, view))  # An element is a value, not a view.
    if len(advanced) > 1 or entries[advanced[0]].dtype.kind == "b":
        host = _on_numpy(array, "indexing")[_host_key(entries)]
        return wrap(leaf(np.array(host, order="C"), array.device))
    (position,) = advanced
    indices, entries[position] = entries[position], slice(None)
    view, axes = _select(array._view, entries)
    result = take(view_of(array, view), indices, axes[position])
    # NumPy counts integers among the index arrays, and if those are apart, their axes come first.
    together = [i for i, entry in enumerate(entries) if i == position or type(entry) is int]
    if together[-1] - together[0] < len(together):
        return result
    return moveaxis(
        result, range(axes[position], axes[position] + indices.ndim), range(indices.ndim)
    )


def setitem(array: Array, key: Any, value: Any) -> None:
    entries = _entries(key, writing=True)
    if not set(map(type, entries)) <= _BASIC:
        host = _on_numpy(array, "assignment")
        host[_host_key(entries)] = value
        write(array, leaf(host))
        return
    target = view_of(array, _select(array._view, entries)[0])
    if not isinstance(value, Array):
        node = from_data(value, array.dtype, "auto")
    elif value._cell is target._cell and value._view == target._view and array._writeable:
        return  # `a[i] += v` ends by assigning the view to itself.
    else:
        node = cast(value_of(value), array.dtype)
    extra = max(node.ndim - target.ndim, 0)
    if set(node.shape[:extra]) - {1} or not broadcasts_to(node.shape[extra:], target.shape):
        raise ValueError(
            f"could not broadcast input array from shape {node.shape} into shape {target.shape}"
        )
    write(target, strided(node, contiguous(node.shape[extra:])))


def take(a: Any, indices: Any, axis: int | None = None, out: Array | None = None) -> Array:
    """The elements at these indices along an axis, or of the flattened array."""
    a = as_array(a)
    if axis is None:
        a, axis = reshape(a, -1), 0
    axis = normalize_axis_index(axis, a.ndim)
    positions = _positions(_index_array(indices), axis, a.shape[axis])
    return deliver("take", apply(Gather(axis), value_of(a), positions), out)


def _entries(key: Any, writing: bool = False) -> list[Any]:
    """Each part of a key, as one of the basic types, an ndarray or an Array."""
    entries = list(key) if isinstance(key, tuple) else [key]
    for i, entry in enumerate(entries):
        if type(entry) not in _BASIC:
            entry = _index_array(entry)
            is_number = not entry.ndim and entry.dtype.kind != "b"
            # Reading with an index that is on the GPU need not wait for it.
            wait = writing or not isinstance(entry, Array)
            entries[i] = operator.index(entry) if is_number and wait else entry
    return entries


def _index_array(indices: Any) -> Array | HostArray:
    result = indices if isinstance(indices, Array) else np.asarray(indices)
    if not result.size and isinstance(indices, list | tuple | range):
        return result.astype(INT64)
    if result.dtype.kind not in "biu":
        raise IndexError(
            "only integers, slices, ..., None and integer or boolean arrays are valid indices, "
            f"not {result.dtype}"
        )
    return result


def _select(view: View, entries: list[Any]) -> tuple[View, list[int]]:
    """The view that a basic key selects, and the axis of it at which each entry starts."""
    rank, ellipses = len(view.shape), entries.count(...)
    used = len(entries) - entries.count(None) - ellipses
    if ellipses > 1:
        raise IndexError("an index can only have a single ellipsis ('...')")
    if used > rank:
        raise IndexError(
            f"too many indices for array: array is {rank}-dimensional, but {used} were indexed"
        )
    shape: list[int] = []
    strides: list[int] = []
    starts, offset, axis = [], view.offset, 0
    for entry in entries if ellipses else [*entries, ...]:
        starts.append(len(shape))
        if entry is None:
            shape.append(1)
            strides.append(0)
        elif entry is ...:
            shape += view.shape[axis : axis + rank - used]
            strides += view.strides[axis : axis + rank - used]
            axis += rank - used
        else:
            length, stride = view.shape[axis], view.strides[axis]
            if type(entry) is slice:
                chosen = range(length)[entry]
                shape.append(len(chosen))
                strides.append(stride * chosen.step if len(chosen) > 1 else 0)
                offset += stride * chosen.start
            else:
                _check_bounds(entry, axis, length)
                offset += stride * (entry % length)
            axis += 1
    return View(tuple(shape), tuple(strides), offset), starts


def _check_bounds(index: int, axis: int, length: int) -> None:
    if not -length <= index < length:
        raise IndexError(f"index {index} is out of bounds for axis {axis} with size {length}")


def _positions(indices: Array | HostArray, axis: int, length: int) -> Node:
    """The indices as int64: checked now if they are on the host, or else when they are read."""
    node = value_of(indices) if isinstance(indices, Array) else leaf(indices.astype(INT64))
    known = node.host if isinstance(indices, Array) else indices
    if not node.size:
        return cast(node, INT64)
    if known is not None:
        for extreme in (known.min(), known.max()):
            _check_bounds(int(extreme), axis, length)
        return cast(node, INT64)
    message = f"an index is out of bounds for axis {axis} with size {length}"
    if not length:
        raise IndexError(message)
    lowest = -length if node.dtype.kind == "i" else 0

    def in_range(index: Node) -> Node:
        above = elementwise(functions.greater_equal, index, lowest)
        return apply(functions.logical_and, above, elementwise(functions.less, index, length))

    return require(cast(node, INT64), in_range, IndexError, message)


def _on_numpy(array: Array, action: str) -> HostArray:
    if devices.is_gpu(array.device):
        reason = "no kernel yet takes masks, several index arrays, or a write at an index array"
        count_fallback(action, reason)
    return array.numpy()


def _host_key(entries: list[Any]) -> tuple[Any, ...]:
    return tuple(entry.numpy() if isinstance(entry, Array) else entry for entry in entries)
