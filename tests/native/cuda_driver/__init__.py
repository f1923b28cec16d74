"""A stand-in for NVIDIA's driver: the real cuda-bindings calls it, and its kernels are emulated."""

import warnings
from contextlib import ExitStack, contextmanager
from unittest.mock import patch

import cuda.bindings

import webtensor as wt
from tests.native.cuda_driver import library
from tests.native.cuda_driver.functions import SOURCES, StandIn
from webtensor.backends.cuda import cubins, nvrtc as compiler
from webtensor.runtime import devices, fallbacks

_compile_cubin = compiler.compile_cubin


@contextmanager
def installed(order="forward", *, nvrtc=False, cache=None, **knobs):
    """Within this, `connect()` finds a card. Yields the StandIn, which takes the `knobs`.

    Unless `nvrtc` is true, compilation is skipped. Cubins go to `cache`, or to a temporary folder.
    It fails at the end if the driver was misused, whether or not the error was reported.
    """
    stand_in = StandIn(order, **knobs)

    def compile_cubin(source, architecture, extra_options=()):
        stand_in.compilations += 1
        if nvrtc:
            code, log = _compile_cubin(source, architecture, extra_options)
        else:
            code, log = f"// {architecture}\n{source}".encode(), ""
        SOURCES[code] = source, architecture
        return code, log

    folder = cache or library.scratch() / ("compiled" if nvrtc else "uncompiled")
    bindings = library.bindings()
    with ExitStack() as stack:
        stack.enter_context(patch.object(library, "current", stand_in))
        stack.enter_context(patch.object(cuda.bindings, "driver", bindings, create=True))
        stack.enter_context(patch.object(compiler, "compile_cubin", compile_cubin))
        stack.enter_context(patch.object(cubins, "folder", lambda: folder))
        yield stand_in
    assert not stand_in.misuses, stand_in.misuses


@contextmanager
def in_use(*arguments, **knobs):
    """`installed`, as the default device. Work that falls back to NumPy is an error."""
    with (
        installed(*arguments, **knobs) as stand_in,
        patch.object(devices, "_found", {}),
        patch.object(fallbacks, "_warned", set()),
        warnings.catch_warnings(),
        wt.use("cuda"),
    ):
        warnings.simplefilter("error", wt.FallbackWarning)
        yield stand_in
