"""Launches wgsl/conv_tiled.wgsl, wgsl/conv_registers.wgsl and wgsl/conv_filters.wgsl."""

from math import gcd
from typing import Any, NamedTuple

from webtensor.compiler.builder import Builder, Launch
from webtensor.compiler.expression import Access
from webtensor.compiler.kernels.images import even_share, image_axes
from webtensor.compiler.kernels.splitting import ceil_div, in_two_passes, span_of
from webtensor.compiler.task import Task
from webtensor.compiler.variants import Variant
from webtensor.graph.conv2d import Conv2d, Role
from webtensor.graph.reduction import Reduce
from webtensor.graph.sliding import Slide

#: Drivers take seconds to compile a loop with many more multiplications than this.
_LARGEST_STEP = 576
_TAPS_AT_ONCE = 7
#: The columns and the depth of a tile in conv_tiled.wgsl.
_TILE_COLUMNS, _TILE_DEPTH = 64, 16


class Walk(NamedTuple):
    """All that specialises a kernel along one axis."""

    backwards: bool
    taps: int
    #: How far the source moves from one pixel of a phase to the next, and from one of its taps.
    pixel_step: int
    tap_step: int
    #: How far apart the pixels of a phase are in the result, and its taps in the filter.
    spacing: int = 1
    period: int = 1
    #: Of the size of `tap_step`, modulo the period.
    inverse: int = 0

    @classmethod
    def of(cls, slide: Slide, backwards: bool) -> "Walk":
        if not backwards:
            return cls(False, slide.taps, slide.stride, slide.dilation)
        common = gcd(slide.stride, slide.dilation)
        period, step = slide.stride // common, slide.dilation // common
        return cls(True, slide.taps, 1, -step, slide.stride, period, pow(step, -1, period))

    @property
    def taps_in_phase(self) -> int:
        """The most that there are."""
        return ceil_div(self.taps, self.period)

    @property
    def taps_at_once(self) -> int:
        """A number that divides the taps of every phase."""
        fitting = (count for count in range(_TAPS_AT_ONCE, 0, -1) if self.taps % count == 0)
        return next(fitting) if self.period == 1 else 1

    def offsets(self, pixels: int, taps: int) -> list[int]:
        """Of the elements that neighbouring pixels have under neighbouring taps."""
        starts = (pixel * self.pixel_step for pixel in range(pixels))
        return sorted({start + tap * self.tap_step for start in starts for tap in range(taps)})


class _Problem(NamedTuple):
    """Sizes, as wgsl/conv.wgsl names them."""

    samples: int
    groups: int
    inputs: int
    outputs: int
    down_pixels: int
    across_pixels: int
    down_phases: int
    across_phases: int

    def jobs(self, outputs: int, tiles: int) -> int:
        """The workgroups for one span, given the output channels of each."""
        phases = self.down_phases * self.across_phases
        return ceil_div(self.outputs, outputs) * tiles * self.groups * phases


class _Plan(NamedTuple):
    #: The output channels of a workgroup, and the workgroups along the other side.
    outputs: int
    tiles: int
    #: The steps of the whole sum, and of one workgroup.
    steps: int
    span: int
    options: dict[str, Any]
    runs: int = 0
    #: The partial results that a workgroup leaves.
    parts: int = 1


def launch_conv(task: Task, variant: Variant) -> list[Launch | Task]:
    assert task.core is not None and isinstance(task.core.op, Conv2d)
    op, shape = task.core.op, task.core.shape
    backwards = op.result == Role.IMAGES
    source, factors = reversed(task.operands) if backwards else task.operands
    assert isinstance(source, Access) and isinstance(factors, Access)
    down, across = (Walk.of(slide, backwards) for slide in op.window)
    rows, columns = op.window.image if backwards else op.window.stops
    problem = _Problem(
        samples=source.view.shape[0],
        groups=op.groups,
        inputs=source.view.shape[1] // op.groups,
        outputs=shape[0 if op.result == Role.FILTERS else 1] // op.groups,
        down_pixels=ceil_div(rows, down.spacing),
        across_pixels=ceil_div(columns, across.spacing),
        down_phases=min(rows, down.spacing),
        across_phases=min(columns, across.spacing),
    )
    if variant.template == "conv_tiled.wgsl":
        plan = _in_tiles(variant, problem, down, across, op.result == Role.FILTERS)
    elif op.result == Role.FILTERS:
        plan = _filters_in_registers(variant, problem, down, across)
    else:
        plan = _images_in_registers(variant, problem, down, across)
    splits, rest = ceil_div(plan.steps, plan.span), None
    if (parts := splits * plan.parts) > 1:
        task, rest = in_two_passes(task, (parts, *shape), task.core.dtype, Reduce("sum", (0,)))

    builder = Builder(task)
    builder.bind(source.node, packed=False)
    builder.bind(factors.node, packed=False)
    builder.cursor("operands", [source, factors], {})
    builder.sink(image_axes(len(task.targets[0].view.shape)), "column", 1)
    jobs = problem.jobs(plan.outputs, plan.tiles) * splits
    builder.parameters(**problem._asdict(), **_strides(op, problem, source, factors))
    builder.parameters(output_tiles=ceil_div(problem.outputs, plan.outputs), tiles=plan.tiles)
    builder.parameters(jobs=jobs, span=plan.span, runs=plan.runs)
    builder.parameters(down_source=source.view.shape[2], across_source=source.view.shape[3])
    builder.parameters(down_target=rows, across_target=columns)
    builder.parameters(down_padding=op.window.down.padding, across_padding=op.window.across.padding)
    options = plan.options | {"outputs": plan.outputs, "down": down, "across": across}
    launch = builder.launch(variant, jobs, **options)
    return [launch, rest] if rest else [launch]


