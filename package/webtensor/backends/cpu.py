"""Evaluation on NumPy."""

from typing import Any

import numpy as np

from webtensor.graph.dtypes import BFLOAT16, HostArray
from webtensor.graph.movement import Strided, Write
from webtensor.graph.node import Node
from webtensor.graph.primitive import compute
from webtensor.graph.references import is_sole_owner, references_beyond
from webtensor.graph.require import Require


def run(nodes: list[Node]) -> None:
    """Evaluates nodes in order. It empties the list, so each value is freed after its last use.

    Floating-point warnings are off, as on a GPU: by now they could not name the line at fault.
    """
    nodes.reverse()
    with np.errstate(all="ignore"):
        while nodes:
            node = nodes.pop()
            if isinstance(node.op, Strided):
                _put_in_order(node.inputs[0])
            if isinstance(node.op, Write):
                node.settle(_write(node.op, node))
            elif isinstance(node.op, Require) and node.op.once:
                op, (value, holds) = node.op, node.inputs
                node.settle(value.host)
                if not holds.host:
                    raise op.error(op.message)
                del value, holds
            elif node.op is not None:
                node.settle(compute(node))


def _put_in_order(node: Node) -> None:
    """A view needs its base in C order. Keeping that copy spares the next view from making it."""
    node.host = np.asarray(node.host, order="C")


def _write(op: Write, node: Node) -> HostArray:
    """In place, if nothing else can see the old contents."""
    unshared = references_beyond(node.inputs)[0] == 0
    base, *others = node.inputs
    for other in others:
        if other.host is not None and other.host.base is base.host:
            other.host = other.host.copy()
    unshared = unshared and is_sole_owner(base, "host") and (op.moves or node.dtype is not BFLOAT16)
    assert base.host is not None
    if not (unshared and base.host.flags["CA"] and base.host.base is None):
        return compute(node)
    operands: list[Any] = [other.host for other in others]
    op.overwrite(base.host, *operands)
    return base.host
