"""Evaluation on NumPy."""

import numpy as np

from webtensor.graph.dtypes import HostArray
from webtensor.graph.movement import Strided, Update
from webtensor.graph.node import Node
from webtensor.graph.primitive import compute
from webtensor.graph.references import is_sole_owner, references_beyond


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
            if isinstance(node.op, Update):
                node.settle(_update(node.op, node))
            elif node.op is not None:
                node.settle(compute(node))


def _put_in_order(node: Node) -> None:
    """A view needs its base in C order. Keeping that copy spares the next view from making it."""
    node.host = np.asarray(node.host, order="C")


def _update(op: Update, node: Node) -> HostArray:
    """In place, if nothing else can see the old contents."""
    unshared = references_beyond(node.inputs)[0] == 0
    base, value = node.inputs
    if value.host is not None and value.host.base is base.host:
        value.host = value.host.copy()
    unshared = unshared and is_sole_owner(base, "host")
    assert base.host is not None and value.host is not None
    if unshared and base.host.flags["CA"] and base.host.base is None:
        return op.overwrite(base.host, value.host)
    return op.numpy(base.host, value.host)
