"""What the factorisations share.

A node has one value, so a factorisation with several results packs them end to end, in a vector
for each matrix. That vector is a constant to the transforms. Each `Factor` taken from it has a
derivative of its own, so one that does not exist, or is infinite, harms only those who use it.
"""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from typing import Any, TypeAlias

import numpy as np
from numpy.linalg import LinAlgError

from webtensor.graph.dtypes import DType, HostArray
from webtensor.graph.movement import all_mapped
from webtensor.graph.node import Node, apply
from webtensor.graph.primitive import Primitive, Pullbacks, Tangents, compute
from webtensor.graph.view import Shape

Results: TypeAlias = list[tuple[Shape, DType]]


class Factorisation(Primitive):
    """A function of stacks of matrices, of one single- or double-precision dtype."""

    @abstractmethod
    def results(self, *operands: Node) -> Results:
        """The shape and dtype of each result. Raises what NumPy would for the wrong shapes."""

    @abstractmethod
    def lapack(self, *operands: HostArray) -> Sequence[Any]:
        """Each result."""

    @abstractmethod
    def tangent(self, index: int, tangents: Tangents, found: Node, *operands: Node) -> Node | None:
        """The tangent of one result. `found` is this operation's value, to `unpack`."""

    def infer(self, *operands: Node) -> tuple[Shape, DType]:
        results, stack = self.results(*operands), operands[0].shape[:-2]
        if len(results) == 1:
            return results[0]
        shapes, dtypes = zip(*results, strict=True)
        length = sum(prod(shape[len(stack) :]) for shape in shapes)
        return (*stack, length), np.result_type(*dtypes)

    def numpy(self, *operands: HostArray) -> HostArray:
        values, stack = self.lapack(*operands), operands[0].shape[:-2]
        if len(values) == 1:
            return np.asarray(values[0])
        return np.concatenate([np.reshape(each, (*stack, -1)) for each in values], axis=-1)

    def runs_on_gpu(self, *dtypes: DType) -> bool:
        return False

    def work(self, result: Shape, *operands: Shape) -> int:
        """None that could count towards a choice of device."""
        return 0

    def pushforward(self, tangents: Tangents, result: Node, *operands: Node) -> Node | None:
        packs = len(self.results(*operands)) > 1
        return None if packs else self.tangent(0, tangents, result, *operands)

    def pullbacks(self, result: Node, *operands: Node) -> Pullbacks:
        packs = len(self.results(*operands)) > 1
        return [None] * len(operands) if packs else super().pullbacks(result, *operands)

    def batched(self, mapped: Sequence[bool], *operands: Node) -> Node:
        return apply(self, *all_mapped(mapped, operands))

    def matrices(self, a: Node, square: bool = False) -> tuple[Shape, int, int]:
        """The shape of the stack, and the numbers of rows and columns."""
        return matrix_shape(self.name, a.shape, square)

    def unpack(self, found: Node, *operands: Node) -> list[Node]:
        """Each result, from this operation's value."""
        results, start, factors = self.results(*operands), 0, []
        if len(results) == 1:
            return [found]
        for index, (whole, dtype) in enumerate(results):
            shape = whole[found.ndim - 1 :]
            factor = Factor(self, index, start, shape, dtype, self.name)
            factors.append(factor.record(found, *operands))
            start += prod(shape)
        return factors

    def __call__(self, *operands: Node) -> list[Node]:
        return self.unpack(apply(self, *operands), *operands)


@dataclass(frozen=True)
class Factor(Primitive):
    """One result, from the packed ones. The other operands are those of the factorisation."""

    source: Factorisation
    index: int
    start: int
    shape: Shape
    dtype: DType
    name: str

    def infer(self, *operands: Node) -> tuple[Shape, DType]:
        return (*operands[0].shape[:-1], *self.shape), self.dtype

    def numpy(self, *operands: HostArray) -> HostArray:
        part = operands[0][..., self.start : self.start + prod(self.shape)]
        part = part.reshape((*part.shape[:-1], *self.shape))
        return np.array(part if self.dtype.kind == "c" else part.real, order="C")

    def runs_on_gpu(self, *dtypes: DType) -> bool:
        return False

    def work(self, result: Shape, *operands: Shape) -> int:
        return 0

    def record(self, *operands: Node, device: str = "auto") -> Node:
        """Copied out at once where possible, which lets go of the operands."""
        node = apply(self, *operands, device=device)
        if node.op is self and operands[0].host is not None:
            node.settle(compute(node))
        return node

    def pushforward(self, tangents: Tangents, result: Node, *operands: Node) -> Node | None:
        return self.source.tangent(self.index, tangents[1:], *operands)

    def batched(self, mapped: Sequence[bool], *operands: Node) -> Node:
        return self.record(*all_mapped(mapped, operands))


def matrix_shape(name: str, shape: Shape, square: bool = False) -> tuple[Shape, int, int]:
    """The shape of a stack of matrices, and their numbers of rows and columns."""
    if len(shape) < 2:
        raise LinAlgError(f"{name}: the array must be at least two-dimensional, not {shape}")
    if square and shape[-1] != shape[-2]:
        raise LinAlgError(f"{name}: the last two dimensions must be square, not {shape}")
    return shape[:-2], shape[-2], shape[-1]


def real_dtype(dtype: DType) -> DType:
    return np.finfo(dtype).dtype
