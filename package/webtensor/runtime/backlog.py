"""Bounds what is pending, so that a program which never reads still runs in flat memory."""

from weakref import ref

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

#: Pending results that are much smaller than their operand, each with that operand's bytes.
_summaries: list[tuple[ref[Node], int]] = []


def bound(node: Node) -> None:
    """Evaluates a node that has much behind it, by preference where fusion would end anyway."""
    if node.op is not None and (
        node.depth > (_DEEPEST if node.op.fuses else _DEEP)
        or (node.depth > SHALLOW and node.ballast > _MAX_BALLAST)
    ):
        evaluate([node])


def note_summary(node: Node, operand: Node) -> None:
    """Evaluates summaries once they pile up, as in `losses.append(error.sum())`.

    Each would otherwise keep its large operand alive.
    """
    if node.size * _SHRINKAGE > operand.size:
        return
    alive = [(each, size) for each, size in _summaries if (x := each()) and x.op is not None]
    heavy = len(alive) >= _FEW_SUMMARIES and sum(size for _, size in alive) > _MAX_BALLAST
    if heavy or len(alive) >= _MANY_SUMMARIES:
        _summaries.clear()
        evaluate(filter(None, (each() for each, _ in alive)))
    else:
        _summaries[:] = alive
    _summaries.append((ref(node), operand.size * operand.dtype.itemsize))
