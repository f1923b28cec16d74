"""NVIDIA's run-time compiler, which needs neither a driver nor a toolkit."""

from collections.abc import Sequence
from typing import Any

from cuda.bindings import nvrtc

from webtensor.errors import DeviceError

#: NVRTC's defaults keep division and square roots correctly rounded, and keep subnormals.
OPTIONS = ("--std=c++17",)


def version() -> tuple[int, int]:
    """The compiler's major and minor version. The first call loads it."""
    try:
        result = nvrtc.nvrtcVersion()
    except (RuntimeError, OSError) as error:
        raise DeviceError(
            "NVRTC, the CUDA compiler, cannot be loaded. Run: "
            'pip install "webtensor[cuda13]" (or cuda12, to match cuda-bindings).'
        ) from error
    major, minor = _checked(result)
    return major, minor


def capabilities() -> list[int]:
    """The compute capabilities that it can compile for, such as 75 for 7.5."""
    (supported,) = _checked(nvrtc.nvrtcGetSupportedArchs())
    return sorted(supported)


def compile_cubin(
    source: str, architecture: str, extra_options: Sequence[str] = ()
) -> tuple[bytes, str]:
    """Machine code for an architecture such as "sm_90", and the compiler's log.

    PTX would not do, since a driver refuses PTX from a compiler that is newer than itself.
    """
    options = [f"--gpu-architecture={architecture}", *OPTIONS, *extra_options]
    (program,) = _checked(nvrtc.nvrtcCreateProgram(source.encode(), b"kernel.cu", 0, [], []))
    try:
        (status,) = nvrtc.nvrtcCompileProgram(program, len(options), [*map(str.encode, options)])
        log = _output(program, nvrtc.nvrtcGetProgramLogSize, nvrtc.nvrtcGetProgramLog)
        text = log.rstrip(b"\0").decode(errors="replace")
        if status:
            raise DeviceError(f"NVRTC cannot compile for {architecture} ({status.name}):\n{text}")
        return _output(program, nvrtc.nvrtcGetCUBINSize, nvrtc.nvrtcGetCUBIN), text
    finally:
        _checked(nvrtc.nvrtcDestroyProgram(program))


def _output(program: Any, measure: Any, fetch: Any) -> bytes:
    (size,) = _checked(measure(program))
    output = bytearray(size)
    _checked(fetch(program, output))
    return bytes(output)


def _checked(result: tuple[Any, ...]) -> tuple[Any, ...]:
    if result[0]:
        raise DeviceError(f"NVRTC failed with {result[0].name}")
    return result[1:]
