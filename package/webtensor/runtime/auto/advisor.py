"""Chooses NumPy or the GPU for a whole graph.

Running a graph costs the same each time. Moving its operands and compiling its kernels may cost
only once, if it comes again. So it stays on the device where it is done soonest, until the time
that the other would have saved has paid for the move. A move that had to be paid for again must
wait twice as long, so data does not go back and forth.
"""

from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import lru_cache
from time import perf_counter
from typing import NamedTuple, TypeAlias

from webtensor.backends import webgpu
from webtensor.graph.node import Node
from webtensor.runtime import devices, profiling
from webtensor.runtime.auto import calibration
from webtensor.runtime.auto.costs import GpuRates, Load, Work, bytes_of
from webtensor.runtime.gpu import Gpu

#: Gives a GPU, or None for NumPy, to a block that then does the work there.
Choice: TypeAlias = AbstractContextManager[Gpu | None]
ON_NUMPY: Choice = nullcontext()

#: Opening and timing an adapter takes a noticeable time, so NumPy first gets this much work.
_SECONDS_WORTH_A_GPU = 0.1
#: Deciding takes time too, so a decision for NumPy stands for this much of its work.
_SECONDS_WORTH_A_DECISION = 0.001
_KINDS_KEPT = 1024
#: The GPU is timed on a graph this often, since each time stalls it. NumPy is timed always.
_TRIALS = 2
#: A GPU that is predicted to be this many times faster needs no trial.
_CLEAR_LEAD = 8


@dataclass
class _History:
    """What is known of graphs of one kind and about one size."""

    #: Measured time over predicted time, in the latest runs on NumPy and on the GPU.
    on_cpu: list[float] = field(default_factory=list)
    on_gpu: list[float] = field(default_factory=list)
    has_run_on_gpu: bool = False
    #: Seconds spent reading from the GPU after its last run there.
    reading: float = 0
    #: Seconds that a move would have saved so far, and how many times over they must pay for it.
    forgone: float = 0
    caution: int = 1
    #: How many runs the last decision stands for, and how many there have been since.
    standing: int = 0
    runs: int = 0


class _Offer(NamedTuple):
    """Seconds on one device: each time, and to get started."""

    run: float
    move: float


