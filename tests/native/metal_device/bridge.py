"""What the stand-in's objects share: the machine's state, the constants, and autorelease pools."""

import functools
import threading
from collections import Counter
from collections.abc import Callable
from contextlib import contextmanager
from dataclasses import dataclass, field

#: The release that the stand-in imitates, and whose metadata it is checked against.
PYOBJC = "13.1"

CONSTANTS = {
    "MTLCommandBufferErrorOutOfMemory": 8,
    "MTLCommandBufferErrorPageFault": 3,
    "MTLCommandBufferErrorTimeout": 2,
    "MTLCommandBufferStatusCommitted": 2,
    "MTLCommandBufferStatusCompleted": 4,
    "MTLCommandBufferStatusError": 5,
    "MTLCommandBufferStatusNotEnqueued": 0,
    "MTLGPUFamilyApple7": 1007,
    "MTLLanguageVersion3_0": 3 << 16,
    "MTLMathFloatingPointFunctionsPrecise": 1,
    "MTLMathModeSafe": 0,
    "MTLResourceStorageModeShared": 0,
}


class Misuse(AssertionError):
    """The host code did something that Metal or pyobjc does not allow."""


def require(condition, rule):
    if not condition:
        raise Misuse(rule)


@dataclass(eq=False)
class Machine:
    order: str = "forward"

    # Read by `installed` or `connect`.
    macos: int = 15
    pyobjc: str = PYOBJC
    #: 7 is the M1, and 5 the device of a virtual machine.
    apple_family: int = 7
    default_device: str | None = "Stand-in"
    #: Those with "Intel" in their names are low-power.
    devices: tuple[str, ...] = ("Stand-in",)
    max_buffer_length: int = 1 << 30
    working_set: int = 4 << 30

    # Faults, which may be set at any time.
    refuses_buffers: bool = False
    max_threads: int = 1024
    library_error: str | None = None
    pipeline_error: str | None = None
    #: The name of an MTLCommandBufferError, such as "Timeout", for the next that runs.
    next_failure: str | None = None
    #: Changes each kernel's source, as a faulty compiler would.
    miscompile: Callable[[str], str] | None = None

    # What has happened.
    calls: Counter = field(default_factory=Counter)
    #: For each selector, the types of the arguments of its last call.
    arguments: dict = field(default_factory=dict)
    committed: int = 0
    completed: int = 0
    #: The bytes of the buffers that the host or a command buffer still holds.
    allocated: int = 0

    lock: threading.RLock = field(default_factory=threading.RLock)


class _Thread(threading.local):
    def __init__(self):
        self.pools = []


_thread = _Thread()


@contextmanager
def autorelease_pool():
    pool = []
    _thread.pools.append(pool)
    try:
        yield
    finally:
        require(_thread.pools.pop() is pool, "pools are drained in the reverse of their order")
        pool.clear()


def autoreleased(handle):
    _thread.pools[-1].append(handle)
    return handle


class NSObject:
    """A subclass's public methods are its selectors. Each is counted, and needs a pool."""

    def __init__(self, machine):
        self._machine = machine

    def __init_subclass__(cls):
        for name, method in list(vars(cls).items()):
            if not name.startswith("_"):
                setattr(cls, name, _selector(method))


def _selector(method):
    @functools.wraps(method)
    def send(self, *arguments):
        machine, name = self._machine, method.__name__
        require(_thread.pools, f"{name} needs an autorelease pool")
        with machine.lock:
            machine.calls[name] += 1
            machine.arguments[name] = tuple(map(_outline, arguments))
            return method(self, *arguments)

    return send


def _outline(argument):
    if isinstance(argument, list | tuple):
        return tuple(map(_outline, argument))
    return NSObject if isinstance(argument, NSObject) else type(argument)


class Error(NSObject):
    def __init__(self, machine, description, code=1):
        super().__init__(machine)
        self._description, self._code = description, code

    def code(self):
        return self._code

    def localizedDescription(self):
        return self._description
