"""Differences, integrals, interpolation and convolution of sampled functions."""

import operator
from math import tau
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from webtensor.api import cumulative, elementwise, inspection, searching, sorting
from webtensor.api.arguments import Axis, as_array
from webtensor.api.array import Array, value_of, wrap
from webtensor.api.creation import asarray, zeros_like
from webtensor.api.elementwise import isnan, where
from webtensor.api.following import is_followed
from webtensor.api.joining import concatenate
from webtensor.api.operands import (
    alike,
    as_arrays,
    difference,
    ensure,
    have_no_common_integer,
    inexact,
    working,
)
from webtensor.api.shapes import broadcast_to
from webtensor.api.splitting import sliced
from webtensor.graph.convolution import Convolve, Mode
from webtensor.graph.dtypes import INT64, host_dtype, promote, widened
from webtensor.graph.elementwise import cast
from webtensor.graph.node import apply

__all__ = [
    "convolve", "correlate", "diff", "ediff1d", "gradient", "interp", "polyval", "trapezoid",
    "unwrap",
]  # fmt: skip


def diff(a: Any, n: int = 1, axis: int = -1, prepend: Any = None, append: Any = None) -> Array:
    """The `n`th differences of neighbours along an axis. Booleans give where they change."""
    if operator.index(n) < 0:
        raise ValueError(f"diff: order must be non-negative but got {n}")
    if n == 0:
        return as_array(a)
    given = [a, *(end for end in (prepend, append) if end is not None)]
    arrays = as_arrays(*given)
    if have_no_common_integer(*arrays):
        given = [each.astype(INT64) for each in arrays]
    x, *ends = alike(*given)
    if not x.ndim:
        raise ValueError("diff requires input that is at least one dimensional")
    axis = normalize_axis_index(axis, x.ndim)
    if ends:
        layer = (*x.shape[:axis], 1, *x.shape[axis + 1 :])
        parts = [end if end.ndim else broadcast_to(end, layer) for end in ends]
        parts.insert(prepend is not None, x)
        x = concatenate(parts, axis)
    subtract = elementwise.not_equal if x.dtype.kind == "b" else elementwise.subtract
    for _ in range(n):
        x = subtract(sliced(x, axis, 1, None), sliced(x, axis, None, -1))
    return x


def ediff1d(ary: Any, to_end: Any = None, to_begin: Any = None) -> Array:
    """The differences of the flattened array, between `to_begin` and `to_end`."""
    flat = as_array(ary).reshape(-1)

    def end(name: str, values: Any) -> list[Array]:
        if values is None:
            return []
        given = as_arrays(flat, values)[1].dtype
        if not np.can_cast(host_dtype(given), host_dtype(flat.dtype), "same_kind"):
            raise TypeError(
                f"ediff1d: cannot cast `{name}` from {given} to the array's {flat.dtype} "
                "under the `same_kind` rule"
            )
        return [asarray(values, flat.dtype, device=flat.device).reshape(-1)]

    return concatenate([*end("to_begin", to_begin), flat[1:] - flat[:-1], *end("to_end", to_end)])


def gradient(
    f: Any, *varargs: Any, axis: Axis = None, edge_order: int = 1
) -> Array | tuple[Array, ...]:
    """The slope along each axis, by central differences, and one-sided ones at the ends.

    `varargs` is one step for all the axes, or else a step or an array of coordinates for each.
    """
    f = as_array(f)
    axes = range(f.ndim) if axis is None else normalize_axis_tuple(axis, f.ndim)
    spacings = tuple(as_array(x) if is_followed(x) else x for x in varargs) or (1,)
    if len(spacings) == 1 and not inspection.ndim(spacings[0]):
        spacings *= len(axes)
    if len(spacings) != len(axes):
        raise TypeError(
            f"gradient: invalid number of arguments: {len(varargs)} spacings for {len(axes)} axes"
        )
    if edge_order not in (1, 2):
        raise ValueError(f"gradient: edge_order must be 1 or 2, not {edge_order}")
    if any(f.shape[i] <= edge_order for i in axes):
        raise ValueError(
            f"gradient: shape {f.shape} is too small; each axis needs {edge_order + 1} elements"
        )
    slopes = [
        _slope(f, i, _steps(spacing, f, i), edge_order).astype(inexact(f.dtype))
        for i, spacing in zip(axes, spacings, strict=True)
    ]
    return slopes[0] if len(slopes) == 1 else tuple(slopes)


