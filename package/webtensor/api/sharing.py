"""Arrays whose CUDA memory another library shares, and `__cuda_array_interface__`."""

from math import prod
from typing import Any, cast
from weakref import WeakKeyDictionary, WeakSet

import numpy as np

from webtensor.api import capsules
from webtensor.api.array import Array, Cell, value_of, wrap
from webtensor.graph import interpreters
from webtensor.graph.dtypes import BFLOAT16, BOOL, as_dtype, host_dtype
from webtensor.graph.elementwise import cast as converted
from webtensor.graph.node import Node, leaf
from webtensor.graph.view import Shape
from webtensor.runtime import LOCK, devices, sharing
from webtensor.runtime.sharing import DEVICE, Claim, Memory, Region

_IN_A_TRANSFORM = "memory cannot be shared inside grad, vmap or jit"


class _SharedCell(Cell):
    """Reads and writes go to the memory at once. With no claim left on it, it is a Cell again."""

    __slots__ = ()

    @property
    def node(self) -> Node:
        with LOCK:
            if isinstance(self.stored, Memory) and not self.stored.claims:
                self.stored = self.stored.plain()
                _shared.discard(self)
                cast(Cell, self).__class__ = Cell
            node = self.stored.current() if isinstance(self.stored, Memory) else self.stored
        stack = interpreters.stack()
        return stack[0].reading(self, node) if stack else node

    @node.setter
    def node(self, value: Node) -> None:
        if any(each.writing(self, value) for each in reversed(interpreters.stack())):
            return
        if interpreters.is_differentiated(value):
            raise TypeError(
                "this array shares its memory with another library, so a value that is written "
                "to it would lose its derivative; write to a .copy(), or write wt.stop_gradient(x)"
            )
        with LOCK:
            if isinstance(self.stored, Memory):
                self.stored.overwrite(value)
            else:  # Another thread has just made it a Cell again.
                self.stored = value

    @property
    def origin(self) -> Cell:
        """Memory that is imported twice has two cells, and the older stands for both."""
        with LOCK:
            ours = cast(Memory, self.stored).span
            spans = ((cell, cast(Memory, cell.stored).span) for cell in _shared)
            found = [c for c, span in spans if span.start < ours.stop and ours.start < span.stop]
            return min(found, key=lambda cell: cell.stored.serial)


_shared: WeakSet[Cell] = WeakSet()
#: A user of the interface keeps the array alive, and never says when it is done.
_lifelong: WeakKeyDictionary[Cell, Claim] = WeakKeyDictionary()


def is_on_card(x: Array) -> bool:
    return sharing.is_on_card(x._cell.node)


def obstacle(x: Array) -> str | None:
    """Why another library cannot use the memory of an array that is on the card, if it cannot."""
    if interpreters.stack():
        return _IN_A_TRANSFORM
    if x.dtype == BOOL:
        return "webtensor keeps a bool in four bytes"
    if type(x._cell) not in (Cell, _SharedCell):
        return "a complex array's part, or a view as another dtype, has no memory of its own"
    if min(x._view.strides, default=0) < 0:
        return "torch does not take a view that runs backwards"
    return None


def lend(x: Array) -> Region:
    """The memory of an array that has no obstacle. It is shared while the `owner` lives."""
    shape, steps, offset = x._view
    if not x.size:
        return Region(0, x.dtype, shape, _c_strides(shape, x.itemsize), x._writeable, None)
    with LOCK:
        memory = x._cell.stored if type(x._cell) is _SharedCell else _share(x._cell)
        claim = Claim(cast(Memory, memory))
    packed = zip(shape, steps, _c_strides(shape, x.itemsize), strict=True)
    strides = tuple(step * x.itemsize if n > 1 else usual for n, step, usual in packed)
    address = cast(Memory, memory).address + offset * x.itemsize
    return Region(address, x.dtype, shape, strides, x._writeable, claim)


def lend_copy(x: Array) -> Region:
    x._check_no_derivative_is_lost()
    copy = wrap(converted(value_of(x), sharing.BYTE) if x.dtype == BOOL else value_of(x))
    return lend(copy)._replace(dtype=x.dtype)


