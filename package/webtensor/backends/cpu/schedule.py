"""Walks the pending nodes in order, and gathers runs of large ones into groups."""

from math import prod

import numpy as np

from webtensor.backends.cpu import single, steps, tiles
from webtensor.backends.cpu.groups import Group
from webtensor.graph.movement import Strided, Write
from webtensor.graph.node import Node, leaf, pending
from webtensor.graph.primitive import Composite
from webtensor.graph.reduction import Reduce
from webtensor.graph.surprise import Surprise

#: Operations whose work goes by the size of their first operand.
_SUMMARIES = frozenset({Reduce, Surprise})


def run(nodes: list[Node]) -> None:
    """Evaluates nodes in order. It empties the list, so each value is freed after its last use.

    A large node that only other nodes of the list refer to may be left pending, and so is freed.
    Floating-point warnings are off, as on a GPU: by now they could not name the line at fault.
    """
    nodes.reverse()
    smallest = tiles.SMALLEST
    with np.errstate(all="ignore"):
        while nodes:
            node = nodes.pop()
            # `_is_large`, written out, since small nodes must not pay for a call.
            if prod((node.inputs[0] if type(node.op) in _SUMMARIES else node).shape) < smallest:
                single.settle(node)
            else:
                nodes.append(node)
                del node
                _run_in_groups(nodes)


def _is_large(node: Node) -> bool:
    return prod((node.inputs[0] if type(node.op) in _SUMMARIES else node).shape) >= tiles.SMALLEST


def _run_in_groups(nodes: list[Node]) -> None:
    """`nodes` is reversed. One group is open at a time, so none holds on to operands for long.

    No variable here refers to a node, since that would make it look needed.
    """
    last_readers = {id(x): i for i in reversed(range(len(nodes))) for x in nodes[i].inputs}
    while nodes:
        group = Group()
        if not (_is_large(nodes[-1]) and group.open(nodes[-1])):
            _settle(nodes.pop())
            continue
        end = last_readers.get(id(nodes.pop()), len(nodes))
        while len(nodes) > end and not group.is_closed:
            if group.admit(nodes[-1]):
                end = min(end, last_readers.get(id(nodes.pop()), end))
            elif _must_wait(nodes[-1]):
                break
            else:
                single.settle(nodes.pop())
        group.finish()


def _must_wait(node: Node) -> bool:
    """Whether the open group comes first. A write runs in place only after its base's readers."""
    if isinstance(node.op, Write) or any(x.op is not None for x in node.inputs):
        return True
    return _is_large(node) and not isinstance(node.op, Strided)


def _settle(node: Node) -> None:
    """Rows that no block can hold are worked on by the operation's parts, which make groups."""
    if _is_large(node) and steps.is_decomposed(node):
        assert isinstance(node.op, Composite)
        result = node.op.decompose(*[leaf(steps.host(x), "auto", x.dtype) for x in node.inputs])
        run(pending([result]))
        node.settle(result.host)
    else:
        single.settle(node)