def trapezoid(y: Any, x: Any = None, dx: Any = 1.0, axis: int = -1) -> Array:
    """The integral along an axis by the trapezoid rule, over coordinates `x` or steps of `dx`."""
    y, *coordinates = as_arrays(y) if x is None else as_arrays(y, x)
    place = normalize_axis_index(axis, y.ndim)
    dtype = inexact(promote(y.dtype, *(each.dtype for each in coordinates)))
    if coordinates:
        (x,) = coordinates
        if x.ndim == 1:
            dx = _along(difference(x[1:], x[:-1]), place, y.ndim)
        else:
            axis = normalize_axis_index(axis, x.ndim)
            dx = difference(sliced(x, axis, 1, None), sliced(x, axis, None, -1))
    heights = y.astype(working(dtype))
    areas = dx * (sliced(heights, place, 1, None) + sliced(heights, place, None, -1)) / 2
    total: Array = areas.sum(place - y.ndim)
    return total.astype(dtype)[()] if total.dtype == working(dtype) else total


def interp(
    x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None, period: float | None = None
) -> Array:
    """The straight lines through the points `(xp, fp)`, at `x`. `xp` must not decrease.

    Beyond the points they are `left` and `right`, or else level; with a `period` they repeat.
    """
    x, xp = alike(x, xp)
    fp = alike(fp, x)[0]
    if x.dtype.kind == "c":
        raise TypeError("interp: x and xp must be real")
    if xp.ndim != 1 or fp.ndim != 1:
        raise ValueError(f"interp: data points must be 1-D, not {xp.shape} and {fp.shape}")
    if xp.size != fp.size:
        raise ValueError(f"interp: fp and xp are not of the same length: {fp.size} and {xp.size}")
    if not xp.size:
        raise ValueError("interp: array of sample points is empty")
    if period is not None:
        x, xp, fp = _one_period(x, xp, fp, period)
        left = right = None

    passed = searching.searchsorted(xp, x, side="right")
    low, high = elementwise.maximum(passed - 1, 0), elementwise.minimum(passed, xp.size - 1)
    values = fp.astype(working(fp.dtype))
    x0, x1, y0, y1 = xp[low], xp[high], values[low], values[high]
    rise, run = y1 - y0, difference(x1, x0)
    past, short, outside = difference(x, x0), difference(x, x1), low == high
    if followed := is_followed(x, xp, fp):  # An unused 0 / 0 would still reach the derivative.
        run, past, short = (where(outside, 1, each) for each in (run, past, short))
    line = y0 + rise * (past / run)
    # From an infinite value, the line has to be drawn from its other end.
    line = where(isnan(line), where(y0 == y1, y0, y1 + rise * (short / run)), line)
    # At a point itself, the slope is that of the line which starts there.
    line = where(((x == x0) & (line != y0) if followed else x == x0) | outside, y0, line)
    if left is not None:
        line = where(passed == 0, left, line)
    if right is not None:
        line = where(x > xp[-1], right, line)
    if x.dtype.kind == "f" and xp.size > 1:
        line = where(isnan(x), x, line)
    return line.astype(inexact(fp.dtype))[()]


def convolve(a: Any, v: Any, mode: Mode = "full") -> Array:
    """The convolution of two sequences: wherever they overlap, or its `same` or `valid` middle."""
    a, v = _sequences("convolve", a, v, mode)
    return _convolved(a, v, mode) if a.size >= v.size else _convolved(v, a, mode)


def correlate(a: Any, v: Any, mode: Mode = "valid") -> Array:
    """`sum(a[n + k] * conj(v[n]) for n in ...)` for each shift `k`, with `convolve`'s modes."""
    a, v = _sequences("correlate", a, v, mode)
    v = elementwise.conj(v) if v.dtype.kind == "c" else v
    if a.size >= v.size:
        return _convolved(a, v[::-1], mode)
    return _convolved(v, a[::-1], mode)[::-1].copy()


def polyval(p: Any, x: Any) -> Array:
    """The polynomial with these coefficients, the highest power first, at `x`."""
    p, x = alike(p, x)
    result = zeros_like(x)
    for coefficient in p:
        result = result * x + coefficient
    return result


