"""What the kernel families share in dividing their work."""

from collections.abc import Sequence
from dataclasses import replace
from math import prod
from typing import NamedTuple

from webtensor.compiler.expression import Access, Result, cost, reads, whole
from webtensor.compiler.layout import Axes, Layout
from webtensor.compiler.task import Task
from webtensor.compiler.variants import MAX_ITERATIONS
from webtensor.graph.dtypes import DType
from webtensor.graph.node import Node, apply
from webtensor.graph.reduction import Reduce
from webtensor.graph.view import Shape

#: About the number of invocations that keeps a large GPU busy.
FULL_GPU = 1 << 16
#: From this many elements, a kernel's own speed matters more than the cost of dispatching it.
LARGE = 1 << 18


def ceil_div(count: int, size: int) -> int:
    return -(-count // size)


def power_of_two_above(count: int) -> int:
    return 1 << (count - 1).bit_length()


def span_of(
    steps: int, jobs: int, enough: int, shortest: int, longest: int = MAX_ITERATIONS
) -> int:
    """A long sum is split: to bound loops, and to use a device that few jobs would leave idle."""
    splits = max(ceil_div(steps, longest), min(enough // jobs, steps // shortest))
    return ceil_div(steps, splits)


def rows_are_adjacent(accesses: Sequence[Access], rows: Axes, items: Axes) -> bool:
    """Whether the largest operand moves less from row to row than from item to item."""
    if not accesses:
        return False
    view = max(accesses, key=lambda access: access.view.distinct).view

    def distance(axes: Axes) -> float:
        moving = [abs(view.strides[axis]) for axis in axes if view.shape[axis] > 1]
        return (moving[-1] if moving else 0) or float("inf")

    return distance(rows) < distance(items)


class Rows(NamedTuple):
    """Of an operation that reads and writes whole rows, `width` items in each of its `steps`."""

    axes: dict[str, Axes]
    number: int
    width: int
    steps: int
    are_adjacent: bool


def rows_along(items: Axes, task: Task) -> Rows:
    assert task.core is not None
    others = [axis for axis in range(task.core.ndim) if axis not in items]
    length = prod(task.core.shape[axis] for axis in items)
    width = Layout([*task.reads(), *task.targets], items).width()
    adjacent = rows_are_adjacent(reads(task.operands), others, items)
    axes = {"row": others, "item": items}
    return Rows(axes, task.core.size // length, width, length // width, adjacent)


def team_size(workgroup: int, rows: int, steps: int, across_rows: bool) -> int:
    """How many invocations of a workgroup share a row, leaving each a few of its `steps`."""
    useful = min(workgroup, power_of_two_above(ceil_div(steps, 4)))
    needed = power_of_two_above(ceil_div(FULL_GPU, rows))
    if not across_rows:
        # 32 neighbours read whole cache lines. More would only add barriers, once the GPU is full.
        return min(useful, max(32, 2 * needed))
    # Neighbouring invocations take neighbouring rows: keep enough of them for a full cache line.
    widest = workgroup // min(32, power_of_two_above(rows))
    return min(useful, widest, needed)


def copies_of_loop(task: Task, size: int, steps: int, most: int) -> int:
    """How far to unroll. It lengthens compilation, so it is for large work with a cheap body."""
    roots = [*task.operands, *task.values]
    cheap = cost(roots) <= 64 and len(reads(roots)) <= 6
    return most if cheap and size >= LARGE and steps >= most else 1


def scratch(shape: Shape, dtype: DType) -> Node:
    """Memory that one pass writes for the next."""
    return Node(None, (), shape, dtype, "auto")


def into(task: Task, node: Node) -> Task:
    """The task without its ending: it stores its core's raw results in this node."""
    return replace(
        task, targets=[whole(node)], values=[Result(node.dtype)], overwrites=None, donors={}
    )


def task_for(core: Node) -> Task:
    return into(Task(0, [], [], core, tuple(map(whole, core.inputs))), core)


def in_two_passes(task: Task, shape: Shape, dtype: DType, ending: Reduce) -> tuple[Task, Task]:
    """The task, storing partial results of this shape, and a task that reduces and stores them."""
    partial = scratch(shape, dtype)
    rest = replace(task, core=apply(ending, partial), operands=(whole(partial),))
    return into(task, partial), rest
