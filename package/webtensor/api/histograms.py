"""Counting values into bins."""

import operator
from collections.abc import Sequence
from math import prod
from typing import Any, NamedTuple

import numpy as np

from webtensor.api.arguments import as_array
from webtensor.api.array import Array
from webtensor.api.bins import bin_numbers, choose_edges, edge_motion
from webtensor.api.creation import arange, asarray, zeros
from webtensor.api.elementwise import add
from webtensor.api.joining import stack
from webtensor.api.operands import as_arrays, working
from webtensor.graph.dtypes import FLOAT32, INT64, HostArray, widened
from webtensor.graph.node import common_device

__all__ = ["bincount", "histogram", "histogram2d", "histogram_bin_edges", "histogramdd"]

#: How many floats may be added one after another, and the memory that may be spent on that.
_SHORT_SUM = 64
_SPARE_SUMS = 1 << 22


class _Edges(NamedTuple):
    """Edges on the host, and zeros with their derivative if they have one."""

    values: HostArray
    motion: Array | None

    @classmethod
    def of(cls, x: Array, bins: Any, limits: Any) -> "_Edges":
        values = choose_edges(x, bins, limits)
        return cls(values, edge_motion(x, bins, limits, len(values)))

    def on(self, device: str) -> Array:
        edges = asarray(self.values, device=device)
        if self.motion is None:
            return edges
        return edges + asarray(self.motion, edges.dtype, device=device)

    def widths(self, dtype: Any, device: str) -> Array:
        widths = asarray(np.diff(self.values.astype(np.float64)), dtype, device=device)
        if self.motion is None:
            return widths
        return widths + asarray(self.motion[1:] - self.motion[:-1], dtype, device=device)


def bincount(x: Any, /, weights: Any = None, minlength: int = 0) -> Array:
    """How often each of 0, 1, 2 and so on occurs, or the sum of its weights."""
    empty_list = isinstance(x, list | tuple) and not x
    x, *rest = as_arrays(x) if weights is None else as_arrays(x, weights)
    if x.dtype.kind not in "biu" and not empty_list:
        raise TypeError(f"bincount: cannot cast {x.dtype} to an index; convert with .astype(int)")
    if x.ndim != 1:
        raise ValueError(f"bincount: x must be 1-D, not of shape {x.shape}")
    if operator.index(minlength) < 0:
        raise ValueError(f"bincount: 'minlength' must not be negative, not {minlength}")
    x = x.astype(INT64)
    least, most = stack([x.min(), x.max()]).tolist() if x.size else (0, -1)
    if least < 0:
        raise ValueError(f"bincount: x must have no negative elements, but has {least}")
    length = max(most + 1, operator.index(minlength))
    if not rest:
        return _tally(x, None, length)
    (weights,) = rest
    if weights.shape != x.shape:
        raise ValueError(
            f"bincount: the weights and list don't have the same length: {weights.shape}, {x.shape}"
        )
    if weights.dtype.kind == "c":
        raise TypeError("bincount: the weights must be real")
    return _tally(x, weights.astype(working(weights.dtype)), length)


def histogram_bin_edges(a: Any, bins: Any = 10, range: Any = None, weights: Any = None) -> Array:
    """The edges that `histogram` would use."""
    x, _ = _flat_with_weights(a, weights, bins)
    return _Edges.of(x, bins, range).on(x.device)


def histogram(
    a: Any, bins: Any = 10, range: Any = None, density: bool | None = None, weights: Any = None
) -> tuple[Array, Array]:
    """The count of values in each bin, and the bins' edges. Only the last includes its upper one.

    `bins` is a number of equal bins over `range`, their edges, or one of NumPy's named rules.
    """
    x, weights = _flat_with_weights(a, weights, bins)
    edges = _Edges.of(x, bins, range)
    counts = _histogram([x], [edges], weights)
    result = _density(counts, [edges], x) if density else counts
    return result, edges.on(result.device)


def histogram2d(
    x: Any,
    y: Any,
    bins: Any = 10,
    range: Any = None,
    density: bool | None = None,
    weights: Any = None,
) -> tuple[Array, Array, Array]:
    """`histogramdd` of two coordinates, and the edges along each. `x` runs down the rows."""
    if len(x) != len(y):
        raise ValueError(f"histogram2d: x and y must have the same length: {len(x)}, {len(y)}")
    if _length(bins) not in (None, 1, 2):
        bins = [bins, bins]
    counts, (x_edges, y_edges) = histogramdd([x, y], bins, range, density, weights)
    return counts, x_edges, y_edges


