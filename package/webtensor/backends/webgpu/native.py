"""WebGPU on the desktop, through wgpu on Vulkan, Metal or Direct3D 12."""

import itertools
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache, lru_cache
from typing import Any

import numpy as np
import wgpu

from webtensor.backends.protocol import PARAMETER_WINDOW, Adapter, Command
from webtensor.errors import DeviceError
from webtensor.graph.dtypes import HostArray

_Usage = wgpu.BufferUsage
_PREFERENCE = ("DiscreteGPU", "IntegratedGPU", "Unknown", "CPU")
_LIMITS = {
    "max-storage-buffers-per-shader-stage": 8,
    "max-storage-buffer-binding-size": 128 << 20,
    "max-buffer-size": 256 << 20,
}


class NativeBackend:
    def __init__(self, default_limits: bool) -> None:
        adapter = _best_adapter()
        limits = _LIMITS if default_limits else {name: adapter.limits[name] for name in _LIMITS}
        with _reported():
            self._device: Any = adapter.request_device_sync(required_limits={**limits})
        buffers, binding, buffer = limits.values()
        info = adapter.info
        self.adapter = Adapter(
            f"{info['device']}, {info['description']} ({info['backend_type']})".replace(",  ", " "),
            info["adapter_type"] == "CPU",
            buffers,
            min(binding, buffer),
        )
        self._numbers = itertools.count()
        self._buffers: dict[int, Any] = {}
        self._pipelines: dict[int, tuple[Any, Any]] = {}
        self._layout = cache(self._make_layout)
        self._bind_group = lru_cache(maxsize=2048)(self._make_bind_group)
        self._parameters = self._make_parameters(1 << 16)

    def can_block(self) -> bool:
        return True

    def allocate(self, nbytes: int) -> int:
        number = next(self._numbers)
        usage = _Usage.STORAGE | _Usage.COPY_SRC | _Usage.COPY_DST
        with _reported():
            self._buffers[number] = self._device.create_buffer(size=nbytes, usage=usage)
        return number

    def free(self, buffer: int) -> None:
        self._buffers.pop(buffer).destroy()

    def write(self, buffer: int, data: HostArray) -> None:
        with _reported():
            self._device.queue.write_buffer(self._buffers[buffer], 0, data)

    def read(self, parts: Sequence[tuple[int, int]]) -> HostArray:
        with self._staged(parts) as staging:
            staging.map_async("READ_NOSYNC").sync_wait()
            return np.asarray(staging.read_mapped())

    async def read_async(self, parts: Sequence[tuple[int, int]]) -> HostArray:
        with self._staged(parts) as staging:
            await staging.map_async("READ_NOSYNC")
            return np.asarray(staging.read_mapped())

    def compile(self, source: str, writable: tuple[bool, ...]) -> int:
        number = next(self._numbers)
        with _reported():
            layout = self._layout(writable)
            pipeline = self._device.create_compute_pipeline(
                layout=self._device.create_pipeline_layout(bind_group_layouts=[layout]),
                compute={"module": self._device.create_shader_module(code=source)},
            )
        self._pipelines[number] = pipeline, layout
        return number

    def run(self, commands: Sequence[Command], parameters: HostArray) -> None:
        with _reported():
            if parameters.nbytes + PARAMETER_WINDOW > self._parameters.size:
                self._parameters = self._make_parameters(2 * parameters.nbytes)
                self._bind_group.cache_clear()
            self._device.queue.write_buffer(self._parameters, 0, parameters)
            encoder = self._device.create_command_encoder()
            compute = encoder.begin_compute_pass()
            for number, buffers, offset, grid in commands:
                pipeline, layout = self._pipelines[number]
                compute.set_pipeline(pipeline)
                compute.set_bind_group(0, self._bind_group(layout, buffers), (offset,))
                compute.dispatch_workgroups(*grid)
            compute.end()
            self._device.queue.submit([encoder.finish()])

    def wait(self) -> None:
        with _reported():
            self._device.queue.submit([])
            self._device.queue.on_submitted_work_done_sync()

    @contextmanager
    def _staged(self, parts: Sequence[tuple[int, int]]) -> Iterator[Any]:
        with _reported():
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

    def _make_bind_group(self, layout: Any, buffers: tuple[int, ...]) -> Any:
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


@contextmanager
def _reported() -> Iterator[None]:
    try:
        yield
    except wgpu.GPUOutOfMemoryError as error:
        raise MemoryError(str(error)) from error
    except wgpu.GPUError as error:
        raise DeviceError(f"WebGPU reported an error: {error}") from error
