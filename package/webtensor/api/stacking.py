"""Building arrays from pieces: the stack family, `block`, `r_` and `c_`."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from webtensor.api.arguments import as_array, as_shape
from webtensor.api.array import Array
from webtensor.api.creation import arange, asarray, linspace
from webtensor.api.joining import concatenate
from webtensor.api.operands import as_views
from webtensor.api.shapes import broadcast_to, expand_dims, reshape
from webtensor.graph import view
from webtensor.graph.dtypes import DEFAULTS, DType, promote

__all__ = [
    "append", "atleast_1d", "atleast_2d", "atleast_3d", "block", "broadcast_arrays",
    "broadcast_shapes", "c_", "column_stack", "dstack", "hstack", "r_", "vstack",
]  # fmt: skip


def atleast_1d(*arys: Any) -> Any:
    """A view of each array with at least one axis. Several arrays give a tuple."""
    return _each(lambda a: _raised(a, 1), arys)


def atleast_2d(*arys: Any) -> Any:
    """A view of each array with at least two axes. A vector becomes a row."""
    return _each(lambda a: _raised(a, 2), arys)


def atleast_3d(*arys: Any) -> Any:
    """A view of each array with at least three axes: (n,) becomes (1, n, 1), (m, n) (m, n, 1)."""
    return _each(_with_depth, arys)


def hstack(tup: Sequence[Any], *, dtype: Any = None) -> Array:
    """Joins side by side: vectors end to end, and anything else along the second axis."""
    parts = [_raised(a, 1) for a in as_views(tup)]
    return concatenate(parts, 1 if parts and parts[0].ndim > 1 else 0, dtype=dtype)


def vstack(tup: Sequence[Any], *, dtype: Any = None) -> Array:
    """Joins along the first axis, with vectors as rows."""
    return concatenate([_raised(a, 2) for a in as_views(tup)], 0, dtype=dtype)


def dstack(tup: Sequence[Any]) -> Array:
    """Joins along the third axis."""
    return concatenate([_with_depth(a) for a in as_views(tup)], 2)


def column_stack(tup: Sequence[Any]) -> Array:
    """Joins along the second axis, with vectors as columns."""
    return concatenate([_raised(a, 2, 0) for a in as_views(tup)], 1)


def append(arr: Any, values: Any, axis: int | None = None) -> Array:
    """A copy with `values` at the end. Without an axis, both are flattened."""
    return concatenate([arr, values], axis)


def block(arrays: Any) -> Array:
    """Assembles nested lists of blocks. The innermost lists join along the last axis."""
    depths, leaves = zip(*_blocks(arrays, 0), strict=True)
    if len(set(depths)) > 1:
        raise ValueError(f"block: list depths are mismatched: {min(depths)} and {max(depths)}")
    blocks = as_views(leaves)
    rank = max(depths[0], *(each.ndim for each in blocks))
    dtype = promote(*{each.dtype for each in blocks})
    return _assembled(arrays, depths[0], (_raised(each, rank).astype(dtype) for each in blocks))


def broadcast_shapes(*shapes: Any) -> tuple[int, ...]:
    """The shape that these broadcast to."""
    return view.broadcast_shapes("broadcast_shapes", (), *map(as_shape, shapes))


def broadcast_arrays(*arrays: Any) -> tuple[Array, ...]:
    """Views of one shape. Those that had to be stretched are read-only."""
    parts = as_views(arrays)
    shape = view.broadcast_shapes("broadcast_arrays", (), *(a.shape for a in parts))
    return tuple(a if a.shape == shape else broadcast_to(a, shape) for a in parts)


class Joiner:
    """Joins what it is indexed with: arrays, scalars, and slices, which stand for ranges.

    A first entry "axis,rank,place" sets the axis, the least rank of each piece, and where a
    piece's own axes go among the new ones.
    """

    def __init__(self, axis: int, rank: int, place: int) -> None:
        self._settings = (axis, rank, place)

    def __getitem__(self, key: Any) -> Array:
        items = list(key) if isinstance(key, tuple) else [key]
        given = _directive(items.pop(0)) if items and isinstance(items[0], str) else []
        axis, rank, place = (*given, *self._settings[len(given) :])
        if any(isinstance(item, str) for item in items):
            raise ValueError("special directives must be the first entry")
        return concatenate([_raised(piece, rank, place) for piece in _pieces(items)], axis)


r_ = Joiner(axis=0, rank=1, place=-1)
c_ = Joiner(axis=-1, rank=2, place=0)


def range_dtype(*spans: slice) -> DType:
    """The dtype of the ranges that slices stand for. Like any scalars, their ends are weak."""
    ends = [end for span in spans for end in (span.start, span.stop, span.step) if end is not None]
    kinds = [(end if isinstance(end, Array) else np.asarray(end)).dtype.kind for end in ends]
    return DEFAULTS["i" if all(kind in "biu" for kind in kinds) else "f"]


def as_range(span: slice, dtype: DType, device: str | None = None) -> Array:
    """`arange`, or with an imaginary step, that many points of `linspace`."""
    if span.stop is None:
        raise TypeError(f"a range needs an end, which {span} lacks")
    start = 0 if span.start is None else span.start
    if np.iscomplexobj(span.step):
        points: Array = linspace(start, span.stop, int(abs(span.step)), dtype=dtype, device=device)
        return points
    return arange(start, span.stop, 1 if span.step is None else span.step, dtype, device=device)


def _each(function: Callable[[Array], Array], arrays: Sequence[Any]) -> Any:
    results = tuple(function(as_array(a)) for a in arrays)
    return results[0] if len(results) == 1 else results


def _raised(a: Array, rank: int, place: int = -1) -> Array:
    """A view of at least this rank, with the array's own axes starting at `place`."""
    extra = rank - a.ndim
    if extra <= 0:
        return a
    if a._cell.scalar:
        a = a.copy()  # A scalar cannot change, so it has no views.
    before = place % (extra + 1)
    return reshape(a, (1,) * before + a.shape + (1,) * (extra - before))


