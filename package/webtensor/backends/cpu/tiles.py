"""How a shape is cut into blocks. The number of threads plays no part, so results ignore it."""

from collections.abc import Collection, Sequence
from itertools import product
from math import prod
from typing import TypeAlias

from webtensor.graph.dtypes import HostArray
from webtensor.graph.view import Shape

#: Elements in a block. A few blocks fit the cache, and yet a NumPy call on one outlasts the
#: microsecond for which it holds the GIL many times over.
BLOCK = 1 << 17
#: An array with fewer elements stays in cache as it is.
SMALLEST = 1 << 18
#: Uncut rows may make a block this large.
LARGEST_BLOCK = 1 << 19
#: NumPy's loops are slow on shorter runs of adjacent elements.
_SHORTEST_RUN = 512

#: Axes, from the one along which elements are adjacent in memory.
Order: TypeAlias = tuple[int, ...]
Block: TypeAlias = tuple[slice, ...]


def order_of(shape: Shape, arrays: Sequence[HostArray]) -> Order:
    """The order in which the arrays of this shape lie in memory, or C's if they disagree."""
    long = [axis for axis in reversed(range(len(shape))) if shape[axis] > 1]
    orders = {
        tuple(sorted(long, key=lambda axis: abs(x.strides[axis])))
        for x in arrays
        if x.shape == shape and all(x.strides[axis] for axis in long)
    }
    inner = orders.pop() if len(orders) == 1 else long
    return (*inner, *(axis for axis in range(len(shape)) if shape[axis] == 1))


def tile_of(shape: Shape, order: Order, uncut: Collection[int], elements: int) -> Shape:
    """The shape of a block of about this many elements. Those at the far edges may be shorter."""
    tile, run = list(shape), 1
    room = elements // prod(shape[axis] for axis in uncut)
    for axis in order:
        if axis not in uncut:
            longest = max(room, _SHORTEST_RUN // run, 1)
            tile[axis] = -(-shape[axis] // -(-shape[axis] // longest))
            room = room // tile[axis] if tile[axis] == shape[axis] else 0
        run *= tile[axis] if tile[axis] == shape[axis] else _SHORTEST_RUN
    return tuple(tile)


def blocks_of(shape: Shape, order: Order, tile: Shape) -> list[Block]:
    """In the order of memory."""
    outer_first = order[::-1]
    cuts = [
        [slice(i, min(i + tile[axis], shape[axis])) for i in range(0, shape[axis], tile[axis])]
        for axis in outer_first
    ]
    places = [outer_first.index(axis) for axis in range(len(shape))]
    return [tuple([block[place] for place in places]) for block in product(*cuts)]


def counts_of(shape: Shape, tile: Shape, axes: Collection[int]) -> Shape:
    """The shape with, along these axes, one element for each block."""
    return tuple(-(-n // tile[axis]) if axis in axes else n for axis, n in enumerate(shape))


def laid_out(flat: HostArray, shape: Shape, order: Order) -> HostArray:
    """The first elements of a flat array, in this shape and order."""
    outer_first = order[::-1]
    nested = flat[: prod(shape)].reshape([shape[axis] for axis in outer_first])
    return nested.transpose([outer_first.index(axis) for axis in range(len(shape))])
