"""Device memory: buffers that return to a bounded pool when the last reference goes."""

import gc
from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import TypeVar

from webtensor.backends.protocol import Backend
from webtensor.graph.require import Require
from webtensor.interrupts import deferred

#: Kernels may touch a whole vector at the end of an array, so sizes are multiples of this.
GRANULE = 256
_SPARE_BYTES = 128 << 20
_SPARE_BUFFERS = 1024

_Result = TypeVar("_Result")


class Buffer:
    """Memory of one GPU's `pool`. The contents mean nothing unless all `checks` hold."""

    __slots__ = ("checks", "number", "pool", "size")

    def __init__(self, number: int, size: int, pool: "Pool") -> None:
        self.number = number
        self.size = size
        self.pool = pool
        self.checks: tuple[Check, ...] = ()

    def __del__(self) -> None:
        # A finaliser can run in any thread and in the middle of anything, so it only leaves a note.
        self.pool.returned.append((self.number, self.size))


@dataclass(eq=False)
class Check:
    """A requirement whose verdict is on the device, in `flag`, until it has been read."""

    requirement: Require
    flag: Buffer | None
    failed: bool = False


class Pool:
    """Keeps 128 MiB of spare buffers, or twice what recent work needed if that is more."""

    def __init__(self, backend: Backend, device: str) -> None:
        self.live = self.pooled = self.peak = 0
        #: What finalisers have left to be done, for memory that another library shares.
        self.chores: deque[Callable[[], None]] = deque()
        self.backend, self.device = backend, device
        self.returned: deque[tuple[int, int]] = deque()
        self._by_size: dict[int, dict[int, None]] = defaultdict(dict)
        self._oldest_first: dict[int, int] = {}
        self._recent_needs = deque([0], maxlen=64)

    def take(self, sizes: tuple[int, ...], previous: Sequence[int] = ()) -> list[Buffer]:
        """Buffers of at least these sizes, whose contents are arbitrary.

        Those of the `previous` ones that are spare keep their places, so bind groups are reused.
        """
        with deferred():
            self._recent_needs.append(sum(sizes))
            self.collect()
            kept = [self._reuse(n) if n in self._oldest_first else None for n in previous]
            pairs = zip_longest(kept, sizes)
            try:
                taken = [buffer or self._take(_size_class(size)) for buffer, size in pairs]
            except MemoryError:
                self._recent_needs.pop()
                self.collect()  # What it did get, which may be all the memory there is.
                raise
        self.peak = max(self.peak, self.live)
        return taken

    def take_exactly(self, nbytes: int) -> Buffer:
        """A buffer for a long-lived value, which a size class would waste up to an eighth of."""
        with deferred():
            self.collect()
            return self._take(-(-nbytes // GRANULE) * GRANULE)

    def collect(self) -> None:
        """Takes back the buffers that nothing refers to any more."""
        while self.chores:
            self.chores.popleft()()
        while self.returned:
            number, size = self.returned.popleft()
            self._by_size[size][number] = None
            self._oldest_first[number] = size
            self.live -= size
            self.pooled += size
        if self.pooled > _SPARE_BYTES or len(self._oldest_first) > _SPARE_BUFFERS:
            self._shrink(max(_SPARE_BYTES, 2 * max(self._recent_needs)))

    def with_room(self, nbytes: int, action: Callable[[], _Result]) -> _Result:
        """Does something that allocates. If memory runs out, it frees what it can and retries."""
        try:
            return action()
        except MemoryError:
            gc.collect()  # Arrays in a cycle of references, as a traceback makes, hold memory too.
            self.collect()
            self._shrink(0)
            if self.backend.can_block():
                self.backend.wait()  # A destroyed buffer's memory is held while work uses it.
        try:
            return action()
        except MemoryError as error:
            raise MemoryError(
                f"the GPU cannot allocate {nbytes:,} bytes, with {self.live:,} already in use. "
                "Delete arrays that are no longer needed, use smaller batches or dtypes, or close "
                "other programs that use the GPU."
            ) from error

    def _take(self, size: int) -> Buffer:
        if spare := self._by_size[size]:
            return self._reuse(next(reversed(spare)))
        number = self.with_room(size, lambda: self.backend.allocate(size))
        self.live += size
        return Buffer(number, size, self)

    def _reuse(self, number: int) -> Buffer:
        size = self._oldest_first.pop(number)
        del self._by_size[size][number]
        self.pooled -= size
        self.live += size
        return Buffer(number, size, self)

    def _shrink(self, limit: int) -> None:
        while self.pooled > limit or len(self._oldest_first) > _SPARE_BUFFERS:
            number = next(iter(self._oldest_first))
            size = self._oldest_first.pop(number)
            del self._by_size[size][number]
            self.pooled -= size
            self.backend.free(number)


def largest_request(limit: int) -> int:
    """The most bytes whose buffer is within a limit, which may be 2 GiB less a few bytes."""
    return limit - limit % _step(limit)


def _size_class(nbytes: int) -> int:
    step = _step(nbytes)
    return -(-nbytes // step) * step


def _step(nbytes: int) -> int:
    """Eight sizes to each power of two, so that similar shapes share buffers."""
    return max(GRANULE, 1 << nbytes.bit_length() >> 4)