class Advisor:
    def __init__(self, cpu: Work | None = None, gpu: GpuRates | None = None) -> None:
        """Rates that are not given are measured when first needed, and corrected by real runs."""
        self.cpu, self.gpu = cpu, gpu
        self._learns = cpu is None
        self._history = lru_cache(_KINDS_KEPT)(lambda kind, magnitude: _History())
        self._compiled: set[int] = set()
        self._spent = 0.0
        self._latest_on_gpu: _History | None = None
        self._reads_seen = (0, 0)

    def choose(self, load: Load, operands: Collection[Node], read: int = 0) -> Choice:
        """For work on these evaluated nodes, of whose results `read` bytes will then be read."""
        history = self._history(load.kind, (load.elements**2).bit_length())
        resident = sum([bytes_of(x) for x in operands if x.host is None])
        history.runs += 1
        if history.runs < history.standing and not resident:
            profiling.decided("cpu", "that was decided a moment ago")
            return ON_NUMPY
        cpu = self.cpu = self.cpu or calibration.time_numpy()
        predicted = load.cpu.seconds(cpu)
        expected = predicted * min(history.on_cpu, default=1)
        runs, history.runs, history.standing = history.runs, 0, 0
        gpu = self._candidate(expected, resident)
        if isinstance(gpu, str):
            profiling.decided("cpu", gpu)
        elif not gpu.backend.can_block():
            profiling.decided(gpu.name, "its operands are there, and cannot be waited for")
            return nullcontext(gpu)
        else:
            rates = self.gpu = self.gpu or calibration.time_gpu(gpu.backend)
            self._charge_reads(gpu, rates, history)
            kernels = load.on_gpu(cpu, rates)
            reading = max(history.reading, rates.to_read(read))
            here = _Offer(expected, rates.to_read(resident))
            there = _Offer(
                kernels * min(history.on_gpu, default=1) + reading,
                self._seconds_to_start(load, operands, rates),
            )
            if _prefers_gpu(history, here, there, runs, gpu.name):
                is_close = rates.latency < kernels and expected < _CLEAR_LEAD * kernels
                trial = kernels + there.move + rates.latency if is_close else None
                return self._on_gpu(gpu, load, history, trial)
        self._spent += runs * expected
        history.standing = int(_SECONDS_WORTH_A_DECISION / expected) + 1
        if self._learns and not resident:
            return _timed(history.on_cpu, predicted, None)
        return ON_NUMPY

    def _seconds_to_start(self, load: Load, operands: Collection[Node], rates: GpuRates) -> float:
        """Uploading what the GPU lacks, and compiling."""
        absent = sum([bytes_of(x) for x in operands if x.buffer is None and x.shape])
        compiles = 0 if load.kind in self._compiled else load.gpu.steps
        return absent * rates.upload + compiles * rates.compile

    def _on_gpu(self, gpu: Gpu, load: Load, history: _History, trial: float | None) -> Choice:
        """`trial` is the predicted time of a run that is worth timing. A first run compiles."""
        is_timed = self._learns and history.has_run_on_gpu and len(history.on_gpu) < _TRIALS
        history.has_run_on_gpu, history.reading, self._latest_on_gpu = True, 0, history
        self._compiled.add(load.kind)
        return _timed(history.on_gpu, trial, gpu) if trial and is_timed else nullcontext(gpu)

    def _candidate(self, expected: float, resident: int) -> Gpu | str:
        """The GPU if it is worth considering, and otherwise why not."""
        if not resident:
            if not webgpu.can_block():
                return webgpu.CANNOT_BLOCK
            if self.gpu is None and self._spent + expected < _SECONDS_WORTH_A_GPU:
                return "there has been too little work so far to be worth starting a GPU"
        return devices.find_gpu()

    def _charge_reads(self, gpu: Gpu, rates: GpuRates, history: _History) -> None:
        """What has been read since a graph ran on the GPU is part of its cost there."""
        (reads, nbytes), self._reads_seen = self._reads_seen, (gpu.reads, gpu.bytes_read)
        if latest := self._latest_on_gpu:
            latest.reading += (gpu.reads - reads) * rates.latency
            latest.reading += (gpu.bytes_read - nbytes) * rates.download
            if latest is history:
                self._latest_on_gpu = None


def _prefers_gpu(history: _History, cpu: _Offer, gpu: _Offer, runs: int, name: str) -> bool:
    on_gpu = sum(gpu) < sum(cpu)
    soonest, other = (gpu, cpu) if on_gpu else (cpu, gpu)
    if soonest.run <= other.run:
        reason = "it is faster there"
        if soonest.move <= other.move:
            history.forgone, history.caution = 0, 1
    else:
        history.forgone += runs * (soonest.run - other.run)
        reason = "moving its data, and compiling, would cost more than they would have saved so far"
        if history.forgone >= (other.move - soonest.move) * history.caution:
            on_gpu, history.forgone, history.caution = not on_gpu, 0, 2 * history.caution
            reason = "it has come often enough to be worth moving"
    profiling.decided(name if on_gpu else "cpu", reason, sum(cpu), sum(gpu))
    return on_gpu


@contextmanager
def _timed(ratios: list[float], predicted: float, gpu: Gpu | None) -> Iterator[Gpu | None]:
    if gpu:
        gpu.wait()
    start = perf_counter()
    yield gpu
    if gpu:
        gpu.wait()
    if elapsed := perf_counter() - start:
        ratios[:] = [*ratios[-2:], elapsed / predicted]


#: The one that `auto` asks.
current = Advisor()
