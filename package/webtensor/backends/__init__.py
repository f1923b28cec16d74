"""What runs the work: NumPy, and each GPU interface behind one small protocol."""

import sys
from importlib import import_module

from webtensor.backends.protocol import Backend
from webtensor.errors import DeviceError


def connect(name: str) -> Backend:
    """Opens "webgpu", "cuda" or "metal". Raises DeviceError with the cause and the remedy."""
    if sys.platform == "emscripten" and name != "webgpu":
        raise DeviceError("A browser offers only WebGPU: use 'gpu'.")
    backend: Backend = import_module(f"webtensor.backends.{name}").connect()
    return backend
