"""Views: which elements of a flat, C-ordered array an array of some shape is made of."""

from collections.abc import Sequence
from functools import lru_cache
from math import prod
from typing import NamedTuple, TypeAlias

import numpy as np

from webtensor.graph.dtypes import HostArray

Shape: TypeAlias = tuple[int, ...]


class View(NamedTuple):
    """Element `i` is the base's element `offset + dot(i, strides)`.

    An axis of length 1 always has stride 0, so that equal views compare equal.
    """

    shape: Shape
    strides: tuple[int, ...]
    offset: int = 0

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def distinct(self) -> int:
        """How many different elements it shows."""
        return prod(n for n, stride in zip(self.shape, self.strides, strict=True) if stride)

    def pick(self, axes: Sequence[int]) -> "View":
        """These axes in this order, with any others at index 0."""
        shape = tuple([self.shape[axis] for axis in axes])
        return View(shape, tuple([self.strides[axis] for axis in axes]), self.offset)

    def part(self, axis: int, start: int, count: int, step: int = 1) -> "View":
        """A slice along one axis."""
        shape, strides = list(self.shape), list(self.strides)
        shape[axis], strides[axis] = count, strides[axis] * step if count > 1 else 0
        return View(tuple(shape), tuple(strides), self.offset + start * self.strides[axis])

    def broadcast_to(self, shape: Shape) -> "View":
        return View(shape, (0,) * (len(shape) - len(self.shape)) + self.strides, self.offset)

    def insert(self, axis: int, lengths: Shape) -> "View":
        """With new axes before `axis`, along which the elements repeat."""
        shape = (*self.shape[:axis], *lengths, *self.shape[axis:])
        strides = (*self.strides[:axis], *(0 for _ in lengths), *self.strides[axis:])
        return View(shape, strides, self.offset)

    def reshape(self, shape: Shape) -> "View | None":
        """The same elements in another shape, or None if strides cannot express that."""
        whole = contiguous(shape)
        if self.strides == contiguous(self.shape).strides and 0 not in shape:
            return View(shape, whole.strides, self.offset)
        return self.compose(whole)

    def compose(self, outer: "View") -> "View | None":
        """`outer`, taken of this view's elements in C order, as a view of the same base.

        None if no strides can express it: some step of `outer` would carry from one of this
        view's axes into the next.
        """
        if 0 in outer.shape:
            return contiguous(outer.shape)
        lengths, (strides,) = collapse([self])
        if not lengths:
            return View(outer.shape, (0,) * len(outer.shape), self.offset)
        start = _unravel(outer.offset, lengths)
        low, high, composed = list(start), list(start), []
        for length, stride in zip(outer.shape, outer.strides, strict=True):
            moved = _unravel(outer.offset + stride, lengths)
            step = [after - before for after, before in zip(moved, start, strict=True)]
            for axis, distance in enumerate(step):
                (high if distance > 0 else low)[axis] += distance * (length - 1)
            composed.append(_dot(step, strides))
        if min(low) < 0 or any(end >= length for end, length in zip(high, lengths, strict=True)):
            return None
        return View(outer.shape, tuple(composed), self.offset + _dot(start, strides))

    def of(self, base: HostArray) -> HostArray:
        """This view of a C-contiguous ndarray, sharing its memory."""
        if 0 in self.shape:
            return np.empty(self.shape, base.dtype)
        width = base.itemsize
        strides = [stride * width for stride in self.strides]
        return np.ndarray(self.shape, base.dtype, base, self.offset * width, strides)


@lru_cache(maxsize=1024)
def contiguous(shape: Shape) -> View:
    """The whole of a base that has this shape."""
    strides, step = [], 1
    for length in reversed(shape):
        strides.append(0 if length == 1 else step)
        step *= length
    return View(shape, tuple(reversed(strides)))


def collapse(views: Sequence[View]) -> tuple[list[int], list[list[int]]]:
    """The fewest axes that walk views of one shape together: their lengths, and each's strides."""
    lengths: list[int] = []
    kept: list[list[int]] = [[] for _ in views]
    for axis, length in enumerate(views[0].shape):
        if length == 1:
            continue
        pairs = list(zip(kept, [view.strides[axis] for view in views], strict=True))
        if lengths and all(strides[-1] == stride * length for strides, stride in pairs):
            lengths[-1] *= length
            for strides, stride in pairs:
                strides[-1] = stride
        else:
            lengths.append(length)
            for strides, stride in pairs:
                strides.append(stride)
    return lengths, kept


def broadcast_shapes(name: str, *shapes: Shape) -> Shape:
    """NumPy's broadcasting, with an error that names the operation."""
    result = [1] * max(map(len, shapes))
    for shape in shapes:
        for axis, length in enumerate(shape, len(result) - len(shape)):
            if result[axis] == 1:
                result[axis] = length
            elif length not in (1, result[axis]):
                listed = " ".join(map(str, shapes))
                raise ValueError(
                    f"{name}: operands could not be broadcast together with shapes {listed}"
                )
    return tuple(result)


def broadcasts_to(shape: Shape, target: Shape) -> bool:
    pairs = zip(reversed(shape), reversed(target), strict=False)
    return len(shape) <= len(target) and all(length in (1, wanted) for length, wanted in pairs)


def _unravel(position: int, lengths: Sequence[int]) -> list[int]:
    index = []
    for length in reversed(lengths[1:]):
        position, within = divmod(position, length)
        index.append(within)
    return [position, *reversed(index)]


def _dot(index: Sequence[int], strides: Sequence[int]) -> int:
    return sum(i * stride for i, stride in zip(index, strides, strict=True))
