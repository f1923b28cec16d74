"""Launches the matrix products, wgsl/matmul_*.wgsl."""

from math import prod
from typing import NamedTuple

from webtensor.compiler.builder import Builder, Launch
from webtensor.compiler.expression import Access
from webtensor.compiler.kernels.splitting import ceil_div, in_two_passes, span_of
from webtensor.compiler.layout import Layout
from webtensor.compiler.task import Task
from webtensor.compiler.variants import Variant
from webtensor.graph.reduction import Reduce


class Copy(NamedTuple):
    """How tensor cores get an operand: along which axis, and how many aligned bytes at a time.

    With none, it is gathered element by element.
    """

    axis: str
    bytes: int


def launch_matmul(task: Task, variant: Variant) -> list[Launch | Task]:
    assert task.core is not None
    shape = task.core.shape
    a, b, batch_rank = _operands(task)
    batch, (rows, depth), columns = prod(shape[:batch_rank]), a.view.shape[-2:], shape[-1]
    row_tiles = ceil_div(rows, variant("rows"))
    column_tiles = ceil_div(columns, variant("columns"))
    tiles = batch * row_tiles * column_tiles

    steps = ceil_div(depth, variant("depth"))
    span = variant("depth") * span_of(steps, tiles, enough=128, shortest=16)
    splits, rest, first_row = ceil_div(depth, span), None, batch_rank
    if splits > 1:
        task, rest = in_two_passes(task, (splits, *shape), task.core.dtype, Reduce("sum", (0,)))
        first_row += 1

    builder = Builder(task)
    layouts: list[str | Copy] = []
    for operand, outer_axis, depth_axis in ((a, -2, -1), (b, -1, -2)):
        layout = _layout(operand, outer_axis, depth_axis)
        copies = variant.template == "matmul_mma.wgsl"
        layouts.append(_copy(operand, layout, outer_axis, depth_axis) if copies else layout)
        builder.bind(operand.node, packed=layout != "scattered" and not copies)
    cursor = builder.cursor("operands", [a, b], {"batch": range(batch_rank)})
    last = len(task.targets[0].view.shape) - 1
    axes = {"batch": range(first_row), "row": range(first_row, last), "column": [last]}
    builder.sink(axes, "column", 4 if columns % 4 == 0 else 1)
    builder.parameters(batch=batch, rows=rows, columns=columns, depth=depth, span=span)
    builder.parameters(row_tiles=row_tiles, column_tiles=column_tiles, tiles=tiles * splits)
    builder.parameters(a_outer_step=a.view.strides[-2], a_depth_step=a.view.strides[-1])
    builder.parameters(b_outer_step=b.view.strides[-1], b_depth_step=b.view.strides[-2])
    launch = builder.launch(
        variant,
        tiles * splits,
        operands=cursor,
        layouts=tuple(layouts),
        ragged=depth % variant("depth") != 0,
    )
    return [launch, rest] if rest else [launch]


def _operands(task: Task) -> tuple[Access, Access, int]:
    """Both operands over the result's batch axes, and how many of those there are.

    A batch of matrices against one shared matrix is one taller product, if its rows line up.
    """
    a, b = task.operands
    assert task.core is not None and isinstance(a, Access) and isinstance(b, Access)
    batch = task.core.shape[:-2]
    a_view, b_view = (x.view.broadcast_to((*batch, *x.view.shape[-2:])) for x in (a, b))
    if not any(b_view.strides[:-2]):
        taller = a_view.reshape((prod(a_view.shape[:-1]), a_view.shape[-1]))
        if taller is not None:
            return a._replace(view=taller), b._replace(view=b_view.pick([-2, -1])), 0
    return a._replace(view=a_view), b._replace(view=b_view), len(batch)


def _layout(operand: Access, outer_axis: int, depth_axis: int) -> str:
    """The axis along which four elements are one aligned vector, if there is one."""
    rank = len(operand.view.shape)
    for name, axis in (("outer", outer_axis), ("depth", depth_axis)):
        if Layout([operand], [rank + axis]).kinds == ["vector"]:
            return name
    return "scattered"


def _copy(operand: Access, layout: str, outer_axis: int, depth_axis: int) -> Copy:
    _, strides, offset = operand.view
    if layout == "scattered":
        return Copy("outer" if abs(strides[outer_axis]) < abs(strides[depth_axis]) else "depth", 0)
    # Of a shift, the plan knows only that it is a multiple of four elements.
    in_eights = operand.shift is None and offset % 8 == 0
    in_eights &= all(stride == 1 or stride % 8 == 0 for stride in strides)
    return Copy(layout, 16 if in_eights else 4 * operand.dtype.itemsize)