def _with_depth(a: Array) -> Array:
    return a if a.ndim > 2 else expand_dims(_raised(a, 2), 2)


def _blocks(nest: Any, depth: int) -> Iterator[tuple[int, Any]]:
    """Each block, after the number of lists around it."""
    if isinstance(nest, tuple):
        raise TypeError("block: only lists can arrange blocks, not tuples")
    if not isinstance(nest, list):
        yield depth, nest
        return
    if not nest:
        raise ValueError("block: lists cannot be empty")
    for each in nest:
        yield from _blocks(each, depth + 1)


def _assembled(nest: Any, depth: int, blocks: Iterator[Array]) -> Array:
    if not depth:
        return next(blocks)
    return concatenate([_assembled(each, depth - 1, blocks) for each in nest], -depth)


def _directive(text: str) -> list[int]:
    try:
        return [int(number) for number in text.split(",")[:3]]
    except ValueError:
        raise ValueError(
            f"unknown special directive {text!r}; the form is 'axis,rank,place'"
        ) from None


def _pieces(items: list[Any]) -> list[Array]:
    """Scalars and ranges are made in the dtype of the whole, so that they are rounded once."""
    weak = int | float | complex | np.generic | slice
    arrays = as_views([item for item in items if not isinstance(item, weak)])
    kinds: list[Any] = [a.dtype for a in arrays]
    kinds += [range_dtype(item) for item in items if isinstance(item, slice)]
    kinds += [np.asarray(item).item() for item in items if np.isscalar(item)]
    dtype = promote(*kinds) if kinds else DEFAULTS["f"]
    device, remaining = "auto" if arrays else None, iter(arrays)

    def piece(item: Any) -> Array:
        if isinstance(item, slice):
            return as_range(item, dtype, device)
        return asarray(item, dtype, device=device) if isinstance(item, weak) else next(remaining)

    return [piece(item) for item in items]
