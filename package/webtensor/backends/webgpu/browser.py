"""WebGPU under Pyodide. Each method is one call into web/bridge.js."""

import weakref
from array import array
from collections.abc import Awaitable, Sequence
from functools import partial
from typing import Any

import numpy as np
from pyodide.code import run_js
from pyodide.ffi import JsException, can_run_sync, create_once_callable, run_sync

from webtensor import resources
from webtensor.backends.protocol import PARAMETER_WINDOW, Adapter, Command, Timings
from webtensor.backends.webgpu import CANNOT_BLOCK
from webtensor.errors import DeviceError
from webtensor.graph.dtypes import HostArray


class BrowserBackend:
    """Opened where Python cannot wait, it plans for WebGPU's default limits, and the bridge keeps
    the work until the device has arrived."""

    def __init__(self, default_limits: bool) -> None:
        connect = run_js((resources.folder("web") / "bridge.js").read_text(encoding="utf-8"))
        self.lost = ""
        on_loss = create_once_callable(partial(setattr, self, "lost"))
        self._bridge = _checked(connect(default_limits, PARAMETER_WINDOW, on_loss))
        if can_run_sync():
            _block(self._bridge.opened)
        self.adapter = Adapter(*self._bridge.describe())

    def can_block(self) -> bool:
        return bool(can_run_sync())

    def allocate(self, nbytes: int) -> int:
        return self._created(self._bridge.allocate(nbytes))

    def free(self, buffer: int) -> None:
        self._bridge.free(buffer)

    def write(self, buffer: int, data: HostArray, offset: int = 0) -> None:
        self._bridge.write(buffer, data.reshape(-1).view(np.uint8), offset)

    def read(self, parts: Sequence[tuple[int, int]]) -> HostArray:
        self._need_to_block()
        return self._collect(_block(self._stage(parts)), parts)

    async def read_async(self, parts: Sequence[tuple[int, int]]) -> HostArray:
        staging = _checked(await self._stage(parts))
        self.adapter = Adapter(*self._bridge.describe())
        return self._collect(staging, parts)

    def compile(self, source: str, writable: tuple[bool, ...], guarded: bool = False) -> int:
        access = "".join("w" if writes else "r" for writes in writable)
        return self._created(self._bridge.compile(source, access))

    def prepare(self, commands: Sequence[Command]) -> "array[int]":
        stream: list[int] = []
        for pipeline, slots, offset, grid in commands:
            stream += (pipeline, offset, *grid, len(slots), *slots)
        return array("I", stream)

    def run(self, prepared: Any, buffers: Sequence[int], parameters: HostArray) -> None:
        self._run(prepared, buffers, parameters, 0)

    def run_timed(
        self, commands: Sequence[Command], buffers: Sequence[int], parameters: HostArray
    ) -> Timings | None:
        """The times stay on the GPU until they are asked for, since a read takes so long here."""
        nbytes = 16 * len(commands)
        stamps = self._bridge.allocate(nbytes) if commands and self._bridge.hasClock() else 0
        self._run(self.prepare(commands), buffers, parameters, stamps)
        seconds: list[float] = []

        def timings() -> list[float] | None:
            if not seconds and can_run_sync() and not self.lost:
                nanoseconds = self.read([(stamps, nbytes)]).view(np.int64)
                seconds.extend(((nanoseconds[1::2] - nanoseconds[::2]) / 1e9).tolist())
            return seconds or None

        if not stamps:
            return None
        weakref.finalize(timings, self.free, stamps)
        return timings

    def wait(self) -> None:
        self._need_to_block()
        _block(self._bridge.wait())

    def _run(
        self, prepared: Any, buffers: Sequence[int], parameters: HostArray, stamps: int
    ) -> None:
        words = prepared + array("I", buffers)
        words.frombytes(parameters.data.cast("B"))
        self._bridge.run(words, len(prepared), len(buffers), stamps)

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
            raise DeviceError(f"{CANNOT_BLOCK}. Read with `await x.numpy_async()` instead.")


def _block(promise: Awaitable[Any]) -> Any:
    return _checked(run_sync(promise))


def _checked(outcome: Any) -> Any:
    """Raises the error that one of the bridge's promises resolved to."""
    if isinstance(outcome, JsException):
        raise (MemoryError if outcome.name == "MemoryError" else DeviceError)(outcome.message)
    return outcome
