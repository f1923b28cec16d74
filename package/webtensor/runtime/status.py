"""What the user can ask about the device."""

from dataclasses import dataclass

from webtensor.runtime import LOCK, devices
from webtensor.runtime.placement import explain_auto


@dataclass(frozen=True, repr=False)
class Info:
    #: The device of new arrays.
    device: str
    #: The adapter's description, or None if there is no adapter.
    gpu: str | None
    #: Whether the adapter is emulated on the CPU.
    software: bool
    #: Where work will run, and why.
    reason: str

    def __repr__(self) -> str:
        gpu = f"{self.gpu or 'none'}{', a software adapter' if self.software else ''}"
        return f"device: {self.device}\ngpu:    {gpu}\n{self.reason}"


@dataclass(frozen=True)
class Memory:
    """Device bytes: held by arrays, spare in the pool, and the most that were ever live."""

    live: int
    pooled: int
    peak: int


def info() -> Info:
    """Says which device new arrays get, which GPU was found, and where work will run."""
    device, found = devices.resolve(None), devices.find_gpu()
    if device == "auto":
        reason = explain_auto(found)
    else:
        reason = f"Chosen by name, so work runs on {'NumPy' if device == 'cpu' else 'the GPU'}."
    if isinstance(found, str):
        return Info(device, None, False, reason)
    return Info(device, found.backend.adapter.description, found.backend.adapter.software, reason)


def memory() -> Memory:
    """The GPU memory that webtensor has allocated."""
    gpu = devices.gpu_in_use()
    if gpu is None:
        return Memory(0, 0, 0)
    with LOCK:
        gpu.pool.collect()
        return Memory(gpu.pool.live, gpu.pool.pooled, gpu.pool.peak)
