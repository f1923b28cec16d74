"""A stand-in for pyobjc's `Metal` and `objc`, under which the real host code runs on any machine.

Kernels run on the emulator. It is stricter than a Mac: work runs only when it is waited for, so a
missing wait gives a wrong result, and what Metal would leak, abort on or ignore raises `Misuse`.
"""

import sys
from contextlib import contextmanager
from types import ModuleType

from tests.native.metal_device.bridge import CONSTANTS, Machine, Misuse, autorelease_pool
from tests.native.metal_device.device import CompileOptions, Device, OlderCompileOptions

__all__ = ["Machine", "Misuse", "installed"]

_HOST_MODULES = "webtensor.backends.metal."


@contextmanager
def installed(order="forward", **knobs):
    """Yields the `Machine` that `connect()` finds inside the block. A backend may outlive it."""
    machine = Machine(order, **knobs)
    # The host modules hold on to the `Metal` that they imported, so they are imported anew.
    displaced = _take_modules()
    sys.modules.update(Metal=_metal(machine), objc=_objc(machine))
    try:
        yield machine
    finally:
        _take_modules()
        sys.modules.update(displaced)


def _take_modules():
    names = [n for n in sys.modules if n in ("Metal", "objc") or n.startswith(_HOST_MODULES)]
    return {name: sys.modules.pop(name) for name in names}


def _metal(machine):
    def default_device():
        return Device(machine, machine.default_device) if machine.default_device else None

    options = CompileOptions if machine.macos >= 15 else OlderCompileOptions
    module = ModuleType("Metal")
    vars(module).update(
        CONSTANTS,
        MTLCompileOptions=options(machine),
        MTLCreateSystemDefaultDevice=default_device,
        MTLCopyAllDevices=lambda: tuple(Device(machine, name) for name in machine.devices),
    )
    return module


def _objc(machine):
    module = ModuleType("objc")
    vars(module).update(__version__=machine.pyobjc, autorelease_pool=autorelease_pool)
    return module
