"""The device protocol on Metal, with buffers that the host and the GPU share.

The host reads and writes that memory directly, which the GPU's queue knows nothing of. So each
buffer remembers the last command buffers that used it and that wrote it.
"""

import asyncio
import itertools
import struct
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

import Metal
import numpy as np
import objc

from webtensor.backends.metal.pipelines import Pipeline, compile_pipeline
from webtensor.backends.metal.queue import Queue
from webtensor.backends.protocol import Adapter, Command, Timings
from webtensor.errors import DeviceError
from webtensor.graph.dtypes import HostArray

#: Of 31 buffer arguments, the parameters take one and a guarded kernel's lengths another.
_MAX_BUFFERS = 29


@dataclass(slots=True)
class _Buffer:
    handle: Any
    #: Its bytes. A view of them does not keep `handle` alive, so none may leave this module.
    memory: HostArray
    last_used: int = 0
    last_written: int = 0


class _Dispatch(NamedTuple):
    pipeline: Pipeline
    slots: tuple[int, ...]
    parameters: slice
    grid: tuple[int, int, int]


class _Prepared(NamedTuple):
    dispatches: list[_Dispatch]
    used: frozenset[int]
    written: frozenset[int]


class MetalBackend:
    def __init__(self) -> None:
        self._lock = threading.RLock()
        with self._calling():
            self._device = device = _best_device()
            has_matrices = device.supportsFamily_(Metal.MTLGPUFamilyApple7)
            self.adapter = Adapter(
                f"{device.name()} (Metal)",
                software=False,
                max_buffers=_MAX_BUFFERS,
                max_bytes=device.maxBufferLength(),
                features=frozenset({"simdgroup"} if has_matrices else ()),
            )
            # Past this Metal still allocates, and then swaps or fails whole command buffers.
            self._room: int = device.recommendedMaxWorkingSetSize()
            self._queue = Queue(device)
        self._numbers = itertools.count()
        self._buffers: dict[int, _Buffer] = {}
        self._pipelines: dict[int, Pipeline] = {}

    @property
    def lost(self) -> str:
        return self._queue.failure

    def can_block(self) -> bool:
        return True

    def allocate(self, nbytes: int) -> int:
        with self._calling():
            shared = Metal.MTLResourceStorageModeShared
            fits = self._has_room(nbytes)
            handle = self._device.newBufferWithLength_options_(nbytes, shared) if fits else None
            if handle is None:
                raise MemoryError(f"Metal has no room for {nbytes:,} more bytes")
            number = next(self._numbers)
            memory = np.frombuffer(handle.contents().as_buffer(nbytes), np.uint8)
            self._buffers[number] = _Buffer(handle, memory)
            self._room -= nbytes
            return number

    def free(self, buffer: int) -> None:
        """Metal keeps the memory for as long as queued work uses it."""
        with self._calling():
            freed = self._buffers.pop(buffer)
            self._room += freed.memory.size
            del freed.memory, freed.handle

    def write(self, buffer: int, data: HostArray, offset: int = 0) -> None:
        """Data for a buffer that queued work still uses joins the queue, behind that work."""
        raw = data.reshape(-1).view(np.uint8)
        with self._calling():
            target = self._buffers[buffer]
            if self._queue.has_finished(target.last_used) or not self._has_room(raw.size):
                self._queue.finish(target.last_used)
                target.memory[offset : offset + raw.size] = raw
            else:
                with self._staging(raw.size) as staging:
                    staging.memory[:] = raw
                    self._copy([(staging, raw.size)], target, offset)

    def read(self, parts: Sequence[tuple[int, int]]) -> HostArray:
        """It waits for the work that writes these buffers, and not for what came after."""
        with self._calling():
            return self._read([(self._buffers[buffer], nbytes) for buffer, nbytes in parts])

    async def read_async(self, parts: Sequence[tuple[int, int]]) -> HostArray:
        """It waits for a copy, since other tasks may overwrite or free the buffers meanwhile."""
        size = sum(nbytes for _, nbytes in parts)
        with ExitStack() as cleanup:
            with self._calling():
                sources = [(self._buffers[buffer], nbytes) for buffer, nbytes in parts]
                is_ready = self._queue.has_finished(max(each.last_written for each, _ in sources))
                if is_ready or not self._has_room(size):
                    return self._read(sources)
                staging = cleanup.enter_context(self._staging(size))
                self._copy(sources, staging)
                unfinished = self._queue.unfinished()
            await asyncio.to_thread(_wait_for, unfinished)
            with self._calling():
                return self._read([(staging, size)])

    def compile(self, source: str, writable: tuple[bool, ...], guarded: bool = False) -> int:
        with self._calling():
            number = next(self._numbers)
            self._pipelines[number] = compile_pipeline(self._device, source, writable, guarded)
            return number

    def prepare(self, commands: Sequence[Command]) -> _Prepared:
        dispatches, used, written = [], set[int](), set[int]()
        for number, slots, offset, grid in commands:
            pipeline = self._pipelines[number]
            window = slice(offset, offset + pipeline.parameter_bytes)
            dispatches.append(_Dispatch(pipeline, slots, window, grid))
            used.update(slots)
            written.update(itertools.compress(slots, pipeline.writable))
        return _Prepared(dispatches, frozenset(used), frozenset(written))

    def run(self, prepared: _Prepared, buffers: Sequence[int], parameters: HostArray) -> None:
        words = parameters.tobytes()
        # An encoder's dispatches run one after another, each seeing what those before it wrote.
        with self._calling(), self._queue.encoding("compute") as encoder:
            bound = [self._buffers[buffer] for buffer in buffers]
            for pipeline, slots, window, grid in prepared.dispatches:
                _bind(encoder, pipeline, words[window], [bound[slot] for slot in slots])
                encoder.dispatchThreadgroups_threadsPerThreadgroup_(grid, pipeline.workgroup)
            for slot in prepared.used:
                bound[slot].last_used = self._queue.latest
            for slot in prepared.written:
                bound[slot].last_written = self._queue.latest

    def run_timed(
        self, commands: Sequence[Command], buffers: Sequence[int], parameters: HostArray
    ) -> Timings:
        """Only a whole command buffer has times, so each dispatch gets its own."""
        seconds = []
        for command in commands:
            with self._calling():
                self.run(self.prepare([command]), buffers, parameters)
                latest = self._queue.unfinished()[-1]
                self._queue.finish(self._queue.latest)
                seconds.append(latest.GPUEndTime() - latest.GPUStartTime())
        return lambda: seconds

    def wait(self) -> None:
        with self._calling():
            self._queue.finish(self._queue.latest)

    @contextmanager
    def _calling(self) -> Iterator[None]:
        """No run loop drains autoreleased objects, so without a pool they would all leak."""
        with self._lock, objc.autorelease_pool():
            yield

    def _has_room(self, nbytes: int) -> bool:
        return 0 < nbytes <= min(self._room, self.adapter.max_bytes)

    @contextmanager
    def _staging(self, nbytes: int) -> Iterator[_Buffer]:
        number = self.allocate(nbytes)
        try:
            yield self._buffers[number]
        finally:
            self.free(number)

    def _copy(self, parts: list[tuple[_Buffer, int]], target: _Buffer, offset: int = 0) -> None:
        """Queues copies of the first bytes of these buffers, end to end."""
        with self._queue.encoding("blit") as encoder:
            for source, nbytes in parts:
                encoder.copyFromBuffer_sourceOffset_toBuffer_destinationOffset_size_(
                    source.handle, 0, target.handle, offset, nbytes
                )
                source.last_used = self._queue.latest
                offset += nbytes
            target.last_used = target.last_written = self._queue.latest

    def _read(self, parts: list[tuple[_Buffer, int]]) -> HostArray:
        self._queue.finish(max(buffer.last_written for buffer, _ in parts))
        return np.concatenate([buffer.memory[:nbytes] for buffer, nbytes in parts])