def _strides(op: Conv2d, problem: _Problem, source: Access, factors: Access) -> dict[str, int]:
    first, second, row, column = factors.view.strides
    output, other = (first, second) if op.result == Role.RESPONSES else (second, first)
    group = problem.inputs * other if op.result == Role.IMAGES else problem.outputs * output
    steps = dict(zip(("sample", "channel", "row", "column"), source.view.strides, strict=True))
    others = {"group": group, "output": output, "slice": other, "row": row, "column": column}
    named = {"source": steps, "factor": others}
    return {f"{name}_{axis}_step": step for name in named for axis, step in named[name].items()}


def _in_tiles(
    variant: Variant, problem: _Problem, down: Walk, across: Walk, sums_pixels: bool
) -> _Plan:
    pixels = problem.samples * problem.down_pixels * problem.across_pixels
    taps = problem.inputs * down.taps_in_phase * across.taps_in_phase
    columns, depth = (taps, pixels) if sums_pixels else (pixels, taps)
    outputs = 16 if problem.outputs <= 16 else 32 if problem.outputs <= 32 else 64
    tiles = ceil_div(columns, _TILE_COLUMNS)
    steps = ceil_div(depth, _TILE_DEPTH)
    span = span_of(steps, problem.jobs(outputs, tiles), variant("enough"), shortest=16)
    return _Plan(outputs, tiles, depth, span * _TILE_DEPTH, {"sums_pixels": sums_pixels})


def _images_in_registers(variant: Variant, problem: _Problem, down: Walk, across: Walk) -> _Plan:
    """Of the variant's few lengths of run, a row takes that which costs it least."""
    taps, width = across.taps_at_once, problem.across_pixels
    run = min(variant("runs"), key=lambda length: ceil_div(width, length) * (length + 2))
    outputs = even_share(problem.outputs, min(variant("channels"), _LARGEST_STEP // (run * taps)))
    runs = ceil_div(width, run)
    tiles = ceil_div(problem.samples * problem.down_pixels * runs, variant("workgroup"))
    steps = problem.inputs * down.taps_in_phase * across.taps_in_phase // taps
    span = span_of(steps, problem.jobs(outputs, tiles), variant("enough"), shortest=256)
    return _Plan(outputs, tiles, steps, span, {"run": run, "taps": taps}, runs)


def _filters_in_registers(variant: Variant, problem: _Problem, down: Walk, across: Walk) -> _Plan:
    """The invocations of a workgroup divide the pieces of the filters if there are enough."""
    taps, workgroup = across.taps_at_once, variant("workgroup")
    run = gcd(problem.across_pixels, variant("longest_run"))
    count = problem.inputs * down.taps * across.taps // taps
    shares_pixels = count >= workgroup
    team, each = (1, ceil_div(count, workgroup)) if shares_pixels else (workgroup, count)
    outputs = even_share(problem.outputs, variant("channels"))
    pieces = even_share(each, min(variant("sums") // (outputs * taps), 8))
    tiles, runs = ceil_div(each, pieces), problem.across_pixels // run
    steps = problem.samples * problem.down_pixels * runs
    jobs = problem.jobs(outputs, tiles)
    span = team * span_of(ceil_div(steps, team), jobs, variant("enough"), shortest=64)
    options = {"run": run, "taps": taps, "pieces": pieces, "shares_pixels": shares_pixels}
    return _Plan(outputs, tiles, steps, span, options, runs, parts=team)
