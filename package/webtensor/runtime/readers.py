"""Lets a small write to a large array stay in place, while small reads of it are still pending.

After `t = a[0]`, `t` needs the old contents of `a`, so `a[1] = 5` would have to copy them all.
Evaluating `t` along with the write makes the copy unnecessary.
"""

from weakref import WeakKeyDictionary, WeakSet

from webtensor.graph.movement import Write
from webtensor.graph.node import Node
from webtensor.runtime import LOCK

_WORTH_SPARING = 1 << 14

#: For each large node, the pending reads of small parts of it.
_readers: WeakKeyDictionary[Node, WeakSet[Node]] = WeakKeyDictionary()


def is_small_part(size: int, whole: int) -> bool:
    return whole >= _WORTH_SPARING and 16 * size <= whole


def note_reader(view: Node, base: Node) -> None:
    if view.op is not None and is_small_part(view.size, base.size) and not view.abstract:
        with LOCK:
            _readers.setdefault(base, WeakSet()).add(view)


def due(nodes: list[Node]) -> list[Node]:
    """The small views, other than these nodes, of what these nodes overwrite."""
    if not _readers:
        return []
    bases = (node.inputs[0] for node in nodes if isinstance(node.op, Write))
    views = {view for base in bases for view in _readers.pop(base, ()) if view.op is not None}
    return list(views.difference(nodes)) if views else []
