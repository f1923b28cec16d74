"""How much memory a device has left for weights, where that can be known beforehand."""

import sys
from pathlib import Path

from webtensor.runtime.gpu import Gpu

#: Pyodide's heap hides how much of it is free, so this allows only for Python itself.
_WASM_ROOM = (1 << 32) - (256 << 20)
#: A container's limit, which the system's own figures ignore.
_CGROUP_LIMIT = Path("/sys/fs/cgroup/memory.max")
_IN_PYODIDE = sys.platform == "emscripten"


def check_room(name: str, nbytes: int, device: str, gpu: Gpu | None) -> None:
    """No backend tells a real GPU's free memory, so there only a failed allocation will."""
    if gpu is not None and (_IN_PYODIDE or not gpu.backend.adapter.software):
        return
    room = _WASM_ROOM if _IN_PYODIDE else _host_room()
    if nbytes > room:
        memory = "WebAssembly's address space" if _IN_PYODIDE else "this computer's memory"
        cause = f"its weights take {nbytes / 1e9:,.2f} GB, and {memory} has {room / 1e9:,.2f} GB"
        raise too_large(name, device, cause + " left")


def too_large(name: str, device: str, cause: str) -> MemoryError:
    return MemoryError(
        f"{name!r} is too large for the device {device!r}: {cause}. "
        "Choose a smaller model, or fewer bits, as with quantize='q4_0'."
    )


def _host_room() -> int:
    import psutil

    room: int = psutil.virtual_memory().available + psutil.swap_memory().free
    limit = _CGROUP_LIMIT.read_text().strip() if _CGROUP_LIMIT.exists() else "max"
    return room if limit == "max" else min(room, int(limit))
