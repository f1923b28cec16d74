"""WebGPU under Pyodide. Each method is one call into web/bridge.js."""

from array import array
from collections.abc import Awaitable, Sequence
from typing import Any

import numpy as np
from pyodide.code import run_js
from pyodide.ffi import JsException, can_run_sync, run_sync

from webtensor import resources
from webtensor.backends.protocol import PARAMETER_WINDOW, Adapter, Command
from webtensor.errors import DeviceError
from webtensor.graph.dtypes import HostArray

_CANNOT_BLOCK = (
    "Python cannot wait for the GPU here: this is a JavaScript callback, or the browser lacks "
    "JSPI (JavaScript Promise Integration). "
)


class BrowserBackend:
    def __init__(self, default_limits: bool) -> None:
        if not can_run_sync():
            raise BlockingIOError(_CANNOT_BLOCK + "Use wt.use('cpu'), or a newer browser.")
        connect = run_js((resources.folder("web") / "bridge.js").read_text(encoding="utf-8"))
        self._bridge = _block(connect(default_limits, PARAMETER_WINDOW))
        self.adapter = Adapter(*self._bridge.describe())

    def can_block(self) -> bool:
        return bool(can_run_sync())

    def allocate(self, nbytes: int) -> int:
        return self._created(self._bridge.allocate(nbytes))

    def free(self, buffer: int) -> None:
        self._bridge.free(buffer)

    def write(self, buffer: int, data: HostArray) -> None:
        self._bridge.write(buffer, data.reshape(-1).view(np.uint8))

    def read(self, parts: Sequence[tuple[int, int]]) -> HostArray:
        self._need_to_block()
        return self._collect(_block(self._stage(parts)), parts)

    async def read_async(self, parts: Sequence[tuple[int, int]]) -> HostArray:
        return self._collect(_checked(await self._stage(parts)), parts)

    def compile(self, source: str, writable: tuple[bool, ...]) -> int:
        access = "".join("w" if writes else "r" for writes in writable)
        return self._created(self._bridge.compile(source, access))

    def run(self, commands: Sequence[Command], parameters: HostArray) -> None:
        stream: list[int] = []
        for pipeline, buffers, offset, grid in commands:
            stream += (pipeline, offset, *grid, len(buffers), *buffers)
        self._bridge.run(array("I", stream), parameters)

    def wait(self) -> None:
        self._need_to_block()
        _block(self._bridge.wait())

    def _stage(self, parts: Sequence[tuple[int, int]]) -> Any:
        return self._bridge.stage(array("I", [number for part in parts for number in part]))

    def _collect(self, staging: Any, parts: Sequence[tuple[int, int]]) -> HostArray:
        data = np.empty(sum(nbytes for _, nbytes in parts), np.uint8)
        self._bridge.collect(staging, data)
        return data

    def _created(self, number: int) -> int:
        """Waits to hear that the object is valid. Unheard, a failure surfaces at the next read."""
        if can_run_sync():
            _block(self._bridge.confirm(number))
        return number

    def _need_to_block(self) -> None:
        if not can_run_sync():
            raise DeviceError(_CANNOT_BLOCK + "Read with `await x.numpy_async()` instead.")


def _block(promise: Awaitable[Any]) -> Any:
    return _checked(run_sync(promise))


def _checked(outcome: Any) -> Any:
    """Raises the error that one of the bridge's promises resolved to."""
    if isinstance(outcome, JsException):
        raise (MemoryError if outcome.name == "MemoryError" else DeviceError)(outcome.message)
    return outcome
