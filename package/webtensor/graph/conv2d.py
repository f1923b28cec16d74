"""The convolution of a network's layer, and its two gradients.

`sum(conv2d(images, filters) * responses)` is linear in each of its three arrays. The convolution
and its gradients are the derivatives of that sum by one array, as a function of the other two. So
each is a derivative of the others, and one primitive serves to any order.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import partial
from math import prod

import numpy as np

from webtensor.graph import simd
from webtensor.graph.dtypes import DType, HostArray
from webtensor.graph.movement import all_mapped, constant, permuted, reshaped
from webtensor.graph.node import Node, apply, common_device
from webtensor.graph.primitive import Primitive, Pullbacks, Tangents
from webtensor.graph.sliding import Chunk, Window, chunks
from webtensor.graph.view import Shape

#: From patches to (channels, taps, taps, samples, stops, stops).
_AS_COLUMNS = (1, 4, 5, 0, 2, 3)


class Role(IntEnum):
    #: (samples, input channels, rows, columns)
    IMAGES = 0
    #: (output channels, input channels of one group, taps, taps)
    FILTERS = 1
    #: (samples, output channels, stops, stops)
    RESPONSES = 2


@dataclass(frozen=True)
class Conv2d(Primitive):
    """Computes the array in one role from the two others, which come in the order of `Role`."""

    result: Role
    window: Window
    groups: int

    widens = True
    direct_operands = 2

    @property
    def name(self) -> str:  # type: ignore[override]
        return ("conv_input_gradient", "conv_weight_gradient", "conv")[self.result]

    @property
    def roles(self) -> list[Role]:
        """Those of the operands."""
        return [role for role in Role if role != self.result]

    def infer(self, *operands: Node) -> tuple[Shape, DType]:
        return self._shape(*(x.shape for x in operands)), operands[0].dtype

    def work(self, result: Shape, *operands: Shape) -> int:
        shapes = dict(zip([self.result, *self.roles], (result, *operands), strict=True))
        return prod(shapes[Role.RESPONSES]) * prod(shapes[Role.FILTERS][1:])

    def numpy(self, *operands: HostArray) -> HostArray:
        a, b = operands
        result = np.zeros(self._shape(a.shape, b.shape), a.dtype)
        if self.result == Role.IMAGES:
            return self._images(result, a, b)
        if self.result == Role.FILTERS:
            total = self._matrices(result)
            for chunk, columns in self._columns(a):
                total += simd.matmul(self._grouped(b[chunk]), columns.mT)
        else:
            for chunk, columns in self._columns(a):
                part = result[chunk].swapaxes(0, 1)
                part[...] = simd.matmul(self._matrices(b), columns).reshape(part.shape)
        return result

    def pushforward(self, tangents: Tangents, result: Node, *operands: Node) -> Node | None:
        (a, b), (da, db) = operands, tangents
        terms = [apply(self, x, y) for x, y in ((da, b), (a, db)) if x and y]
        return sum(terms[1:], terms[0])

    def pullbacks(self, result: Node, *operands: Node) -> Pullbacks:
        (a, b), (first, second) = operands, self.roles
        return partial(self._pullback, first, second, b), partial(self._pullback, second, first, a)

    def batched(self, mapped: Sequence[bool], *operands: Node) -> Node:
        """Calls that share their filters are more samples. Any others are more groups."""
        calls = operands[mapped.index(True)].shape[0]
        if self.result != Role.FILTERS and not mapped[self.roles.index(Role.FILTERS)]:
            pairs = zip(mapped, operands, strict=True)
            return _unfolded(apply(self, *(_folded(x, 0) if m else x for m, x in pairs)), 0, calls)
        axes = {role: int(role != Role.FILTERS) for role in Role}
        folded = map(_folded, all_mapped(mapped, operands), [axes[role] for role in self.roles])
        result = apply(replace(self, groups=calls * self.groups), *folded)
        return _unfolded(result, axes[self.result], calls)

    def _pullback(self, wanted: Role, other: Role, saved: Node, cotangent: Node) -> Node:
        op, arrays = replace(self, result=wanted), {other: saved, self.result: cotangent}
        return apply(op, *(arrays[role] for role in op.roles))

    def _shape(self, a: Shape, b: Shape) -> Shape:
        if self.result == Role.IMAGES:
            return b[0], a[1] * self.groups, *self.window.image
        if self.result == Role.FILTERS:
            return b[1], a[1] // self.groups, *self.window.taps
        return a[0], b[0], *self.window.stops

    def _images(self, zeros: HostArray, filters: HostArray, responses: HostArray) -> HostArray:
        padded = self.window.padded(zeros, "constant")
        patches = self.window.patches(padded)
        for chunk in self._chunks(patches):
            columns = simd.matmul(self._matrices(filters).mT, self._grouped(responses[chunk]))
            values = columns.reshape(patches[chunk].transpose(_AS_COLUMNS).shape)
            self.window.accumulate(patches[chunk], values.transpose(np.argsort(_AS_COLUMNS)))
        return self.window.cropped(padded)

    def _columns(self, images: HostArray) -> Iterator[tuple[Chunk, HostArray]]:
        """Copies of a few patches at a time, as (groups, channels and taps, pixels)."""
        patches = self.window.patches(self.window.padded(images, "constant"))
        for chunk in self._chunks(patches):
            part = np.ascontiguousarray(patches[chunk].transpose(_AS_COLUMNS))
            yield chunk, part.reshape(self.groups, -1, prod(part.shape[3:]))

    def _chunks(self, patches: HostArray) -> Iterator[Chunk]:
        samples, channels = patches.shape[:2]
        cost = channels * prod(self.window.taps)
        for some, _, rows, columns in chunks((samples, 1, *self.window.stops), cost):
            yield some, slice(None), rows, columns

    def _matrices(self, x: HostArray) -> HostArray:
        """One for each group, of an array whose first axis is the output channels."""
        return x.reshape(self.groups, len(x) // self.groups, -1)

    def _grouped(self, responses: HostArray) -> HostArray:
        return self._matrices(responses.swapaxes(0, 1))


def conv2d(images: Node, filters: Node, window: Window, groups: int) -> Node:
    """Of operands that have one dtype and fit each other."""
    op = Conv2d(Role.RESPONSES, window, groups)
    if images.size and filters.size:
        return apply(op, images, filters)
    shape, dtype = op.infer(images, filters)
    return constant(shape, np.zeros(()), common_device(images.device, filters.device), dtype)


def _folded(x: Node, axis: int) -> Node:
    """With the first axis merged into the outside of one of the four after it."""
    calls, *shape = x.shape
    shape[axis] *= calls
    return reshaped(permuted(x, (axis, 1 - axis, 2, 3, 4)), tuple(shape))


def _unfolded(x: Node, axis: int, calls: int) -> Node:
    shape = (*x.shape[:axis], calls, x.shape[axis] // calls, *x.shape[axis + 1 :])
    return permuted(reshaped(x, shape), (axis, 1 - axis, 2, 3, 4))
