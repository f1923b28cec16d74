"""What the card can do, and whether this driver and this compiler can serve it."""

from typing import Any, NamedTuple

from webtensor.backends.cuda import nvrtc
from webtensor.backends.cuda.driver import Driver
from webtensor.backends.protocol import Adapter
from webtensor.errors import DeviceError

#: CUDA_VISIBLE_DEVICES decides which card this is.
ORDINAL = 0

#: CUDA would take hundreds of pointers, but no kernel of ours has use for more.
_MAX_BUFFERS = 32
#: Kernels compute offsets in 32 bits.
_MAX_BYTES = 1 << 31
#: The compute capability that brought each matrix instruction.
_FEATURES = {"mma.f16": 75, "mma.bf16": 80, "mma.tf32": 80}
_OLDEST_FOR_CUDA_12 = 50
_FIRST_DRIVERS = {12: 525, 13: 580}
#: Where both compilers are installed, cuda-bindings loads the newer.
_USE_CUDA_12 = ', or run: pip uninstall nvidia-cuda-nvrtc, then pip install "webtensor[cuda12]"'


class Card(NamedTuple):
    handle: Any
    #: What to compile for, such as "sm_90".
    architecture: str
    adapter: Adapter


def find_card(driver: Driver) -> Card:
    version = driver.cuDriverGetVersion()
    release = version // 1000, version % 1000 // 10
    _check_driver(release, max(driver.bindings.CUDA_VERSION // 1000, nvrtc.version()[0]))

    handle = driver.cuDeviceGet(ORDINAL)
    name = driver.cuDeviceGetName(256, handle).partition(b"\0")[0].decode(errors="replace")
    ask, attribute = driver.cuDeviceGetAttribute, driver.bindings.CUdevice_attribute
    capability = 10 * ask(attribute.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, handle)
    capability += ask(attribute.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, handle)
    target = _target(name, capability)
    adapter = Adapter(
        f"{name}, compute capability {capability / 10} (CUDA {release[0]}.{release[1]})",
        False,
        _MAX_BUFFERS,
        min(driver.cuDeviceTotalMem(handle), _MAX_BYTES),
        frozenset(feature for feature, first in _FEATURES.items() if target >= first),
    )
    return Card(handle, f"sm_{target}", adapter)


def _check_driver(release: tuple[int, int], needed: int) -> None:
    """A driver runs machine code from any compiler of its own major version, or an earlier one."""
    if release[0] >= needed:
        return
    wanted = f" to version {_FIRST_DRIVERS[needed]} or later" if needed in _FIRST_DRIVERS else ""
    other = _USE_CUDA_12 if release[0] == 12 else ""
    raise DeviceError(
        f"The NVIDIA driver supports CUDA {release[0]}.{release[1]}, and the installed packages "
        f"need CUDA {needed}. Update the driver{wanted}{other}."
    )


def _target(name: str, capability: int) -> int:
    """Machine code also runs on the later minor versions of its compute capability."""
    known = nvrtc.capabilities()
    if usable := [each for each in known if each // 10 == capability // 10 and each <= capability]:
        return max(usable)
    major, minor = nvrtc.version()
    card = f"The {name} has compute capability {capability / 10}, which is too"
    if capability > known[0]:
        package = "nvidia-cuda-nvrtc-cu12" if major == 12 else "nvidia-cuda-nvrtc"
        raise DeviceError(
            f"{card} new for NVRTC {major}.{minor}. Run: pip install --upgrade {package}, "
            'or use the device "webgpu".'
        )
    other = _USE_CUDA_12 if capability >= _OLDEST_FOR_CUDA_12 else ""
    raise DeviceError(f'{card} old for NVRTC {major}.{minor}. Use the device "webgpu"{other}.')
