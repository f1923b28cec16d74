"""Small arrays on the host are computed at once, which costs less than keeping them pending."""

from math import prod

from webtensor.backends import cpu
from webtensor.graph.node import Node
from webtensor.graph.user_kernel import UserKernel
from webtensor.runtime import LOCK, profiling

#: The most elements of a small array. Fusion would save nothing, as they stay in the cache.
SMALL = 1 << 13
HOSTS = ("auto", "cpu")
#: One function records no more than this many levels, beside its operands.
_SHALLOW = 8


def compute_if_small(node: Node) -> None:
    """Evaluates a pending node, if it and all that it needs are small and on the host."""
    if node.depth > _SHALLOW:
        return
    with LOCK:
        found: dict[Node, None] = {}
        if not _gather(node, found):
            return
        if node.device == "auto":
            profiling.decided("cpu", "small arrays on the host are computed at once")
        nodes = sorted(found, key=lambda each: each.serial)
        del found
        cpu.run(nodes)


def _gather(node: Node, found: dict[Node, None]) -> bool:
    if prod(node.shape) > SMALL:
        return False
    if node.op is None:
        return node.host is not None
    if isinstance(node.op, UserKernel):
        return False
    found[node] = None
    return all(operand in found or _gather(operand, found) for operand in node.inputs)
