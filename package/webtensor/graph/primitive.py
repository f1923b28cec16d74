"""What every operation in the graph states about itself."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from math import prod
from typing import Any, NamedTuple, TypeAlias

from webtensor.graph.dtypes import (
    BFLOAT16,
    DType,
    HostArray,
    gpu_type,
    to_host,
)
from webtensor.graph.node import Node, apply, leaf, pending
from webtensor.graph.view import Shape, View


class Within(NamedTuple):
    """A cotangent that is zero outside a view. Elements that the view repeats are summed."""

    view: View
    values: Node


class Outside(NamedTuple):
    """A cotangent that is `values`, but zero within a view."""

    view: View
    values: Node


class Along(NamedTuple):
    """A cotangent that is zero except at indices along an axis. Repeated ones are summed."""

    axis: int
    indices: Node
    values: Node


#: From the result's cotangent to an operand's. The sparse forms are added to a total in place.
Pullback: TypeAlias = Callable[[Node], Node | Within | Outside | Along]
Pullbacks: TypeAlias = Sequence[Pullback | None]
#: One for each operand. None stands for zero.
Tangents: TypeAlias = Sequence[Node | None]


class Primitive:
    """An operation with its static parameters. Equal primitives compute the same thing.

    Operands arrive already cast, by nodes of their own, so no rule here, and no derivative or
    batching rule beside it, has to undo a promotion.
    """

    name: str

    #: The operation can be computed inside its consumer's kernel, with no memory of its own.
    fuses = False
    #: It only moves elements, so its result never needs rounding.
    moves = False
    #: Its kernel takes 32-bit values, and the compiler converts narrower ones on both sides.
    widens = False
    #: Its kernel addresses this many leading operands by itself, so nothing can fuse into those.
    direct_operands = 0
    #: Other processes take part, so it is never left out, and nor is its derivative.
    communicates = False

    @abstractmethod
    def infer(self, *operands: Node) -> tuple[Shape, DType]:
        """The result's shape and dtype. Raises what NumPy would for operands that do not fit."""

    @abstractmethod
    def numpy(self, *operands: HostArray) -> HostArray:
        """The result, computed on the CPU without changing the operands."""

    def runs_on_gpu(self, *dtypes: DType) -> bool:
        """Whether a kernel exists for operands of these dtypes."""
        return all(map(gpu_type, dtypes))

    def work(self, result: Shape, *operands: Shape) -> int:
        """Roughly how many element operations it takes."""
        return max(map(prod, (result, *operands)))

    def record(self, *operands: Node, device: str = "auto") -> Node:
        """How a transform repeats the operation. One that cannot be lazy does its work here."""
        return apply(self, *operands, device=device)

    def pushforward(self, tangents: Tangents, result: Node, *operands: Node) -> Node | None:
        """The result's tangent, which is then broadcast and cast to fit. Some operand has one.

        Without this rule a composite is differentiated through its decomposition.
        """
        raise NotImplementedError(f"{self.name} has no derivative")

    def pullbacks(self, result: Node, *operands: Node) -> Pullbacks:
        """The transpose of `pushforward` for each operand, with no conjugation, or None for zero.

        What one returns is summed over broadcast axes and cast to fit. Only those of active
        operands are kept, and with them the nodes that they close over: all that is saved for the
        backward pass. Without this rule, `pushforward` is transposed.
        """
        raise NotImplementedError(f"{self.name} has no derivative")

    def batched(self, mapped: Sequence[bool], *operands: Node) -> Node:
        """The results of many calls along a first axis, which the `mapped` operands have too.

        Without this rule a composite is decomposed, and anything else is called in a loop.
        """
        raise NotImplementedError


class Composite(Primitive):
    """An operation that simpler ones can express. A tuned kernel may stand in for them."""

    @abstractmethod
    def decompose(self, *operands: Node) -> Node:
        """The same value, built from other primitives."""

    def numpy(self, *operands: HostArray) -> HostArray:
        result = self.decompose(*map(leaf, operands))
        steps = pending([result])[::-1]
        while steps:
            node = steps.pop()
            node.settle(compute(node))
        assert result.host is not None
        return result.host


def work_of(node: Node) -> int:
    """Roughly how many element operations a pending node takes."""
    assert node.op is not None
    return node.op.work(node.shape, *[operand.shape for operand in node.inputs])


def compute(node: Node) -> HostArray:
    """A pending node's value, from operands that are on the host."""
    assert node.op is not None
    operands: list[Any] = [operand.host for operand in node.inputs]
    result = node.op.numpy(*operands)
    return to_host(result, BFLOAT16) if node.dtype is BFLOAT16 and not node.op.moves else result
