"""Evaluates one node with one call of its primitive."""

from typing import Any

import numpy as np

from webtensor.graph.dtypes import BFLOAT16, HostArray
from webtensor.graph.elementwise import Elementwise
from webtensor.graph.movement import Strided, Write
from webtensor.graph.node import Node
from webtensor.graph.primitive import compute
from webtensor.graph.references import is_sole_owner, references_beyond
from webtensor.graph.require import Require
from webtensor.interrupts import deferred


def settle(node: Node) -> None:
    """Evaluates a pending node whose operands are on the host."""
    op = node.op
    if isinstance(op, Elementwise):
        node.settle(compute(node))
    elif isinstance(op, Write):
        with deferred():  # Once the old contents are overwritten, it cannot be done again.
            node.settle(_write(op, node))
    elif isinstance(op, Require) and op.once:
        value, holds = node.inputs
        node.settle(value.host)
        if not holds.host:
            raise op.error(op.message)
    elif op is not None:
        if isinstance(op, Strided):
            _put_in_order(node.inputs[0])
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
