"""Primitives that move elements without changing them."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from math import prod

import numpy as np

from webtensor.graph.dtypes import UINT32, DType, HostArray, gpu_type, host_dtype, to_host
from webtensor.graph.node import FUNCTIONS, Node, apply, common_device, leaf
from webtensor.graph.primitive import (
    Along,
    Composite,
    Outside,
    Primitive,
    Pullbacks,
    Tangents,
    Within,
    compute,
)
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

    def pushforward(self, tangents: Tangents, result: Node, *operands: Node) -> Node | None:
        return strided(filled(tangents, operands)[0], self.view)

    def pullbacks(self, result: Node, *operands: Node) -> Pullbacks:
        return [lambda g: Within(self.view, g)]

    def batched(self, mapped: Sequence[bool], *operands: Node) -> Node:
        return apply(type(self)(_in_each(self.view, operands[0])), *operands)


@dataclass(frozen=True)
class StopGradient(Strided):
    def pushforward(self, tangents: Tangents, result: Node, *operands: Node) -> Node | None:
        return None

    def pullbacks(self, result: Node, *operands: Node) -> Pullbacks:
        return [None]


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

    def pushforward(self, tangents: Tangents, result: Node, *operands: Node) -> Node | None:
        return apply(self, *filled(tangents, operands))

    def pullbacks(self, result: Node, *operands: Node) -> Pullbacks:
        # The part is copied out, so that the whole can then be changed in place.
        return [
            lambda g: Outside(self.view, g),
            lambda g: FUNCTIONS["positive"](strided(g, self.view)),
        ]

    def batched(self, mapped: Sequence[bool], *operands: Node) -> Node:
        base, value = all_mapped(mapped, operands)[0], operands[1]
        if mapped[1]:
            value = _with_rank(value, len(self.view.shape))
        return update(base, _in_each(self.view, base), value)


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

    def pushforward(self, tangents: Tangents, result: Node, *operands: Node) -> Node | None:
        return apply(self, filled(tangents, operands)[0], operands[1])

    def pullbacks(self, result: Node, *operands: Node) -> Pullbacks:
        indices = operands[1]
        return [lambda g: Along(self.axis, indices, g), None]

    def batched(self, mapped: Sequence[bool], *operands: Node) -> Node:
        source, indices = operands
        if not mapped[1]:
            return apply(Gather(self.axis + 1), source, indices)
        if mapped[0]:
            # The sources go end to end along the axis, and each call's indices to its own.
            size, *shape = source.shape
            length, shape[self.axis] = shape[self.axis], size * shape[self.axis]
            source = reshaped(moved_axis(source, 0, self.axis), tuple(shape))
            calls = _with_rank(iota(size), indices.ndim - 1)
            indices = FUNCTIONS["where"](indices < 0, indices + length, indices) + calls * length
        return moved_axis(apply(self, source, indices), self.axis, 0)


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
        for part, place in zip(operands, self._places(result, operands), strict=True):
            if part.size:
                result = apply(Update(place), result, part)
        return result

    def pushforward(self, tangents: Tangents, result: Node, *operands: Node) -> Node | None:
        return apply(self, *filled(tangents, operands))

    def pullbacks(self, result: Node, *operands: Node) -> Pullbacks:
        return [partial(strided, view=place) for place in self._places(result, operands)]

    def batched(self, mapped: Sequence[bool], *operands: Node) -> Node:
        return apply(Concatenate(self.axis + 1), *all_mapped(mapped, operands))

    def _places(self, result: Node, parts: Sequence[Node]) -> list[View]:
        whole, lengths = contiguous(result.shape), [part.shape[self.axis] for part in parts]
        starts = accumulate(lengths, initial=0)
        return [whole.part(self.axis, i, n) for i, n in zip(starts, lengths, strict=False)]


def strided(node: Node, view: View) -> Node:
    return node if view == contiguous(node.shape) else apply(Strided(view), node)


def reshaped(node: Node, shape: Shape) -> Node:
    return strided(node, contiguous(shape))


def broadcast(node: Node, shape: Shape) -> Node:
    return strided(node, contiguous(node.shape).broadcast_to(shape))


def constant(shape: Shape, value: HostArray, device: str, dtype: DType | None = None) -> Node:
    """A rank-0 value repeated. It takes no memory until a kernel has to store it."""
    return broadcast(leaf(value if dtype is None else to_host(value, dtype), device, dtype), shape)


def zeros_like(node: Node) -> Node:
    return constant(node.shape, np.zeros(()), node.device, node.dtype)


def filled(tangents: Tangents, operands: Sequence[Node]) -> list[Node]:
    """The tangents, with zeros for those that are None."""
    return [t or zeros_like(x) for t, x in zip(tangents, operands, strict=True)]


def alias(node: Node) -> Node:
    """The same value as a node of its own, which a transform can tell from the first."""
    return apply(Strided(contiguous(node.shape)), node)


def flipped(node: Node, axis: int) -> Node:
    length = node.shape[axis]
    return strided(node, contiguous(node.shape).part(axis, length - 1, length, -1))


def moved_axis(node: Node, source: int, destination: int) -> Node:
    axes = [axis for axis in range(node.ndim) if axis != source]
    axes.insert(destination, source)
    return permuted(node, axes)


def permuted(node: Node, axes: Sequence[int]) -> Node:
    return strided(node, contiguous(node.shape).pick(axes))


def aligned(mapped: Sequence[bool], operands: Sequence[Node]) -> list[Node]:
    """Operands that broadcast together, with the first axis of the `mapped` ones before all."""
    rank = max(x.ndim - flag for flag, x in zip(mapped, operands, strict=True))
    return [_with_rank(x, rank) if flag else x for flag, x in zip(mapped, operands, strict=True)]


def all_mapped(mapped: Sequence[bool], operands: Sequence[Node]) -> list[Node]:
    """The operands, with those that are not `mapped` repeated along a new first axis."""
    size = operands[mapped.index(True)].shape[0]
    return [
        x if flag else broadcast(x, (size, *x.shape))
        for flag, x in zip(mapped, operands, strict=True)
    ]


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


def _with_rank(stack: Node, rank: int) -> Node:
    """Gives each of the arrays along the first axis leading axes of length one."""
    return reshaped(stack, (stack.shape[0], *(1,) * (rank + 1 - stack.ndim), *stack.shape[1:]))


def _in_each(view: View, stack: Node) -> View:
    """The view of each of the arrays along the first axis."""
    step = contiguous(stack.shape).strides[0]
    return View((stack.shape[0], *view.shape), (step, *view.strides), view.offset)
