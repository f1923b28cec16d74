"""Launches wgsl/map.wgsl."""

from webtensor.compiler.builder import Builder, Launch
from webtensor.compiler.kernels.splitting import ceil_div
from webtensor.compiler.layout import Layout
from webtensor.compiler.task import Task
from webtensor.compiler.variants import Variant


def launch_map(task: Task, variant: Variant) -> list[Launch | Task]:
    view = task.targets[0].view
    axes = range(len(view.shape))
    width = Layout([*task.reads(), *task.targets], axes).width(may_overrun=not task.overwrites)
    builder = Builder(task)
    builder.sink({"element": axes}, "element", width)
    jobs = ceil_div(view.size, width)
    builder.parameters(jobs=jobs)
    return [builder.launch(variant, ceil_div(jobs, variant("workgroup") * variant("run")))]
