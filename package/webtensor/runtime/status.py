"""What the user can ask about the device."""

import sys
from dataclasses import dataclass

from webtensor.backends import webgpu
from webtensor.graph import simd
from webtensor.interrupts import deferred
from webtensor.runtime import LOCK, devices
from webtensor.runtime.gpu import Gpu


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
    device = devices.resolve(None)
    found = devices.find_gpu(device)
    if device == "auto":
        reason = _explain_auto(found)
    else:
        reason = f"Chosen by name, so work runs on {'NumPy' if device == 'cpu' else 'the GPU'}."
    if sys.platform == "emscripten":
        kernels = (
            "has SIMD kernels" if simd.AVAILABLE else "lacks the compiled wheel's SIMD kernels"
        )
        reason += f"\nThe CPU path {kernels}."
    if device != "metal":
        *passed_over, _ = devices.search().items()
        reason += "".join(f"\n{name.upper()} is not used. {why}" for name, why in passed_over)
    if isinstance(found, str):
        return Info(device, None, False, reason)
    return Info(device, found.backend.adapter.description, found.backend.adapter.software, reason)


def memory() -> Memory:
    """The GPU memory that webtensor has allocated, on all GPUs together."""
    with LOCK, deferred():
        pools = [gpu.pool for gpu in devices.gpus_in_use()]
        for pool in pools:
            pool.collect()
        return Memory(
            sum(pool.live for pool in pools),
            sum(pool.pooled for pool in pools),
            sum(pool.peak for pool in pools),
        )


def _explain_auto(found: Gpu | str) -> str:
    if isinstance(found, str):
        return f"Everything runs on NumPy. {found}"
    if not webgpu.can_block():
        return f"Everything runs on NumPy, since {webgpu.CANNOT_BLOCK}."
    return "Each evaluation runs on NumPy or the GPU, whichever is faster. wt.profile() shows why."
