"""The names of devices, the default one, and opening GPUs."""

import os
import sys
import threading
from collections import deque
from contextlib import suppress

from webtensor import backends
from webtensor.errors import DeviceError
from webtensor.interrupts import deferred
from webtensor.runtime import LOCK
from webtensor.runtime.callers import opens_a_block
from webtensor.runtime.gpu import Gpu

GPUS = ("webgpu", "cuda", "metal")
_NAMES = ("auto", "cpu", "gpu", *GPUS)
#: Metal has yet to run on Apple hardware, so it is chosen only by name.
_PREFERRED = ("cuda", "webgpu") if sys.platform in ("linux", "win32") else ("webgpu",)

_FORKED = (
    "A forked process cannot use the GPU that its parent opened. "
    "Start it with multiprocessing's method 'spawn'."
)


class _Thread(threading.local):
    #: That of the innermost `with use(...)`.
    device: str | None = None


_thread = _Thread()
#: The last one holds. It may yet turn out to open a block, so some earlier ones are kept.
_statements: "deque[use | None]" = deque([None], maxlen=64)
_default: str | None = None
#: Each GPU that has been looked for, or why it is absent.
_found: dict[str, Gpu | str] = {}
_has_lost_one = False
#: A parent's GPUs, whose finalisers must not run in its child.
_inherited: list[Gpu] = []


class use:
    """Sets the device of new arrays: from now on, or for the length of a `with` block.

    The names are "auto", "cpu", "gpu" (the best one present), "webgpu", "cuda" and "metal". A
    statement is for every thread. A block, with the statements in it, is only for its own.
    """

    def __init__(self, name: str) -> None:
        self._device, self._outer = resolve(name), _thread.device
        if opens_a_block(sys._getframe(1)):
            return  # Other threads would see the name until `__enter__` took it back.
        if self._outer:
            _thread.device = self._device
        else:
            _statements.append(self)

    def __enter__(self) -> None:
        with suppress(ValueError):
            _statements.remove(self)
        _thread.device = self._device

    def __exit__(self, *exception: object) -> None:
        _thread.device = self._outer

    def _ipython_display_(self) -> None:
        """As the last line of a notebook cell, it shows nothing."""


def resolve(name: str | None) -> str:
    """The device that a name stands for, which is present. None stands for the default."""
    if name is None:
        if device := _thread.device:
            return device
        return last._device if (last := _statements[-1]) else _default or _from_environment()
    if name not in _NAMES:
        raise ValueError(f"unknown device {name!r}; the names are {', '.join(_NAMES)}")
    return open_gpu(name).name if is_gpu(name) else name


def is_gpu(device: str) -> bool:
    return device not in ("auto", "cpu")


def find_gpu(device: str = "auto") -> Gpu | str:
    """A device's GPU, or the reason that there is none. "auto" and "gpu" have the best one."""
    if device not in GPUS:
        *_, last = search().values()
        return last
    found = _found.get(device)
    if found is None or (isinstance(found, Gpu) and found.backend.lost):
        with LOCK, deferred():
            return _connect(device) if _found.get(device) is found else _found[device]
    return found


def search() -> dict[str, Gpu | str]:
    """What looking for the best GPU finds at each turn. It ends with the first that works."""
    found = {}
    for name in _PREFERRED:
        found[name] = find_gpu(name)
        if isinstance(found[name], Gpu):
            break
    return found


def open_gpu(device: str = "auto") -> Gpu:
    found = find_gpu(device)
    if not isinstance(found, str):
        return found
    if device in ("cuda", "metal"):
        raise DeviceError(f"The device {device!r} is not available. {found}")
    raise DeviceError(f"No GPU is available. {found} The devices 'auto' and 'cpu' need none.")


def gpus_in_use() -> list[Gpu]:
    """The GPUs that something has opened, and that still work."""
    return [x for x in list(_found.values()) if isinstance(x, Gpu) and not x.backend.lost]


def have_been_several() -> bool:
    """Whether an array's buffer might belong to another GPU than the one that is to read it."""
    return _has_lost_one or len(_opened()) + len(_inherited) > 1


def _opened() -> list[Gpu]:
    """Lost ones too, until they are replaced."""
    return [found for found in list(_found.values()) if isinstance(found, Gpu)]


def _connect(device: str) -> Gpu | str:
    global _has_lost_one
    replaces = device in _found
    try:
        gpu = Gpu(backends.connect(device), device)
        if device == "metal":
            from webtensor.runtime import selfcheck  # It imports this module.

            selfcheck.check(gpu)
    except DeviceError as error:
        if not replaces:  # A driver that is still restarting is asked again next time.
            _found[device] = str(error)
        return str(error)
    _found[device], _has_lost_one = gpu, _has_lost_one or replaces
    return gpu


def _from_environment() -> str:
    global _default
    try:
        _default = resolve(os.environ.get("WEBTENSOR_DEVICE") or "auto")
    except (ValueError, DeviceError) as error:
        raise type(error)(f"WEBTENSOR_DEVICE: {error}") from None
    return _default


def _disown() -> None:
    """A driver's threads do not survive a fork, so a call to it might never return."""
    _inherited.extend(_opened())
    _found.update((name, _FORKED) for name, found in list(_found.items()) if isinstance(found, Gpu))


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_disown)
