"""Runs a group's steps on each of its blocks, with temporaries that are reused."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from math import prod
from typing import Any, NamedTuple

import numpy as np

from webtensor.backends.cpu import threads, tiles
from webtensor.backends.cpu.steps import Value
from webtensor.backends.cpu.tiles import Block
from webtensor.graph import scratch
from webtensor.graph.dtypes import DType, HostArray
from webtensor.graph.view import Shape


class _Code(NamedTuple):
    """Steps over numbered slots: first the `arrays`, and then the `temporaries`."""

    arrays: list[HostArray]
    temporaries: list[Value]
    calls: list[tuple[Any, list[int], int]]
    #: The slot of a reduction's partial results, if there is one.
    partial: int | None


@dataclass(frozen=True)
class Sweep:
    """One pass over a shape. If it goes `across` any axes, its last step is reduced along them."""

    shape: Shape
    order: tiles.Order
    tile: Shape
    across: tuple[int, ...]

    def run(
        self, loads: Sequence[Value], steps: Sequence[Value], wanted: Sequence[Value]
    ) -> list[HostArray]:
        """The wanted values, in new arrays. So a sweep that is interrupted has changed nothing."""
        last = steps[-1] if self.across else None
        partials = tiles.counts_of(self.shape, self.tile, self.across)
        results = {x: self._empty(partials if x is last else x.shape, x.dtype) for x in wanted}
        arrays = {x: x.array for x in loads if x.array is not None} | results
        blocks = tiles.blocks_of(self.shape, self.order, self.tile)
        threads.spread(partial(self._work, _assemble(arrays, steps, last)), blocks)
        return [results[x] for x in wanted]

    def _empty(self, shape: Shape, dtype: DType) -> HostArray:
        long = [axis for axis in self.order if shape[axis] > 1]
        if long == sorted(long, reverse=True):
            return np.empty(shape, dtype)  # It owns its memory, so a write to it can be in place.
        return tiles.laid_out(np.empty(prod(shape), dtype), shape, self.order)

    def _work(self, code: _Code, blocks: Iterator[Block]) -> None:
        """One thread's share."""
        memory = [
            scratch.take(prod(map(min, x.shape, self.tile)), x.dtype) for x in code.temporaries
        ]
        shaped: dict[Shape, list[HostArray]] = {}
        with np.errstate(all="ignore"):  # Each thread has its own.
            for block in blocks:
                extent = tuple([part.stop - part.start for part in block])
                if extent not in shaped:
                    shaped[extent] = [
                        tiles.laid_out(flat, tuple(map(min, x.shape, extent)), self.order)
                        for flat, x in zip(memory, code.temporaries, strict=True)
                    ]
                slots = [x[block] if x.ndim else x for x in code.arrays] + shaped[extent]
                if code.partial is not None:
                    slots[code.partial] = code.arrays[code.partial][self._place_of(block)]
                for function, operands, result in code.calls:
                    function(*[slots[slot] for slot in operands], out=slots[result])
        scratch.give_back(memory)

    def _place_of(self, block: Block) -> Block:
        """Where the block's partial result goes."""
        place = list(block)
        for axis in self.across:
            number = block[axis].start // self.tile[axis]
            place[axis] = slice(number, number + 1)
        return tuple(place)


def _assemble(arrays: dict[Value, HostArray], steps: Sequence[Value], last: Value | None) -> _Code:
    """A temporary is free from its last reader on, so a chain works in place in a single one."""
    slots = {x: slot for slot, x in enumerate(arrays)}
    last_readers = {x: step for step in steps for x in step.operands}
    free: dict[tuple[Shape, DType], list[int]] = defaultdict(list)
    temporaries: list[Value] = []
    for step in steps:
        for x in dict.fromkeys(step.operands):
            if last_readers[x] is step and x not in arrays:
                free[x.shape, x.dtype].append(slots[x])
        if step in arrays:
            continue
        if spare := free[step.shape, step.dtype]:
            slots[step] = spare.pop()
        else:
            slots[step] = len(arrays) + len(temporaries)
            temporaries.append(step)
    calls = [(step.function, [slots[x] for x in step.operands], slots[step]) for step in steps]
    return _Code(list(arrays.values()), temporaries, calls, slots[last] if last else None)
