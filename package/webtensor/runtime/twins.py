"""Operations whose result shares its operand's data, which is therefore evaluated at once."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

from webtensor.graph import interpreters
from webtensor.graph.dtypes import DType, HostArray, from_device, stored_dtype, to_device
from webtensor.graph.movement import Strided, filled
from webtensor.graph.node import Node, apply, placeholder
from webtensor.graph.primitive import Primitive, Pullbacks, Tangents
from webtensor.graph.view import Shape, contiguous
from webtensor.runtime import reading
from webtensor.runtime.evaluation import evaluate
from webtensor.runtime.pool import Buffer


class Twin(Primitive):
    @abstractmethod
    def share(self, source: Node, twin: Node) -> None:
        """Settles the twin, from an evaluated node."""

    def device(self, source: Node) -> str:
        return source.device

    def record(self, *operands: Node, device: str = "auto") -> Node:
        (source,) = operands
        twin = placeholder(*self.infer(source), self.device(source))
        if not source.abstract:
            evaluate([source])
            self.share(source, twin)
        if interpreters.running:
            interpreters.notify(self, operands, twin)
        return twin

    def numpy(self, *operands: HostArray) -> HostArray:
        raise AssertionError("a twin is never pending")

    def runs_on_gpu(self, *dtypes: DType) -> bool:
        return False


@dataclass(frozen=True)
class Transfer(Twin):
    """The same value on another device. It travels to a GPU when it is needed there.

    It comes to the CPU at once if Python can wait, so that it holds no GPU memory and outlives one.
    """

    destination: str

    name = "to_device"

    def infer(self, *operands: Node) -> tuple[Shape, DType]:
        return operands[0].shape, operands[0].dtype

    def device(self, source: Node) -> str:
        return self.destination

    def share(self, source: Node, twin: Node) -> None:
        if self.destination != "cpu" or not reading.can_read(source):
            twin.settle(source.host, source.buffer)
        elif source.host is None:
            twin.settle(reading.read(source, contiguous(source.shape)))
        else:
            twin.settle(source.host)

    def pushforward(self, tangents: Tangents, result: Node, *operands: Node) -> Node | None:
        return moved(filled(tangents, operands)[0], self.destination)

    def pullbacks(self, result: Node, *operands: Node) -> Pullbacks:
        origin = operands[0].device
        return [lambda g: moved(g, origin)]

    def batched(self, mapped: Sequence[bool], *operands: Node) -> Node:
        return self.record(*operands)


@dataclass(frozen=True)
class Reinterpret(Twin):
    """The same bytes as another dtype. The GPU lays out every dtype but bool as NumPy does."""

    shape: Shape
    dtype: DType

    name = "a view as another dtype"

    def infer(self, *operands: Node) -> tuple[Shape, DType]:
        return self.shape, self.dtype

    def share(self, source: Node, twin: Node) -> None:
        if isinstance(source.buffer, Buffer) and source.host is None:
            twin.settle(buffer=source.buffer)
        else:
            raw = to_device(reading.read(source, contiguous(source.shape)), source.dtype)
            stored = raw[: twin.size * self.dtype.itemsize].view(stored_dtype(self.dtype))
            twin.settle(from_device(stored.reshape(self.shape), self.dtype))

    def batched(self, mapped: Sequence[bool], *operands: Node) -> Node:
        return Reinterpret((operands[0].shape[0], *self.shape), self.dtype).record(*operands)


def moved(node: Node, device: str) -> Node:
    if node.abstract and node.device == "auto":  # A view keeps a replay in one Program.
        return apply(Strided(contiguous(node.shape)), node, device=device)
    return Transfer(device).record(node)
