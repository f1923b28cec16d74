"""Device memory: buffers that return to a bounded pool when the last reference goes."""

from collections import defaultdict, deque
from dataclasses import dataclass

from webtensor.backends.protocol import Backend
from webtensor.graph.require import Require

#: Kernels may touch a whole vector at the end of an array, so sizes are multiples of this.
_GRANULE = 256
_SPARE_BYTES = 128 << 20
_SPARE_BUFFERS = 1024


class Buffer:
    """`checks` must all hold for the contents to mean anything."""

    __slots__ = ("_returned", "checks", "number", "size")

    def __init__(self, number: int, size: int, returned: deque[tuple[int, int]]) -> None:
        self.number = number
        self.size = size
        self.checks: tuple[Check, ...] = ()
        self._returned = returned

    def __del__(self) -> None:
        # A finaliser can run in any thread and in the middle of anything, so it only leaves a note.
        self._returned.append((self.number, self.size))


@dataclass(eq=False)
class Check:
    """A requirement whose verdict is on the device, in `flag`, until it has been read."""

    requirement: Require
    flag: Buffer | None
    failed: bool = False


class Pool:
    """Keeps 128 MiB of spare buffers, or twice what recent work needed if that is more."""

    def __init__(self, backend: Backend) -> None:
        self.live = self.pooled = self.peak = 0
        self._backend = backend
        self._returned: deque[tuple[int, int]] = deque()
        self._by_size: dict[int, list[int]] = defaultdict(list)
        self._oldest_first: dict[int, int] = {}
        self._recent_needs = deque([0], maxlen=64)

    def take(self, sizes: tuple[int, ...]) -> list[Buffer]:
        """Buffers of at least these sizes, whose contents are arbitrary."""
        self._recent_needs.append(sum(sizes))
        self.collect()
        return [self._take(_size_class(nbytes)) for nbytes in sizes]

    def collect(self) -> None:
        """Takes back the buffers that nothing refers to any more."""
        while self._returned:
            number, size = self._returned.popleft()
            self._by_size[size].append(number)
            self._oldest_first[number] = size
            self.live -= size
            self.pooled += size
        if self.pooled > _SPARE_BYTES or len(self._oldest_first) > _SPARE_BUFFERS:
            self._shrink(max(_SPARE_BYTES, 2 * max(self._recent_needs)))

    def _take(self, size: int) -> Buffer:
        if spare := self._by_size[size]:
            number = spare.pop()
            del self._oldest_first[number]
            self.pooled -= size
        else:
            number = self._allocate(size)
        self.live += size
        self.peak = max(self.peak, self.live)
        return Buffer(number, size, self._returned)

    def _allocate(self, size: int) -> int:
        try:
            return self._backend.allocate(size)
        except MemoryError:
            self._shrink(0)
            if self._backend.can_block():
                self._backend.wait()  # A destroyed buffer's memory is held while work uses it.
        try:
            return self._backend.allocate(size)
        except MemoryError as error:
            raise MemoryError(
                f"the GPU cannot allocate {size:,} bytes, with {self.live:,} already in use"
            ) from error

    def _shrink(self, limit: int) -> None:
        while self.pooled > limit or len(self._oldest_first) > _SPARE_BUFFERS:
            number = next(iter(self._oldest_first))
            size = self._oldest_first.pop(number)
            self._by_size[size].remove(number)
            self.pooled -= size
            self._backend.free(number)


def _size_class(nbytes: int) -> int:
    """Eight sizes to each power of two, so that similar shapes share buffers."""
    step = max(_GRANULE, 1 << nbytes.bit_length() >> 4)
    return -(-nbytes // step) * step
