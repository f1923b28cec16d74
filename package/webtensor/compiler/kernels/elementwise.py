"""Launches wgsl/map.wgsl."""

from math import prod

from webtensor.compiler.builder import Builder, Launch
from webtensor.compiler.expression import Lookup, walk
from webtensor.compiler.kernels.splitting import ceil_div, copies_of_loop
from webtensor.compiler.layout import Layout
from webtensor.compiler.task import Task
from webtensor.compiler.variants import Variant

#: Shorter rows are not worth a workgroup each.
_LONG_ROW = 128
_CHUNK_STEPS = 1024


def launch_map(task: Task, variant: Variant) -> list[Launch | Task]:
    view, accesses = task.targets[0].view, [*task.reads(), *task.targets]
    axes = range(len(view.shape))
    layout = Layout(accesses, axes)
    width = layout.width(may_overrun=not task.overwrites)
    builder = Builder(task)
    if not variant("loops"):
        builder.sink({"item": axes}, "item", width)
        builder.parameters(steps=ceil_div(view.size, width))
        return [builder.launch(variant, ceil_div(view.size, width * variant("workgroup")))]

    length = layout.lengths[-1] if layout.lengths[-1] >= _LONG_ROW else view.size
    first = next((axis for axis in axes if prod(view.shape[axis:]) == length), 0)
    together, unroll = 1, copies_of_loop(task, view.size, length // variant("workgroup"), most=4)
    if unroll > 1 and any(isinstance(expr, Lookup) for expr in walk(task.values)):
        # Gathered rows miss the cache. Taking several at once lets the CPU overlap those waits.
        together, unroll, width = 8, 1, 1
    builder.sink({"row": axes[:first], "item": axes[first:]}, "item", width)
    steps = ceil_div(length, width)
    chunks = ceil_div(steps, _CHUNK_STEPS)
    jobs = view.size // length * chunks
    builder.parameters(steps=steps, chunks=chunks, chunk_steps=min(steps, _CHUNK_STEPS), jobs=jobs)
    return [builder.launch(variant, ceil_div(jobs, together), together=together, unroll=unroll)]
