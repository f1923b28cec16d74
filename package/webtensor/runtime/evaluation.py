"""Evaluates pending nodes, in stages where their work is divided between NumPy and the GPU."""

from collections import defaultdict
from collections.abc import Iterable

from webtensor.backends import cpu
from webtensor.compiler.gpu_types import nbytes
from webtensor.compiler.program import TooLargeError
from webtensor.graph.dtypes import gpu_type
from webtensor.graph.node import Node, pending
from webtensor.runtime import LOCK, devices, downloads, readers, shards
from webtensor.runtime.placement import count_fallbacks, place
from webtensor.runtime.sharding import evaluate_in_shards


def evaluate(nodes: Iterable[Node]) -> None:
    """Computes the nodes on the CPU, or submits their work to the GPU."""
    with LOCK:
        roots = [node for node in nodes if node.op is not None]
        if roots:
            _evaluate(roots, None)


def send_home(node: Node) -> None:
    """Uploads an evaluated node that belongs to a GPU, if the GPU has its dtype."""
    if node.buffer is None and devices.is_gpu(node.device) and gpu_type(node.dtype):
        with LOCK:
            gpu = devices.open_gpu()
            if nbytes(node) > gpu.target.max_bytes:
                shards.uploaded(node, gpu)
            elif node.shape and node.size:
                gpu.upload(node)


def moved(node: Node, device: str) -> Node:
    """The same value on another device. Its data is shared, and travels when it is needed."""
    evaluate([node])
    twin = Node(None, (), node.shape, node.dtype, device)
    twin.settle(node.host, node.buffer)
    return twin


def _evaluate(roots: list[Node], max_bytes: int | None) -> None:
    """A huge value is no obstacle if it is fused away, so `max_bytes` applies only on a retry."""
    for on_gpu, results in _stages(roots, max_bytes):
        if not (on_gpu and _on_gpu(results, in_shards=max_bytes is not None)):
            if on_gpu and max_bytes is None:
                _evaluate(results, devices.open_gpu().target.max_bytes)
            else:
                _on_cpu(results)
        results.clear()  # So that the next stage may overwrite or free them.


def _stages(roots: list[Node], max_bytes: int | None) -> list[tuple[bool, list[Node]]]:
    """For each turn of the CPU or the GPU, the nodes that are needed after it."""
    nodes = pending(roots)
    if due := readers.due(nodes):
        roots = [*roots, *due]
        nodes = pending(roots)
    sides = place(nodes, max_bytes)
    if all(sides) or not any(sides):
        return [(sides[0], list(roots))]
    turns: dict[Node, int] = {}  # The GPU has the odd ones.
    needed = dict.fromkeys(roots)
    for node, on_gpu in zip(nodes, sides, strict=True):
        earlier = {operand: turns[operand] for operand in node.inputs if operand in turns}
        turn = max(earlier.values(), default=0)
        turns[node] = turn = turn + (turn % 2 != on_gpu)
        needed.update((operand, None) for operand in earlier if earlier[operand] < turn)
    results = defaultdict(list)
    for node in needed:
        results[turns[node]].append(node)
    return [(turn % 2 == 1, results[turn]) for turn in sorted(results)]


def _on_cpu(roots: list[Node]) -> None:
    nodes = pending(roots)
    count_fallbacks(nodes)
    downloads.to_host({x for node in nodes for x in node.inputs if x.op is None and x.host is None})
    cpu.run(nodes)


def _on_gpu(roots: list[Node], in_shards: bool) -> bool:
    """False, with nothing submitted, if something does not fit a buffer."""
    gpu = devices.open_gpu()
    try:
        if in_shards:
            roots = evaluate_in_shards(roots, gpu)
        elif max(map(nbytes, roots)) > gpu.target.max_bytes:
            return False
        else:
            gpu.evaluate(roots)
    except TooLargeError:
        return False
    downloads.limit_checks(gpu, roots)
    return True
