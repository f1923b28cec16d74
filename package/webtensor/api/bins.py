"""Chooses a histogram's edges, and finds each value's bin.

Edges are worked out on the host, from a few statistics of the data.
"""

import math
import operator
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from webtensor.api.arguments import as_array, snapshot
from webtensor.api.array import Array
from webtensor.api.creation import asarray, linspace, zeros_like
from webtensor.api.elementwise import where
from webtensor.api.following import detached, is_differentiated, motion
from webtensor.api.joining import stack
from webtensor.api.operands import difference
from webtensor.api.quantiles import percentile
from webtensor.api.searching import searchsorted
from webtensor.api.sorting import sort
from webtensor.graph.dtypes import FLOAT32, INT64, DType, HostArray, host_dtype, widened

#: float32 holds every integer up to this one.
_WHOLE_FLOAT32 = 1 << 24


def choose_edges(x: Array, bins: Any, limits: Any) -> HostArray:
    """The edges for 1-D data. `bins` is the edges themselves, a count, or the name of a rule."""
    if x.dtype.kind == "c":
        raise TypeError("a histogram needs real values, not complex ones")
    x, bins, limits = detached(x), detached(bins), detached(limits)
    if isinstance(bins, str):
        if bins not in _RULES:
            raise ValueError(f"{bins!r} is not a valid estimator for `bins`: {', '.join(_RULES)}")
        low, high = _limits(x, limits)
        inside = x if limits is None else x[(x >= low) & (x <= high)]
        return _even_edges(low, high, _count_by_rule(inside, bins, low, high), x.dtype)
    given = bins.numpy() if isinstance(bins, Array) else snapshot(bins)
    if given.ndim > 1:
        raise ValueError(f"`bins` must be 1d, when an array, not of shape {given.shape}")
    if given.ndim == 1:
        if given.dtype == FLOAT32 and isinstance(bins, list | tuple):
            given = _rounded_edges(np.array(bins, np.float64), x.dtype)
        if not given.size or not np.all(given[:-1] <= given[1:]):
            raise ValueError("`bins` must increase monotonically, when an array")
        return given
    if given.dtype.kind not in "iu":
        raise TypeError(f"`bins` must be an integer, a string, or an array, not {bins!r}")
    if given < 1:
        raise ValueError(f"`bins` must be positive, when an integer, not {bins}")
    return _even_edges(*_limits(x, limits), operator.index(given), x.dtype)


def edge_motion(x: Array, bins: Any, limits: Any, count: int) -> Array | None:
    """Zeros with the derivative of the `count` edges that `choose_edges` gave, if they have one."""
    if not is_differentiated(x, bins, limits):
        return None
    if not isinstance(bins, str) and (given := as_array(bins)).ndim:
        return motion(given) if is_differentiated(given) else None
    if not is_differentiated(x if limits is None else limits):
        return None
    low, high = (x.min(), x.max()) if limits is None else limits
    return motion(linspace(low, high, count, device=x.device))


def bin_numbers(x: Array, edges: HostArray) -> Array:
    """Each value's bin, counting from 1, or 0 if it is in none. The last bin has both its edges.

    The edges are moved to values of the data's dtype, so that every comparison is exact.
    """
    x = x.astype(widened(x.dtype))
    starts, end = (_float_bounds if x.dtype.kind == "f" else _integer_bounds)(edges, x.dtype)
    if not starts.size:
        return zeros_like(x, INT64)
    return where(x <= end, searchsorted(asarray(starts, device=x.device), x, side="right"), 0)


def _float_bounds(edges: HostArray, dtype: DType) -> tuple[HostArray, float]:
    """The least value in each bin, and the greatest in the last."""
    with np.errstate(over="ignore"):
        rounded = edges.astype(dtype)
        above = np.where(rounded < edges, np.nextafter(rounded, np.inf), rounded)
        below = np.where(rounded > edges, np.nextafter(rounded, -np.inf), rounded)
    return above[:-1], below[-1].item()


def _integer_bounds(edges: HostArray, dtype: DType) -> tuple[HostArray, float]:
    """The least value in each bin that the dtype reaches, and the last edge."""
    limits = np.iinfo(dtype)
    *starts, end = edges.tolist()
    reached = [math.ceil(max(start, limits.min)) for start in starts if start <= limits.max]
    return np.array(reached, dtype), end


def _limits(x: Array, limits: Any) -> tuple[float, float]:
    if limits is not None:
        low, high = (end.item() if hasattr(end, "item") else end for end in limits)
    else:
        low, high = _extremes(x) if x.size else (0, 1)
    if not (math.isfinite(low) and math.isfinite(high)):
        source = "autodetected" if limits is None else "supplied"
        raise ValueError(f"{source} range of [{low}, {high}] is not finite")
    if low > high:
        raise ValueError(f"max must be larger than min in range parameter, not [{low}, {high}]")
    return (low - 0.5, high + 0.5) if low == high else (low, high)