def histogramdd(
    sample: Any, bins: Any = 10, range: Any = None, density: bool | None = None, weights: Any = None
) -> tuple[Array, list[Array]]:
    """A histogram of points, in floats as NumPy's is, and the edges along each axis.

    `sample` is an array with a row for each point, or a list with an array for each coordinate.
    """
    columns = _coordinates(sample)
    bins = [bins] * len(columns) if _length(bins) is None else bins
    limits = [None] * len(columns) if range is None else range
    if len(bins) != len(columns) or len(limits) != len(columns):
        raise ValueError(
            f"bins and range must have one entry for each of the {len(columns)} dimensions"
        )
    if any(isinstance(each, str) for each in bins):
        raise TypeError("only a 1-D histogram can choose its bins by a named rule")
    if weights is not None:
        _, weights = _flat_with_weights(columns[0], weights, None)
        weights = weights.astype(working(weights.dtype))
    columns = [_flat_with_weights(column, None, None)[0] for column in columns]
    edges = list(map(_Edges.of, columns, bins, limits))
    counts = _histogram(columns, edges, weights)
    if density:
        counts = _density(counts, edges, *columns)
    elif weights is None:
        counts = counts.astype(_float_dtype(*columns))
    return counts, [each.on(counts.device) for each in edges]


def _length(bins: Any) -> int | None:
    return len(bins) if isinstance(bins, Sequence) or getattr(bins, "ndim", 0) > 0 else None


def _coordinates(sample: Any) -> list[Array]:
    if isinstance(sample, list | tuple) and sample and _length(sample[0]) is not None:
        columns = as_arrays(*sample)
    else:
        points = as_array(sample)
        columns = list(points.T) if points.ndim > 1 else [points.reshape(-1)]
    if not columns or any(x.ndim != 1 or x.shape != columns[0].shape for x in columns):
        shapes = ", ".join(str(x.shape) for x in columns)
        raise ValueError(f"the coordinates must be 1-D and have the same length, not {shapes}")
    return columns


def _flat_with_weights(a: Any, weights: Any, bins: Any) -> tuple[Array, Array | None]:
    x, *rest = as_arrays(a) if weights is None else as_arrays(a, weights)
    if rest and rest[0].shape != x.shape:
        raise ValueError(f"weights should have the same shape as a: {rest[0].shape}, {x.shape}")
    if rest and isinstance(bins, str):
        raise TypeError(f"bins={bins!r} is not supported for weighted data")
    x = x.astype(np.int32) if x.dtype.kind == "b" else x
    return x.reshape(-1), rest[0].reshape(-1) if rest else None


def _histogram(columns: list[Array], edges: list[_Edges], weights: Array | None) -> Array:
    """Each axis has one more bin in front, which takes the values outside and is then dropped."""
    shape = tuple(len(each.values) for each in edges)
    cells = bin_numbers(columns[0], edges[0].values)
    for column, each in zip(columns[1:], edges[1:], strict=True):
        cells = cells * len(each.values) + bin_numbers(column, each.values)
    return _tally(cells, weights, prod(shape)).reshape(shape)[(slice(1, None),) * len(shape)].copy()


def _tally(cells: Array, weights: Array | None, length: int) -> Array:
    """For each number below `length`, how often it is among `cells`, or the sum of its weights."""
    if weights is None:
        counts = zeros(length, np.uint32 if cells.size < 1 << 32 else INT64, device=cells.device)
        add.at(counts, cells, 1)
        return counts.astype(INT64)
    # A long chain of float additions loses its digits, so each bin is split into many short ones.
    wanted = min(cells.size // _SHORT_SUM, max(cells.size, _SPARE_SUMS) // max(length, 1))
    lanes = 1 << max(wanted.bit_length() - 1, 0) if weights.dtype.kind in "fc" else 1
    if lanes > 1:
        cells = cells + (arange(cells.size, device=cells.device) & (lanes - 1)) * length
    device = common_device(cells.device, weights.device)
    sums = zeros(lanes * length, widened(weights.dtype), device=device)
    add.at(sums, cells, weights.astype(sums.dtype))
    return sums.reshape(lanes, length).sum(0).astype(weights.dtype)


def _float_dtype(*arrays: Array) -> Any:
    return np.result_type(FLOAT32, *(working(x.dtype) for x in arrays))


def _density(counts: Array, edges: list[_Edges], *columns: Array) -> Array:
    dtype = _float_dtype(counts, *columns)
    result = counts.astype(dtype) / counts.sum().astype(dtype)
    for axis, each in enumerate(edges):
        result = result / each.widths(dtype, counts.device).reshape(
            -1, *[1] * (len(edges) - axis - 1)
        )
    return result
