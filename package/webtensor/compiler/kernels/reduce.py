"""Launches wgsl/reduce.wgsl."""

from typing import NamedTuple

import numpy as np

from webtensor.compiler.builder import Builder, Launch
from webtensor.compiler.expression import reads
from webtensor.compiler.gpu_types import RANKED, type_of
from webtensor.compiler.kernels.splitting import (
    FULL_GPU,
    LARGE,
    ceil_div,
    copies_of_loop,
    in_two_passes,
    rows_are_adjacent,
    team_size,
)
from webtensor.compiler.layout import Layout
from webtensor.compiler.program import TooLargeError
from webtensor.compiler.task import Task
from webtensor.compiler.variants import Variant
from webtensor.graph.dtypes import DType
from webtensor.graph.reduction import COMBINERS, Reduce

#: The most steps for one invocation. Short runs also keep the rounding error of a sum small.
_LONGEST_RUN = 1024


def launch_reduce(task: Task, variant: Variant) -> list[Launch | Task]:
    assert task.core is not None and isinstance(task.core.op, Reduce)
    op, (operand,) = task.core.op, task.core.inputs
    ranks = op.name.startswith("arg")
    accumulator = RANKED if ranks else operand.dtype
    row_count, length = task.core.size, op.length(operand.shape)
    if length >= 1 << 31:
        raise TooLargeError

    loads = reads(task.operands)
    rows = [axis for axis in range(operand.ndim) if axis not in op.axes]
    items = list(op.axes)
    if loads and not ranks:
        strides = max(loads, key=lambda load: load.view.distinct).view.strides
        items.sort(key=lambda axis: -abs(strides[axis]))
    across_rows = rows_are_adjacent(loads, rows, items)
    width = Layout(loads, rows if across_rows else items).width(may_overrun=True)
    steps = length if across_rows else ceil_div(length, width)
    divide = _for_hardware if variant("cooperates") else _for_software
    copies = copies_of_loop(task, operand.size, steps, most=4 if variant("cooperates") else 8)
    unit_rows, team, run = divide(variant, row_count, steps, width if across_rows else None, copies)
    unroll = copies if across_rows else copies // unit_rows
    if unit_rows > 1 and not across_rows:
        # On a CPU a vector is four gathers anyway, and single items fetch each cache line once.
        steps, run, unroll, width = length, run * width, width, 1
    units, chunks = ceil_div(row_count, unit_rows), ceil_div(steps, run * team)
    parts, rest = chunks if variant("cooperates") else chunks * team, None
    if parts > 1:
        shape, axis = ((parts, row_count), 0) if across_rows else ((row_count, parts), 1)
        task, rest = in_two_passes(task, shape, accumulator, Reduce(op.name, (axis,)))

    builder = Builder(task)
    builder.source({"row": rows, "item": items}, "row" if across_rows else "item", width)
    builder.sink({"row": range(len(task.targets[0].view.shape))}, "row", 1)
    builder.parameters(rows=row_count, items=length, units=units, steps=steps, team=team)
    builder.parameters(
        chunks=chunks, chunk_steps=run * team, **identity_words(op.name, accumulator)
    )
    kind = type_of(accumulator).name
    combine = "better({x}, {y})" if ranks else COMBINERS[op.name].wgsl[kind]
    launch = builder.launch(
        variant,
        ceil_div(units * chunks, variant("workgroup") // team),
        unit_rows=unit_rows,
        unroll=unroll,
        accumulator=type_of(accumulator),
        combine=combine.format(x="a", y="b", t=kind),
        rank=op.name if ranks and operand.dtype != RANKED else None,
        ragged=not across_rows and length % width != 0,
    )
    return [launch, rest] if rest else [launch]


class _Split(NamedTuple):
    unit_rows: int
    team: int
    #: The steps of one invocation.
    run: int


def _for_hardware(variant: Variant, rows: int, steps: int, across: int | None, _: int) -> _Split:
    """`across` is the number of rows in a vector, if vectors lie across the rows."""
    units = ceil_div(rows, across or 1)
    team = team_size(variant("workgroup"), units, steps, across is not None)
    return _Split(across or 1, team, _run(ceil_div(steps, team), units * team, FULL_GPU, 16))


def _for_software(_: Variant, rows: int, steps: int, across: int | None, copies: int) -> _Split:
    """A CPU wants its eight SIMD lanes on adjacent memory, and prefetches only so many streams."""
    if across:
        far_apart = rows * steps >= LARGE
        return _Split(across, 1, min(steps, 16) if far_apart else _run(steps, rows, 256, 256))
    if steps < 256 or copies == 1:
        return _Split(1, 1, _run(steps, rows, 256, 256))
    # Rows that are taken together share the loads of what is broadcast, as the vector of a matvec.
    unit_rows = copies if rows >= 8 * copies else 1
    return _Split(unit_rows, 8, _run(ceil_div(steps, 8), rows // unit_rows * 8, 256, 256))


def _run(steps: int, invocations: int, enough: int, shortest: int) -> int:
    """Splitting rows takes another dispatch, so it is for long rows, or an idle device."""
    if steps <= 4 * shortest:
        return steps
    chunks = max(ceil_div(steps, _LONGEST_RUN), ceil_div(enough, invocations))
    return max(shortest, ceil_div(steps, chunks))


def identity_words(name: str, dtype: DType) -> dict[str, int]:
    """The value that changes nothing, as two words. Chrome refuses an infinite constant."""
    if dtype == RANKED:
        return {"identity": 0, "identity_high": 0}
    value: complex = name in ("prod", "all")
    if name in ("max", "min"):
        if dtype.kind in "iu":
            value = np.iinfo(dtype).min if name == "max" else np.iinfo(dtype).max
        else:
            far = np.inf if name == "min" else -np.inf
            value = {"b": name == "min", "f": far, "c": complex(far, far)}[dtype.kind]
    bits = int.from_bytes(np.array(value, dtype).tobytes(), "little")
    return {"identity": bits & 0xFFFFFFFF, "identity_high": bits >> 32}
