"""Records of what ran."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Literal

from webtensor.graph.view import Shape


@dataclass(frozen=True)
class Dispatch:
    """One run of a kernel: its variant, the operations fused into it, and what it stored."""

    kernel: str
    ops: tuple[str, ...]
    shape: Shape
    source: str = field(repr=False)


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


@dataclass(eq=False, repr=False)
class Profile:
    dispatches: list[Dispatch] = field(default_factory=list)
    compiles: list[Compile] = field(default_factory=list)
    transfers: list[Transfer] = field(default_factory=list)
    fallbacks: list[Fallback] = field(default_factory=list)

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
        return "\n".join(lines)


#: The profiles that are recording.
active: list[Profile] = []


@contextmanager
def profile() -> Iterator[Profile]:
    """Records the dispatches, compiles, transfers and fallbacks of a `with` block.

    Operations are lazy, so evaluate or read their results inside the block.
    """
    recording = Profile()
    active.append(recording)
    try:
        yield recording
    finally:
        active.remove(recording)
