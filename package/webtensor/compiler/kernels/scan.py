"""Launches wgsl/scan.wgsl. A long row takes three steps: chunks' totals, their scan, the rest."""

from typing import Any

from webtensor.compiler.builder import Builder, Launch
from webtensor.compiler.gpu_types import type_of
from webtensor.compiler.kernels.reduce import identity_words
from webtensor.compiler.kernels.splitting import (
    FULL_GPU,
    LARGE,
    ceil_div,
    copies_of_loop,
    into,
    power_of_two_above,
    rows_along,
    scratch,
    task_for,
)
from webtensor.compiler.task import Task
from webtensor.compiler.variants import Variant
from webtensor.graph.node import Node, apply
from webtensor.graph.reduction import COMBINERS
from webtensor.graph.scan import Scan

#: The most steps for one invocation. It is no power of two, so that lanes use different cache sets.
_LONGEST_RUN = 260


def launch_scan(task: Task, variant: Variant) -> list[Launch | Task]:
    assert task.core is not None and isinstance(task.core.op, Scan)
    op, dtype = task.core.op, task.core.dtype
    axes, rows, width, steps, across_rows = rows_along([op.axis], task)

    team, run = 1, 16 if across_rows and task.core.size >= LARGE else _LONGEST_RUN
    if variant("cooperates"):
        team = 1 if across_rows else min(variant("workgroup"), power_of_two_above(steps))
        run = min(max(16, rows * steps // (2 * FULL_GPU)), _LONGEST_RUN)
    chunk_steps = min(team * run, steps)
    chunks = ceil_div(steps, chunk_steps)
    kind = type_of(dtype)
    options: dict[str, Any] = {
        "accumulator": kind,
        "combine": COMBINERS[op.total].wgsl[kind.name].format(x="a", y="b", t=kind.name),
        "across_rows": across_rows,
        "unroll": 1 if variant("cooperates") else copies_of_loop(task, task.core.size, run, most=4),
    }

    def launch(task: Task, totals_only: bool, carries: Node | None) -> Launch:
        builder = Builder(task)
        if carries:
            builder.bind(carries, packed=False)
        builder.source(axes, "item", width)
        if totals_only:
            builder.sink({"job": range(2)}, "job", 1)
        else:
            builder.sink(axes, "item", width)
        builder.parameters(
            rows=rows, steps=steps, chunks=chunks, chunk_steps=chunk_steps, team=team
        )
        builder.parameters(**identity_words(op.total, dtype))
        workgroups = ceil_div(rows * chunks, variant("workgroup") // team)
        carried = carries is not None
        return builder.launch(variant, workgroups, totals=totals_only, carried=carried, **options)

    if chunks == 1:
        return [launch(task, False, None)]
    totals = scratch((chunks, rows) if across_rows else (rows, chunks), dtype)
    carries = apply(Scan(op.total, 0 if across_rows else 1), totals)
    return [launch(into(task, totals), True, None), task_for(carries), launch(task, False, carries)]
