"""The structure of a pending graph, without its data: all that a plan for it may depend on."""

from typing import Any, NamedTuple, TypeAlias

from webtensor.graph.dtypes import DType
from webtensor.graph.movement import Strided, Update
from webtensor.graph.node import Node, pending
from webtensor.graph.primitive import Primitive
from webtensor.graph.references import is_sole_owner, references_beyond
from webtensor.graph.view import Shape, View

# The flags of a step.
ROOT = 1  # its value is asked for
HELD = 2  # an array, or a node outside this graph, refers to it
COMPUTED_BEFORE = 4  # an earlier evaluation computed it in passing and did not keep it
ON_HOST = 8
ON_DEVICE = 16
DONATED = 32  # it is about to be replaced, so a result may take its memory

#: Kernels load this many elements at once, so a plan depends on an offset's remainder by it.
ALIGNMENT = 4

_VIEWS = (Strided, Update)


class Step(NamedTuple):
    """One node. `inputs` are positions of earlier steps.

    The view of a step with a `shift` lacks most of its offset, which is `Graph.shifts[shift]`.
    So a loop over `data[i]` has one signature.
    """

    op: Primitive | None
    inputs: tuple[int, ...]
    shape: Shape
    dtype: DType
    device: str
    flags: int
    shift: int | None


#: Steps as plain tuples, which are quicker to make.
Signature: TypeAlias = tuple[tuple[Any, ...], ...]


class Graph(NamedTuple):
    signature: Signature
    nodes: list[Node]
    shifts: list[int]


def describe(roots: list[Node]) -> Graph:
    """Everything that `roots` need, evaluated operands included."""
    nodes, inputs, uses = _number(roots)
    references = references_beyond(nodes)
    asked = set(roots)
    shifts: dict[int, int] = {}
    steps = []
    for node, operands, inside, total in zip(nodes, inputs, uses, references, strict=True):
        op, shift = node.op, None
        flags = HELD if total > inside else 0
        if op is None:
            if node.host is not None:
                flags |= ON_HOST
            if node.buffer is not None:
                flags |= ON_DEVICE if is_sole_owner(node, "buffer") else ON_DEVICE | HELD
        else:
            if node.computed_before:
                flags |= COMPUTED_BEFORE
            if flags and node in asked:
                flags |= ROOT
            if isinstance(op, _VIEWS) and op.view.offset >= ALIGNMENT and _can_shift(node):
                shape, strides, offset = op.view
                remainder = offset % ALIGNMENT
                shift = shifts.setdefault(offset - remainder, len(shifts))
                op = type(op)(View(shape, strides, remainder))
        steps.append((op, operands, node.shape, node.dtype, node.device, flags, shift))
    return Graph(tuple(steps), nodes, list(shifts))


def _number(roots: list[Node]) -> tuple[list[Node], list[tuple[int, ...]], list[int]]:
    """The nodes in order, the positions of each one's inputs, and how often each is an input."""
    positions: dict[Node, int] = {}
    inputs: list[tuple[int, ...]] = []
    uses: list[int] = []
    for node in pending(roots):
        operands = []
        for operand in node.inputs:
            position = positions.get(operand)
            if position is None:
                position = positions[operand] = len(uses)
                inputs.append(())
                uses.append(1)
            else:
                uses[position] += 1
            operands.append(position)
        positions[node] = len(uses)
        inputs.append(tuple(operands))
        uses.append(0)
    return list(positions), inputs, uses


def _can_shift(node: Node) -> bool:
    """Not a view that may be folded into its operand's own loads: that needs the exact offset."""
    source = node.inputs[0].op
    return isinstance(node.op, Update) or source is None or not source.fuses
