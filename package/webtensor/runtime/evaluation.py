"""Evaluates pending nodes, in stages where their work is divided between NumPy and the GPU."""

from collections import defaultdict
from collections.abc import Iterable
from operator import attrgetter
from typing import TypeAlias

from webtensor.backends import cpu
from webtensor.compiler.gpu_types import nbytes
from webtensor.compiler.program import TooLargeError
from webtensor.errors import DeviceError
from webtensor.graph import interpreters
from webtensor.graph.dtypes import gpu_type
from webtensor.graph.node import UNBOUNDED, Node, pending
from webtensor.runtime import LOCK, devices, downloads, profiling, readers, shards
from webtensor.runtime.auto.advisor import Choice
from webtensor.runtime.callers import where_called
from webtensor.runtime.gpu import Gpu
from webtensor.runtime.placement import count_fallbacks, place, sides
from webtensor.runtime.sharding import evaluate_in_shards

#: Whether it is the GPU's turn, and the nodes that are needed after it.
Stage: TypeAlias = tuple[bool, list[Node]]

_NO_VALUE = (
    "{}: this needs the value of an array that is being traced by jit or mapped by vmap, or was "
    "kept from such a call. Only its shape and dtype are known. Return the array and read it "
    "outside, branch with wt.where, or pass a number as a Python value."
)
_depth = attrgetter("depth")


def evaluate(nodes: Iterable[Node], read: int = 0, choice: Choice | None = None) -> None:
    """Computes the nodes on the CPU, or submits their work to a GPU.

    `auto` allows for the bytes that the caller will then `read`, unless given its `choice`.
    """
    with LOCK:
        roots = [node for node in nodes if node.op is not None]
        if not roots:
            return
        working = devices.gpus_in_use()
        try:
            interpreters.only((), _by_device, roots, read, choice)
        except DeviceError:
            if choice or not any(gpu.backend.lost for gpu in working):
                raise
            # The loss shows only when a device is used. What needs nothing from it can go on.
            evaluate(roots, read)


def send_home(node: Node) -> None:
    """Uploads an evaluated node that belongs to a GPU, if the GPU has its dtype."""
    if devices.is_gpu(node.device) and gpu_type(node.dtype):
        with LOCK:
            gpu = devices.open_gpu(node.device)
            if node.buffer and node.buffer.pool is gpu.pool:
                return
            downloads.release_to(gpu, [node])
            if nbytes(node) > gpu.target.max_bytes:
                shards.uploaded(node, gpu)
            elif node.shape and node.size:
                gpu.upload(node)


def _by_device(roots: list[Node], read: int, choice: Choice | None) -> None:
    """One graph is for at most one GPU."""
    while len(names := {root.device for root in roots}.intersection(devices.GPUS)) > 1:
        _evaluate([root for root in roots if root.device == min(names)], read, choice)
        roots[:] = [root for root in roots if root.op is not None]
    _evaluate(roots, read, choice)


def _evaluate(roots: list[Node], read: int, choice: Choice | None) -> None:
    if max(map(_depth, roots)) >= UNBOUNDED:
        raise TypeError(_NO_VALUE.format(where_called()))
    nodes = pending(roots)
    if due := readers.due(nodes):
        roots += due
        nodes = pending(roots)
    with choice or place(nodes, read) as gpu:
        if not gpu:
            _on_cpu(nodes)
            return
        try:
            _in_stages(gpu, _stages(roots, nodes, None), in_shards=False)
        except MemoryError:
            if any(root.device == gpu.name for root in roots):
                raise
            profiling.decided("cpu", "the GPU ran out of memory")
            _on_cpu(pending(roots))


def _in_stages(gpu: Gpu, stages: list[Stage], in_shards: bool) -> None:
    """A huge value is no obstacle if it is fused away, so shards are used only on a retry."""
    for on_gpu, results in stages:
        if not (on_gpu and _on_gpu(gpu, results, in_shards)):
            if on_gpu and not in_shards:
                _in_stages(gpu, _stages(results, pending(results), gpu.target.max_bytes), True)
            else:
                _on_cpu(pending(results))
        results.clear()  # So that the next stage may overwrite or free them.


def _stages(roots: list[Node], nodes: list[Node], max_bytes: int | None) -> list[Stage]:
    """Divides the pending `nodes`. It empties that list, which would keep their values alive."""
    placed = list(zip(nodes, sides(nodes, max_bytes), strict=True))
    nodes.clear()
    if all(on_gpu for _, on_gpu in placed):
        return [(True, list(roots))]
    turns: dict[Node, int] = {}  # The GPU has the odd ones.
    needed = dict.fromkeys(roots)
    for node, on_gpu in placed:
        earlier = {operand: turns[operand] for operand in node.inputs if operand in turns}
        turn = max(earlier.values(), default=0)
        turns[node] = turn = turn + (turn % 2 != on_gpu)
        needed.update((operand, None) for operand in earlier if earlier[operand] < turn)
    results = defaultdict(list)
    for node in needed:
        results[turns[node]].append(node)
    return [(turn % 2 == 1, results[turn]) for turn in sorted(results)]


def _on_cpu(nodes: list[Node]) -> None:
    count_fallbacks(nodes)
    downloads.to_host({x for node in nodes for x in node.inputs if x.op is None and x.host is None})
    cpu.run(nodes)


def _on_gpu(gpu: Gpu, roots: list[Node], in_shards: bool) -> bool:
    """False, with nothing submitted, if something does not fit a buffer."""
    if devices.have_been_several():
        downloads.release_to(gpu, (x for node in pending(roots) for x in node.inputs))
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
