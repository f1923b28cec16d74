"""Sorting along an axis, and searching what is sorted. NaN is larger than any number."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import prod

import numpy as np

from webtensor.graph import functions
from webtensor.graph.dtypes import INT32, INT64, DType, HostArray
from webtensor.graph.elementwise import cast, elementwise
from webtensor.graph.movement import Gather, filled, iota, reshaped, strided
from webtensor.graph.node import Node, apply
from webtensor.graph.primitive import Primitive, Tangents
from webtensor.graph.view import Shape, contiguous


@dataclass(frozen=True)
class Sort(Primitive):
    """The elements in order, or with `positions`, where they came from. Equal ones keep theirs."""

    axis: int
    descending: bool
    positions: bool

    name = "sort"
    widens = True

    def infer(self, *operands: Node) -> tuple[Shape, DType]:
        return operands[0].shape, INT64 if self.positions else operands[0].dtype

    def numpy(self, *operands: HostArray) -> HostArray:
        x = np.flip(operands[0], self.axis) if self.descending else operands[0]
        if self.positions:
            result = np.argsort(x, self.axis, kind="stable").astype(INT64, copy=False)
            result = x.shape[self.axis] - 1 - result if self.descending else result
        else:
            result = np.sort(x, self.axis)
        return np.flip(result, self.axis) if self.descending else result

    def runs_on_gpu(self, *dtypes: DType) -> bool:
        return super().runs_on_gpu(*dtypes) and (self.positions or dtypes[0].kind != "c")

    def work(self, result: Shape, *operands: Shape) -> int:
        return prod(result) * result[self.axis].bit_length()

    def pushforward(self, tangents: Tangents, result: Node, *operands: Node) -> Node | None:
        order = apply(replace(self, positions=True), *operands)
        return along_axis(filled(tangents, operands)[0], order, self.axis)

    def batched(self, mapped: Sequence[bool], *operands: Node) -> Node:
        return apply(replace(self, axis=self.axis + 1), *operands)


@dataclass(frozen=True)
class Search(Primitive):
    """For each element of the second operand, how many of the sorted first are smaller.

    With `right`, equal ones count too.
    """

    right: bool

    name = "searchsorted"
    direct_operands = 1

    def infer(self, *operands: Node) -> tuple[Shape, DType]:
        return operands[1].shape, INT64

    def numpy(self, *operands: HostArray) -> HostArray:
        ordered, values = operands
        return np.asarray(
            np.searchsorted(ordered, values, "right" if self.right else "left"), INT64
        )

    def work(self, result: Shape, *operands: Shape) -> int:
        return prod(result) * operands[0][0].bit_length()

    def batched(self, mapped: Sequence[bool], *operands: Node) -> Node:
        if mapped[0]:
            raise NotImplementedError
        return apply(self, *operands)


def along_axis(x: Node, positions: Node, axis: int) -> Node:
    """`np.take_along_axis`, for positions that are valid and have x's lengths on the other axes."""
    if not x.size:
        return cast(positions, x.dtype)
    dtype = INT32 if x.size < 1 << 31 else INT64
    others = [i for i in range(x.ndim) if i != axis]
    offsets = elementwise(
        functions.multiply, cast(positions, dtype), contiguous(x.shape).strides[axis]
    )
    if others:
        starts = contiguous(x.shape).pick(others).insert(axis, (1,))
        offsets = apply(functions.add, offsets, cast(strided(iota(x.size), starts), dtype))
    return apply(Gather(0), reshaped(x, (x.size,)), offsets)
