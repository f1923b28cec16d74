"""Grids of coordinates, and conversions between indices."""

from collections.abc import Callable, Sequence
from math import prod
from typing import Any

import numpy as np
from numpy import ndindex, s_

from webtensor.api.arguments import as_array, as_shape
from webtensor.api.array import Array
from webtensor.api.creation import arange, empty
from webtensor.api.elementwise import sign
from webtensor.api.joining import stack
from webtensor.api.operands import as_views, ensure
from webtensor.api.progressions import (
    between,
    followed_ends,
    in_double,
    rounded,
    shares,
    stays_lazy,
)
from webtensor.api.shapes import moveaxis, reshape
from webtensor.api.stacking import as_range, broadcast_arrays, range_dtype
from webtensor.graph.dtypes import FLOAT32, INT64

__all__ = [
    "fromfunction", "geomspace", "indices", "ix_", "logspace", "meshgrid", "mgrid", "ndindex",
    "ogrid", "ravel_multi_index", "s_", "unravel_index",
]  # fmt: skip


def meshgrid(
    *xi: Any, copy: bool = True, sparse: bool = False, indexing: str = "xy"
) -> tuple[Array, ...]:
    """Each vector, spread over a grid. With "xy", the first varies along the second axis.

    A grid fuses into what reads it, so it takes no memory until it is written to.
    """
    if indexing not in ("xy", "ij"):
        raise ValueError(f"meshgrid: indexing must be 'xy' or 'ij', not {indexing!r}")
    grids = _open(as_views(xi))
    if indexing == "xy" and len(grids) > 1:
        grids = tuple(grid.swapaxes(0, 1) for grid in grids)
    if not sparse:
        grids = broadcast_arrays(*grids)
    return tuple(grid.copy() for grid in grids) if copy else grids


class Grid:
    """The grid of the ranges that it is indexed with. A step of `5j` means five points."""

    def __init__(self, sparse: bool) -> None:
        self._sparse = sparse

    def __getitem__(self, key: slice | tuple[slice, ...]) -> Any:
        spans = key if isinstance(key, tuple) else (key,)
        if not all(isinstance(span, slice) for span in spans):
            raise TypeError(f"a grid is indexed with slices, not {key!r}")
        dtype = range_dtype(*spans)
        ranges = [as_range(span, dtype) for span in spans]
        return _grid(ranges, self._sparse) if isinstance(key, tuple) else ranges[0]


mgrid = Grid(sparse=False)
ogrid = Grid(sparse=True)


def indices(dimensions: Sequence[int], dtype: Any = int, sparse: bool = False) -> Any:
    """Each element's index along each axis: stacked, or with `sparse`, a tuple of open grids."""
    ranges = [arange(length, dtype=dtype) for length in as_shape(dimensions)]
    return _grid(ranges, sparse) if ranges or sparse else empty(0, dtype)


def fromfunction(
    function: Callable[..., Any], shape: Sequence[int], *, dtype: Any = None, **kwargs: Any
) -> Any:
    """The function of one array of coordinates for each axis. They are float32 by default."""
    ranges = [arange(n, dtype=FLOAT32 if dtype is None else dtype) for n in as_shape(shape)]
    return function(*meshgrid(*ranges, indexing="ij"), **kwargs)


def logspace(
    start: Any,
    stop: Any,
    num: int = 50,
    endpoint: bool = True,
    base: Any = 10.0,
    dtype: Any = None,
    axis: int = 0,
    *,
    device: str | None = None,
) -> Array:
    """`base` to evenly spaced powers, computed in float64 and rounded once."""
    if stays_lazy(dtype, start, stop, base):
        dtype, (start, stop, base) = followed_ends("logspace", dtype, device, start, stop, base)
        return moveaxis(base ** between(start, stop, num, endpoint), 0, axis).astype(dtype)
    values = np.logspace(
        in_double(start), in_double(stop), num, endpoint, in_double(base), axis=axis
    )
    return rounded(values, dtype, device, start, stop, base)


