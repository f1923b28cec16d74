"""DLPack's capsules. NumPy makes and takes them, and we relabel what it has no name for.

So the deleters are NumPy's C functions, which are safe in any thread and as Python exits. To
NumPy, a card's memory is labelled as the host's; an ndarray of it must never be read or kept.
"""

import ctypes
from types import SimpleNamespace
from typing import Any

import numpy as np

from webtensor.graph.dtypes import BFLOAT16, DType, HostArray, from_device
from webtensor.runtime.sharing import Region

HOST = (1, 0)
#: The first visible CUDA card.
CARD = (2, 0)

_UNSIGNED, _BFLOAT = 1, 4
_READ_ONLY, _IS_COPIED = 1, 2


def of_host(host: HostArray, dtype: DType, **options: Any) -> Any:
    """A capsule of a copy."""
    if dtype is BFLOAT16:
        host = np.asarray(host.view(np.uint32) >> 16, np.uint16)
    # copy=True makes NumPy flag the capsule as a copy, which is how a consumer learns of it.
    capsule = host.__dlpack__(copy=True, **options)
    if dtype is BFLOAT16:
        _managed(capsule).tensor.code = _BFLOAT
    return capsule


def of_region(region: Region, is_copy: bool, max_version: tuple[int, int] | None) -> Any:
    """A capsule that keeps the region's owner alive."""
    interface = {
        "version": 3,
        "data": (region.address or 1 << 8, not region.writeable),  # NumPy refuses null.
        "typestr": "<u2" if region.dtype is BFLOAT16 else region.dtype.str,
        "shape": region.shape,
        "strides": region.strides,
    }
    holder = SimpleNamespace(__array_interface__=interface, owner=region.owner)
    capsule = np.asarray(holder).__dlpack__(max_version=max_version)
    managed = _managed(capsule)
    managed.tensor.data, managed.tensor.device[:] = region.address, CARD
    if region.dtype is BFLOAT16:
        managed.tensor.code = _BFLOAT
    if is_copy and isinstance(managed, _Versioned):
        managed.flags |= _IS_COPIED
    return capsule


def to_host(producer: Any) -> tuple[HostArray, DType]:
    """A producer's values, which it brings to the host if they are elsewhere."""
    on_host = producer.__dlpack_device__()[0] == HOST[0]
    source = _Source(producer, {} if on_host else {"dl_device": HOST}, HOST)
    host = np.from_dlpack(source)
    return (from_device(host, BFLOAT16), BFLOAT16) if source.bfloat16 else (host, host.dtype)


def to_region(producer: Any, stream: int) -> Region:
    """A producer's memory on the card. It makes `stream` wait until the values are there."""
    source = _Source(producer, {"stream": stream}, CARD)
    unreadable = np.from_dlpack(source)
    dtype = BFLOAT16 if source.bfloat16 else unreadable.dtype
    layout = unreadable.shape, unreadable.strides
    return Region(unreadable.ctypes.data, dtype, *layout, source.writeable, unreadable.base)


class _Source:
    """A producer as NumPy can take it: as if on the host, and with bfloat16 as uint16."""

    def __init__(self, producer: Any, options: dict[str, Any], device: tuple[int, int]) -> None:
        self._export, self._options, self._device = producer.__dlpack__, options, device
        self.bfloat16, self.writeable = False, True

    def __dlpack__(self, **options: Any) -> Any:
        capsule = self._export(**(options | self._options))
        managed = _managed(capsule)
        tensor = managed.tensor
        if self._device == CARD:
            if tuple(tensor.device) != CARD:
                raise BufferError("from_dlpack: the data is not on the device that its array names")
            tensor.device[:] = HOST
        if (tensor.code, tensor.bits) == (_BFLOAT, 16):
            tensor.code, self.bfloat16 = _UNSIGNED, True
        self.writeable = not (isinstance(managed, _Versioned) and managed.flags & _READ_ONLY)
        return capsule


class _Tensor(ctypes.Structure):
    """The start of dlpack.h's DLTensor."""

    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device", ctypes.c_int32 * 2),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
    )


class _Unversioned(ctypes.Structure):
    """The start of DLManagedTensor, in DLPack 0."""

    _fields_ = (("tensor", _Tensor),)


class _Versioned(ctypes.Structure):
    """The start of DLManagedTensorVersioned, in DLPack 1."""

    _fields_ = (
        ("version", ctypes.c_uint32 * 2),
        ("context", ctypes.c_void_p),
        ("deleter", ctypes.c_void_p),
        ("flags", ctypes.c_uint64),
        ("tensor", _Tensor),
    )


def _managed(capsule: Any) -> _Unversioned | _Versioned:
    name_of = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)
    pointer_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    name = name_of(("PyCapsule_GetName", ctypes.pythonapi))(capsule)
    address = pointer_of(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, name)
    if name == b"dltensor":
        return _Unversioned.from_address(address)
    if name == b"dltensor_versioned":
        versioned = _Versioned.from_address(address)
        if versioned.version[0] == 1:
            return versioned
    raise BufferError("from_dlpack: this is not an unused capsule of DLPack 0 or 1")
