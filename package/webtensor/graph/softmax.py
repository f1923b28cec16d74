"""Softmax and its logarithm."""

from dataclasses import dataclass
from math import prod
from typing import Literal

from webtensor.graph import functions
from webtensor.graph.dtypes import DType
from webtensor.graph.node import Node, apply
from webtensor.graph.primitive import Composite
from webtensor.graph.reduction import reduce
from webtensor.graph.view import Shape


@dataclass(frozen=True)
class Softmax(Composite):
    name: Literal["softmax", "log_softmax"]
    axes: tuple[int, ...]

    def infer(self, *operands: Node) -> tuple[Shape, DType]:
        return operands[0].shape, operands[0].dtype

    def decompose(self, *operands: Node) -> Node:
        (x,) = operands
        shifted = apply(functions.subtract, x, reduce("max", x, self.axes, keepdims=True))
        powers = apply(functions.exp, shifted)
        total = reduce("sum", powers, self.axes, keepdims=True)
        if self.name == "softmax":
            return apply(functions.divide, powers, total)
        return apply(functions.subtract, shifted, apply(functions.log, total))

    def work(self, result: Shape, *operands: Shape) -> int:
        return 5 * prod(result)
