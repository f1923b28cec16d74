"""Running totals along an axis."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from webtensor.graph.dtypes import FLOAT32, DType, HostArray
from webtensor.graph.movement import filled, flipped, strided, update
from webtensor.graph.node import Node, apply
from webtensor.graph.primitive import Composite, Pullbacks, Tangents
from webtensor.graph.reduction import COMBINERS, LONG_SUM
from webtensor.graph.view import Shape, contiguous

Total: TypeAlias = Literal["sum", "prod", "max", "min"]


@dataclass(frozen=True)
class Scan(Composite):
    """Element i is the `total` of elements 0 to i, in the operand's dtype."""

    total: Total
    axis: int

    name = "scan"
    widens = True

    def infer(self, *operands: Node) -> tuple[Shape, DType]:
        return operands[0].shape, operands[0].dtype

    def numpy(self, *operands: HostArray) -> HostArray:
        (x,) = operands
        wide = np.float64 if x.dtype == FLOAT32 and x.shape[self.axis] > LONG_SUM else x.dtype
        return np.asarray(COMBINERS[self.total].ufunc.accumulate(x, self.axis, wide), x.dtype)

    def decompose(self, *operands: Node) -> Node:
        """Each element absorbs the one 1 before it, then 2 before, then 4, and so on."""
        (x,) = operands
        whole, length = contiguous(x.shape), x.shape[self.axis]
        for reach in (1 << level for level in range((length - 1).bit_length())):
            earlier, later = (whole.part(self.axis, start, length - reach) for start in (0, reach))
            x = update(
                x, later, apply(COMBINERS[self.total], strided(x, earlier), strided(x, later))
            )
        return x

    def pushforward(self, tangents: Tangents, result: Node, *operands: Node) -> Node | None:
        if self.total != "sum":
            raise NotImplementedError
        return apply(self, *filled(tangents, operands))

    def pullbacks(self, result: Node, *operands: Node) -> Pullbacks:
        if self.total != "sum":
            raise NotImplementedError
        return [lambda g: flipped(apply(self, flipped(g, self.axis)), self.axis)]

    def batched(self, mapped: Sequence[bool], *operands: Node) -> Node:
        return apply(Scan(self.total, self.axis + 1), *operands)
