"""Another library on the stand-in card, as torch is: its own streams, allocator and DLPack."""

import ctypes
from contextlib import contextmanager

import numpy as np

from tests.native.cuda_driver.machine import LEGACY

_api = ctypes.PyDLL(None)
_api.PyCapsule_GetName.restype = ctypes.c_char_p
_api.PyCapsule_GetPointer.restype = ctypes.c_void_p
_USED = {b"dltensor": b"used_dltensor", b"dltensor_versioned": b"used_dltensor_versioned"}
_KINDS = {0: "int", 1: "uint", 2: "float", 4: "uint", 5: "complex"}
_Deleter = ctypes.CFUNCTYPE(None, ctypes.c_void_p)


class DLTensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_uint64),
        ("device", ctypes.c_int32 * 2),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )


class Managed(ctypes.Structure):
    _fields_ = (("tensor", DLTensor), ("context", ctypes.c_void_p), ("deleter", _Deleter))
    flags = 0


class ManagedVersioned(ctypes.Structure):
    _fields_ = (
        ("version", ctypes.c_uint32 * 2),
        ("context", ctypes.c_void_p),
        ("deleter", _Deleter),
        ("flags", ctypes.c_uint64),
        ("tensor", DLTensor),
    )


def _opened(capsule):
    name = _api.PyCapsule_GetName(ctypes.py_object(capsule))
    address = _api.PyCapsule_GetPointer(ctypes.py_object(capsule), name)
    return name, (Managed if name == b"dltensor" else ManagedVersioned).from_address(address)


class Library:
    def __init__(self, driver):
        self.driver, self.stream = driver, LEGACY
        #: The addresses that it has had back.
        self.freed = []

    @contextmanager
    def side_stream(self):
        """One that does not take turns with any other."""
        handle = [0]
        self.driver.cuStreamCreate(handle, 1)
        self.stream = handle[0]
        yield
        self.stream = LEGACY

    def queue(self, action):
        return self.driver.submit(self.stream, action)

    def tensor(self, values, rounding=512, bfloat16=False):
        """Its contents arrive only when its stream runs."""
        values = np.array(values)
        address = self.driver.memory.allocate(max(1, -(-values.nbytes // rounding)) * rounding)
        place = self.driver.memory.at(address, values.nbytes).view(values.dtype)
        tensor = Tensor(self, address, place.reshape(values.shape), _Allocation(self, address))
        tensor.bfloat16 = bfloat16
        tensor.assign(values)
        return tensor

    def from_dlpack(self, array, **options):
        assert array.__dlpack_device__() == (2, 0)
        capsule = array.__dlpack__(**{"stream": self.stream, "max_version": (1, 0), **options})
        name, managed = _opened(capsule)
        _api.PyCapsule_SetName(ctypes.py_object(capsule), _USED[name])
        given = managed.tensor
        assert (*given.device, given.lanes) == (2, 0, 1)
        dtype = np.dtype(bool if given.code == 6 else f"{_KINDS[given.code]}{given.bits}")
        strides = [step * dtype.itemsize for step in given.strides[: given.ndim]]
        address, shape = given.data + given.byte_offset, given.shape[: given.ndim]
        tensor = self._over(address, shape, dtype, strides, _Import(managed))
        tensor.bfloat16, tensor.flags = given.code == 4, managed.flags
        return tensor

    def from_interface(self, array):
        """Like torch, it pays no heed to the interface's stream."""
        given = array.__cuda_array_interface__
        return self._over(
            given["data"][0], given["shape"], given["typestr"], given["strides"], array
        )

    def _over(self, address, shape, dtype, strides, owner):
        assert (address == 0) == (0 in shape)
        memory = self.driver.memory.at(address) if address else None
        return Tensor(self, address, np.ndarray(shape, dtype, memory, 0, strides), owner)


class Tensor:
    bfloat16, card = False, 0

    def __init__(self, library, address, place, owner):
        self.library, self.address, self.place, self.owner = library, address, place, owner

    def view(self, function):
        place = function(self.place)
        address = self.address + place.ctypes.data - self.place.ctypes.data
        return Tensor(self.library, address, place, self.owner)

    def assign(self, values):
        place = self.place
        self.library.queue(lambda: np.copyto(place, values))

    def read_later(self):
        """Queues a read, and returns a function that waits for it. It does not hold the tensor."""
        place, result, scheduler = self.place, [], self.library.driver.scheduler
        work = self.library.queue(lambda: result.append(place.copy()))
        return lambda: scheduler.finish(work) or result[0]

    def numpy(self):
        return self.read_later()()

    def tolist(self):
        return self.numpy().tolist()

    def __iadd__(self, number):
        self.assign(self.numpy() + number)
        return self

    def __dlpack_device__(self):
        return 2, self.card

    def __dlpack__(self, *, stream=None, max_version=None, dl_device=None, copy=None):
        if dl_device == (1, 0):
            return self.numpy().__dlpack__(max_version=max_version)
        driver = self.library.driver
        driver.submit(stream or LEGACY, lambda: None, self.library.queue(lambda: None))
        capsule = np.asarray(_Holder(self)).__dlpack__(max_version=max_version)
        given = _opened(capsule)[1].tensor
        given.data, given.device[:] = self.address, (2, self.card)
        given.code = 4 if self.bfloat16 else given.code
        return capsule

    @property
    def __cuda_array_interface__(self):
        data = self.address, not self.place.flags.writeable
        return self.place.__array_interface__ | {"data": data, "stream": self.library.stream}


class OnlyInterface:
    """A producer with no DLPack."""

    def __init__(self, tensor, **changes):
        self._tensor = tensor
        self.__cuda_array_interface__ = tensor.__cuda_array_interface__ | changes


class _Holder:
    def __init__(self, tensor):
        self.tensor, self.__array_interface__ = tensor, tensor.place.__array_interface__


class _Allocation:
    """As a caching allocator may, it puts the memory to another use as soon as it is back."""

    def __init__(self, library, address):
        self._library, self._address = library, address

    def __del__(self):
        self._library.driver.memory.at(self._address)[:] = 0xFF
        self._library.freed.append(self._address)


class _Import:
    def __init__(self, managed):
        self._managed = managed

    def __del__(self):
        self._managed.deleter(ctypes.addressof(self._managed))
