"""Loads a compiled kernel, and runs it on NumPy's memory."""

import ctypes
from functools import cache

import numpy as np

from tests.native.emulator.compiling import EmulationError, kernel_library, runtime_library
from tests.native.emulator.entry import launcher

ORDERS = ("forward", "backward")

_Triple = ctypes.c_uint * 3


class Kernel:
    def __init__(self, source, dialect):
        ending, self._arguments = launcher(source, dialect)
        path = kernel_library(source + ending, dialect)
        _runtime()
        library = ctypes.CDLL(str(path))
        invoke = ctypes.cast(library.emulator_invoke, ctypes.c_void_p)
        memory = (ctypes.c_void_p * 2).in_dll(library, "emulator_workgroup_memory")
        self._module = (ctypes.c_void_p * 3)(invoke, *memory)
        # One that imports neither never waits, and needs no fibers.
        code = path.read_bytes()
        self._cooperates = b"emulator_barrier" in code or b"emulator_share" in code

    def launch(self, grid, block, arguments, order="forward"):
        """`arguments` has an array of bytes for each pointer, and an int for each number."""
        if len(arguments) < self._arguments:
            raise EmulationError(f"{len(arguments)} arguments for a kernel of {self._arguments}")
        words = [word for argument in arguments for word in _value_and_extent(argument)]
        failure = _runtime().emulator_launch(
            self._module,
            self._cooperates,
            _Triple(*grid),
            _Triple(*block),
            (ctypes.c_uint64 * len(words))(*words),
            len(arguments),
            ORDERS.index(order),
        )
        if failure:
            raise EmulationError(failure.decode())


@cache
def build(source, dialect):
    return Kernel(source, dialect)


def _value_and_extent(argument):
    if not isinstance(argument, np.ndarray):
        return argument, 0
    assert argument.flags.c_contiguous and argument.size
    if argument.ctypes.data % 4:
        raise EmulationError("misaligned access: a buffer starts in the middle of a word")
    return argument.ctypes.data, argument.nbytes


@cache
def _runtime():
    # A PyDLL keeps the GIL, so two threads' launches cannot overlap.
    library = ctypes.PyDLL(str(runtime_library()), ctypes.RTLD_GLOBAL)
    library.emulator_launch.restype = ctypes.c_char_p
    return library
