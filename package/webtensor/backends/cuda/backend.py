"""The device protocol on one stream of one card."""

import asyncio
import itertools
import threading
from collections import deque
from collections.abc import Sequence
from typing import Any

from webtensor.backends.cuda import cubins, launches
from webtensor.backends.cuda.card import ORDINAL, find_card
from webtensor.backends.cuda.driver import Context, Driver, DriverError
from webtensor.backends.cuda.launches import Function, Graph, Launches
from webtensor.backends.cuda.staging import Staging
from webtensor.backends.protocol import PARAMETER_WINDOW, Command, Timings
from webtensor.errors import DeviceError
from webtensor.graph.dtypes import HostArray

_PARAMETER_BYTES = 1 << 20


class CudaBackend:
    #: A fault lasts as long as the process, so there is never a new device to turn to.
    lost = ""

    def __init__(self, driver: Driver) -> None:
        card = find_card(driver)
        self.adapter = card.adapter
        self._architecture = card.architecture
        self._driver = driver
        self._context = Context(driver, card.handle)
        # Taken inside the context, which stops a forked child before it meets a lock that is held.
        self._lock = threading.RLock()
        self._numbers = itertools.count()
        #: Each buffer's address and length.
        self._buffers: dict[int, tuple[int, int]] = {}
        self._functions: dict[int, Function] = {}
        self._discarded: deque[Graph] = deque()
        with self._context:
            # A blocking stream takes turns with the default one, where torch and CuPy work.
            self._stream = driver.cuStreamCreate(driver.bindings.CUstream_flags.CU_STREAM_DEFAULT)
            self._staging = Staging(driver, self._stream)
            self._handover = driver.event()
            self._clock = driver.cuEventCreate(0), driver.cuEventCreate(0)
        # One buffer serves every run, since its next upload is queued behind this run's kernels.
        self._parameters = self.allocate(_PARAMETER_BYTES)

    def can_block(self) -> bool:
        return True

    def allocate(self, nbytes: int) -> int:
        with self._context, self._lock:
            number = next(self._numbers)
            self._buffers[number] = int(self._driver.cuMemAlloc(nbytes)), nbytes
            return number

    def free(self, buffer: int) -> None:
        with self._context, self._lock:
            self._staging.drain()  # cuMemFree does not promise to wait for work that uses it.
            self._driver.cuMemFree(self._buffers.pop(buffer)[0])

    def write(self, buffer: int, data: HostArray, offset: int = 0) -> None:
        with self._context, self._lock:
            self._staging.upload(self._buffers[buffer][0] + offset, data)

    def read(self, parts: Sequence[tuple[int, int]]) -> HostArray:
        with self._context, self._lock:
            return self._staging.download([(self._buffers[n][0], nbytes) for n, nbytes in parts])

    async def read_async(self, parts: Sequence[tuple[int, int]]) -> HostArray:
        await asyncio.to_thread(self._wait_unlocked)
        return self.read(parts)

    def compile(self, source: str, writable: tuple[bool, ...], guarded: bool = False) -> int:
        cubin = cubins.cubin_of(source, guarded, self._architecture)
        with self._context, self._lock:
            module = self._driver.cuModuleLoadData(cubin.code)
            handle = self._driver.cuModuleGetFunction(module, b"entry_point")
            number = next(self._numbers)
            self._functions[number] = Function(handle, cubin.block, guarded)
            return number

    def prepare(self, commands: Sequence[Command]) -> Launches:
        return Launches(self._driver, commands, self._functions, self._discarded)

    def run(self, prepared: Launches, buffers: Sequence[int], parameters: HostArray) -> None:
        with self._context, self._lock:
            self._launch(prepared, buffers, parameters)

    def run_timed(
        self, commands: Sequence[Command], buffers: Sequence[int], parameters: HostArray
    ) -> Timings:
        driver, seconds = self._driver, []
        with self._context, self._lock:
            for command in commands:
                self._launch(self.prepare([command]), buffers, parameters, self._clock)
                driver.cuEventSynchronize(self._clock[1])
                seconds.append(driver.cuEventElapsedTime(*self._clock) / 1000)
        return lambda: seconds

    def wait(self) -> None:
        with self._context, self._lock:
            self._staging.drain()
            self._destroy_discarded()

    # What sharing memory with other libraries needs, beyond the protocol.

    @property
    def stream(self) -> int:
        return int(self._stream)

    def address(self, buffer: int) -> int:
        return self._buffers[buffer][0]

    def allocation_at(self, address: int) -> range | None:
        """The addresses of the allocation that holds this one, if that is on our card."""
        ask, names = self._driver.cuPointerGetAttribute, self._driver.bindings.CUpointer_attribute
        with self._context:
            try:
                kind = ask(names.CU_POINTER_ATTRIBUTE_MEMORY_TYPE, address)
            except DriverError as error:
                if error.code == "CUDA_ERROR_INVALID_VALUE":  # CUDA does not know the address.
                    return None
                raise
            on_device = kind == self._driver.bindings.CUmemorytype.CU_MEMORYTYPE_DEVICE
            if not on_device or ask(names.CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, address) != ORDINAL:
                return None
            start = int(ask(names.CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, address))
            return range(start, start + ask(names.CU_POINTER_ATTRIBUTE_RANGE_SIZE, address))

    def adopt(self, address: int, nbytes: int) -> int:
        """Numbers another library's memory as a buffer, until `disown`."""
        number = next(self._numbers)
        self._buffers[number] = address, nbytes
        return number

    def disown(self, buffer: int) -> None:
        """Returns when nothing that is queued uses it."""
        self.wait()
        del self._buffers[buffer]

    def copy(self, destination: int, source: int, nbytes: int) -> None:
        """Between addresses."""
        with self._context, self._lock:
            self._driver.cuMemcpyDtoDAsync(destination, source, nbytes, self._stream)

    def order(self, first: int, second: int) -> None:
        """Makes the second stream wait for all that the first has been given. The host goes on."""
        with self._context, self._lock:
            self._driver.cuEventRecord(self._handover, first)
            self._driver.cuStreamWaitEvent(second, self._handover, 0)

    def wait_for_all(self) -> None:
        """`wait`, for other libraries' streams too."""
        with self._context:
            self._driver.cuCtxSynchronize()

    def _launch(
        self,
        prepared: Launches,
        buffers: Sequence[int],
        parameters: HostArray,
        events: Sequence[Any] = (),
    ) -> None:
        """`events` mark the start and the end."""
        self._destroy_discarded()
        table = [self._send(parameters)]
        for number in buffers:
            table += self._buffers[number]
        graph = prepared.bind(table)
        try:
            for event in events[:1]:
                self._driver.cuEventRecord(event, self._stream)
            prepared.launch(graph, self._stream)
            for event in events[1:]:
                self._driver.cuEventRecord(event, self._stream)
        except (DeviceError, MemoryError) as error:
            # The kernels before the failure may have overwritten their inputs.
            self._context.abandon(error)
            raise

    def _wait_unlocked(self) -> None:
        """Other threads may queue more work meanwhile."""
        with self._context:
            self._driver.cuStreamSynchronize(self._stream)

    def _send(self, parameters: HostArray) -> int:
        """Queues their upload, and returns where they will be."""
        needed = parameters.nbytes + PARAMETER_WINDOW
        if needed > self._buffers[self._parameters][1]:
            outgrown, self._parameters = self._parameters, self.allocate(2 * needed)
            self.free(outgrown)
        address = self._buffers[self._parameters][0]
        self._staging.upload(address, parameters)
        return address

    def _destroy_discarded(self) -> None:
        while self._discarded:
            launches.destroy(self._driver, self._discarded.popleft())