def unwrap(p: Any, discont: float | None = None, axis: int = -1, *, period: Any = tau) -> Array:
    """Adds whole periods, to undo each jump of more than `discont` and half a period."""
    p = as_array(p)
    weak = period.item() if isinstance(period, np.generic) else period
    dtype = promote(p.dtype, period.dtype if isinstance(period, Array) else weak)
    jumps = diff(p.astype(widened(dtype)), axis=axis)
    axis = normalize_axis_index(axis, p.ndim)
    whole = dtype.kind in "iu"
    half = period // 2 if whole else period / 2
    shortest = (jumps + half) % period - half
    if not (whole and period % 2):
        shortest = where((shortest == -half) & (jumps > 0), half, shortest)
    # Counting periods is exact, where a running sum of the corrections would drift.
    turns = (shortest - jumps) // period if whole else ((shortest - jumps) / period).round()
    turns = where(elementwise.abs(jumps) < (period / 2 if discont is None else discont), 0, turns)
    rest = sliced(p, axis, 1, None) + cumulative.cumsum(turns, axis, turns.dtype) * period
    return concatenate([sliced(p, axis, None, 1).astype(dtype), rest.astype(dtype)], axis)


def _along(vector: Array, axis: int, ndim: int) -> Array:
    """A vector, turned to broadcast along this axis."""
    return vector.reshape([vector.size if i == axis else 1 for i in range(ndim)])


def _steps(spacing: Any, f: Array, axis: int) -> Array:
    """The one step along an axis, with rank 0, or the step between each pair of coordinates."""
    dtype = np.finfo(working(f.dtype)).dtype
    if not inspection.ndim(spacing):
        return asarray(spacing, dtype, device=f.device)
    if inspection.ndim(spacing) != 1 or len(spacing) != f.shape[axis]:
        raise ValueError(
            f"gradient: distances must be scalars, or 1d with the axis's length of {f.shape[axis]}"
        )
    if isinstance(spacing, Array):
        steps = difference(spacing[1:], spacing[:-1]).astype(dtype)
    else:
        steps = asarray(np.diff(np.asarray(spacing, np.float64)), dtype, device=f.device)
    return _along(steps, axis, f.ndim)


def _slope(f: Array, axis: int, steps: Array, edge_order: int) -> Array:
    def step(start: int | None, stop: int | None) -> Array:
        return sliced(steps, axis, start, stop) if steps.ndim else steps

    def chord(start: int | None, stop: int | None) -> Array:
        """The slopes of these intervals. Slicing first keeps the others from being computed."""
        sides = sliced(f, axis, 1), sliced(f, axis, None, -1)
        return difference(*(sliced(side, axis, start, stop) for side in sides)) / step(start, stop)

    before, after = step(None, -1), step(1, None)
    inner = difference(sliced(f, axis, 2, None), sliced(f, axis, None, -2)) / (before + after)
    if steps.ndim:
        # Even spacing does without the middle sample, so a NaN there must not spread.
        uneven = (after * chord(None, -1) + before * chord(1, None)) / (before + after)
        even = (before == after).all()
        if is_followed(steps):  # Only the general formula has the middle coordinate's derivative.
            even = even & ~elementwise.isfinite(uneven)
        inner = where(even, inner, uneven)
    first, last = chord(None, 1), chord(-1, None)
    if edge_order == 2:
        first = first + (first - chord(1, 2)) * step(None, 1) / (step(None, 1) + step(1, 2))
        last = last + (last - chord(-2, -1)) * step(-1, None) / (step(-1, None) + step(-2, -1))
    return concatenate([first, inner, last], axis)


def _one_period(x: Array, xp: Array, fp: Array, period: Any) -> tuple[Array, Array, Array]:
    """The points in order within one period, with a neighbour from beyond each end."""
    error = ValueError("interp: period must be a non-zero value")
    if is_followed(period):
        period = ensure(period, lambda length: length != 0, error)
    elif period == 0:
        raise error
    x, xp, length = alike(x, xp, abs(period))
    x, xp = x % length, xp % length
    order = sorting.argsort(xp)
    xp, fp = xp[order], fp[order]
    around = concatenate([xp[-1:] - length, xp, xp[:1] + length])
    return x, around, concatenate([fp[-1:], fp, fp[:1]])


def _sequences(name: str, a: Any, v: Any, mode: str) -> list[Array]:
    if mode not in ("full", "same", "valid"):
        raise ValueError(f"{name}: mode must be 'valid', 'same' or 'full', not {mode!r}")
    sequences = alike(a, v)
    for label, x in zip("av", sequences, strict=True):
        if x.ndim > 1:
            raise ValueError(f"{name}: {label} must be 1-D, not of shape {x.shape}")
        if not x.size:
            raise ValueError(f"{name}: {label} cannot be empty")
    return [x.reshape(-1) for x in sequences]


def _convolved(signal: Array, kernel: Array, mode: Mode) -> Array:
    operands = (cast(x, widened(signal.dtype)) for x in (value_of(signal), value_of(kernel), 0))
    return wrap(cast(apply(Convolve(mode), *operands), signal.dtype))
