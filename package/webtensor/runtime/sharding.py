"""Rewrites a pending graph so that no kernel binds more than the GPU allows.

The nodes change in place, and keep their values: a small one gets operands that are small too, and
an oversize one becomes the Join of its shards. What nothing refers to any more is then freed, so
the usual reference counts decide which shards are stored and which are overwritten.
"""

from webtensor.graph.conv2d import Conv2d
from webtensor.graph.matmul import Matmul
from webtensor.graph.movement import Strided, Update
from webtensor.graph.node import Node, apply, pending
from webtensor.graph.normalise import Normalising
from webtensor.graph.packing.operations import Packed
from webtensor.graph.packing.planes import columns_of
from webtensor.graph.pooling import Pooling
from webtensor.graph.scatter import Scatter
from webtensor.graph.softmax import Softmax
from webtensor.graph.view import contiguous
from webtensor.interrupts import deferred
from webtensor.runtime.gpu import Gpu
from webtensor.runtime.piecewise import RULES, samples_at_once, scattered, updated
from webtensor.runtime.shards import WIDEST_ITEM, Join, Shards, tiles
from webtensor.runtime.windows import Windows


def can_shard(node: Node, max_bytes: int) -> bool:
    if isinstance(node.op, Conv2d | Pooling):
        return samples_at_once(node, max_bytes) > 0
    if isinstance(node.op, Packed):  # A row of the matrix is never divided.
        depth = columns_of(node.op.form, node.inputs[1].shape[1])
        return depth * WIDEST_ITEM <= max_bytes
    return isinstance(node.op, (Join, Update, Scatter, Softmax, Normalising, *RULES))


def evaluate_in_shards(roots: list[Node], gpu: Gpu) -> list[Node]:
    """Submits the work for these nodes, and returns the small ones that hold the results."""
    _rewrite(roots, gpu)
    small = list(dict.fromkeys(part for root in roots for part in _parts(root)))
    if waiting := [node for node in small if node.op is not None]:
        gpu.evaluate(waiting)
    for node in small:
        gpu.upload(node)  # A write may have made a host array into a whole shard.
    for root in roots:
        if isinstance(root.op, Join):
            root.settle(buffer=Shards(root.inputs))
    return small


def _parts(root: Node) -> tuple[Node, ...]:
    return root.inputs if isinstance(root.op, Join) else (root,)


def _rewrite(roots: list[Node], gpu: Gpu) -> None:
    rewriter, nodes = _Rewriter(gpu, set(roots)), pending(roots)
    earliest = nodes[0].serial
    for node in nodes:
        rewriter.add(node)
    with deferred():
        for node, model in rewriter.models.items():
            node.op, node.inputs = model.op, model.inputs
            node.depth, node.serial = model.depth, model.serial
        # The new nodes must come before whatever else is still waiting for the old ones.
        order = pending(nodes)
        for serial, node in enumerate(order, earliest - len(order)):
            node.serial = serial


class _Rewriter:
    def __init__(self, gpu: Gpu, roots: set[Node]) -> None:
        #: For each node, a new one whose operation and operands it will take.
        self.models: dict[Node, Node] = {}
        self._windows = Windows(gpu)
        self._roots = roots

    def add(self, node: Node) -> None:
        windows = self._windows
        windows.start_afresh()
        model = Node(node.op, node.inputs, node.shape, node.dtype, node.device)
        if windows.is_oversize(node):
            if node in self._roots or not windows.keep_as_formula(node):
                windows.sharded[node] = shards = self._shards(node)
                model = apply(Join(node.shape), *shards.nodes)
        elif self._needs_windows(node):
            whole = contiguous(node.shape)
            value = windows.assembled(self._shards(node), whole)
            is_new = value.op is not None and value.serial > model.serial
            model = value if is_new else apply(Strided(whole), value)
        self.models[node] = model

    def _needs_windows(self, node: Node) -> bool:
        if isinstance(node.op, Matmul):  # Its kernel stores narrow operands widened.
            return any(map(self._windows.is_oversize_widened, (node, *node.inputs)))
        return any(map(self._windows.is_oversize, node.inputs))

    def _shards(self, node: Node) -> Shards:
        windows = self._windows
        match node.op:
            case Join():
                return Shards(node.inputs)
            case Update(view):
                return updated(windows, node.inputs[0], view, node.inputs[1])
            case Scatter():
                return scattered(windows, node)
            case Softmax() | Normalising():
                result = node.op.decompose(*node.inputs)
                for step in pending([result]):
                    if step not in self.models:
                        self.add(step)
                return windows.shards(result)
        rule = next(rule for kind, rule in RULES.items() if isinstance(node.op, kind))
        return Shards([rule(windows, node, box) for box in tiles(node.shape, windows.max_bytes)])
