"""The card: its memory, and streams whose work runs at the last moment that CUDA allows."""

import itertools
from bisect import bisect_right, insort
from dataclasses import dataclass, field

import numpy as np

from tests.native.cuda_driver.results import Refusal, Result, require

LEGACY, PER_THREAD = 1, 2

_serials = itertools.count()


class Memory:
    """Device addresses are not the host's, and neighbours never touch. New memory holds NaNs."""

    def __init__(self, capacity):
        self.capacity, self.used = capacity, 0
        self.blocks = {}
        self._starts = []
        self._next = 0x7000 << 44

    def allocate(self, nbytes):
        require(nbytes > 0, "an empty allocation")
        if self.used + nbytes > self.capacity:
            raise Refusal(Result.OUT_OF_MEMORY)
        address, self._next = self._next, self._next + nbytes + -nbytes % 512 + 512
        raw = np.full(nbytes + 256, 0xFF, np.uint8)
        self.blocks[address] = raw[-raw.ctypes.data % 256 :][:nbytes]
        insort(self._starts, address)
        self.used += nbytes
        return address

    def free(self, address):
        require(address in self.blocks, "not the start of an allocation")
        self.used -= self.blocks.pop(address).size
        self._starts.remove(address)

    def holds(self, address):
        start = self.start(address)
        return start is not None and address < start + self.blocks[start].size

    def at(self, address, nbytes=None):
        """These bytes, or all up to the end of the allocation."""
        require(self.holds(address), f"{address:#x} is not allocated")
        start = self.start(address)
        rest = self.blocks[start][address - start :]
        require((nbytes or 0) <= rest.size, "past the end of an allocation")
        return rest[:nbytes]

    def start(self, address):
        position = bisect_right(self._starts, address)
        return self._starts[position - 1] if position else None


@dataclass(eq=False)
class Work:
    action: object
    after: list
    serial: int = field(default_factory=lambda: next(_serials))


@dataclass(eq=False)
class Stream:
    #: Whether it takes turns with the legacy default stream.
    blocking: bool
    last: Work | None = None


@dataclass(eq=False)
class Event:
    keeps_time: bool = False
    seconds: float = 0
    work: Work | None = None


class Scheduler:
    def __init__(self):
        self.legacy = Stream(False)
        self.streams = [self.legacy]
        self.queued = 0

    def submit(self, stream, action, *awaited):
        if stream is self.legacy:
            others = [each for each in self.streams if each.blocking]
        else:
            others = [self.legacy] * stream.blocking
        stream.last = Work(action, [stream.last, *awaited, *(each.last for each in others)])
        self.queued += 1
        return stream.last

    def finish(self, *awaited):
        """Runs these and what they depend on, and nothing else."""
        due, stack = set(), list(awaited)
        while stack:
            if (work := stack.pop()) and work.action and work not in due:
                due.add(work)
                stack += work.after
        for work in sorted(due, key=lambda work: work.serial):
            action, work.action, work.after = work.action, None, []
            self.queued -= 1
            action()
