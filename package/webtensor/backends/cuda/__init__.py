"""NVIDIA GPUs, through the driver's own API. Kernels are translated from WGSL for NVRTC."""

from importlib.util import find_spec

from webtensor.backends.protocol import Backend
from webtensor.errors import DeviceError

_EXTRA = (
    'On Linux or Windows with an NVIDIA GPU, run: pip install "webtensor[cuda13]" '
    "(or cuda12, if nvidia-smi shows CUDA 12)."
)


def connect() -> Backend:
    """The first visible card. Raises DeviceError, with the cause and the remedy, for none."""
    # torch brings cuda-bindings too, so that alone does not show that the extra is there.
    for package in ("cuda", "lark", "platformdirs"):
        if find_spec(package) is None:
            raise DeviceError(f"The CUDA backend's packages are not installed. {_EXTRA}")
    try:
        from cuda.bindings import driver as bindings
    except ImportError as error:
        raise DeviceError(f"cuda-bindings cannot be imported ({error}). {_EXTRA}") from error

    from webtensor.backends.cuda.driver import start

    driver = start(bindings)

    from webtensor.backends.cuda.backend import CudaBackend

    try:
        return CudaBackend(driver)
    except MemoryError as error:
        raise DeviceError(str(error)) from error
