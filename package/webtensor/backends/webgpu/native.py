"""WebGPU on the desktop, through wgpu on Vulkan, Metal or Direct3D 12."""

import itertools
import math
import mmap
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache, lru_cache
from operator import itemgetter
from typing import Any

import numpy as np
import wgpu
from wgpu.backends.wgpu_native import lib

from webtensor.backends.protocol import PARAMETER_WINDOW, Adapter, Command, Timings
from webtensor.errors import DeviceError
from webtensor.graph.dtypes import HostArray

_Usage = wgpu.BufferUsage
_PREFERENCE = ("DiscreteGPU", "IntegratedGPU", "Unknown", "CPU")
_CLOCK = "timestamp-query"
_BIND_GROUPS_KEPT = 4096
_LIMITS = {
    "max-storage-buffers-per-shader-stage": 8,
    "max-storage-buffer-binding-size": 128 << 20,
    "max-buffer-size": 256 << 20,
}


class NativeBackend:
    def __init__(self, default_limits: bool) -> None:
        adapter = _best_adapter()
        limits = _LIMITS if default_limits else {name: adapter.limits[name] for name in _LIMITS}
        self.lost = ""
        has_clock = _CLOCK in adapter.features and not default_limits
        with self._reported():
            self._device: Any = adapter.request_device_sync(
                required_limits={**limits}, required_features=[_CLOCK] * has_clock
            )
        buffers, binding, buffer = limits.values()
        info = adapter.info
        self.adapter = Adapter(
            f"{info['device']}, {info['description']} ({info['backend_type']})".replace(",  ", " "),
            info["adapter_type"] == "CPU",
            buffers,
            min(binding, buffer),
        )
        # Linux grants a software adapter any amount, and ends the process when that is used.
        overcommits = self.adapter.software and sys.platform == "linux"
        self._room = os.sysconf("SC_PHYS_PAGES") * mmap.PAGESIZE if overcommits else math.inf
        self._numbers = itertools.count()
        self._buffers: dict[int, Any] = {}
        self._pipelines: dict[int, tuple[Any, Any]] = {}
        self._layout = cache(self._make_layout)
        self._bind_group = lru_cache(_BIND_GROUPS_KEPT)(self._make_bind_group)
        self._parameters = self._make_parameters(1 << 16)

    def can_block(self) -> bool:
        return True

    def allocate(self, nbytes: int) -> int:
        if nbytes > self._room:
            raise MemoryError("this computer's memory is all in use")
        number = next(self._numbers)
        usage = _Usage.STORAGE | _Usage.COPY_SRC | _Usage.COPY_DST | _Usage.QUERY_RESOLVE
        with self._reported():
            self._buffers[number] = self._device.create_buffer(size=nbytes, usage=usage)
        self._room -= nbytes
        return number

    def free(self, buffer: int) -> None:
        self._destroy(buffer)
        self._bind_group.cache_clear()  # Some would hold the buffer for ever, and this is rare.

    def write(self, buffer: int, data: HostArray, offset: int = 0) -> None:
        with self._reported():
            self._device.queue.write_buffer(self._buffers[buffer], offset, data)

    def read(self, parts: Sequence[tuple[int, int]]) -> HostArray:
        with self._staged(parts) as staging:
            staging.map_async("READ_NOSYNC").sync_wait()
            return np.asarray(staging.read_mapped())

    async def read_async(self, parts: Sequence[tuple[int, int]]) -> HostArray:
        with self._staged(parts) as staging:
            await staging.map_async("READ_NOSYNC")
            return np.asarray(staging.read_mapped())

    def compile(self, source: str, writable: tuple[bool, ...], guarded: bool = False) -> int:
        number = next(self._numbers)
        with self._reported():
            layout = self._layout(writable)
            pipeline = self._device.create_compute_pipeline(
                layout=self._device.create_pipeline_layout(bind_group_layouts=[layout]),
                compute={"module": self._device.create_shader_module(code=source)},
            )
        self._pipelines[number] = pipeline, layout
        return number

    def prepare(self, commands: Sequence[Command]) -> list[tuple[Any, ...]]:
        return [
            (*self._pipelines[number], itemgetter(*slots), (offset,), grid)
            for number, slots, offset, grid in commands
        ]

    def run(self, prepared: Any, buffers: Sequence[int], parameters: HostArray) -> None:
        with self._reported():
            encoder = self._encoder_with(parameters)
            self._encode(encoder.begin_compute_pass(), prepared, buffers)
            self._device.queue.submit([encoder.finish()])

    def run_timed(
        self, commands: Sequence[Command], buffers: Sequence[int], parameters: HostArray
    ) -> Timings | None:
        """Only a whole pass has timestamps, so each dispatch gets its own."""
        prepared, count = self.prepare(commands), 2 * len(commands)
        if _CLOCK not in self._device.features or not commands:
            self.run(prepared, buffers, parameters)
            return None
        stamps = self.allocate(8 * count)
        with self._reported():
            clock = self._device.create_query_set(type="timestamp", count=count)
            encoder = self._encoder_with(parameters)
            for number, each in enumerate(prepared):
                marks = {"query_set": clock, "beginning_of_pass_write_index": 2 * number}
                marks["end_of_pass_write_index"] = 2 * number + 1
                self._encode(encoder.begin_compute_pass(timestamp_writes=marks), [each], buffers)
            encoder.resolve_query_set(clock, 0, count, self._buffers[stamps], 0)
            self._device.queue.submit([encoder.finish()])
        ticks = self.read([(stamps, 8 * count)]).view(np.int64)
        self._destroy(stamps)
        # wgpu-py does not wrap the call that gives a tick's length in nanoseconds.
        tick = lib.wgpuQueueGetTimestampPeriod(self._device.queue._internal) / 1e9
        seconds = ((ticks[1::2] - ticks[::2]) * tick).tolist()
        return lambda: seconds

    def wait(self) -> None:
        with self._reported():
            self._device.queue.submit([self._encoder_with(np.zeros(1, np.uint32)).finish()])
            self._device.queue.on_submitted_work_done_sync()

    def _destroy(self, number: int) -> None:
        buffer = self._buffers.pop(number)
        self._room += buffer.size
        buffer.destroy()

    def _encoder_with(self, parameters: HostArray) -> Any:
        """The write also reports a lost device, which a submission would do by aborting Python."""
        if parameters.nbytes + PARAMETER_WINDOW > self._parameters.size:
            self._parameters = self._make_parameters(2 * parameters.nbytes)
            self._bind_group.cache_clear()
        self._device.queue.write_buffer(self._parameters, 0, parameters)
        return self._device.create_command_encoder()

    def _encode(self, compute: Any, prepared: Any, buffers: Sequence[int]) -> None:
        for pipeline, layout, pick, offsets, grid in prepared:
            compute.set_pipeline(pipeline)
            compute.set_bind_group(0, self._bind_group(layout, pick(buffers)), offsets)
            compute.dispatch_workgroups(*grid)
        compute.end()

    @contextmanager
    def _reported(self) -> Iterator[None]:
        try:
            yield
        except wgpu.GPUError as error:
            # wgpu reports both of these as errors of validation.
            if isinstance(error, wgpu.GPUOutOfMemoryError) or "Not enough memory" in str(error):
                raise MemoryError(str(error)) from error
            if "device is lost" in str(error):
                self.lost = "The GPU device was lost."
            raise DeviceError(self.lost or f"WebGPU reported an error: {error}") from error

    @contextmanager
    def _staged(self, parts: Sequence[tuple[int, int]]) -> Iterator[Any]:
        with self._reported():
            size = sum(nbytes for _, nbytes in parts)
            staging = self._device.create_buffer(size=size, usage=_Usage.MAP_READ | _Usage.COPY_DST)
            try:
                encoder, offset = self._device.create_command_encoder(), 0
                for buffer, nbytes in parts:
                    encoder.copy_buffer_to_buffer(self._buffers[buffer], 0, staging, offset, nbytes)
                    offset += nbytes
                self._device.queue.submit([encoder.finish()])
                yield staging
            finally:
                staging.destroy()

    def _make_parameters(self, nbytes: int) -> Any:
        return self._device.create_buffer(size=nbytes, usage=_Usage.UNIFORM | _Usage.COPY_DST)

    def _make_layout(self, writable: tuple[bool, ...]) -> Any:
        kinds: list[dict[str, Any]] = [{"type": "uniform", "has_dynamic_offset": True}]
        kinds += [{"type": "storage" if writes else "read-only-storage"} for writes in writable]
        entries = [
            {"binding": binding, "visibility": wgpu.ShaderStage.COMPUTE, "buffer": kind}
            for binding, kind in enumerate(kinds)
        ]
        return self._device.create_bind_group_layout(entries=entries)

    def _make_bind_group(self, layout: Any, picked: int | tuple[int, ...]) -> Any:
        buffers = (picked,) if isinstance(picked, int) else picked
        resources = [{"buffer": self._parameters, "size": PARAMETER_WINDOW}]
        resources += [{"buffer": self._buffers[buffer]} for buffer in buffers]
        entries = [{"binding": i, "resource": resource} for i, resource in enumerate(resources)]
        return self._device.create_bind_group(layout=layout, entries=entries)


def _best_adapter() -> Any:
    # wgpu's OpenGL backend is best effort, and does not promise WebGPU's compute semantics.
    adapters = [a for a in wgpu.gpu.enumerate_adapters_sync() if a.info["backend_type"] != "OpenGL"]
    if not adapters:
        raise DeviceError(
            "wgpu found no Vulkan, Metal or Direct3D 12 adapter. Install your GPU's driver, or "
            "for a software adapter on Debian and Ubuntu, mesa-vulkan-drivers."
        )
    rank = {kind: position for position, kind in enumerate(_PREFERENCE)}
    return min(adapters, key=lambda a: rank.get(a.info["adapter_type"], rank["Unknown"]))
