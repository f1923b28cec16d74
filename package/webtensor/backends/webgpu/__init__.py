"""WebGPU: through wgpu on the desktop, and through the JavaScript bridge under Pyodide."""

import sys

from webtensor.backends.protocol import Backend

CANNOT_BLOCK = (
    "Python cannot wait for the GPU here: this is a JavaScript callback, or the browser lacks "
    "JSPI (JavaScript Promise Integration)"
)


def can_block() -> bool:
    """Whether a read could wait for a GPU in the calling context. It opens none."""
    if sys.platform == "emscripten":
        from pyodide.ffi import can_run_sync

        return bool(can_run_sync())
    return True


def connect(default_limits: bool = False) -> Backend:
    """The best adapter, with its own limits or WebGPU's defaults. Raises DeviceError for none."""
    if sys.platform == "emscripten":
        from webtensor.backends.webgpu.browser import BrowserBackend

        return BrowserBackend(default_limits)

    from webtensor.backends.webgpu.native import NativeBackend

    return NativeBackend(default_limits)
