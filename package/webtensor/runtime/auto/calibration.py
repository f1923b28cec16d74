"""Times NumPy and a GPU on the kinds of work that the cost model knows."""

from collections.abc import Callable
from functools import partial
from time import perf_counter

import numpy as np

from webtensor import resources
from webtensor.backends import cpu
from webtensor.backends.protocol import Backend
from webtensor.graph import functions
from webtensor.graph.dtypes import FLOAT32
from webtensor.graph.matmul import matmul
from webtensor.graph.node import Node, leaf
from webtensor.interrupts import deferred
from webtensor.runtime.auto.costs import GpuRates, Work

#: Browsers round their clocks to as much as a millisecond.
_LEGIBLE_SECONDS = 0.002
#: After this long, the GPU's measurements are no longer repeated with more work.
_PATIENCE_SECONDS = 0.1
_PROBE_BYTES = 2 << 20
_WORKGROUP, _RUN = 64, 8
#: Tuned kernels beside the probe. Hope is corrected by a trial, where doubt would never be.
_FASTER_KERNELS = 4
_MULTIPLY_ADDS_IN_A_FUNCTION = 40
#: A real kernel's time to compile, beside the probe's.
_SLOWER_COMPILES = 8
#: Planning a Program, beside one dispatch of it.
_SLOWER_SUBMITS = 2


def time_numpy() -> Work:
    small, large = (leaf(np.full(size, 0.5, FLOAT32)) for size in (1, 1 << 18))
    square = leaf(np.full((160, 160), 0.5, FLOAT32))
    step = _on_numpy(lambda: small + small)
    return Work(
        step,
        _on_numpy(lambda: large + large) / (3 * 4 * large.size),
        _on_numpy(lambda: functions.tanh(large)) / large.size,
        _on_numpy(lambda: matmul(square, square)) / 160**3,
    )


def time_gpu(backend: Backend) -> GpuRates:
    with deferred():
        backend.wait()
        buffer = backend.allocate(_PROBE_BYTES)
        try:
            return _Probe(backend, buffer).rates()
        finally:
            backend.free(buffer)


def _on_numpy(record: Callable[[], Node]) -> float:
    start, runs = perf_counter(), 0
    while (elapsed := perf_counter() - start) < _LEGIBLE_SECONDS:
        cpu.run([record()])
        runs += 1
    return elapsed / runs


def _timed(action: Callable[[], object]) -> float:
    start = perf_counter()
    action()
    return max(perf_counter() - start, 1e-6)


class _Probe:
    """Runs wgsl/probe.wgsl. Each figure costs a wait, up to 11 ms, so there are few."""

    def __init__(self, backend: Backend, buffer: int) -> None:
        self._backend, self._buffer = backend, buffer
        self._deadline = perf_counter() + _PATIENCE_SECONDS
        self._groups = _PROBE_BYTES // (16 * _WORKGROUP * _RUN)

    def rates(self) -> GpuRates:
        backend, zeros = self._backend, np.zeros(_PROBE_BYTES, np.uint8)
        self._finish()  # wgpu-py spends 0.4 s on its first read.
        upload = _timed(partial(backend.write, self._buffer, zeros))
        compiling = _timed(self._compile)
        self._latency = min(_timed(self._finish) for _ in range(2))
        download = _timed(partial(backend.read, [(self._buffer, _PROBE_BYTES)]))
        submit = _timed(partial(self._submit, 1, 0, 1))
        step = self._each(lambda n: self._submit(1, 0, n), first=16, most=256)
        traffic = self._each(lambda n: self._submit(self._groups, 0, n), first=4, most=64)
        round_ = self._each(lambda n: self._submit(self._groups, n, 1), first=32, most=4096)
        multiply_add = round_ / _PROBE_BYTES / _FASTER_KERNELS
        work = Work(
            step,
            max(traffic - step, traffic / 8) / (2 * _PROBE_BYTES) / _FASTER_KERNELS,
            multiply_add * _MULTIPLY_ADDS_IN_A_FUNCTION,
            multiply_add,
        )
        return GpuRates(
            work,
            submit * _SLOWER_SUBMITS,
            self._latency,
            upload / _PROBE_BYTES,
            max(download - self._latency, upload) / _PROBE_BYTES,
            max(compiling - self._latency, 0) * _SLOWER_COMPILES,
        )

    def _compile(self) -> None:
        """Some drivers compile only when a kernel first runs."""
        source = (resources.folder("wgsl") / "probe.wgsl").read_text(encoding="utf-8")
        self._pipeline = self._backend.compile(source, (True,))
        self._submit(1, 0, 1)
        self._finish()

    def _each(self, submit: Callable[[int], None], first: int, most: int) -> float:
        """The time for one more of what `submit` repeats, from enough to stand out of the wait."""
        count = first
        while True:
            start = perf_counter()
            submit(count)
            self._finish()
            elapsed = perf_counter() - start
            is_legible = elapsed > 2 * self._latency + _LEGIBLE_SECONDS
            if is_legible or count == most or perf_counter() > self._deadline:
                return max(elapsed - self._latency, elapsed / 16) / count
            count = min(8 * count, most)

    def _submit(self, groups: int, rounds: int, times: int) -> None:
        stride = 1 if self._backend.adapter.software else _WORKGROUP
        prepared = self._backend.prepare([(self._pipeline, (0,), 0, (groups, 1, 1))] * times)
        self._backend.run(prepared, [self._buffer], np.array([rounds, _RUN, stride, 0], np.uint32))

    def _finish(self) -> None:
        self._backend.read([(self._buffer, 4)])
