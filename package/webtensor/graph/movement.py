"""Primitives that move elements without changing them."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from math import prod

import numpy as np

from webtensor.graph.dtypes import UINT32, DType, HostArray, gpu_type, host_dtype, to_host
from webtensor.graph.node import Node, apply, common_device, leaf
from webtensor.graph.primitive import Composite, Primitive, compute
from webtensor.graph.view import Shape, View, contiguous


@dataclass(frozen=True)
class Strided(Primitive):
    """A view of the operand's elements in C order: any reshape, transpose, slice or broadcast."""

    view: View

    name = "view"
    fuses = moves = True

    def infer(self, *operands: Node) -> tuple[Shape, DType]:
        return self.view.shape, operands[0].dtype

    def numpy(self, *operands: HostArray) -> HostArray:
        (base,) = operands
        part = self.view.of(np.ascontiguousarray(base))
        # A small part is copied, so that it neither keeps its base alive nor makes a write copy it.
        return part.copy() if 16 * part.size <= base.size else part

    def work(self, result: Shape, *operands: Shape) -> int:
        return 0


class Write(Primitive):
    """The first operand with some elements changed. It may take over that operand's memory."""

    def infer(self, *operands: Node) -> tuple[Shape, DType]:
        return operands[0].shape, operands[0].dtype

    def numpy(self, *operands: HostArray) -> HostArray:
        base = operands[0].copy()
        self.overwrite(base, *operands[1:])
        return base

    @abstractmethod
    def overwrite(self, base: HostArray, *operands: HostArray) -> None:
        """Makes the change to a C-contiguous array."""


@dataclass(frozen=True)
class Update(Write):
    """Broadcasts the second operand over one view."""

    view: View

    name = "assign"
    moves = True

    def overwrite(self, base: HostArray, *operands: HostArray) -> None:
        self.view.of(base)[...] = operands[0]

    def work(self, result: Shape, *operands: Shape) -> int:
        return self.view.size


@dataclass(frozen=True)
class Blank(Primitive):
    """Memory with no contents yet, for updates that will cover all of it."""

    shape: Shape
    dtype: DType

    name = "allocate"

    def infer(self, *operands: Node) -> tuple[Shape, DType]:
        return self.shape, self.dtype

    def numpy(self, *operands: HostArray) -> HostArray:
        return np.empty(self.shape, host_dtype(self.dtype))

    def runs_on_gpu(self, *dtypes: DType) -> bool:
        return gpu_type(self.dtype) is not None

    def work(self, result: Shape, *operands: Shape) -> int:
        return 0


@dataclass(frozen=True)
class Iota(Primitive):
    """0, 1, 2 and so on, as uint32."""

    length: int

    name = "arange"
    fuses = True

    def infer(self, *operands: Node) -> tuple[Shape, DType]:
        return (self.length,), UINT32

    def numpy(self, *operands: HostArray) -> HostArray:
        return np.arange(self.length, dtype=UINT32)

    def work(self, result: Shape, *operands: Shape) -> int:
        return 0


@dataclass(frozen=True)
class Gather(Primitive):
    """`np.take` of the first operand. The indices are int32, uint32 or int64, and must be valid."""

    axis: int

    name = "take"
    fuses = moves = True

    def infer(self, *operands: Node) -> tuple[Shape, DType]:
        source, indices = operands
        shape = (*source.shape[: self.axis], *indices.shape, *source.shape[self.axis + 1 :])
        return shape, source.dtype

    def numpy(self, *operands: HostArray) -> HostArray:
        source, indices = operands
        return np.asarray(np.take(source, indices.astype(np.intp, copy=False), self.axis))

    def work(self, result: Shape, *operands: Shape) -> int:
        return prod(result)


@dataclass(frozen=True)
class Concatenate(Composite):
    axis: int

    name = "concatenate"
    moves = True

    def infer(self, *operands: Node) -> tuple[Shape, DType]:
        shape = list(operands[0].shape)
        shape[self.axis] = sum(part.shape[self.axis] for part in operands)
        return tuple(shape), operands[0].dtype

    def numpy(self, *operands: HostArray) -> HostArray:
        return np.concatenate(operands, self.axis)

    def decompose(self, *operands: Node) -> Node:
        """Each part is written into its place in a new array."""
        result = apply(Blank(*self.infer(*operands)))
        strides, start = contiguous(result.shape).strides, 0
        for part in operands:
            steps = tuple(0 if n == 1 else s for n, s in zip(part.shape, strides, strict=True))
            if part.size:
                place = View(part.shape, steps, start * strides[self.axis])
                result = apply(Update(place), result, part)
            start += part.shape[self.axis]
        return result


def strided(node: Node, view: View) -> Node:
    return node if view == contiguous(node.shape) else apply(Strided(view), node)


def reshaped(node: Node, shape: Shape) -> Node:
    return strided(node, contiguous(shape))


def broadcast(node: Node, shape: Shape) -> Node:
    return strided(node, contiguous(node.shape).broadcast_to(shape))


def constant(shape: Shape, value: HostArray, device: str, dtype: DType | None = None) -> Node:
    """A rank-0 value repeated. It takes no memory until a kernel has to store it."""
    return broadcast(leaf(value if dtype is None else to_host(value, dtype), device, dtype), shape)


def iota(length: int, device: str = "auto") -> Node:
    if length > 1 << 32:
        raise ValueError(f"{length:,} positions are more than the 2**32 that webtensor can count")
    return apply(Iota(length), device=device)


def update(base: Node, view: View, value: Node) -> Node:
    if 0 in view.shape:
        return base
    if view != contiguous(base.shape):
        return apply(Update(view), base, value)
    device = common_device(base.device, value.device)
    if value.shape == base.shape and value.device == device:
        return value
    return apply(Strided(contiguous(value.shape).broadcast_to(base.shape)), value, device=device)


def concatenate(parts: Sequence[Node], axis: int) -> Node:
    """Parts of one dtype, joined. If all are on the host, that is done now, for a single upload."""
    result = apply(Concatenate(axis), *parts)
    if result.op is not None and all(part.host is not None for part in parts):
        result.settle(compute(result))
    return result
