"""Reductions over axes."""

from dataclasses import dataclass
from math import inf, prod
from typing import Literal, TypeAlias

import numpy as np

from webtensor.graph import functions
from webtensor.graph.dtypes import FLOAT32, INT64, DType, HostArray
from webtensor.graph.movement import constant
from webtensor.graph.node import Node, apply
from webtensor.graph.primitive import Primitive
from webtensor.graph.view import Shape

Reduction: TypeAlias = Literal["sum", "prod", "max", "min", "any", "all", "argmax", "argmin"]

COMBINERS = {
    "sum": functions.add,
    "prod": functions.multiply,
    "max": functions.maximum,
    "min": functions.minimum,
    "any": functions.logical_or,
    "all": functions.logical_and,
}

#: Past this many terms, adding float32 one at a time loses digits that users would notice.
LONG_SUM = 1024


@dataclass(frozen=True)
class Reduce(Primitive):
    """Combines elements along sorted `axes`, in the operand's dtype.

    argmax and argmin count positions along those axes in C order, and take the first of equals.
    """

    name: Reduction
    axes: tuple[int, ...]
    keepdims: bool = False

    widens = True

    def infer(self, *operands: Node) -> tuple[Shape, DType]:
        (x,) = operands
        return self._shape(x.shape), INT64 if self.name.startswith("arg") else x.dtype

    def numpy(self, *operands: HostArray) -> HostArray:
        (x,) = operands
        if self.name in COMBINERS:
            if (halved := self._axis_to_halve(x)) is not None:
                halves = np.array_split(x, 2, halved)
                return np.asarray(self.numpy(halves[0]) + self.numpy(halves[1]))
            ufunc = COMBINERS[self.name].ufunc
            return np.asarray(ufunc.reduce(x, self.axes, x.dtype, keepdims=self.keepdims))
        axis = self.axes[0] if len(self.axes) == 1 else None
        return np.asarray(getattr(x, self.name)(axis, keepdims=self.keepdims), INT64)

    def length(self, shape: Shape) -> int:
        """How many elements go into each result."""
        return prod(shape[axis] for axis in self.axes)

    def _shape(self, shape: Shape) -> Shape:
        if self.keepdims:
            return tuple(1 if axis in self.axes else n for axis, n in enumerate(shape))
        return tuple(n for axis, n in enumerate(shape) if axis not in self.axes)

    def _axis_to_halve(self, x: HostArray) -> int | None:
        """NumPy sums pairwise only along memory. Across it, the error grows with the length."""
        if self.name != "sum" or x.dtype != FLOAT32 or self.length(x.shape) <= LONG_SUM:
            return None
        if x.flags.c_contiguous and self.axes[0] == x.ndim - len(self.axes):
            return None
        along = min(range(x.ndim), key=lambda i: (x.shape[i] == 1, abs(x.strides[i]) or inf))
        across = [axis for axis in self.axes if axis != along]
        if prod(x.shape[axis] for axis in across) <= LONG_SUM:
            return None
        return max(across, key=x.shape.__getitem__)


def reduce(name: Reduction, x: Node, axes: tuple[int, ...], keepdims: bool = False) -> Node:
    op = Reduce(name, tuple(sorted(axes)), keepdims)
    if op.length(x.shape):
        return apply(op, x)
    identity = COMBINERS[name].ufunc.identity if name in COMBINERS else None
    if identity is None:
        raise ValueError(f"{name}: an axis of shape {x.shape} is empty, so there is no {name}")
    return constant(op.infer(x)[0], np.array(identity), x.device, x.dtype)
