"""Reductions over axes."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import inf, prod
from typing import Literal, TypeAlias

import numpy as np

from webtensor.graph import functions
from webtensor.graph.dtypes import FLOAT32, INT64, DType, HostArray, widened
from webtensor.graph.elementwise import cast, where
from webtensor.graph.movement import (
    broadcast,
    concatenate,
    constant,
    filled,
    permuted,
    reshaped,
    strided,
)
from webtensor.graph.node import Node, apply
from webtensor.graph.primitive import Composite, Pullbacks, Tangents
from webtensor.graph.view import Shape, contiguous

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
class Reduce(Composite):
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

    def decompose(self, *operands: Node) -> Node:
        """Halves are combined until one element is left. It differentiates a product with zeros."""
        (x,) = operands
        others = [axis for axis in range(x.ndim) if axis not in self.axes]
        rows = reshaped(
            permuted(x, [*self.axes, *others]), (self.length(x.shape), *self._shape(x.shape))
        )
        while (length := rows.shape[0]) > 1:
            whole, half = contiguous(rows.shape), length // 2
            first, second = (strided(rows, whole.part(0, start, half)) for start in (0, half))
            combined = apply(COMBINERS[self.name], first, second)
            odd = strided(rows, whole.part(0, length - 1, 1))
            rows = concatenate([combined, odd], 0) if length % 2 else combined
        return reshaped(rows, rows.shape[1:])

    def pushforward(self, tangents: Tangents, result: Node, *operands: Node) -> Node | None:
        (t,) = filled(tangents, operands)
        if self.name == "prod":
            raise NotImplementedError
        if self.name != "sum":
            t = self._among_extremes(t, operands[0], result)
        return reduce("sum", t, self.axes, self.keepdims)

    def pullbacks(self, result: Node, *operands: Node) -> Pullbacks:
        (x,) = operands
        shape = x.shape
        if self.name == "prod":
            raise NotImplementedError
        if self.name == "sum":
            return [lambda g: broadcast(self._with_axes(g, shape), shape)]
        return [lambda g: self._among_extremes(self._with_axes(g, shape), x, result)]

    def batched(self, mapped: Sequence[bool], *operands: Node) -> Node:
        (x,) = operands
        size, each = x.shape[0], x.shape[1:]
        if self.name not in COMBINERS and len(self.axes) != 1:
            flat = apply(Reduce(self.name, (1,)), reshaped(x, (size, prod(each))))
            return reshaped(flat, (size, *self._shape(each)))
        return apply(Reduce(self.name, tuple(axis + 1 for axis in self.axes), self.keepdims), x)

    def _among_extremes(self, values: Node, x: Node, result: Node) -> Node:
        """Equal extremes share evenly."""
        extreme = functions.equal(x, self._with_axes(result, x.shape)) | functions.isnan(x)
        count = reduce("sum", cast(extreme, widened(x.dtype)), self.axes, keepdims=True)
        return where(extreme, values / count, 0)

    def _with_axes(self, result: Node, shape: Shape) -> Node:
        return reshaped(result, tuple(1 if i in self.axes else n for i, n in enumerate(shape)))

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
