"""Medians and quantiles, read off sorted values.

Positions among those are worked out in float64, since float32 cannot count past 2 ** 24.
"""

from collections.abc import Callable
from math import nan, prod
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from webtensor.api.arguments import Axis, as_array
from webtensor.api.array import Array, value_of, wrap
from webtensor.api.creation import asarray, full
from webtensor.api.elementwise import isnan, maximum, where
from webtensor.api.following import held, is_followed, motion
from webtensor.api.gathering import take_along_axis
from webtensor.api.operands import deliver_exactly, ensure, inexact, working
from webtensor.api.shapes import moveaxis
from webtensor.api.sorting import sort
from webtensor.graph.dtypes import HostArray
from webtensor.graph.view import Shape

__all__ = ["median", "nanmedian", "nanpercentile", "nanquantile", "percentile", "quantile"]

#: Up to this many entries, a table of positions for every count is cheaper than a read-back.
_SMALL_TABLE = 1 << 16
#: Further decimals of a fraction move no position by as much as float32 could tell.
_MOST_DECIMALS = 16


class _Method(NamedTuple):
    """Where quantile `q` of `n` sorted values lies. A discrete method lands on one of them."""

    position: Callable[[HostArray, HostArray], HostArray]
    discrete: bool = False


def _continuous(alpha: float, beta: float) -> _Method:
    """Hyndman and Fan's family, rounded step for step as NumPy's is."""
    return _Method(lambda n, q: n * q + (alpha + q * (1 - alpha - beta)) - 1)


def _halfway(position: HostArray) -> HostArray:
    middle: HostArray = (np.floor(position) + np.ceil(position)) / 2
    return middle


_METHODS = {
    "linear": _Method(lambda n, q: (n - 1) * q),
    "lower": _Method(lambda n, q: np.floor((n - 1) * q), discrete=True),
    "higher": _Method(lambda n, q: np.ceil((n - 1) * q), discrete=True),
    "nearest": _Method(lambda n, q: np.rint((n - 1) * q), discrete=True),
    "midpoint": _Method(lambda n, q: _halfway((n - 1) * q)),
    "inverted_cdf": _Method(lambda n, q: np.ceil(n * q - 1), discrete=True),
    "averaged_inverted_cdf": _Method(lambda n, q: (np.ceil(n * q - 1) + np.floor(n * q)) / 2),
    "closest_observation": _Method(lambda n, q: np.rint(n * q) - 1, discrete=True),
    "interpolated_inverted_cdf": _continuous(0, 1),
    "hazen": _continuous(1 / 2, 1 / 2),
    "weibull": _continuous(0, 0),
    "median_unbiased": _continuous(1 / 3, 1 / 3),
    "normal_unbiased": _continuous(3 / 8, 3 / 8),
}


