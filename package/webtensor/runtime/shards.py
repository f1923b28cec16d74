"""Arrays past the binding limit, held as several small nodes, and the geometry of dividing them."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate, product
from typing import TypeAlias

import numpy as np

from webtensor.graph.dtypes import DType, HostArray
from webtensor.graph.movement import Concatenate, reshaped
from webtensor.graph.node import Node, apply, leaf
from webtensor.graph.primitive import Composite
from webtensor.graph.signature import ALIGNMENT
from webtensor.graph.view import Shape, View
from webtensor.runtime.gpu import Gpu
from webtensor.runtime.pool import Pool

#: A range of indices for each axis.
Box: TypeAlias = Sequence[range]
#: An axis, and the index on it at which the second half starts.
Cut: TypeAlias = tuple[int, int]

WIDEST_ITEM = 8


class Shards:
    """Small nodes that hold an array's elements end to end, in C order.

    This is the `buffer` of an evaluated node that is too large for one.
    """

    def __init__(self, nodes: Iterable[Node]) -> None:
        self.nodes = list(nodes)
        self.starts = list(accumulate((node.size for node in self.nodes), initial=0))

    @property
    def pool(self) -> Pool:
        pool: Pool = self.nodes[0].buffer.pool
        return pool

    def locate(self, view: View) -> tuple[int, View]:
        """The number of the shard that a view lies in, and the same view of that shard."""
        number = self._number(view.offset)
        return number, view._replace(offset=view.offset - self.starts[number])

    def cut(self, view: View) -> Cut | None:
        """Where to halve a view that reaches into several shards."""
        low, high = span(view)
        first, last = self._number(low), self._number(high)
        if first == last:
            return None
        boundary = self.starts[(first + last + 1) // 2]
        axis = max(range(len(view.shape)), key=lambda axis: abs(view.strides[axis]))
        length, stride = view.shape[axis], view.strides[axis]
        # The slices along that axis that end before the boundary, and those that start before it.
        ended = length - ((high - boundary) // abs(stride) + 1)
        started = (boundary - low - 1) // abs(stride) + 1
        below = ended if ended > 0 else started if started < length else length // 2
        return axis, below if stride > 0 else length - below

    def _number(self, address: int) -> int:
        return bisect_right(self.starts, address) - 1


@dataclass(frozen=True)
class Join(Composite):
    """An array of this shape whose shards are the operands, some of them still pending."""

    shape: Shape

    name = "join"
    moves = True

    def infer(self, *operands: Node) -> tuple[Shape, DType]:
        return self.shape, operands[0].dtype

    def numpy(self, *operands: HostArray) -> HostArray:
        return np.concatenate(operands, axis=None).reshape(self.shape)

    def decompose(self, *operands: Node) -> Node:
        flat = (reshaped(shard, (shard.size,)) for shard in operands)
        return reshaped(Concatenate(0).decompose(*flat), self.shape)


def uploaded(node: Node, gpu: Gpu) -> Shards:
    """An evaluated node's shards. The host keeps its copy, but they do not keep that alive."""
    if not isinstance(node.buffer, Shards):
        assert node.host is not None
        shards = []
        for box in tiles(node.shape, gpu.target.max_bytes):
            part = node.host[tuple(slice(each.start, each.stop) for each in box)]
            shards.append(shard := leaf(part, dtype=node.dtype))
            shard.settle(buffer=gpu.upload(shard))
        node.buffer = Shards(shards)
    stored: Shards = node.buffer
    return stored


def _tile_shape(shape: Shape, max_bytes: int) -> Shape:
    """As many whole rows as fit in any dtype, so that arrays of one shape are divided alike."""
    lengths, room = [], max_bytes // WIDEST_ITEM
    for length in reversed(shape):
        lengths.append(length if length <= room else room - room % ALIGNMENT or room)
        room = max(room // length, 1)
    return tuple(reversed(lengths))


def tiles(shape: Shape, max_bytes: int) -> list[Box]:
    """The box of each shard, in order."""
    edges = [
        [range(start, min(start + step, length)) for start in range(0, length, step)]
        for length, step in zip(shape, _tile_shape(shape, max_bytes), strict=True)
    ]
    return list(product(*edges))


def cut_between_tiles(shape: Shape, max_bytes: int) -> Cut | None:
    for axis, step in enumerate(_tile_shape(shape, max_bytes)):
        if step < shape[axis]:
            return axis, max(shape[axis] // step // 2, 1) * step
    return None


def crop(view: View, box: Box) -> View:
    """A box of a view. An axis of length 1 broadcasts, so it stays as it is."""
    shape, strides, offset = [], [], view.offset
    for length, stride, kept in zip(view.shape, view.strides, box, strict=True):
        shape.append(len(kept) if length > 1 else 1)
        strides.append(stride if len(kept) > 1 else 0)
        offset += stride * kept.start
    return View(tuple(shape), tuple(strides), offset)


def halves(view: View, cut: Cut) -> tuple[View, View]:
    axis, middle = cut
    first, second = list(map(range, view.shape)), list(map(range, view.shape))
    first[axis], second[axis] = range(middle), range(middle, view.shape[axis])
    return crop(view, first), crop(view, second)


def span(view: View) -> tuple[int, int]:
    """A view's lowest address and its highest."""
    reaches = [(n - 1) * stride for n, stride in zip(view.shape, view.strides, strict=True)]
    low = view.offset + sum(reach for reach in reaches if reach < 0)
    return low, low + sum(map(abs, reaches))


def joined(parts: Sequence[Node], axis: int) -> Node:
    """The parts concatenated, each copied once even if it is a concatenation itself."""
    op = Concatenate(axis)
    pieces = [piece for part in parts for piece in (part.inputs if part.op == op else (part,))]
    return apply(op, *pieces) if len(parts) > 1 else parts[0]
