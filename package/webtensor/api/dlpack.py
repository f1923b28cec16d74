"""DLPack, both ways. WebGPU's buffers have no address, so data always crosses as a host copy."""

import ctypes
from typing import Any

import numpy as np

from webtensor.api.array import Array
from webtensor.api.creation import asarray
from webtensor.graph.dtypes import BFLOAT16, from_device
from webtensor.runtime import devices

_HOST = (1, 0)
_UNSIGNED, _BFLOAT = 1, 4


def from_dlpack(x: Any, /, *, device: str | None = None, copy: bool | None = None) -> Array:
    """An array of another library's data, which is always copied."""
    if isinstance(x, Array):
        if copy is False and device is not None and devices.resolve(device) != x.device:
            raise BufferError("from_dlpack: changing the device needs a copy, but copy=False")
        return asarray(x, device=device, copy=copy)
    source = _Source(x)
    if copy is False:
        raise BufferError("from_dlpack: data is always copied on the way in; leave out copy=False")
    host = np.from_dlpack(source)
    if source.bfloat16:
        return asarray(from_device(host, BFLOAT16), BFLOAT16, device=device)
    return asarray(host, device=device)


def export(
    self: Array,
    /,
    *,
    stream: Any = None,
    max_version: tuple[int, int] | None = None,
    dl_device: tuple[int, int] | None = None,
    copy: bool | None = None,
) -> Any:
    """A DLPack capsule that holds a copy of the values, in host memory."""
    if copy is False:
        raise BufferError("a webtensor array cannot share its memory; leave out copy=False")
    if dl_device is not None and tuple(dl_device) != _HOST:
        raise BufferError(f"a webtensor array exports only to the CPU, not to device {dl_device}")
    host = self.numpy()
    if self.dtype is BFLOAT16:
        host = np.asarray(host.view(np.uint32) >> 16, np.uint16)
    # copy=True makes NumPy flag the capsule as a copy, which is how a consumer learns of it.
    capsule = host.__dlpack__(stream=stream, max_version=max_version, copy=True)
    if self.dtype is BFLOAT16:
        _tensor(capsule).code = _BFLOAT
    return capsule


def export_device(self: Array, /) -> tuple[int, int]:
    """Where `__dlpack__` puts the values: on the CPU, whichever device the array is on."""
    return _HOST


class _Source:
    """A producer as NumPy can read it: on the host, and with bfloat16 relabelled as uint16."""

    def __init__(self, producer: Any) -> None:
        self._export = producer.__dlpack__
        self._on_host = producer.__dlpack_device__()[0] == _HOST[0]
        self.bfloat16 = False

    def __dlpack__(self, **options: Any) -> Any:
        capsule = self._export(**(options if self._on_host else options | {"dl_device": _HOST}))
        tensor = _tensor(capsule)
        if (tensor.code, tensor.bits) == (_BFLOAT, 16):
            tensor.code, self.bfloat16 = _UNSIGNED, True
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


class _VersionedTensor(ctypes.Structure):
    """The start of DLManagedTensorVersioned, in DLPack 1."""

    _fields_ = (
        ("version", ctypes.c_uint32 * 2),
        ("context", ctypes.c_void_p),
        ("deleter", ctypes.c_void_p),
        ("flags", ctypes.c_uint64),
        ("tensor", _Tensor),
    )


def _tensor(capsule: Any) -> Any:
    name_of = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)
    pointer_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    name = name_of(("PyCapsule_GetName", ctypes.pythonapi))(capsule)
    address = pointer_of(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, name)
    if name == b"dltensor":
        return _Tensor.from_address(address)
    if name == b"dltensor_versioned":
        versioned = _VersionedTensor.from_address(address)
        if versioned.version[0] == 1:
            return versioned.tensor
    raise BufferError("from_dlpack: this is not an unused capsule of DLPack 0 or 1")
