"""Compiles WGSL to Metal's compute pipelines."""

import re
from math import prod
from typing import Any, NamedTuple

import Metal

from webtensor.errors import DeviceError
from webtensor.translator import translate

#: In the compiler's log. It is no position in the WGSL, and must not be taken for one.
_POSITION = re.compile(r"program_source:(\d+):\d+:")


class Pipeline(NamedTuple):
    state: Any
    workgroup: tuple[int, int, int]
    parameter_bytes: int
    writable: tuple[bool, ...]
    guarded: bool


def compile_pipeline(device: Any, wgsl: str, writable: tuple[bool, ...], guarded: bool) -> Pipeline:
    kernel = translate(wgsl, "metal", guarded)
    # pyobjc takes None for an NSError**, and returns the error after the result. There can be
    # both, when the compiler only warns.
    library, error = device.newLibraryWithSource_options_error_(kernel.source, _options(), None)
    if library is None:
        raise _refusal(error)
    function = library.newFunctionWithName_("entry_point")
    state, error = device.newComputePipelineStateWithFunction_error_(function, None)
    if state is None:
        raise _refusal(error)
    # Metal would skip such a dispatch and report nothing.
    if (threads := prod(kernel.workgroup)) > (limit := state.maxTotalThreadsPerThreadgroup()):
        raise DeviceError(
            f"Metal can run {limit} threads of this kernel together, and its workgroup has "
            f"{threads}. If the kernel is yours, lower its workgroup_size; otherwise use 'gpu'."
        )
    return Pipeline(state, kernel.workgroup, kernel.parameter_bytes, writable, guarded)


def _options() -> Any:
    """By default Metal assumes that nothing is NaN or infinite, and approximates its functions."""
    options = Metal.MTLCompileOptions.alloc().init()
    options.setLanguageVersion_(Metal.MTLLanguageVersion3_0)
    if hasattr(options, "setMathMode_"):  # From macOS 15.
        options.setMathMode_(Metal.MTLMathModeSafe)
        options.setMathFloatingPointFunctions_(Metal.MTLMathFloatingPointFunctionsPrecise)
    else:
        options.setFastMathEnabled_(False)
    return options


def _refusal(error: Any) -> DeviceError:
    log = _POSITION.sub(r"line \1 of the Metal source:", str(error.localizedDescription()))
    return DeviceError(
        f"Metal did not compile a kernel. Use 'gpu', which runs on Metal through wgpu.\n{log}"
    )
