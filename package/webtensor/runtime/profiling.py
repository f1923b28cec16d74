"""Records of what ran."""

import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib import import_module
from typing import Literal

from webtensor.backends.protocol import Timings
from webtensor.graph.view import Shape


@dataclass(frozen=True)
class Dispatch:
    """One run of a kernel: its variant, the operations fused into it, and what it stored."""

    kernel: str
    ops: tuple[str, ...]
    shape: Shape
    source: str = field(repr=False)
    _timings: Timings | None = field(default=None, repr=False, compare=False)
    _number: int = field(default=0, repr=False, compare=False)

    @property
    def seconds(self) -> float | None:
        """Its time on the GPU, if the adapter can tell and Python can wait for it."""
        times = self._timings() if self._timings else None
        return times[self._number] if times else None


@dataclass(frozen=True)
class Compile:
    kernel: str
    seconds: float
    source: str = field(repr=False)


@dataclass(frozen=True)
class Transfer:
    direction: Literal["upload", "download"]
    nbytes: int


@dataclass(frozen=True)
class Fallback:
    """An operation on a named GPU that ran on NumPy."""

    op: str
    reason: str


@dataclass(frozen=True)
class Decision:
    """Where `auto` ran a graph, and why. The times are its estimates, if it made any."""

    device: str
    reason: str
    cpu_seconds: float | None = None
    gpu_seconds: float | None = None


@dataclass(eq=False, repr=False)
class Profile:
    dispatches: list[Dispatch] = field(default_factory=list)
    compiles: list[Compile] = field(default_factory=list)
    transfers: list[Transfer] = field(default_factory=list)
    fallbacks: list[Fallback] = field(default_factory=list)
    decisions: list[Decision] = field(default_factory=list)
    timed: bool = True

    def __repr__(self) -> str:
        lines = [
            f"dispatches: {len(self.dispatches)}, compiles: {len(self.compiles)}, "
            f"transfers: {len(self.transfers)} ({sum(t.nbytes for t in self.transfers):,} bytes), "
            f"fallbacks: {len(self.fallbacks)}"
        ]
        runs = Counter((d.kernel, str(d.shape), " ".join(d.ops)) for d in self.dispatches)
        runs.update(("NumPy", "", f"{each.op}: {each.reason}") for each in self.fallbacks)
        if runs:
            rows = [("runs", ("kernel", "shape", "operations"))]
            rows += [(str(count), row) for row, count in runs.items()]
            lines += [f"{n:>6}  {kernel:<17} {shape:<18} {ops}" for n, (kernel, shape, ops) in rows]
        choices = Counter((each.device, each.reason) for each in self.decisions)
        lines += [f"{n:>6}  auto chose {device}: {why}" for (device, why), n in choices.items()]
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        """Notebooks look for this here. The layer that draws is loaded only then."""
        return str(import_module("webtensor.notebook.profiles").to_html(self))


class _Thread(threading.local):
    profiles: tuple[Profile, ...] = ()


class _Active(list[Profile]):
    """It is empty if no thread is recording, and a loop over it sees only this thread's."""

    def __iter__(self) -> Iterator[Profile]:
        return iter(_thread.profiles)


_thread = _Thread()

#: The profiles that are recording.
active = _Active()


def decided(device: str, reason: str, *estimates: float) -> None:
    for recording in active:
        recording.decisions.append(Decision(device, reason, *estimates))


@contextmanager
def profile(*, timed: bool = True) -> Iterator[Profile]:
    """Records the dispatches, compiles, transfers, fallbacks and decisions of a `with` block.

    Operations are lazy, so evaluate or read their results inside the block. The work of other
    threads is left out. Timing each kernel slows the host; with `timed=False`, work runs as usual.
    """
    recording = Profile(timed=timed)
    active.append(recording)
    _thread.profiles += (recording,)
    try:
        yield recording
    finally:
        _thread.profiles = tuple(each for each in _thread.profiles if each is not recording)
        active.remove(recording)