def from_region(region: Region, copy: bool | None) -> Array:
    """Another library's memory, shared if `copy` allows and that is possible."""
    if 0 in region.shape:
        empty = np.empty(region.shape, host_dtype(region.dtype))
        return wrap(leaf(empty, DEVICE, region.dtype), scalar=False)
    reason = _IN_A_TRANSFORM if interpreters.stack() else sharing.obstacle(region)
    if reason and copy is False:
        raise BufferError(f"this array must be copied, since {reason}; leave out copy=False")
    if reason or copy:
        return wrap(sharing.copied(region), scalar=False)
    memory, view = sharing.borrowed(region)
    cell = _SharedCell(memory, False)
    with LOCK:
        _shared.add(cell)
    return Array(cell, view, region.writeable and view.distinct >= view.size)


def from_producer(producer: Any, copy: bool | None) -> Array:
    """The array of a DLPack producer on the card."""
    stream = sharing.backend_of(devices.open_gpu(DEVICE)).stream
    return from_region(capsules.to_region(producer, stream), copy)


def from_cuda(source: Any, copy: bool | None) -> Any:
    """`asarray` of an object that has the interface. Only `copy=False` shares.

    One that is out of our reach is returned as it is, if NumPy may be able to convert it.
    """
    copy, converts = copy is not False, hasattr(source, "__array__")
    if converts and isinstance(devices.find_gpu(DEVICE), str):
        return source
    # torch's interface names neither its stream nor bfloat16.
    if hasattr(source, "__dlpack__") and tuple(source.__dlpack_device__()) == capsules.CARD:
        return from_producer(source, copy)
    interface = source.__cuda_array_interface__
    dtype, shape = np.dtype(interface["typestr"]), tuple(interface["shape"])
    if interface.get("mask") is not None or as_dtype(dtype) != dtype:
        raise TypeError("asarray: a CUDA array must have no mask, and the native byte order")
    address, read_only = interface["data"]
    strides = tuple(interface.get("strides") or _c_strides(shape, dtype.itemsize))
    backend = sharing.backend_of(devices.open_gpu(DEVICE))
    if 0 not in shape and backend.allocation_at(address) is None:
        if converts:
            return source
        raise ValueError(
            "asarray: this array is not in the memory of the card that webtensor uses, the first "
            "of CUDA_VISIBLE_DEVICES. Move it to that card, or convert it to a NumPy array."
        )
    if stream := interface.get("stream"):
        backend.order(stream, backend.stream)
    return from_region(Region(address, dtype, shape, strides, not read_only, source), copy)


def array_interface(self: Array) -> dict[str, Any]:
    """Describes the array's CUDA memory to another library, which then shares it for good."""
    if not is_on_card(self):
        reason: str | None = "its values are not in the memory of the device 'cuda'"
    else:
        reason = "only DLPack has bfloat16" if self.dtype is BFLOAT16 else obstacle(self)
    if reason:
        raise AttributeError(f"this array has no __cuda_array_interface__, since {reason}")
    region = lend(self)
    if isinstance(region.owner, Claim):
        _lifelong.setdefault(self._cell, region.owner)
    with LOCK:
        devices.open_gpu(DEVICE).wait()  # torch would ignore a stream to wait for.
    is_packed = region.strides == _c_strides(region.shape, self.itemsize)
    return {
        "version": 3,
        "data": (region.address, not region.writeable),
        "typestr": self.dtype.str,
        "shape": region.shape,
        "strides": None if is_packed else region.strides,
        "stream": None,
    }


def _share(cell: Cell) -> Memory:
    cell.stored = memory = sharing.exposed(cell, "stored")
    cell.__class__ = _SharedCell
    _shared.add(cell)
    return memory


def _c_strides(shape: Shape, itemsize: int) -> tuple[int, ...]:
    return tuple(itemsize * prod(shape[axis + 1 :]) for axis in range(len(shape)))
