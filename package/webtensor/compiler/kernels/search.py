"""Launches wgsl/search.wgsl."""

from webtensor.compiler.builder import Builder, Launch
from webtensor.compiler.kernels.splitting import ceil_div
from webtensor.compiler.task import Task
from webtensor.compiler.variants import Variant
from webtensor.graph.order import Search


def launch_search(task: Task, variant: Variant) -> list[Launch | Task]:
    assert task.core is not None and isinstance(task.core.op, Search)
    (ordered,) = task.direct_reads()
    axes = {"element": range(task.core.ndim)}
    builder = Builder(task)
    builder.bind(ordered.node, packed=False)
    cursor = builder.cursor("ordered", [ordered], {"item": [0]})
    builder.source(axes, "element", 1)
    builder.sink(axes, "element", 1)
    builder.parameters(jobs=task.core.size, length=ordered.view.size)
    workgroups = ceil_div(task.core.size, variant("workgroup"))
    return [builder.launch(variant, workgroups, ordered=cursor, right=task.core.op.right)]
