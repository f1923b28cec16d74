"""Launches a merge sort: wgsl/sort_blocks.wgsl once, then wgsl/sort_merge.wgsl repeatedly."""

from dataclasses import replace
from typing import Any

from webtensor.compiler.builder import Builder, Launch
from webtensor.compiler.gpu_types import RANKED, type_of
from webtensor.compiler.kernels.splitting import ceil_div, into, power_of_two_above, scratch
from webtensor.compiler.task import Task
from webtensor.compiler.variants import MERGES, Variant
from webtensor.graph.dtypes import UINT32, UINT64
from webtensor.graph.order import Sort


def launch_sort(task: Task, variant: Variant) -> list[Launch | Task]:
    assert task.core is not None and isinstance(task.core.op, Sort)
    op, (operand,) = task.core.op, task.core.inputs
    length = operand.shape[op.axis]
    rows = operand.size // length
    axes = {"row": [axis for axis in range(operand.ndim) if axis != op.axis], "item": [op.axis]}
    words = (2 if operand.dtype.itemsize > 4 else 1) + op.positions
    item = (UINT32, UINT64, RANKED)[words - 1]
    options: dict[str, Any] = {"words": words, "key": type_of(operand.dtype).name}
    options |= {"positions": op.positions, "descending": op.descending}

    launches: list[Launch | Task] = []
    ordered, previous = variant("block"), None
    while True:
        last = ordered >= length
        written = scratch((rows, length), item)
        step = task if last else into(task, written)
        builder = Builder(replace(step, operands=()) if previous else step)
        if previous is None:
            builder.source(axes, "item", 1)
            span = min(ordered, power_of_two_above(length)) if variant("cooperates") else ordered
            kernel, share = variant, ordered // span
        else:
            builder.bind(previous, packed=False)
            builder.parameters(run=ordered // 2)
            kernel, span, share = MERGES[variant], min(ordered, MERGES[variant]("span")), 1
        builder.sink(axes if last else {"row": [0], "item": [1]}, "item", 1)
        spans = ceil_div(length, span)
        builder.parameters(length=length, span=span, spans=spans, jobs=rows * spans)
        jobs_per_group = share if variant("cooperates") else kernel("workgroup")
        launches.append(
            builder.launch(kernel, ceil_div(rows * spans, jobs_per_group), last=last, **options)
        )
        if last:
            return launches
        ordered, previous = 2 * ordered, written
