"""What the compiler is given about a device, and what it returns."""

from dataclasses import dataclass
from functools import cached_property
from itertools import chain, compress
from typing import Any, NamedTuple

from webtensor.graph.dtypes import HostArray
from webtensor.graph.require import Require
from webtensor.graph.view import Shape


class Target(NamedTuple):
    software: bool
    max_buffers: int
    max_bytes: int
    features: frozenset[str] = frozenset()


class TooLargeError(Exception):
    """A value does not fit one buffer of the target."""


class Kernel(NamedTuple):
    """All that specialises a pipeline. Sizes, strides and scalar values are not among it."""

    name: str
    template: str
    writable: tuple[bool, ...]
    options: tuple[tuple[str, Any], ...]


class Dispatch(NamedTuple):
    kernel: Kernel
    slots: tuple[int, ...]
    parameter_offset: int
    grid: tuple[int, int, int]
    ops: tuple[str, ...]
    shape: Shape
    #: Roughly how many multiply-adds would take as long.
    work: int


class Output(NamedTuple):
    """A result, with the input slots and the guards that it was computed from."""

    step: int
    slot: int
    inputs: tuple[int, ...]
    guards: tuple[int, ...]


@dataclass(frozen=True)
class Program:
    """Dispatches over numbered buffer slots. Steps are positions in the graph's signature."""

    dispatches: tuple[Dispatch, ...]
    #: The first slots are the buffers of these steps.
    inputs: tuple[int, ...]
    #: The slots after them are new buffers of these sizes.
    allocations: tuple[int, ...]
    outputs: tuple[Output, ...]
    #: Slots that will hold a bool, and what to raise if it is false.
    guards: tuple[tuple[int, Require], ...]
    #: Steps that arrays still refer to, which were fused away and stay pending.
    deferred: tuple[int, ...]
    #: Every dispatch's parameters as words, still without the scalars and shifts.
    parameters: HostArray
    #: (byte position, step): where the value of a rank-0 host array goes.
    scalars: tuple[tuple[int, int], ...]
    #: (word position, number): where one of the graph's shifts is added.
    shifts: tuple[tuple[int, int], ...]

    @cached_property
    def overwrites_inputs(self) -> bool:
        """Then it cannot be run again, nor left half done."""
        written = (compress(each.slots, each.kernel.writable) for each in self.dispatches)
        return min(chain(*written), default=len(self.inputs)) < len(self.inputs)