def median(
    a: Any,
    axis: Axis = None,
    out: Array | None = None,
    overwrite_input: bool = False,
    keepdims: bool = False,
) -> Array:
    """The middle value, or the mean of the middle two. The input is never overwritten."""
    rows, shape = _sorted_rows(a, axis, keepdims)
    length = rows.shape[1]
    middle = rows[:, (length - 1) // 2 : length // 2 + 1].mean(1, keepdims=True)
    return deliver_exactly("median", _spoiled_by_nan(middle, rows).reshape(shape), out)


def nanmedian(
    a: Any,
    axis: Axis = None,
    out: Array | None = None,
    overwrite_input: bool = False,
    keepdims: bool = False,
) -> Array:
    """The median of the elements that are not NaN."""
    a = as_array(a)
    if a.dtype.kind not in "fc" or not a.size:
        return median(a, axis, out, overwrite_input, keepdims)
    rows, shape = _sorted_rows(a, axis, keepdims)
    counts = (~isnan(rows)).sum(1, keepdims=True)
    low, high = (
        take_along_axis(rows, place >> 1, 1).astype(working(a.dtype))
        for place in (maximum(counts - 1, 0), counts)
    )
    middle = where(low == high, low, (low + high) / 2)
    return deliver_exactly("nanmedian", middle.astype(a.dtype).reshape(shape), out)


def _quantile_function(name: str, scale: int, skip_nan: bool, doc: str) -> Callable[..., Array]:
    def function(
        a: Any,
        q: Any,
        axis: Axis = None,
        out: Array | None = None,
        overwrite_input: bool = False,
        method: str = "linear",
        keepdims: bool = False,
    ) -> Array:
        a, fractions = as_array(a), _fractions(name, q, scale)
        if a.dtype.kind == "c":
            raise TypeError(f"{name}: a must be an array of real numbers")
        if method not in _METHODS:
            raise ValueError(f"{method!r} is not a valid method. Use one of: {', '.join(_METHODS)}")
        rows, shape = _sorted_rows(a, axis, keepdims)
        found = _quantiles(rows, fractions.reshape(-1), _METHODS[method], skip_nan)
        return deliver_exactly(name, found.T.reshape(fractions.shape + shape), out)

    function.__name__ = function.__qualname__ = name
    function.__doc__ = doc
    return function


quantile = _quantile_function(
    "quantile", 1, False, "The values below which fractions `q` of the elements lie."
)
percentile = _quantile_function("percentile", 100, False, "`quantile`, with `q` from 0 to 100.")
nanquantile = _quantile_function(
    "nanquantile", 1, True, "`quantile` of the elements that are not NaN."
)
nanpercentile = _quantile_function(
    "nanpercentile", 100, True, "`percentile` of the elements that are not NaN."
)


def _fractions(name: str, q: Any, scale: int) -> Any:
    """float64: an ndarray, or an array on the CPU if a transform follows `q`."""
    given: Any = asarray(q, device="cpu") if is_followed(q) else np.asarray(q)
    if given.dtype.kind not in "biuf":
        raise TypeError(f"{name}: q must be real numbers, not {given.dtype}")
    if given.dtype == np.float32:  # Its 0.1 means a tenth, which may fall exactly on an element.
        given = _shortest_decimal(given) if isinstance(given, Array) else given.astype(str)
    fractions = given.astype(np.float64) / scale
    kind = "Quantiles" if scale == 1 else "Percentiles"
    error = ValueError(f"{kind} must be in the range [0, {scale}]")
    if isinstance(fractions, Array):
        return ensure(fractions, lambda each: (each >= 0) & (each <= 1), error)
    if not np.all((fractions >= 0) & (fractions <= 1)):
        raise error
    return np.asarray(fractions)


def _shortest_decimal(single: Array) -> Array:
    """The float64 that each float32 is printed as, found without reading it."""
    exact = single.astype(np.float64)
    shortest = wrap(held(value_of(exact)))
    for decimals in range(_MOST_DECIMALS, -1, -1):
        rounded = exact.round(decimals)
        shortest = where(rounded.astype(np.float32) == single, rounded, shortest)
    return shortest + motion(exact)


def _sorted_rows(a: Any, axis: Axis, keepdims: bool) -> tuple[Array, Shape]:
    """A sorted row, with NaN last, for each slice along the axes; and the shape of the slices."""
    a = as_array(a)
    axes = sorted(range(a.ndim) if axis is None else normalize_axis_tuple(axis, a.ndim))
    shape = tuple(1 if i in axes else n for i, n in enumerate(a.shape) if keepdims or i not in axes)
    last = moveaxis(a, axes, range(-len(axes), 0))
    return sort(last.reshape(prod(shape), prod(a.shape[i] for i in axes))), shape


def _spoiled_by_nan(result: Array, rows: Array) -> Array:
    if rows.dtype.kind not in "fc" or not rows.size:
        return result
    return where(isnan(rows[:, -1:]), rows[:, -1:], result)


def _quantiles(rows: Array, q: HostArray, method: _Method, skip_nan: bool) -> Array:
    """A column for each `q`."""
    if not rows.shape[1]:
        return full((len(rows), q.size), nan, inexact(rows.dtype), device=rows.device)
    skip_nan = skip_nan and rows.dtype.kind == "f"
    near, far, weight = _places(rows, q, method, skip_nan)
    result = take_along_axis(rows, near, 1)
    if not method.discrete:
        start, end = (x.astype(weight.dtype) for x in (result, take_along_axis(rows, far, 1)))
        result = (start + (end - start) * weight).astype(inexact(rows.dtype))
    return result if skip_nan else _spoiled_by_nan(result, rows)


def _places(rows: Array, q: HostArray, method: _Method, skip_nan: bool) -> list[Array]:
    """For each row and `q`: the nearer element, the farther one, and the weight of the farther."""

    def tables(counts: Any) -> list[Array]:
        last = np.maximum(counts[:, None] - 1, 0)
        position = np.clip(method.position(last + 1, q), -1, last)
        below = np.floor(position)
        upper = position - below >= 0.5
        near, far = (np.clip(below + step, 0, last).astype(np.int64) for step in (upper, ~upper))
        weight = np.where(upper, below + 1 - position, position - below).astype(working(rows.dtype))
        return [asarray(table, device=rows.device) for table in (near, far, weight)]

    length = rows.shape[1]
    if not skip_nan:
        return tables(np.array([length], np.float64))
    counts = (~isnan(rows)).sum(1)
    if length * q.size > max(len(rows) * q.size, _SMALL_TABLE):
        if is_followed(counts):
            return tables(counts.to_device("cpu").astype(np.float64))
        return tables(counts.numpy().astype(np.float64))
    return [table[counts] for table in tables(np.arange(length + 1.0))]
