"""Launches wgsl/normalise.wgsl."""

from webtensor.compiler.builder import Builder, Launch, float_word
from webtensor.compiler.kernels.splitting import (
    ceil_div,
    copies_of_loop,
    power_of_two_above,
    rows_along,
    team_size,
)
from webtensor.compiler.task import Task
from webtensor.compiler.variants import MAX_ITERATIONS, Variant
from webtensor.graph.normalise import NormaliseSlope, Normalising

#: The iterations of one sweep. There are up to three, and some steps are left over from each.
_LONGEST_SWEEP = MAX_ITERATIONS // 3 - 16


def launch_normalise(task: Task, variant: Variant) -> list[Launch | Task]:
    assert task.core is not None and isinstance(task.core.op, Normalising)
    op = task.core.op
    axes, rows, width, steps, across_rows = rows_along(op.axes, task)

    workgroup, team = variant("workgroup"), 1
    fewest = power_of_two_above(ceil_div(steps, _LONGEST_SWEEP))
    if variant("cooperates"):
        team = max(team_size(workgroup, rows, steps, across_rows), fewest)
    unroll = copies_of_loop(task, task.core.size, ceil_div(steps, team), most=2)
    slope = isinstance(op, NormaliseSlope)
    builder = Builder(task)
    builder.source(axes, "item", width, operand=0)
    if slope:
        builder.source(axes, "item", width, operand=1, name="change")
    builder.sink(axes, "item", width)
    builder.parameters(rows=rows, steps=steps, team=team, eps=float_word(op.eps))
    launch = builder.launch(
        variant,
        ceil_div(rows, workgroup // team),
        centred=op.centred,
        slope=slope,
        across_rows=across_rows,
        unroll=max(unroll, fewest // team),
    )
    return [launch]
