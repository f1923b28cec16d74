"""Running totals along an axis."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from webtensor.graph.dtypes import FLOAT32, DType, HostArray
from webtensor.graph.node import Node
from webtensor.graph.primitive import Primitive
from webtensor.graph.reduction import COMBINERS, LONG_SUM
from webtensor.graph.view import Shape

Total: TypeAlias = Literal["sum", "prod", "max", "min"]


@dataclass(frozen=True)
class Scan(Primitive):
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
