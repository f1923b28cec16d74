"""WebGPU: through wgpu on the desktop, and through the JavaScript bridge under Pyodide."""

import sys

from webtensor.backends.protocol import Backend


def connect(default_limits: bool = False) -> Backend:
    """The best adapter, with its own limits or WebGPU's defaults. Raises DeviceError for none."""
    if sys.platform == "emscripten":
        from webtensor.backends.webgpu.browser import BrowserBackend

        return BrowserBackend(default_limits)

    from webtensor.backends.webgpu.native import NativeBackend

    return NativeBackend(default_limits)
