"""`Array.view`: the same memory, read as another dtype."""

from typing import Any
from weakref import ref

import numpy as np

from webtensor.api.array import Array, Cell, view_of
from webtensor.graph.dtypes import BOOL, DType, as_dtype
from webtensor.graph.elementwise import cast
from webtensor.graph.node import Node
from webtensor.graph.view import Shape, View
from webtensor.runtime import LOCK
from webtensor.runtime.twins import Reinterpret

_BYTE: DType = np.dtype(np.uint8)


class _BytesCell(Cell):
    """Another cell's bytes, flat. It follows writes to that cell, and passes on its own."""

    __slots__ = ("_cell", "_dtype", "_seen", "_value")

    def __init__(self, cell: Cell, dtype: DType) -> None:
        self._cell, self._dtype, self.scalar = cell, dtype, cell.scalar
        self._refresh()

    @property
    def node(self) -> Node:
        with LOCK:
            if self._seen() is not self._cell.node:
                self._refresh()
            return self._value

    @node.setter
    def node(self, value: Node) -> None:
        self._cell.node = _reinterpreted(value, self._cell.node.dtype, self._cell.node.shape)

    @property
    def origin(self) -> Cell:
        return self._cell.origin

    def _refresh(self) -> None:
        source = self._cell.node
        length = source.size * source.dtype.itemsize // self._dtype.itemsize
        self._seen, self._value = ref(source), _reinterpreted(source, self._dtype, (length,))


def view(a: Array, dtype: Any = None) -> Array:
    """A view of the same memory. Another dtype's size changes the length of the last axis."""
    dtype = a.dtype if dtype is None else as_dtype(dtype)
    if dtype == a.dtype:
        return view_of(a, a._view)
    old, new = a.itemsize, dtype.itemsize
    shape, strides, offset = a._view
    if old != new:
        if not shape or (shape[-1] > 1 and strides[-1] != 1) or shape[-1] * old % new:
            raise ValueError(
                f"to view {a.dtype} as {dtype}, the last axis of shape {shape} must be contiguous "
                f"and hold a multiple of {new} bytes"
            )
        if any(step * old % new for step in (offset, *strides[:-1], a._cell.node.size)):
            raise ValueError(f"this view is not aligned for {dtype}; view a .copy() of it instead")
        shape = (*shape[:-1], shape[-1] * old // new)
        strides = (*(step * old // new for step in strides[:-1]), int(shape[-1] > 1))
    return Array(
        _BytesCell(a._cell, dtype), View(shape, strides, offset * old // new), a._writeable
    )


def _reinterpreted(node: Node, dtype: DType, shape: Shape) -> Node:
    if BOOL in (node.dtype, dtype):
        source = cast(node, _BYTE) if node.dtype == BOOL else node
        return cast(_reinterpreted(source, _BYTE if dtype == BOOL else dtype, shape), dtype)
    return Reinterpret(shape, dtype).record(node)
