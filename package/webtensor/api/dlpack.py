"""DLPack, both ways. Memory on a CUDA card is shared, and any other crosses as a host copy."""

from typing import Any

from webtensor.api import capsules, sharing
from webtensor.api.array import Array
from webtensor.api.capsules import CARD, HOST
from webtensor.api.creation import asarray
from webtensor.runtime import devices
from webtensor.runtime.sharing import DEVICE, backend_of

#: The values of `stream` that are not a stream's handle.
_NO_WAITING, _LEGACY_DEFAULT = -1, 1


def from_dlpack(x: Any, /, *, device: str | None = None, copy: bool | None = None) -> Array:
    """An array of another library's data. It shares CUDA memory if it can, and copies any other."""
    if isinstance(x, Array):
        if copy is False and device is not None and devices.resolve(device) != x.device:
            raise BufferError("from_dlpack: changing the device needs a copy, but copy=False")
        return asarray(x, device=device, copy=copy)
    if not hasattr(x, "__dlpack__"):
        raise AttributeError(f"from_dlpack: a {type(x).__name__} has no __dlpack__; use asarray")
    if tuple(x.__dlpack_device__()) == CARD and _stays_on_card(device):
        return sharing.from_producer(x, copy)
    if copy is False:
        raise BufferError(
            "from_dlpack: only memory of the device 'cuda' can be shared; leave out copy=False"
        )
    return asarray(*capsules.to_host(x), device=device)


def export(
    self: Array,
    /,
    *,
    stream: Any = None,
    max_version: tuple[int, int] | None = None,
    dl_device: tuple[int, int] | None = None,
    copy: bool | None = None,
) -> Any:
    """A DLPack capsule: of the array's own memory on CUDA, and otherwise of a copy on the host."""
    home = export_device(self)
    wanted = home if dl_device is None else tuple(dl_device)
    if wanted not in (home, HOST):
        able = "only to the CPU" if home == HOST else "to its own card and to the CPU"
        raise BufferError(f"this array exports {able}, not to device {dl_device}")
    if wanted == CARD:
        return _on_card(self, stream, max_version, copy)
    if copy is False:
        raise BufferError("this array cannot share its memory with the CPU; leave out copy=False")
    options = {"stream": stream} if home == HOST else {}
    return capsules.of_host(self.numpy(), self.dtype, max_version=max_version, **options)


def export_device(self: Array, /) -> tuple[int, int]:
    """Where `__dlpack__` puts the values: on the CUDA card if they are there, or on the CPU."""
    return CARD if sharing.is_on_card(self) else HOST


def _stays_on_card(device: str | None) -> bool:
    if device is None:
        return not isinstance(devices.find_gpu(DEVICE), str)
    return devices.resolve(device) == DEVICE


def _on_card(x: Array, stream: Any, max_version: tuple[int, int] | None, copy: bool | None) -> Any:
    if stream is not None and not (isinstance(stream, int) and stream >= _NO_WAITING):
        raise ValueError(f"__dlpack__: stream must be None, -1 or a CUDA stream, not {stream!r}")
    reason = sharing.obstacle(x)
    if not x._writeable and (max_version or (0, 0)) < (1, 0):
        reason = "it is read-only, which DLPack 0 cannot say"
    if reason and copy is False:
        raise BufferError(f"this array must be copied, since {reason}; leave out copy=False")
    is_copy = bool(reason or copy)
    region = sharing.lend_copy(x) if is_copy else sharing.lend(x)
    if stream != _NO_WAITING:
        backend = backend_of(devices.open_gpu(DEVICE))
        backend.order(backend.stream, stream or _LEGACY_DEFAULT)
    return capsules.of_region(region, is_copy, max_version)