def _extremes(x: Array) -> Any:
    """Floats keep their dtype, so that edges and counts of bins round as they do in NumPy."""
    ends = stack([x.min(), x.max()]).numpy()
    return ends if x.dtype.kind == "f" else ends.tolist()


def _even_edges(low: float, high: float, count: int, data: DType) -> HostArray:
    if data.kind == "f":
        edges: HostArray = np.linspace(low, high, count + 1, dtype=host_dtype(data))
    else:
        edges = np.linspace(float(low), float(high), count + 1)
        # Past 2 ** 53 an end may round inwards, and would leave out the value that it came from.
        if edges[0].item() > low:
            edges[0] = np.nextafter(edges[0], -np.inf)
        if edges[-1].item() < high:
            edges[-1] = np.nextafter(edges[-1], np.inf)
        edges = _rounded_edges(edges, data)
    if not np.all(edges[:-1] < edges[1:]):
        raise ValueError(f"Too many bins for data range. Cannot create {count} finite-sized bins.")
    return edges


def _rounded_edges(edges: HostArray, data: DType) -> HostArray:
    """float64 edges as float32, unless the data is float64, or integers that need the precision."""
    with np.errstate(over="ignore"):
        single = edges.astype(FLOAT32)
    if data.kind == "f":
        return edges if data.itemsize == 8 else single
    small = np.all(np.isinf(edges) | (abs(edges) <= _WHOLE_FLOAT32))
    return (
        single
        if small and np.all((single[:-1] < single[1:]) | (edges[:-1] == edges[1:]))
        else edges
    )


def _count_by_rule(x: Array, rule: str, low: float, high: float) -> int:
    if not x.size:
        return 1
    least, most = _extremes(x)
    if least == most:
        return 1
    if rule == "stone":
        width = (most - least) / _stone(x, low, high)
    else:
        width = _WIDTHS[rule](x if x.dtype.kind == "f" else difference(x, x.min()), most - least)
    if not width:
        return 1
    if x.dtype.kind != "f":
        width = max(width, 1)
    return math.ceil(float((high - low) / width))


def _sqrt(x: Array, span: Any) -> Any:
    return span / np.sqrt(x.size)


def _sturges(x: Array, span: Any) -> Any:
    return span / (np.log2(x.size) + 1)


def _rice(x: Array, span: Any) -> Any:
    return span / (2 * math.pow(x.size, 1 / 3))


def _scott(x: Array, span: Any) -> Any:
    return math.pow(24 * math.sqrt(math.pi) / x.size, 1 / 3) * float(x.std())


def _freedman_diaconis(x: Array, span: Any) -> Any:
    lower, upper = percentile(x, [25, 75]).tolist()
    return 2 * float(upper - lower) * math.pow(x.size, -1 / 3)


def _doane(x: Array, span: Any) -> Any:
    n = x.size
    if n < 3:
        return 0
    skew = float((((x - x.mean()) / x.std()) ** 3).mean())
    noise = math.sqrt(6 * (n - 2) / ((n + 1) * (n + 3)))
    return span / (1 + math.log2(n) + math.log2(1 + abs(skew) / noise))


def _auto(x: Array, span: Any) -> Any:
    return min(max(_freedman_diaconis(x, span), _sqrt(x, span) / 2), _sturges(x, span))


def _stone(x: Array, low: float, high: float) -> int:
    """The count of bins with the least cross-validated error. One search tries every count."""
    n, candidates = x.size, range(1, max(100, math.isqrt(x.size)) + 1)
    data = sort(x.astype(widened(x.dtype)))
    bounds = _float_bounds if x.dtype.kind == "f" else _integer_bounds
    starts = [bounds(_even_edges(low, high, k, x.dtype), data.dtype)[0] for k in candidates]
    below = searchsorted(data, asarray(np.concatenate(starts), device=x.device)).numpy()
    risks = []
    for k, ranks in enumerate(np.split(below, np.cumsum([len(s) for s in starts[:-1]])), 1):
        shares = np.diff(ranks, append=n) / n
        risks.append((2 - (n + 1) * shares @ shares) * k)
    best = candidates[int(np.argmin(risks))]
    if best == candidates[-1]:
        warnings.warn("The number of bins estimated may be suboptimal.", RuntimeWarning, 5)
    return best


#: Each gives the width of a bin, from the data and the distance between its extremes.
_WIDTHS: dict[str, Callable[[Array, Any], Any]] = {
    "auto": _auto,
    "doane": _doane,
    "fd": _freedman_diaconis,
    "rice": _rice,
    "scott": _scott,
    "sqrt": _sqrt,
    "sturges": _sturges,
}
_RULES = (*_WIDTHS, "stone")
