"""Extending an array past its edges.

Each mode says only what follows the end of the last axis. The other side is the mirror image.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from webtensor.api.arguments import as_array
from webtensor.api.array import Array
from webtensor.api.creation import arange, asarray, full
from webtensor.api.elementwise import floor, isnan, where
from webtensor.api.following import is_followed
from webtensor.api.indexing import take
from webtensor.api.joining import concatenate
from webtensor.api.shapes import broadcast_to, flip, moveaxis
from webtensor.api.sorting import sort
from webtensor.graph.dtypes import FLOAT32, INT64, promote

__all__ = ["pad"]

_Border = Callable[[Array, int, Any], Array]


def pad(array: Any, pad_width: Any, mode: str = "constant", **kwargs: Any) -> Array:
    """A copy with more elements before and after each axis.

    The modes are constant, edge, linear_ramp, maximum, mean, median, minimum, reflect, symmetric,
    wrap and empty. They take NumPy's constant_values, end_values, stat_length and reflect_type.
    """
    x = as_array(array)
    widths = _widths(pad_width, x.ndim)
    if mode not in _MODES:
        raise ValueError(f"pad: mode {mode!r} is not supported; the modes are {', '.join(_MODES)}")
    border, keyword, default = _MODES[mode]
    if unknown := set(kwargs) - {keyword}:
        raise ValueError(f"pad: unsupported keyword arguments for mode {mode!r}: {unknown}")
    option = kwargs.get(keyword, default)
    if keyword.endswith("_values") and is_followed(option):
        option = asarray(option, x.dtype if x.dtype.kind in "fc" else None, device=x.device)
    if border is _constant and np.ndim(option) == 0:
        return _framed(x, widths, option)
    options = _pairs(keyword, option, x.ndim)
    for axis, ((before, after), (first, last)) in enumerate(zip(widths, options, strict=True)):
        if not (before or after):
            continue
        if not x.shape[axis] and border is not _constant:
            raise ValueError(f"pad: can't extend empty axis {axis} in mode {mode!r}")
        head = [flip(_beyond(flip(x, axis), axis, border, before, first), axis)] if before else []
        tail = [_beyond(x, axis, border, after, last)] if after else []
        x = concatenate([*head, x, *tail], axis)
    return x.copy()


def _pairs(name: str, values: Any, ndim: int) -> list[list[Any]]:
    """A value for each end of each axis."""
    try:
        if name.endswith("_values") and is_followed(values):
            return [list(pair) for pair in broadcast_to(values, (ndim, 2))]
        pairs: list[list[Any]] = np.broadcast_to(np.asarray(values), (ndim, 2)).tolist()
    except ValueError:
        raise ValueError(f"pad: {name}={values} gives no pair for each of {ndim} axes") from None
    return pairs


def _widths(pad_width: Any, ndim: int) -> list[list[int]]:
    if isinstance(pad_width, dict):
        given = {normalize_axis_index(axis, ndim): each for axis, each in pad_width.items()}
        pad_width = [np.broadcast_to(given.get(axis, 0), 2) for axis in range(ndim)]
    widths = np.asarray(pad_width)
    if widths.size and widths.dtype.kind not in "iu":
        raise TypeError(f"pad: pad_width must be of integral type, not {widths.dtype}")
    if (widths < 0).any():
        raise ValueError(f"pad: pad_width can't contain negative values: {pad_width}")
    return _pairs("pad_width", widths, ndim)


def _framed(x: Array, widths: list[list[int]], value: Any) -> Array:
    """One constant all round takes a single copy, however many axes there are."""
    spans = list(zip(x.shape, widths, strict=True))
    result = full([n + sum(ends) for n, ends in spans], value, x.dtype, device=x.device)
    result[tuple(slice(before, before + n) for n, (before, _) in spans)] = x
    return result


def _beyond(x: Array, axis: int, border: _Border, width: int, option: Any) -> Array:
    """The elements that follow the end of an axis."""
    rows = moveaxis(x, axis, -1)
    values = border(rows, width, option).astype(x.dtype, copy=False)
    return moveaxis(broadcast_to(values, (*rows.shape[:-1], width)), -1, axis)


def _constant(x: Array, width: int, value: Any) -> Array:
    return asarray(value, x.dtype, device=x.device)


def _edge(x: Array, width: int, _: None) -> Array:
    return x[..., -1:]


def _wrap(x: Array, width: int, _: None) -> Array:
    return take(x, np.arange(width) % x.shape[-1], -1)


def _mirror(x: Array, width: int, parity: str, repeats_edge: bool) -> Array:
    if parity not in ("even", "odd"):
        raise ValueError(f"pad: reflect_type must be 'even' or 'odd', not {parity!r}")
    length = x.shape[-1]
    if length == 1:
        return x
    period = 2 * (length - 1 + repeats_edge)
    laps, phase = np.divmod(np.arange(length, length + width), period)
    backwards = phase >= length
    values = take(x, np.where(backwards, period - repeats_edge - phase, phase), -1)
    if parity == "even":
        return values
    # Two reflections through the ends make a translation by twice the rise between them.
    first, last = x[..., :1], x[..., -1:]
    values = where(backwards, 2 * last - values, values)
    rise = 2 * (last - first) * asarray(laps, device=x.device).astype(x.dtype)
    return where(laps > 0, values + rise, values)


def _ramp(x: Array, width: int, end: Any) -> Array:
    to_integer = end.dtype.kind in "biu" if isinstance(end, Array) else isinstance(end, int)
    whole = x.dtype.kind in "biu" and to_integer
    dtype = INT64 if whole else promote(x.dtype, FLOAT32)
    steps_left = arange(width - 1, -1, -1, dtype, device=x.device)
    rise = (x[..., -1:].astype(dtype) - end) * steps_left
    ramp: Array = (rise // width if whole else rise / width) + end
    return floor(ramp) if x.dtype.kind in "biu" else ramp


def _statistic(x: Array, width: int, length: Any, of: Callable[[Array], Array]) -> Array:
    if length is not None and length < 1:
        raise ValueError(f"pad: a stat_length of {length} yields no value for padding")
    return of(x if length is None else x[..., -round(length) :])[..., None]


def _mean(x: Array) -> Array:
    """For integers it is exact, and rounded with halves to even."""
    if x.dtype.kind not in "iu":
        return x.mean(-1)
    total, count = x.sum(-1), x.shape[-1]
    mean, twice_rest = total // count, total % count * 2
    return mean + ((twice_rest > count) | ((twice_rest == count) & (mean % 2 == 1)))


def _median(x: Array) -> Array:
    ordered, count = sort(x), x.shape[-1]
    largest = ordered[..., -1]  # NaN sorts last.
    return where(isnan(largest), largest, _mean(ordered[..., (count - 1) // 2 : count // 2 + 1]))


#: For each mode: its border, and the keyword that it takes with that keyword's default.
_MODES: dict[str, tuple[_Border, str, Any]] = {
    "constant": (_constant, "constant_values", 0),
    "edge": (_edge, "", None),
    "empty": (_constant, "", 0),
    "linear_ramp": (_ramp, "end_values", 0),
    "maximum": (partial(_statistic, of=lambda x: x.max(-1)), "stat_length", None),
    "mean": (partial(_statistic, of=_mean), "stat_length", None),
    "median": (partial(_statistic, of=_median), "stat_length", None),
    "minimum": (partial(_statistic, of=lambda x: x.min(-1)), "stat_length", None),
    "reflect": (partial(_mirror, repeats_edge=False), "reflect_type", "even"),
    "symmetric": (partial(_mirror, repeats_edge=True), "reflect_type", "even"),
    "wrap": (_wrap, "", None),
}
