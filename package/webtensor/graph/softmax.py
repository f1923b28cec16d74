"""Softmax and its logarithm."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from typing import Literal

from webtensor.graph import functions, simd
from webtensor.graph.dtypes import DType, HostArray
from webtensor.graph.movement import filled
from webtensor.graph.node import Node, apply
from webtensor.graph.primitive import Composite, Pullbacks, Tangents
from webtensor.graph.reduction import reduce
from webtensor.graph.view import Shape


@dataclass(frozen=True)
class Softmax(Composite):
    name: Literal["softmax", "log_softmax"]
    axes: tuple[int, ...]

    def infer(self, *operands: Node) -> tuple[Shape, DType]:
        return operands[0].shape, operands[0].dtype

    def numpy(self, *operands: HostArray) -> HostArray:
        result = simd.softmax(operands[0], self.axes, self.name == "log_softmax")
        return super().numpy(*operands) if result is None else result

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

    def pushforward(self, tangents: Tangents, result: Node, *operands: Node) -> Node | None:
        (t,) = filled(tangents, operands)
        if self.name == "softmax":
            return result * (t - self._total(result * t))
        return t - self._total(functions.exp(result) * t)

    def pullbacks(self, result: Node, *operands: Node) -> Pullbacks:
        if self.name == "softmax":
            return [lambda g: result * (g - self._total(result * g))]
        return [lambda g: g - functions.exp(result) * self._total(g)]

    def batched(self, mapped: Sequence[bool], *operands: Node) -> Node:
        return apply(Softmax(self.name, tuple(axis + 1 for axis in self.axes)), *operands)

    def _total(self, x: Node) -> Node:
        return reduce("sum", x, self.axes, keepdims=True)
