"""Turns a signature back into nodes that hold no data, and decides which values to keep."""

from dataclasses import dataclass
from math import prod

from webtensor.compiler.program import Target
from webtensor.compiler.variants import choose_variant
from webtensor.graph.dtypes import widened
from webtensor.graph.elementwise import cast, cast_to
from webtensor.graph.movement import Strided, Write
from webtensor.graph.node import Node, apply, pending
from webtensor.graph.primitive import Composite
from webtensor.graph.require import Require
from webtensor.graph.signature import COMPUTED_BEFORE, HELD, ON_HOST, ROOT, Step


class Scalar(Node):
    """A rank-0 host value. It reaches kernels as a parameter, and needs no buffer."""

    __slots__ = ()


class Positions(Node):
    """An array whose elements are their own offsets. It needs no buffer either."""

    __slots__ = ()


@dataclass
class Job:
    steps: list[Step]
    #: The node of each step.
    nodes: list[Node]
    #: The pending nodes in order, with composites that have no kernel decomposed.
    order: list[Node]
    #: The nodes that must end up in memory.
    wanted: set[Node]
    #: The nodes that something outside refers to, so their memory may not be overwritten.
    held: set[Node]
    shifts: dict[Node, int]
    #: For each Require step, the node of its condition.
    guards: dict[int, Node]


def rebuild(steps: list[Step], target: Target) -> Job:
    nodes: list[Node] = []
    guards = {}
    for position, step in enumerate(steps):
        inputs = tuple(nodes[i] for i in step.inputs)
        if isinstance(step.op, Require):
            node, guards[position] = (apply(cast_to(each.dtype), each) for each in inputs)
        else:
            kind = Scalar if step.flags & ON_HOST and not step.shape else Node
            node = kind(step.op, inputs, step.shape, step.dtype, "auto")
        nodes.append(_lowered(node, target))
    asked, held = _kept(steps)
    wanted = {nodes[i] for i in asked} | set(guards.values())
    shifts = {nodes[i]: step.shift for i, step in enumerate(steps) if step.shift is not None}
    return Job(steps, nodes, pending(wanted), wanted, {nodes[i] for i in held}, shifts, guards)


def _lowered(node: Node, target: Target) -> Node:
    """The same value, from operations that have kernels."""
    op = node.op
    if op is not None and op.widens and any(widened(x.dtype) != x.dtype for x in node.inputs):
        wide = apply(op, *(cast(x, widened(x.dtype)) for x in node.inputs))
        return cast(_lowered(wide, target), node.dtype)
    if isinstance(op, Composite) and choose_variant(node, target) is None:
        return op.decompose(*node.inputs)
    return node


def _kept(steps: list[Step]) -> tuple[set[int], set[int]]:
    """The steps to store, and the steps that outlive this evaluation, stored or not.

    Naming an intermediate should not cost memory, so a held value that fuses may stay pending:
    if it is quick to compute again, or larger than what it is made from. That is allowed once, or
    a loop that only ever reads a summary would recompute its whole history each time round.
    """
    quick: list[bool] = []
    fresh: list[bool] = []
    made_from: list[int] = []
    for step in steps:
        if step.op is not None and step.op.fuses:
            quick.append(all(quick[i] for i in step.inputs))
            fresh.append(not step.flags & COMPUTED_BEFORE and all(fresh[i] for i in step.inputs))
            made_from.append(max((made_from[i] for i in step.inputs), default=0))
        else:
            quick.append(step.op is None)
            fresh.append(True)
            made_from.append(prod(step.shape))

    written = {step.inputs[0] for step in steps if isinstance(step.op, Write)}
    stored, held = set(), {i for i, step in enumerate(steps) if step.flags & HELD}
    for i, step in reversed(list(enumerate(steps))):
        if i not in held or step.op is None:
            continue
        worth_waiting = fresh[i] and (quick[i] or prod(step.shape) > made_from[i])
        if isinstance(step.op, Strided):
            # Left pending, a small view would make a write copy all of its base.
            base = step.inputs[0]
            worth_waiting = base not in written or 16 * prod(step.shape) > prod(steps[base].shape)
        if worth_waiting and not step.flags & ROOT:
            held.update(step.inputs)
        else:
            stored.add(i)
    return stored, held
