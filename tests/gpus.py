"""Opens a backend for the tests: on its own driver, or on the stand-in for one."""

from contextlib import ExitStack, contextmanager
from importlib import import_module

from webtensor import backends
from webtensor.backends import webgpu
from webtensor.runtime.gpu import Gpu

STAND_INS = {"cuda": "tests.native.cuda_driver", "metal": "tests.native.metal_device"}


@contextmanager
def opened(name, emulated=False, default_limits=False):
    with ExitStack() as stack:
        if emulated:
            stack.enter_context(import_module(STAND_INS[name]).installed())
        yield Gpu(webgpu.connect(True) if default_limits else backends.connect(name), name)
