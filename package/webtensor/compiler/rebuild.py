"""Turns a signature back into nodes that hold no data, and decides which values to keep."""

from collections import Counter
from dataclasses import dataclass
from math import prod

from webtensor.compiler.program import Target
from webtensor.compiler.variants import PACKED_TILED, choose_variant
from webtensor.graph.dtypes import FLOAT32, widened
from webtensor.graph.elementwise import cast, cast_to
from webtensor.graph.matmul import Matmul, transposed
from webtensor.graph.movement import Strided, Write
from webtensor.graph.node import Node, apply, pending
from webtensor.graph.packing.operations import PackedProduct
from webtensor.graph.primitive import Composite
from webtensor.graph.require import Require
from webtensor.graph.signature import COMPUTED_BEFORE, DONATED, HELD, ON_HOST, ROOT, Step
from webtensor.graph.view import contiguous


class Scalar(Node):
    """A rank-0 host value. It reaches kernels as a parameter, and needs no buffer.

    Only a decomposition's constant has its value here. The others' come with each run.
    """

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
    #: The evaluated nodes whose memory a result may take.
    donated: list[Node]


def rebuild(steps: list[Step], target: Target) -> Job:
    nodes: list[Node] = []
    guards, uses = {}, Counter(i for step in steps for i in step.inputs)
    for position, step in enumerate(steps):
        inputs = tuple(nodes[i] for i in step.inputs)
        if isinstance(step.op, Require):
            node, guards[position] = (apply(cast_to(each.dtype), each) for each in inputs)
        elif _is_transposed_product(step, steps, uses):
            product = steps[step.inputs[0]]
            assert product.op is not None
            node = apply(product.op, *(transposed(nodes[i]) for i in reversed(product.inputs)))
        else:
            kind = Scalar if step.flags & ON_HOST and not step.shape else Node
            node = kind(step.op, inputs, step.shape, step.dtype, "auto")
        nodes.append(_lowered(node, target))
    asked, held = _kept(steps)
    wanted = {nodes[i] for i in asked} | set(guards.values())
    shifts = {nodes[i]: step.shift for i, step in enumerate(steps) if step.shift is not None}
    donated = [nodes[i] for i, step in enumerate(steps) if step.flags & (DONATED | HELD) == DONATED]
    return Job(
        steps, nodes, pending(wanted), wanted, {nodes[i] for i in held}, shifts, guards, donated
    )


def _is_transposed_product(step: Step, steps: list[Step], uses: Counter[int]) -> bool:
    """As is the gradient of `w` in `x @ w.T`. Made in that order, it can fuse with what follows."""
    if not isinstance(step.op, Strided) or step.shift is not None:
        return False
    product = steps[step.inputs[0]]
    return (
        isinstance(product.op, Matmul)
        and all(len(steps[i].shape) == 2 for i in product.inputs)
        and step.op.view == contiguous(product.shape).pick([1, 0])
        and uses[step.inputs[0]] == 1
        and not product.flags & HELD
    )


def _lowered(node: Node, target: Target) -> Node:
    """The same value, from operations that have kernels."""
    op = node.op
    if factors := _narrow_factors(node, target):
        product = Node(Matmul(), factors, node.shape, FLOAT32, "auto")
        if choose_variant(product, target):
            return cast(product, node.dtype)
    if op is not None and op.widens and any(widened(x.dtype) != x.dtype for x in node.inputs):
        wide = apply(op, *(cast(x, widened(x.dtype)) for x in node.inputs))
        return cast(_lowered(wide, target), node.dtype)
    if isinstance(op, Composite) and choose_variant(node, target) is None:
        return _decomposed(op, node.inputs, target)
    return node


def _narrow_factors(node: Node, target: Target) -> tuple[Node, ...]:
    """Those of a 16-bit product, which matrix units can read with no widened copy.

    `linear` records one as a float32 product between two casts. With few rows, its own kernel is
    the better one.
    """
    if node.dtype.kind != "f" or node.dtype.itemsize != 2:
        return ()
    if isinstance(node.op, Matmul):
        return node.inputs
    if node.op == cast_to(node.dtype) and (linear := node.inputs[0]).op == PackedProduct(None):
        x, weight = linear.inputs
        is_narrow = x.op == cast_to(FLOAT32) and x.inputs[0].dtype == weight.dtype == node.dtype
        if is_narrow and choose_variant(linear, target) == PACKED_TILED:
            return x.inputs[0], transposed(weight)
    return ()


def _decomposed(op: Composite, operands: tuple[Node, ...], target: Target) -> Node:
    """Its parts are lowered in turn, and its constants become scalars."""
    stand_ins = [Node(None, (), x.shape, x.dtype, "auto") for x in operands]
    result, lowered = op.decompose(*stand_ins), dict(zip(stand_ins, operands, strict=True))
    for part in pending([result]):
        for constant in (x for x in part.inputs if x not in lowered):
            assert not constant.shape, f"{op.name} must take its table as an operand"
            lowered[constant] = Scalar(None, (), (), constant.dtype, "auto")
            lowered[constant].host = constant.host
        inputs = tuple(lowered[x] for x in part.inputs)
        lowered[part] = _lowered(Node(part.op, inputs, part.shape, part.dtype, "auto"), target)
        part.inputs = ()  # Freeing thousands of links at once would overflow Pyodide's stack.
    return lowered[result]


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
