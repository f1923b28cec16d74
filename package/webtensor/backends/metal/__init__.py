"""Metal, through pyobjc. It has not run on Apple hardware, only on the tests' stand-in device."""

import sys

from webtensor.backends.protocol import Backend
from webtensor.errors import DeviceError

_INSTALL = (
    'Run `pip install ".[metal]"` in a clone of webtensor, '
    "or use 'gpu', which runs on Metal through wgpu."
)
#: Before this, pyobjc did not know that it owns what `new...` returns, and never freed a buffer.
_OLDEST_PYOBJC = 13


def connect() -> Backend:
    """The Mac's GPU. Raises DeviceError, with the remedy, if there is none."""
    try:
        import objc

        from webtensor.backends.metal.backend import MetalBackend
    except ImportError as error:
        if sys.platform == "darwin":
            raise DeviceError(f"Metal needs an extra ({error}). {_INSTALL}") from error
        raise DeviceError(f"Metal needs macOS, and this is {sys.platform}. Use 'gpu'.") from None
    if int(objc.__version__.partition(".")[0]) < _OLDEST_PYOBJC:
        raise DeviceError(f"pyobjc {objc.__version__} leaks every Metal buffer. {_INSTALL}")
    return MetalBackend()
