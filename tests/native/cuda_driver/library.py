"""Builds the stand-in libcuda.so.1, and binds a second copy of cuda-bindings to it.

cuda-bindings finds its driver once, for good. With a copy of its own, the stand-in never shows to
the rest of the process, which goes on seeing the machine's real driver, or none.
"""

import atexit
import ctypes
import importlib
import shutil
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import cuda.bindings
import cuda.pathfinder

from tests.native.cuda_driver.functions import StandIn
from tests.native.cuda_driver.results import Result

#: The StandIn that calls go to.
current = None


@cache
def scratch():
    folder = Path(tempfile.mkdtemp(prefix="cuda-stand-in-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder


@cache
def libcuda():
    """It has no soname, so that a search for the real library does not find it."""
    path = scratch() / "libcuda.so.1"
    source = Path(__file__).with_name("libcuda.c")
    subprocess.run(["gcc", "-shared", "-fPIC", "-o", path, source], check=True)
    loaded = ctypes.CDLL(str(path))
    resolve = ctypes.c_void_p.in_dll(loaded, "stand_in_resolve")
    resolve.value = ctypes.cast(_resolve, ctypes.c_void_p).value
    return loaded


@cache
def bindings():
    """A `cuda.bindings.driver` whose driver is the stand-in."""
    copy = scratch() / "bindings"
    unneeded = shutil.ignore_patterns("*.cpp", "*.p[xy][dix]", "*nv*.so", "*runtime*", "*cufile*")
    shutil.copytree(Path(cuda.bindings.__file__).parent, copy, ignore=unneeded)
    found = SimpleNamespace(_handle_uint=libcuda()._handle)
    originals = _take_modules()
    try:
        with (
            patch.object(cuda, "__path__", [str(scratch()), *cuda.__path__]),
            patch.object(cuda, "bindings"),
            patch.object(cuda.pathfinder, "load_nvidia_dynamic_lib", lambda name: found),
        ):
            driver = importlib.import_module("cuda.bindings.driver")
            (result,) = driver.cuInit(0)
    finally:
        _take_modules()
        sys.modules.update(originals)
    assert result == Result.STUB_LIBRARY, "this cuda-bindings did not load the stand-in"
    return driver


def _take_modules():
    names = [name for name in sys.modules if name.startswith("cuda.bindings")]
    return {name: sys.modules.pop(name) for name in names}


@ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_char_p, ctypes.c_int)
def _resolve(symbol, version):
    name = symbol.decode()
    return ctypes.cast(_callback(name), ctypes.c_void_p).value if hasattr(StandIn, name) else None


@cache
def _callback(name):
    """A method's annotations are the C types of its arguments."""

    def call(*arguments):
        return Result.STUB_LIBRARY if current is None else current.call(name, arguments)

    return ctypes.CFUNCTYPE(ctypes.c_int, *getattr(StandIn, name).__annotations__.values())(call)
