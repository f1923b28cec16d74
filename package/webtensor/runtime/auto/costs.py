"""The cost model: how much work a graph is, and how long a device takes for that."""

from collections.abc import Sequence
from typing import NamedTuple

from webtensor.graph.attention import Attention
from webtensor.graph.conv2d import Conv2d
from webtensor.graph.dtypes import gpu_type
from webtensor.graph.elementwise import Elementwise
from webtensor.graph.matmul import Matmul
from webtensor.graph.movement import Strided, Write
from webtensor.graph.node import Node
from webtensor.graph.normalise import Normalising
from webtensor.graph.packing.operations import Packed, PackedProduct
from webtensor.graph.primitive import work_of
from webtensor.graph.softmax import Softmax
from webtensor.graph.user_kernel import UserKernel

#: `tanh`'s `Elementwise.cost`. Dearer and cheaper functions count in proportion.
_COST_OF_A_FUNCTION = 40
_PRODUCTS = (Matmul, Conv2d, PackedProduct, Attention)


class Work(NamedTuple):
    """Amounts of the four things that take a device time; or the seconds for one of each."""

    #: NumPy's calls, or a GPU's dispatches.
    steps: float = 0
    #: Bytes read and written.
    traffic: float = 0
    #: Evaluations of a function such as `tanh`.
    functions: float = 0
    #: Multiply-adds in matrix products and their kin.
    products: float = 0

    def seconds(self, rates: "Work") -> float:
        return sum(amount * rate for amount, rate in zip(self, rates, strict=True))


class GpuRates(NamedTuple):
    """Seconds: for each unit of work, Program, wait, byte moved and kernel compiled."""

    work: Work
    submit: float
    latency: float
    upload: float
    download: float
    compile: float

    def to_read(self, nbytes: int) -> float:
        return nbytes and self.latency + nbytes * self.download


class Load(NamedTuple):
    """What a graph asks of each device, apart from bringing its operands there."""

    #: Equal for graphs of the same operations, which mostly share their kernels.
    kind: int
    elements: int
    cpu: Work
    gpu: Work
    #: What is left to NumPy when the GPU has the rest, and the bytes and waits of taking turns.
    leftover: Work
    crossing_bytes: int
    crossings: int
    #: Operations in dtypes that no GPU has.
    doubles: int
    has_user_kernel: bool
    has_packed_weights: bool

    def on_gpu(self, cpu: Work, gpu: GpuRates) -> float:
        turns = self.crossings * (gpu.latency + gpu.submit)
        turns += self.crossing_bytes * (gpu.upload + gpu.download) / 2
        return gpu.submit + self.gpu.seconds(gpu.work) + self.leftover.seconds(cpu) + turns


def survey(nodes: Sequence[Node], capable: Sequence[bool]) -> Load:
    """The load of pending nodes, of which the GPU could run those that are `capable`."""
    sides = dict(zip(nodes, capable, strict=True))
    read = {operand for node in nodes for operand in node.inputs}
    cpu, gpu, leftover = ([0.0] * 4 for _ in range(3))
    crossing: set[Node] = set()
    for node, on_gpu in sides.items():
        work = _work(node)
        _add(cpu, work)
        if on_gpu:
            _add(gpu, _fused(node, work) if node.op and node.op.fuses and node in read else work)
        else:
            _add(leftover, work)
        crossing.update(x for x in node.inputs if sides.get(x, on_gpu) != on_gpu)
    return Load(
        hash(tuple([(node.op and node.op.name, node.dtype) for node in nodes])),
        sum(node.size for node in (*nodes, *read)),
        Work(*cpu),
        Work(*gpu),
        Work(*leftover),
        sum(map(bytes_of, crossing)),
        sum(sides[node] for node in crossing),
        sum(work_of(node) for node in nodes if not gpu_type(node.dtype)),
        any(isinstance(node.op, UserKernel) and sides[node] for node in nodes),
        any(isinstance(node.op, Packed) and sides[node] for node in nodes),
    )


def bytes_of(node: Node) -> int:
    return node.size * node.dtype.itemsize


def _work(node: Node) -> Work:
    op, traffic = node.op, bytes_of(node) + sum(map(bytes_of, node.inputs))
    if isinstance(op, Elementwise):
        return Work(1, traffic, node.size * op.cost / _COST_OF_A_FUNCTION)
    if isinstance(op, _PRODUCTS):
        return Work(1, traffic, 0, work_of(node))
    if isinstance(op, Strided):
        return Work(1)
    if isinstance(op, Write):  # As a rule, it is done in place.
        return Work(1, 2 * sum(map(bytes_of, node.inputs[1:])))
    if isinstance(op, Softmax | Normalising):
        return Work(1, 2 * traffic, node.size * isinstance(op, Softmax))
    if op is not None and op.fuses:
        return Work(1, 2 * bytes_of(node))
    return Work(1, max(traffic, work_of(node) * node.dtype.itemsize))


def _fused(node: Node, work: Work) -> Work:
    """Inside another's kernel, it takes no dispatch and moves only what it reads from memory."""
    stored = (x for x in node.inputs if x.op is None or not x.op.fuses)
    return work._replace(steps=0, traffic=sum(min(bytes_of(x), bytes_of(node)) for x in stored))


def _add(total: list[float], work: Work) -> None:
    for position, amount in enumerate(work):
        total[position] += amount
