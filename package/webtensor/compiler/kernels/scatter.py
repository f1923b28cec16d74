"""Launches wgsl/scatter.wgsl."""

from webtensor.compiler.builder import Builder, Launch
from webtensor.compiler.gpu_types import type_of
from webtensor.compiler.kernels.splitting import ceil_div
from webtensor.compiler.task import Task
from webtensor.compiler.variants import Variant
from webtensor.graph.scatter import Scatter


def launch_scatter(task: Task, variant: Variant) -> list[Launch | Task]:
    assert task.core is not None and isinstance(task.core.op, Scatter)
    op, offsets = task.core.op.combine, task.core.inputs[1]
    kind = type_of(task.core.dtype).name
    axes = {"element": range(offsets.ndim)}
    builder = Builder(task)
    builder.bind(task.targets[0].node, packed=False, atomic=op is not None)
    builder.source(axes, "element", 1, operand=0, name="offsets")
    builder.source(axes, "element", 1, operand=1, name="updates")
    builder.parameters(jobs=offsets.size, size=task.core.size)
    launch = builder.launch(
        variant,
        ceil_div(offsets.size, variant("workgroup")),
        op=op and op.name,
        combine=op and op.wgsl[kind].format(x="a", y="b", t=kind),
    )
    return [launch._replace(shape=offsets.shape)]
