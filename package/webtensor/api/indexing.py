"""Reading and writing with `[]`, and `take`."""

from typing import Any, Literal

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from webtensor.api import keys, shortcuts
from webtensor.api.arguments import as_array, as_node, deliver, from_data
from webtensor.api.array import Array, value_of, view_of, wrap, write, writeable_node
from webtensor.api.keys import Selection
from webtensor.graph import functions, interpreters
from webtensor.graph.dtypes import INT32, INT64, UINT32, DType
from webtensor.graph.elementwise import Elementwise, cast, elementwise, where
from webtensor.graph.movement import Gather, broadcast, iota, reshaped, strided
from webtensor.graph.node import Node, apply, leaf
from webtensor.graph.require import Require
from webtensor.graph.scatter import offset_dtype, scatter
from webtensor.graph.view import Shape, broadcasts_to
from webtensor.runtime import LOCK, backlog, readers

__all__ = ["take"]

Mode = Literal["raise", "wrap", "clip"]


def getitem(array: Array, key: Any) -> Array:
    if (element := shortcuts.element(array, key)) is not None:
        return element
    parsed = keys.parse(array._view, key)
    if not parsed.picks:
        part = view_of(array, parsed.view)
        return _element(part) if parsed.element else part
    chosen, base = keys.select(parsed), array._cell.node
    if len(chosen.indices) == 1:
        source, axis, index = strided(base, chosen.view), chosen.axis, value_of(chosen.indices[0])
        index = index if index.dtype in (INT32, UINT32) else cast(index, INT64)
    else:
        source, axis, index = reshaped(base, (base.size,)), 0, _offsets(chosen, base)
    if chosen.valid is not None:
        index = apply(Require(IndexError, chosen.complaint), index, value_of(chosen.valid))
    result = apply(Gather(axis), source, index)
    readers.note_reader(result, base)
    return wrap(result)


def setitem(array: Array, key: Any, value: Any) -> None:
    if shortcuts.set_element(array, key, value):
        return
    parsed = keys.parse(array._view, key)
    target = view_of(array, parsed.view)
    if not parsed.picks:
        # `a[i] += v` ends by assigning the view to itself.
        same = isinstance(value, Array) and (value._cell, value._view) == (
            target._cell,
            target._view,
        )
        if not (same and array._writeable):
            write(target, _fitted(_assigned(value, array.dtype), target.shape))
        return
    node = _assigned(value, array.dtype)
    (mask, axis, _), *others = parsed.picks
    after = target.shape[axis + mask.ndim :]
    if not others and mask.dtype.kind == "b" and node.ndim <= len(after) and not parsed.apart:
        # The same value goes wherever the mask holds, so nothing waits for its count.
        condition = reshaped(value_of(mask), (*mask.shape, *(1 for _ in after)))
        with LOCK:
            write(target, where(condition, _fitted(node, after), value_of(target)))
    else:
        _scatter(array, keys.select(parsed), node, None)


def combine_at(array: Array, key: Any, value: Any, op: Elementwise) -> None:
    """`array[key] = op(array[key], value)`, but once for every time that an index occurs."""
    parsed, node = keys.parse(array._view, key), _assigned(value, array.dtype)
    if parsed.picks:
        _scatter(array, keys.select(parsed), node, op)
    else:
        target = view_of(array, parsed.view)
        combined = elementwise(op, value_of(target), _fitted(node, target.shape))
        write(target, cast(combined, array.dtype))


def take(
    a: Any, indices: Any, axis: int | None = None, out: Array | None = None, mode: Mode = "raise"
) -> Array:
    """The elements at these indices along an axis, or of the flattened array."""
    a = as_array(a).reshape(-1) if axis is None else as_array(a)
    axis = normalize_axis_index(axis or 0, a.ndim)
    key = (*(slice(None),) * axis, positions_for(indices, a.shape[axis], mode))
    return deliver("take", value_of(getitem(a, key)), out)


def positions_for(indices: Any, length: int, mode: Mode) -> Array:
    """Integer indices, with those out of range wrapped or clipped if the mode says so."""
    if mode not in ("raise", "wrap", "clip"):
        raise ValueError(f"mode must be 'raise', 'wrap' or 'clip', not {mode!r}")
    index = wrap(as_node(indices, "auto"))
    if index.dtype.kind in "fc" and index.size:
        raise TypeError(f"indices must be integers, not {index.dtype}")
    if mode == "raise" and index.dtype.kind in "iu":
        return index
    index = index.astype(INT64)
    if mode == "raise" or not length:
        return index
    return index % length if mode == "wrap" else index.clip(0, length - 1)


def _element(part: Array) -> Array:
    """A value, and not a view."""
    base = part._cell.node
    if base.host is None or interpreters.running:
        return wrap(value_of(part))
    return wrap(leaf(np.array(base.host.flat[part._view.offset]), base.device, base.dtype))


def _scatter(array: Array, chosen: Selection, value: Node, op: Elementwise | None) -> None:
    writeable_node(array)
    shape = chosen.result_shape
    settled = chosen.distinct or value.size == 1
    value, offsets = broadcast(_fitted(value, shape), shape), _offsets(chosen, array._cell.node)
    if chosen.valid is not None:
        # One bad index cancels the whole write.
        valid = value_of(chosen.valid)
        offsets = apply(
            Require(IndexError, chosen.complaint, True), where(valid, offsets, -1), valid
        )
    with LOCK:
        array._cell.node = node = scatter(array._cell.node, offsets, value, op, settled)
        backlog.bound(node)


def _offsets(chosen: Selection, base: Node) -> Node:
    """Where each selected element lies in the base."""
    lengths, strides, start = chosen.view
    dtype, shape = offset_dtype(base), chosen.result_shape
    end = chosen.axis + len(chosen.indices)
    picked: Node | int = start
    for axis, index in enumerate(chosen.indices, chosen.axis):
        position = cast(value_of(index), dtype)
        negative = elementwise(functions.less, position, 0)
        position = where(negative, elementwise(functions.add, position, lengths[axis]), position)
        picked = _advanced(picked, position, strides[axis])
    assert isinstance(picked, Node)
    total = reshaped(picked, (*chosen.shape, *(1 for _ in lengths[end:])))
    for axis in (*range(chosen.axis), *range(end, len(lengths))):
        later = len(shape) - axis if axis < chosen.axis else len(lengths) - axis
        steps = reshaped(iota(lengths[axis]), (lengths[axis], *(1,) * (later - 1)))
        total = _advanced(total, cast(steps, dtype), strides[axis])
    return total


def _advanced(offset: Node | int, position: Node, stride: int) -> Node:
    return elementwise(functions.add, offset, elementwise(functions.multiply, position, stride))


def _assigned(value: Any, dtype: DType) -> Node:
    return (
        cast(value_of(value), dtype)
        if isinstance(value, Array)
        else from_data(value, dtype, "auto")
    )


def _fitted(value: Node, shape: Shape) -> Node:
    """The value without surplus leading axes of length one. It must broadcast to the shape."""
    extra = max(value.ndim - len(shape), 0)
    if set(value.shape[:extra]) - {1} or not broadcasts_to(value.shape[extra:], shape):
        raise ValueError(
            f"could not broadcast input array from shape {value.shape} into shape {shape}"
        )
    return reshaped(value, value.shape[extra:])
