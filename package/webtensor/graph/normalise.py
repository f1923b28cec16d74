"""Layer and RMS normalisation, without their weights, which fuse into the kernel's ending."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import prod

import numpy as np

from webtensor.graph import functions
from webtensor.graph.dtypes import DType, HostArray
from webtensor.graph.movement import all_mapped, filled
from webtensor.graph.node import Node, apply
from webtensor.graph.primitive import Composite, Pullbacks, Tangents
from webtensor.graph.reduction import Reduce, reduce
from webtensor.graph.view import Shape


@dataclass(frozen=True)
class Normalising(Composite):
    """Works on rows along `axes`. A `centred` row has its mean subtracted first."""

    axes: tuple[int, ...]
    centred: bool
    eps: float

    def infer(self, *operands: Node) -> tuple[Shape, DType]:
        return operands[0].shape, operands[0].dtype

    def work(self, result: Shape, *operands: Shape) -> int:
        return 4 * len(operands) * prod(result)

    def batched(self, mapped: Sequence[bool], *operands: Node) -> Node:
        axes = tuple(axis + 1 for axis in self.axes)
        return apply(replace(self, axes=axes), *all_mapped(mapped, operands))

    def _mean(self, x: Node) -> Node:
        return reduce("sum", x, self.axes, keepdims=True) / prod(x.shape[i] for i in self.axes)

    def _deviations(self, x: Node) -> tuple[Node, Node]:
        """What is scaled, and its factor."""
        x = x - self._mean(x) if self.centred else x
        return x, 1 / functions.sqrt(self._mean(x * x) + self.eps)


@dataclass(frozen=True)
class Normalise(Normalising):
    """x / sqrt(mean(x**2) + eps). Its Jacobian is symmetric, so one operation serves both modes."""

    name = "normalise"

    def numpy(self, *operands: HostArray) -> HostArray:
        """For one token's row, recording the decomposition would cost more than its work."""
        (x,), total = operands, Reduce("sum", self.axes, keepdims=True).numpy
        count = prod(x.shape[i] for i in self.axes)
        x = x - total(x) / count if self.centred else x
        return np.asarray(x * (1 / np.sqrt(total(x * x) / count + self.eps)))

    def decompose(self, *operands: Node) -> Node:
        x, factor = self._deviations(*operands)
        return x * factor

    def pushforward(self, tangents: Tangents, result: Node, *operands: Node) -> Node | None:
        return self._slope(operands[0], *filled(tangents, operands))

    def pullbacks(self, result: Node, *operands: Node) -> Pullbacks:
        return [lambda g: self._slope(operands[0], g)]

    def _slope(self, x: Node, change: Node) -> Node:
        return apply(NormaliseSlope(self.axes, self.centred, self.eps), x, change)


@dataclass(frozen=True)
class NormaliseSlope(Normalising):
    """The Jacobian of `Normalise` at the first operand, times the second."""

    name = "normalise_slope"

    def decompose(self, *operands: Node) -> Node:
        (x, factor), change = self._deviations(operands[0]), operands[1]
        along = self._mean(change * x) * factor * factor
        return ((change - self._mean(change) if self.centred else change) - x * along) * factor
