"""Checks on values that may not be known yet, such as indices computed on a GPU."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from webtensor.graph.dtypes import DType, HostArray
from webtensor.graph.movement import all_mapped, filled
from webtensor.graph.node import Node, apply
from webtensor.graph.primitive import Primitive, Pullbacks, Tangents
from webtensor.graph.reduction import reduce
from webtensor.graph.view import Shape


@dataclass(frozen=True)
class Require(Primitive):
    """The first operand, provided that the second, a rank-0 bool, is true.

    On a GPU the work goes ahead, and reading anything that was computed from it raises. With
    `once`, only the first read does: the value is harmless, as the offsets of a cancelled write.
    """

    error: type[Exception]
    message: str
    once: bool = False

    name = "check"
    fuses = True

    def infer(self, *operands: Node) -> tuple[Shape, DType]:
        return operands[0].shape, operands[0].dtype

    def numpy(self, *operands: HostArray) -> HostArray:
        value, holds = operands
        if not holds:
            raise self.error(self.message)
        return value

    def work(self, result: Shape, *operands: Shape) -> int:
        return 0

    def pushforward(self, tangents: Tangents, result: Node, *operands: Node) -> Node | None:
        return apply(self, filled(tangents, operands)[0], operands[1])

    def pullbacks(self, result: Node, *operands: Node) -> Pullbacks:
        holds = operands[1]
        return [lambda g: apply(self, g, holds), None]

    def batched(self, mapped: Sequence[bool], *operands: Node) -> Node:
        holds = reduce("all", operands[1], (0,)) if mapped[1] else operands[1]
        return apply(self, all_mapped(mapped, operands)[0], holds)


def require(
    value: Node, valid: Callable[[Node], Node], error: type[Exception], message: str
) -> Node:
    """`value`, provided that `valid` is true for every element."""
    holds = reduce("all", valid(value), tuple(range(value.ndim)))
    return apply(Require(error, message), value, holds)
