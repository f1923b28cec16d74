"""Calls to the CUDA driver, each with its return code checked, and the context they need."""

import os
from collections.abc import Callable
from typing import Any

from webtensor.errors import DeviceError

_INSTALL = "Install NVIDIA's driver, and check that nvidia-smi lists the card."
_REINSTALL = "Reboot if the driver was just updated, and otherwise install it again."
_SPAWN = (
    "CUDA does not survive a fork. Start worker processes with "
    'multiprocessing.get_context("spawn"), or use the device "cpu" in them.'
)
_RESTART = "The arrays on the GPU are lost; restart Python to use it again."
_REMEDIES = {
    "CUDA_ERROR_STUB_LIBRARY": f"The libcuda that was found is a stub, not a driver. {_INSTALL}",
    "CUDA_ERROR_NO_DEVICE": (
        "The driver finds no NVIDIA card. Check nvidia-smi and CUDA_VISIBLE_DEVICES, and start a "
        "container with --gpus all."
    ),
    "CUDA_ERROR_NOT_INITIALIZED": f"Was this process forked? {_SPAWN}",
    "CUDA_ERROR_SYSTEM_DRIVER_MISMATCH": _REINSTALL,
    "CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE": _REINSTALL,
    "CUDA_ERROR_DEVICE_UNAVAILABLE": (
        "Another process has the card to itself. Choose another with CUDA_VISIBLE_DEVICES."
    ),
    "CUDA_ERROR_INVALID_IMAGE": "The driver refuses NVRTC's machine code. Update the driver.",
    "CUDA_ERROR_NO_BINARY_FOR_GPU": "Update NVRTC, which does not know this card.",
    "CUDA_ERROR_LAUNCH_TIMEOUT": f"A kernel outlasted the display's watchdog. {_RESTART}",
    "CUDA_ERROR_ILLEGAL_ADDRESS": _RESTART,
    "CUDA_ERROR_ILLEGAL_INSTRUCTION": _RESTART,
    "CUDA_ERROR_MISALIGNED_ADDRESS": _RESTART,
    "CUDA_ERROR_LAUNCH_FAILED": _RESTART,
    "CUDA_ERROR_ECC_UNCORRECTABLE": _RESTART,
}
_OTHERWISE = 'Check the card with nvidia-smi, or use the device "webgpu".'


class DriverError(DeviceError):
    #: The name of the return code.
    code = ""


class Driver:
    """`driver.cuMemAlloc(n)` is the function of cuda-bindings, less the return code: it raises."""

    def __init__(self, bindings: Any) -> None:
        #: For its types and constants.
        self.bindings = bindings

    def event(self) -> Any:
        """A new one, which is cheaper for keeping no time."""
        return self.cuEventCreate(self.bindings.CUevent_flags.CU_EVENT_DISABLE_TIMING)

    def __getattr__(self, name: str) -> Callable[..., Any]:
        function = getattr(self.bindings, name)

        def checked(*arguments: Any) -> Any:
            result = function(*arguments)
            if result[0]:
                raise _failure(name, result[0].name)
            return result[1] if len(result) == 2 else result[1:]

        setattr(self, name, checked)
        return checked


class Context:
    """A card's primary context, which torch and CuPy use too. It is current in a `with` block.

    Afterwards the thread has its own again, since that is how they know their current card.
    """

    def __init__(self, driver: Driver, card: Any) -> None:
        self._driver = driver
        self._handle = driver.cuDevicePrimaryCtxRetain(card)
        self._process = os.getpid()
        self._broken = ""

    def __enter__(self) -> None:
        if os.getpid() != self._process:
            raise DeviceError(_SPAWN)
        if self._broken:
            raise DeviceError(self._broken)
        self._driver.cuCtxPushCurrent(self._handle)

    def __exit__(self, *exception: object) -> None:
        self._driver.cuCtxPopCurrent()

    def abandon(self, cause: Exception) -> None:
        """Refuses all further work, because memory is in a state that nothing accounts for."""
        self._broken = f"CUDA stopped part of the way through some work. {_RESTART} ({cause})"


def start(bindings: Any) -> Driver:
    """Loads and initialises the driver."""
    driver = Driver(bindings)
    try:
        driver.cuInit(0)
    except DeviceError:
        raise
    except MemoryError as error:
        raise DeviceError(str(error)) from error
    except (RuntimeError, OSError) as error:
        # cuda-bindings raises these when the library is absent, or lacks its entry point.
        raise DeviceError(f"No NVIDIA driver for CUDA 12 or later was found. {_INSTALL}") from error
    return driver


def _failure(function: str, code: str) -> Exception:
    if code == "CUDA_ERROR_OUT_OF_MEMORY":
        return MemoryError(
            f"CUDA is out of memory in {function}. Delete arrays that are no longer needed, or "
            "close other programs that use the card; nvidia-smi lists them."
        )
    error = DriverError(f"CUDA's {function} failed with {code}. {_REMEDIES.get(code, _OTHERWISE)}")
    error.code = code
    return error
