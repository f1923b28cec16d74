"""Launches wgsl/softmax.wgsl."""

from webtensor.compiler.builder import Builder, Launch
from webtensor.compiler.kernels.splitting import (
    ceil_div,
    copies_of_loop,
    power_of_two_above,
    rows_along,
    team_size,
)
from webtensor.compiler.task import Task
from webtensor.compiler.variants import MAX_ITERATIONS, Variant
from webtensor.graph.softmax import Softmax


def launch_softmax(task: Task, variant: Variant) -> list[Launch | Task]:
    assert task.core is not None and isinstance(task.core.op, Softmax)
    op = task.core.op
    axes, rows, width, steps, across_rows = rows_along(op.axes, task)

    workgroup, team = variant("workgroup"), 1
    if variant("cooperates"):
        if across_rows:
            team = team_size(workgroup, rows, steps, across_rows)
        else:
            # With a few steps each, the rows in progress stay in the cache for the second sweep.
            team = min(workgroup, power_of_two_above(ceil_div(steps, 4)))
        team = max(team, power_of_two_above(ceil_div(steps, MAX_ITERATIONS)))
    builder = Builder(task)
    builder.source(axes, "item", width)
    builder.sink(axes, "item", width)
    builder.parameters(rows=rows, steps=steps, team=team)
    workgroups = ceil_div(rows, workgroup // team)
    unroll = copies_of_loop(task, task.core.size, ceil_div(steps, team), most=4)
    log = op.name == "log_softmax"
    return [builder.launch(variant, workgroups, log=log, across_rows=across_rows, unroll=unroll)]