def _best_device() -> Any:
    # There may be no default without a window server, as over SSH.
    device = Metal.MTLCreateSystemDefaultDevice()
    if device is None:
        device = min(Metal.MTLCopyAllDevices(), key=lambda each: each.isLowPower(), default=None)
    if device is None:
        raise DeviceError(
            "macOS lists no Metal device, as happens in a sandbox and in some virtual machines. "
            "Run Python outside it, or use 'cpu'."
        )
    return device


def _bind(encoder: Any, pipeline: Pipeline, parameters: bytes, buffers: list[_Buffer]) -> None:
    count = len(buffers)
    encoder.setComputePipelineState_(pipeline.state)
    parameters = parameters or bytes(4)  # The argument exists even if the WGSL declares none.
    encoder.setBytes_length_atIndex_(parameters, len(parameters), 0)
    encoder.setBuffers_offsets_withRange_([b.handle for b in buffers], [0] * count, (1, count))
    if pipeline.guarded:
        lengths = struct.pack(f"{count}I", *(buffer.memory.size for buffer in buffers))
        encoder.setBytes_length_atIndex_(lengths, len(lengths), count + 1)


def _wait_for(unfinished: list[Any]) -> None:
    with objc.autorelease_pool():
        while unfinished:
            unfinished.pop().waitUntilCompleted()
