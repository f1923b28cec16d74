"""The names of devices, the default one, and opening the GPU."""

import os

from webtensor.backends import webgpu
from webtensor.errors import DeviceError
from webtensor.runtime import LOCK
from webtensor.runtime.gpu import Gpu

_NAMES = ("auto", "cpu", "gpu", "webgpu", "cuda", "metal")

_default: str | None = None
#: The GPU, or why there is none, once it has been looked for.
_found: Gpu | str | None = None


class use:
    """Sets the device of new arrays: from now on, or for the length of a `with` block.

    The names are "auto", "cpu", "gpu" (the best one present) and "webgpu". The default belongs to
    the process, not to a thread.
    """

    def __init__(self, name: str) -> None:
        global _default
        self._previous, _default = _default, resolve(name)

    def __enter__(self) -> None:
        pass

    def __exit__(self, *exception: object) -> None:
        global _default
        _default = self._previous

    def _ipython_display_(self) -> None:
        """As the last line of a notebook cell, it shows nothing."""


def resolve(name: str | None) -> str:
    """The device that a name stands for, which is present. None stands for the default."""
    if name is None:
        return _default or _from_environment()
    if name not in _NAMES:
        raise ValueError(f"unknown device {name!r}; the names are {', '.join(_NAMES)}")
    if name in ("cuda", "metal"):
        raise DeviceError(f"webtensor has no {name} backend. Use 'gpu', which runs through WebGPU.")
    if name in ("auto", "cpu"):
        return name
    open_gpu()
    return "webgpu"


def is_gpu(device: str) -> bool:
    return device not in ("auto", "cpu")


def find_gpu() -> Gpu | str:
    """The GPU, or the reason that there is none."""
    global _found
    with LOCK:
        if _found is None:
            try:
                _found = Gpu(webgpu.connect())
            except BlockingIOError as error:
                return str(error)  # A later caller may be able to wait.
            except DeviceError as error:
                _found = str(error)
        return _found


def open_gpu() -> Gpu:
    found = find_gpu()
    if isinstance(found, str):
        raise DeviceError(f"No GPU is available. {found} The devices 'auto' and 'cpu' need none.")
    return found


def gpu_in_use() -> Gpu | None:
    """The GPU, if something has opened it."""
    return _found if isinstance(_found, Gpu) else None


def _from_environment() -> str:
    global _default
    try:
        _default = resolve(os.environ.get("WEBTENSOR_DEVICE") or "auto")
    except (ValueError, DeviceError) as error:
        raise type(error)(f"WEBTENSOR_DEVICE: {error}") from None
    return _default
