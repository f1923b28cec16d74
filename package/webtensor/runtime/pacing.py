"""Keeps the GPU's queue short, so that the screen gets its turn and no watchdog fires."""

from collections.abc import Iterator, Sequence
from time import perf_counter

from webtensor.compiler.program import Dispatch

#: The most `Dispatch.work` in one submission: about a tenth of a second on a weak laptop's GPU.
SLICE_WORK = 1 << 33
#: One set of WebGPU's timestamps has room for no more.
_SLICE_DISPATCHES = 2048
#: The host waits for the GPU at intervals between these, if the work keeps it that busy.
_SHORTEST_SECONDS, _LONGEST_SECONDS = 0.25, 1.0
# A driver holds memory for all that is queued, so the host also waits when it is this far ahead.
_MAX_SLICES = 256
_MAX_BYTES = 512 << 20


def slices(dispatches: Sequence[Dispatch]) -> Iterator[tuple[slice, int]]:
    """Runs of dispatches that are submitted together, each with its work."""
    start = work = 0
    for end, dispatch in enumerate(dispatches):
        if end > start and (work + dispatch.work > SLICE_WORK or end - start == _SLICE_DISPATCHES):
            yield slice(start, end), work
            start, work = end, 0
        work += dispatch.work
    yield slice(start, len(dispatches)), work


class Pace:
    """What has been queued since the GPU was last known to be idle."""

    def __init__(self) -> None:
        self.slices = self.work = self.nbytes = 0
        #: The work to queue before waiting. It follows the GPU's speed.
        self._allowance = SLICE_WORK
        self._started = 0.0

    def is_far_ahead(self) -> bool:
        return (
            self.work >= self._allowance or self.slices >= _MAX_SLICES or self.nbytes > _MAX_BYTES
        )

    def queued(self, work: int) -> None:
        if not self.slices:
            self._started = perf_counter()
        self.slices += 1
        self.work += work

    def caught_up(self) -> None:
        if self.work >= self._allowance:
            seconds = perf_counter() - self._started
            if seconds < _SHORTEST_SECONDS:
                self._allowance *= 2
            elif seconds > _LONGEST_SECONDS:
                self._allowance = max(self._allowance // 2, SLICE_WORK)
        self.slices = self.work = self.nbytes = 0
