"""Random integers, and choosing and reordering elements with them."""

import operator
from collections.abc import MutableSequence
from math import prod
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from webtensor.api.arguments import as_array, as_shape
from webtensor.api.array import Array
from webtensor.api.creation import asarray, astype, zeros
from webtensor.api.cumulative import cumsum
from webtensor.api.indexing import take
from webtensor.api.searching import searchsorted
from webtensor.api.sorting import argsort
from webtensor.graph.dtypes import BOOL, FLOAT32, INT64, UINT64, as_dtype
from webtensor.random import variates
from webtensor.random.parameters import (
    comparable,
    converted,
    device_of,
    shape_of,
    unless,
)
from webtensor.random.stream import Stream

#: Probabilities become whole multiples of 1 / this, which add up the same on every device.
_CERTAINTY = 2.0**48


def integers(stream: Stream, low: Any, high: Any, size: Any, dtype: Any, endpoint: bool) -> Array:
    dtype, device = as_dtype(dtype), device_of(low, high)
    if dtype.kind not in "iub":
        raise TypeError(f"Unsupported dtype {dtype} for integers")
    if high is None:
        low, high = 0, low
    shape = shape_of(size, np.shape(low), np.shape(high))
    if 0 in shape:
        return zeros(shape, dtype, device=device)
    low, high = _whole(low, high, device)
    least, most = (0, 1) if dtype == BOOL else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    low = unless(low < least, f"low is out of bounds for {dtype}", low)
    high = unless(high > most + (not endpoint), f"high is out of bounds for {dtype}", high)
    if endpoint:
        reversed_bounds, message = low > high, "low > high"
    else:
        reversed_bounds, message = low >= high, "low >= high"
    start, stop = _wrapped(low, device), _wrapped(high, device)
    span = unless(reversed_bounds, message, stop - start + bool(endpoint))
    return astype(variates.below(stream.take(shape, device), span) + start, dtype)


def choice(stream: Stream, a: Any, size: Any, replace: bool, p: Any, axis: int) -> Any:
    device, shape = device_of(a, p), () if size is None else as_shape(size)
    population = None if _is_count(a) else _population(a)
    if population is None:
        count = operator.index(a)
    elif not population.ndim:
        raise ValueError("choice: a must be a sequence or an integer")
    else:
        axis = normalize_axis_index(axis, population.ndim)
        count = population.shape[axis]
    wanted = prod(shape)
    if count <= 0 and wanted:
        raise ValueError("choice: a cannot be empty unless no samples are taken")
    if not replace and wanted > max(count, 0):
        raise ValueError("Cannot take a larger sample than population when replace is False")
    if p is not None:
        p = _probabilities(p, count, 0 if replace else wanted)

    if not wanted:
        indices = zeros(shape, INT64, device=device)
    elif not replace:
        indices = _distinct(stream, count, wanted, p, device).reshape(shape)
    elif p is None:
        indices = astype(variates.below(stream.take(shape, device), count), INT64)
    else:
        ends = cumsum(converted(p * _CERTAINTY, UINT64, device))
        indices = searchsorted(ends, variates.below(stream.take(shape, device), ends[-1]), "right")
    return indices if population is None else _picked(population, indices, axis)


def permutation(stream: Stream, x: Any, axis: int) -> Any:
    if _is_count(x):
        return argsort(stream.take((max(operator.index(x), 0),), device_of(x)))
    population = _population(x)
    axis = normalize_axis_index(axis, population.ndim)
    return _picked(population, argsort(stream.take((population.shape[axis],), device_of(x))), axis)


def shuffle(stream: Stream, x: Any, axis: int) -> None:
    if isinstance(x, Array | np.ndarray):
        len(x)  # Raises for rank 0, which `permutation` would take for a count.
        axis = normalize_axis_index(axis, x.ndim)
        device = x.device if isinstance(x, Array) else "cpu"
        x[...] = _picked(x, argsort(stream.take((x.shape[axis],), device)), axis)
        return
    if not isinstance(x, MutableSequence):
        raise TypeError(f"shuffle: cannot reorder a {type(x).__name__} in place")
    if axis != 0:
        raise NotImplementedError("shuffle: the axis argument is only supported on arrays")
    items = list(x)
    for place, origin in enumerate(argsort(stream.take((len(items),), "cpu")).tolist()):
        x[place] = items[origin]


def _whole(low: Any, high: Any, device: str) -> list[Any]:
    """Bounds that compare exactly: Python's integers, alone or in ndarrays, or integer arrays."""
    bounds = [comparable(x) if isinstance(x, Array) else x for x in (low, high)]
    lazy = any(isinstance(bound, Array) for bound in bounds)

    def whole(bound: Any) -> Any:
        if not isinstance(bound, Array) and not np.ndim(bound):
            return int(bound)
        if not lazy:
            return np.frompyfunc(int, 1, 1)(np.array(bound, object))
        bound = bound if isinstance(bound, Array) else asarray(bound, device=device)
        return bound if bound.dtype.kind in "iu" else astype(bound, INT64)

    return list(map(whole, bounds))


def _wrapped(bound: Any, device: str) -> Array:
    return converted(bound if isinstance(bound, Array) else bound % 2**64, UINT64, device)


def _is_count(a: Any) -> bool:
    if isinstance(a, Array | np.ndarray):
        return not a.ndim and a.dtype.kind in "iu"
    return isinstance(a, int | np.integer)


def _population(a: Any) -> Any:
    """An array, or an ndarray for what no array can hold, such as strings."""
    if not isinstance(a, Array):
        try:
            return as_array(a)
        except (TypeError, OverflowError):
            return np.asarray(a)
    return a


def _picked(population: Any, indices: Array, axis: int) -> Any:
    if isinstance(population, Array):
        return take(population, indices, axis, mode="clip")
    return np.take(population, indices.numpy().astype(np.intp), axis)


def _probabilities(p: Any, count: int, least_nonzero: int) -> Any:
    p = p if isinstance(p, Array) else np.asarray(p)
    if p.shape != (count,):
        raise ValueError(f"choice: p must be 1-D and of a's size, {count}, not of shape {p.shape}")
    # The square root of the precision, as in NumPy, but never less than that of float32.
    slack = 0.1 if p.dtype.itemsize == 2 else 3.5e-4
    values = comparable(p)
    values = astype(values, FLOAT32) if isinstance(values, Array) else values.astype(np.float64)
    p = unless(~(values >= 0), "Probabilities are negative or NaN", values)
    p = unless(abs(values.sum() - 1) > slack, "Probabilities do not sum to 1", p)
    if least_nonzero:
        p = unless((values > 0).sum() < least_nonzero, "Fewer non-zero entries in p than size", p)
    return p


def _distinct(stream: Stream, count: int, wanted: int, p: Any, device: str) -> Array:
    """A sample without replacement from `range(count)`, in the order drawn."""
    if p is not None:
        # A race of exponential clocks, each running at its own rate.
        times = variates.exponential(stream.take((count,), device), FLOAT32)
        return argsort(times / converted(p, FLOAT32, device))[:wanted].copy()
    draws = 2 * wanted + 64
    if count < 8 * draws:
        return argsort(stream.take((count,), device))[:wanted].copy()
    # Draws with replacement, less the repeats. Too few are left with a chance below 2**-190.
    drawn = astype(variates.below(stream.take((draws,), device), count), INT64)
    order = argsort(drawn, stable=True)
    ascending, repeats = take(drawn, order, mode="clip"), zeros(draws, BOOL, device=device)
    repeats[1:] = ascending[1:] == ascending[:-1]
    return take(ascending, argsort(order + repeats * draws)[:wanted], mode="clip")
