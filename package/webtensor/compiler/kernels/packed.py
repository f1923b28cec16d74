"""Launches the kernels that read a packed matrix, wgsl/packed_*.wgsl."""

from typing import Any

from webtensor.compiler.builder import Builder, Launch
from webtensor.compiler.expression import Access
from webtensor.compiler.kernels.splitting import (
    ceil_div,
    in_two_passes,
    power_of_two_above,
    span_of,
)
from webtensor.compiler.layout import Layout
from webtensor.compiler.task import Task
from webtensor.compiler.variants import MAX_ITERATIONS, Variant
from webtensor.graph.packing.operations import Packed
from webtensor.graph.packing.planes import UNIT, high_bits
from webtensor.graph.reduction import Reduce

#: A depth is not split for the sake of more workgroups into spans of fewer units than this.
_SHORTEST_SPAN = 8


def launch_packed_product(task: Task, variant: Variant) -> list[Launch | Task]:
    assert task.core is not None and isinstance(task.core.op, Packed)
    form, (rows, columns) = task.core.op.form, task.core.shape
    depth = task.core.inputs[0].shape[1]
    unit = UNIT if form else variant("float_unit")
    units = ceil_div(depth, unit)
    team = min(variant("team"), power_of_two_above(ceil_div(units, 2)))
    row_tiles = ceil_div(rows, variant("rows"))
    tiles = row_tiles * ceil_div(columns, variant("columns") // team)

    # A unit takes up to an iteration for each of its quads. As many are left for all else.
    longest = MAX_ITERATIONS * team // (unit // 2)
    span = span_of(units, tiles, variant("enough"), _SHORTEST_SPAN, longest)
    splits, rest = ceil_div(units, span), []
    if splits > 1:
        partial = (splits, rows, columns)
        task, total = in_two_passes(task, partial, task.core.dtype, Reduce("sum", (0,)))
        rest.append(total)

    builder, options = _builder(task, rows, columns, depth, unit)
    builder.parameters(row_tiles=row_tiles, tiles=tiles, groups=tiles * splits)
    builder.parameters(span=span, team=team)
    return [builder.launch(variant, tiles * splits, **options), *rest]


def launch_packed_rows(task: Task, variant: Variant) -> list[Launch | Task]:
    assert task.core is not None and isinstance(task.core.op, Packed)
    rows, columns = task.core.shape
    unit = UNIT if task.core.op.form else 4
    builder, options = _builder(task, rows, columns, columns, unit)
    quads = ceil_div(columns, 4)
    builder.parameters(quads=quads, last_row=task.core.inputs[1].shape[0] - 1)
    return [builder.launch(variant, ceil_div(rows * quads, variant("workgroup")), **options)]


def _builder(
    task: Task, rows: int, columns: int, depth: int, unit: int
) -> tuple[Builder, dict[str, Any]]:
    """With the bindings, parameters and options that wgsl/packed.wgsl describes."""
    assert task.core is not None and isinstance(task.core.op, Packed)
    form, builder = task.core.op.form, Builder(task)
    operands = [each for each in task.operands if isinstance(each, Access)]
    for name, operand in zip(("x", "w", "extra"), operands, strict=False):
        shape, strides, _ = operand.view
        in_vectors = name != "extra" and len(shape) == 2 and shape[1] % 4 == 0
        builder.bind(operand.node, in_vectors and Layout([operand], [1]).kinds == ["vector"])
        builder.parameters(**{f"{name}_row_step": strides[0], f"{name}_step": strides[-1]})
    builder.cursor("operands", operands, {})
    last = len(task.targets[0].view.shape) - 1
    builder.sink({"row": range(last), "column": [last]}, "column", 1 if columns % 4 else 4)
    builder.parameters(rows=rows, columns=columns, depth=depth, units=ceil_div(depth, unit))
    options = {"form": form, "high_bits": high_bits(form) if form else 0, "unit": unit}
    return builder, options | {"ragged": depth % unit != 0}
