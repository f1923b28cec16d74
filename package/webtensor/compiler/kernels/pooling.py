"""Launches wgsl/pool.wgsl and wgsl/unpool.wgsl."""

from math import prod
from typing import Any, NamedTuple

from webtensor.compiler.builder import Builder, Launch
from webtensor.compiler.gpu_types import RANKED, type_of
from webtensor.compiler.kernels.images import even_share, image_axes
from webtensor.compiler.kernels.reduce import identity_words
from webtensor.compiler.kernels.splitting import ceil_div, in_two_passes, span_of
from webtensor.compiler.task import Task
from webtensor.compiler.variants import MAX_ITERATIONS, Variant
from webtensor.graph.dtypes import DType
from webtensor.graph.pooling import Pool, Unpool
from webtensor.graph.reduction import COMBINERS, Reduce, Reduction
from webtensor.graph.sliding import Window
from webtensor.graph.view import Shape

#: The most copies of a fused block that a kernel is unrolled to.
_MOST_COPIES = 9


class _Axis(NamedTuple):
    """All that specialises a kernel along one axis."""

    taps: int
    stride: int


def launch_pool(task: Task, variant: Variant) -> list[Launch | Task]:
    assert task.core is not None and isinstance(task.core.op, Pool)
    window, reduction = task.core.op.window, task.core.op.reduction
    total = RANKED if reduction == "argmax" else task.core.dtype
    kind = type_of(task.core.dtype).name
    maximum = COMBINERS["max"].wgsl[kind].format(x="total", y="value", t=kind)
    options = {"reduction": reduction, "accumulator": type_of(total), "maximum": maximum}
    return _launch(task, variant, window, window.stops, window.taps, reduction, total, options)


def launch_unpool(task: Task, variant: Variant) -> list[Launch | Task]:
    assert task.core is not None and isinstance(task.core.op, Unpool)
    window = task.core.op.window
    strides = tuple(each.stride for each in window)
    cell = strides if prod(strides) <= _MOST_COPIES else (1, 1)
    places = tuple(
        ceil_div(each.length + each.padding % size, size)
        for each, size in zip(window, cell, strict=True)
    )
    windows = tuple(min(ceil_div(each.taps, each.stride), each.stops) for each in window)
    options = {"cell": cell, "windows": windows}
    return _launch(task, variant, window, places, windows, "sum", task.core.dtype, options)


def _launch(
    task: Task,
    variant: Variant,
    window: Window,
    places: Shape,
    loop: Shape,
    reduction: Reduction,
    total: DType,
    options: dict[str, Any],
) -> list[Launch | Task]:
    """For each of the `places` in an image, the kernel combines a `loop` of terms into a total."""
    assert task.core is not None
    shape, steps = task.core.shape, prod(loop)
    samples, channels = shape[:2]
    run = even_share(channels, min(variant("channels"), MAX_ITERATIONS // steps))
    tiles = ceil_div(samples * prod(places), variant("workgroup"))
    chunks = ceil_div(channels, run)
    span = span_of(steps, tiles * chunks, variant("enough"), shortest=64)
    splits, rest = ceil_div(steps, span), None
    if splits > 1:
        task, rest = in_two_passes(task, (splits, *shape), total, Reduce(reduction, (0,)))

    builder, has_winners = Builder(task), len(task.operands) > 1
    builder.source(image_axes(4), "column", 1, operand=0)
    if has_winners:
        builder.source(image_axes(4), "column", 1, operand=1, name="winners")
    builder.sink(image_axes(len(task.targets[0].view.shape)), "column", 1)
    jobs = tiles * chunks * splits
    builder.parameters(samples=samples, channels=channels, rows=places[0], columns=places[1])
    builder.parameters(tiles=tiles, chunks=chunks, jobs=jobs, run=run, span=span)
    builder.parameters(**identity_words(reduction, total))
    for name, slide in window._asdict().items():
        options[name] = _Axis(slide.taps, slide.stride)
        sizes = {"length": slide.length, "stops": slide.stops, "padding": slide.padding}
        builder.parameters(**{f"{name}_{key}": size for key, size in sizes.items()})
    unrolled = steps <= _MOST_COPIES
    launch = builder.launch(variant, jobs, has_winners=has_winners, unrolled=unrolled, **options)
    return [launch, rest] if rest else [launch]
