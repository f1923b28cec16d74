"""The parts of complex numbers."""

from typing import Any
from weakref import ref

from webtensor.api.arguments import as_array, as_node
from webtensor.api.array import Array, Cell, value_of, wrap, write
from webtensor.graph import functions
from webtensor.graph.dtypes import BOOL, DType, to_host
from webtensor.graph.elementwise import cast, elementwise
from webtensor.graph.node import Node, apply, leaf
from webtensor.graph.view import contiguous
from webtensor.runtime import LOCK

_PARTS = (functions.real, functions.imag)


class _PartCell(Cell):
    """One part of a complex array. It follows writes to that array, and passes on its own."""

    __slots__ = ("_index", "_part", "_source", "_whole")

    def __init__(self, whole: Array, index: int) -> None:
        self._whole, self._index = whole, index
        self.scalar = whole._cell.scalar
        with LOCK:
            self._refresh()

    @property
    def node(self) -> Node:
        with LOCK:
            if self._source() is not self._whole._cell.node:
                self._refresh()
            return self._part

    @node.setter
    def node(self, value: Node) -> None:
        parts = [apply(part, value_of(self._whole)) for part in _PARTS]
        parts[self._index] = value
        write(self._whole, apply(functions.make_complex, *parts))

    @property
    def origin(self) -> Cell:
        return self._whole._cell.origin

    def _refresh(self) -> None:
        # Weak, since another reference to the node would keep writes from running in place.
        self._source = ref(self._whole._cell.node)
        self._part = apply(_PARTS[self._index], value_of(self._whole))


def real(val: Any) -> Array:
    """The real parts, as a view."""
    z = as_array(val)
    return _part(z, 0) if z.dtype.kind == "c" else z


def imag(val: Any) -> Array:
    """The imaginary parts, as a view. Those of a real array are zeros, and read-only."""
    z = as_array(val)
    return _part(z, 1) if z.dtype.kind == "c" else _zeros_like(z, z.dtype)


def angle(z: Any, deg: bool = False) -> Array:
    """The angle from the positive real axis, in [-pi, pi], or in degrees."""
    z = as_array(z)
    radians = elementwise(functions.atan2, as_node(imag(z)), as_node(real(z)))
    return wrap(elementwise(functions.rad2deg, radians) if deg else radians)


def iscomplex(x: Any) -> Array:
    """Whether each element has an imaginary part other than zero."""
    x = as_array(x)
    return wrap(
        cast(as_node(imag(x)), BOOL) if x.dtype.kind == "c" else as_node(_zeros_like(x, BOOL))
    )


def isreal(x: Any) -> Array:
    """Whether each element's imaginary part is zero."""
    return ~iscomplex(x)


def _part(z: Array, index: int) -> Array:
    return Array(_PartCell(z, index), contiguous(z.shape), z._writeable)


def _zeros_like(x: Array, dtype: DType) -> Array:
    cell = Cell(leaf(to_host(0, dtype), x.device, dtype), x._cell.scalar)
    return Array(cell, contiguous(()).broadcast_to(x.shape), writeable=False)