def geomspace(
    start: Any,
    stop: Any,
    num: int = 50,
    endpoint: bool = True,
    dtype: Any = None,
    axis: int = 0,
    *,
    device: str | None = None,
) -> Array:
    """A geometric progression, computed in float64 and rounded once."""
    if stays_lazy(dtype, start, stop):
        dtype, ends = followed_ends("geomspace", dtype, device, start, stop)
        error = ValueError("Geometric sequence cannot include zero")
        start, stop = (ensure(end, lambda x: x != 0, error) for end in ends)
        turn, (of_start, of_stop) = sign(start), shares(start, num, endpoint)
        curve = turn * abs(start) ** of_start * (stop / turn) ** of_stop
        return moveaxis(curve, 0, axis).astype(dtype)
    values = np.geomspace(in_double(start), in_double(stop), num, endpoint, axis=axis)
    return rounded(values, dtype, device, start, stop)


def ix_(*args: Any) -> tuple[Array, ...]:
    """Open grids of these indices or masks, which together select their cross product."""
    vectors = as_views(args)
    for i, vector in enumerate(vectors):
        if vector.ndim != 1:
            raise ValueError(f"ix_: a cross index must be 1-D, not of shape {vector.shape}")
        if vector.dtype.kind == "b":
            vectors[i] = arange(vector.size, device=vector.device)[vector]
        elif not vector.size:
            vectors[i] = vector.astype(INT64)
    return _open(vectors)


def unravel_index(indices: Any, shape: Any, order: str = "C") -> tuple[Array, ...]:
    """The index along each axis, of positions in the flattened array."""
    shape = as_shape(shape)
    flat = _within("unravel_index", _integers("unravel_index", as_array(indices)), prod(shape))
    steps = _steps("unravel_index", shape, order)
    return tuple(flat // step % length for step, length in zip(steps, shape, strict=True))


def ravel_multi_index(multi_index: Any, dims: Any, mode: Any = "raise", order: str = "C") -> Array:
    """The positions in the flattened array, of an index along each axis.

    For all axes or for each, `mode` is "raise", "wrap" or "clip".
    """
    name, shape = "ravel_multi_index", as_shape(dims)
    coordinates = [_integers(name, each) for each in as_views(multi_index)]
    modes = [mode] * len(shape) if isinstance(mode, str) else mode
    if not len(coordinates) == len(modes) == len(shape):
        raise ValueError(f"{name}: needs an index and a mode for each axis of shape {shape}")
    if prod(shape) >= 1 << 63:
        raise ValueError(f"{name}: shape {shape} has more elements than int64 can count")
    terms = []
    for index, length, rule in zip(coordinates, shape, modes, strict=True):
        if rule not in ("raise", "wrap", "clip"):
            raise ValueError(f"{name}: mode must be 'raise', 'wrap' or 'clip', not {rule!r}")
        if rule == "raise" or not length:
            terms.append(_within(name, index, length))
        else:
            terms.append(index % length if rule == "wrap" else index.clip(0, length - 1))
    steps = _steps(name, shape, order)
    return as_array(sum(term * step for term, step in zip(terms, steps, strict=True)))


def _open(vectors: Sequence[Array]) -> tuple[Array, ...]:
    """Each vector along an axis of its own."""
    ones = (1,) * (len(vectors) - 1)
    return tuple(reshape(x, (*ones[:i], x.size, *ones[i:])) for i, x in enumerate(vectors))


def _grid(ranges: Sequence[Array], sparse: bool) -> Any:
    return _open(ranges) if sparse else stack(broadcast_arrays(*_open(ranges)))


def _steps(name: str, shape: Sequence[int], order: str) -> list[int]:
    if order not in ("C", "F"):
        raise ValueError(f"{name}: order must be 'C' or 'F', not {order!r}")
    return [prod(shape[i + 1 :] if order == "C" else shape[:i]) for i in range(len(shape))]


def _integers(name: str, index: Array) -> Array:
    if index.dtype.kind not in "biu":
        raise TypeError(f"{name}: only integer indices are permitted, not {index.dtype}")
    return index.astype(INT64)


def _within(name: str, index: Array, length: int) -> Array:
    error = ValueError(f"{name}: an index is out of bounds for size {length}")
    return ensure(index, lambda each: (each >= 0) & (each < length), error)
