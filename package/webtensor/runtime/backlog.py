"""Bounds what is pending, so that a program which never reads still runs in flat memory."""

import threading
from weakref import ref

from webtensor.graph import interpreters
from webtensor.graph.node import Node
from webtensor.runtime.evaluation import evaluate

#: No graph this shallow is cut, so a formula always fuses whole.
SHALLOW = 16
_DEEP = 128
_DEEPEST = 256
_MAX_BALLAST = 256 << 20

_SHRINKAGE = 16
_FEW_SUMMARIES = 8
_MANY_SUMMARIES = 64


class _Thread(threading.local):
    """Each evaluates only its own summaries, since one may hold an error."""

    #: Pending results that are much smaller than their operand, each with that operand's bytes.
    summaries: tuple[tuple[ref[Node], int], ...] = ()


_thread = _Thread()


def bound(node: Node) -> None:
    """Evaluates a node that has much behind it."""
    nodes = interpreters.with_companions(node) if interpreters.running else [node]
    if any(map(is_due, nodes)):
        evaluate(nodes)


def is_due(node: Node) -> bool:
    """By preference, a graph is cut where fusion would end anyway."""
    return (op := node.op) is not None and (
        node.depth > (_DEEPEST if op.fuses else _DEEP)
        or (node.depth > SHALLOW and node.ballast > _MAX_BALLAST)
    )


def note_summary(node: Node, operand: Node) -> None:
    """Evaluates summaries once they pile up, as in `losses.append(error.sum())`.

    Each would otherwise keep its large operand alive.
    """
    if node.size * _SHRINKAGE > operand.size or node.abstract:
        return
    alive = [(each, size) for each, size in _thread.summaries if (x := each()) and x.op is not None]
    heavy = len(alive) >= _FEW_SUMMARIES and sum(size for _, size in alive) > _MAX_BALLAST
    if heavy or len(alive) >= _MANY_SUMMARIES:
        _thread.summaries = ()
        evaluate(filter(None, (each() for each, _ in alive)))
        alive.clear()
    _thread.summaries = (*alive, (ref(node), operand.size * operand.dtype.itemsize))
