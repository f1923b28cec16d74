"""Launches wgsl/reduce.wgsl."""

import numpy as np

from webtensor.compiler.builder import Builder, Launch
from webtensor.compiler.expression import reads
from webtensor.compiler.gpu_types import RANKED, type_of
from webtensor.compiler.kernels.splitting import (
    FULL_GPU,
    ceil_div,
    in_two_passes,
    rows_are_adjacent,
    team_size,
)
from webtensor.compiler.layout import Layout
from webtensor.compiler.program import TooLargeError
from webtensor.compiler.task import Task
from webtensor.compiler.variants import Variant
from webtensor.graph import functions
from webtensor.graph.dtypes import DType
from webtensor.graph.reduction import Reduce

_COMBINERS = {
    "sum": functions.add,
    "prod": functions.multiply,
    "max": functions.maximum,
    "min": functions.minimum,
    "any": functions.logical_or,
    "all": functions.logical_and,
}

#: The most steps for one invocation. Short runs also keep the rounding error of a sum small.
_LONGEST_RUN = 1024


def launch_reduce(task: Task, variant: Variant) -> tuple[Launch, Task | None]:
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
    units = ceil_div(row_count, width) if across_rows else row_count
    steps = length if across_rows else ceil_div(length, width)

    workgroup = variant("workgroup")
    team = team_size(workgroup, units, steps, across_rows) if variant("teams") else 1
    run = _run_length(ceil_div(steps, team), units * team, variant("teams"))
    chunks = ceil_div(steps, run * team)
    rest = None
    if chunks > 1:
        task, rest = in_two_passes(task, (row_count, chunks), accumulator, Reduce(op.name, (1,)))

    builder = Builder(task)
    builder.source({"row": rows, "item": items}, "row" if across_rows else "item", width)
    builder.sink({"row": range(len(task.targets[0].view.shape))}, "row", 1)
    low, high = _identity(op.name, accumulator)
    builder.parameters(rows=row_count, items=length, units=units, steps=steps, team=team)
    builder.parameters(chunks=chunks, chunk_steps=run * team, identity=low, identity_high=high)
    kind = type_of(accumulator).name
    combine = "better({x}, {y})" if ranks else _COMBINERS[op.name].wgsl[kind]
    launch = builder.launch(
        variant,
        ceil_div(units * chunks, workgroup // team),
        accumulator=type_of(accumulator),
        combine=combine.format(x="a", y="b", t=kind),
        rank=op.name if ranks and operand.dtype != RANKED else None,
        ragged=not across_rows and length % width != 0,
    )
    return launch, rest


def _run_length(steps: int, invocations: int, hardware: bool) -> int:
    """Splitting rows takes another dispatch, so it is for long rows, or an idle device."""
    enough, shortest = (FULL_GPU, 16) if hardware else (256, 256)
    if steps <= 4 * shortest:
        return steps
    chunks = max(ceil_div(steps, _LONGEST_RUN), ceil_div(enough, invocations))
    return max(shortest, ceil_div(steps, chunks))


def _identity(name: str, dtype: DType) -> list[int]:
    """The value that changes nothing, as two words. Chrome refuses an infinite constant."""
    if dtype == RANKED:
        return [0, 0]
    value: float = name in ("prod", "all")
    if name in ("max", "min"):
        if dtype.kind in "iu":
            value = np.iinfo(dtype).min if name == "max" else np.iinfo(dtype).max
        else:
            value = name == "min" if dtype.kind == "b" else np.inf if name == "min" else -np.inf
    bits = int.from_bytes(np.array(value, dtype).tobytes(), "little")
    return [bits & 0xFFFFFFFF, bits >> 32]
