"""Reductions that leave out NaN. They do not warn of a slice that holds nothing else."""

from math import inf, isnan, nan
from numbers import Real
from typing import Any

from webtensor.api import cumulative, elementwise, reductions
from webtensor.api.arguments import Axis, as_array, as_axes, finish
from webtensor.api.array import Array, value_of
from webtensor.api.operands import deliver_exactly, ensure
from webtensor.api.shapes import broadcast_to

__all__ = [
    "nanargmax", "nanargmin", "nancumprod", "nancumsum", "nanmax", "nanmean", "nanmin", "nanprod",
    "nanstd", "nansum", "nanvar",
]  # fmt: skip


def nansum(
    a: Any,
    axis: Axis = None,
    dtype: Any = None,
    out: Array | None = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> Array:
    """`sum`, with NaN taken as zero."""
    return reductions.sum(_filled(a, 0), axis, dtype, out, keepdims, initial, where)


def nanprod(
    a: Any,
    axis: Axis = None,
    dtype: Any = None,
    out: Array | None = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> Array:
    """`prod`, with NaN taken as one."""
    return reductions.prod(_filled(a, 1), axis, dtype, out, keepdims, initial, where)


def nancumsum(
    a: Any, axis: int | None = None, dtype: Any = None, out: Array | None = None
) -> Array:
    """`cumsum`, with NaN taken as zero."""
    return cumulative.cumsum(_filled(a, 0), axis, dtype, out)


def nancumprod(
    a: Any, axis: int | None = None, dtype: Any = None, out: Array | None = None
) -> Array:
    """`cumprod`, with NaN taken as one."""
    return cumulative.cumprod(_filled(a, 1), axis, dtype, out)


def nanmax(
    a: Any,
    axis: Axis = None,
    out: Array | None = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> Array:
    """The largest element that is not NaN, or NaN if there is none."""
    a = as_array(a)
    result = reductions.max(_filled(a, -inf), axis, None, keepdims, _start(initial, -inf), where)
    return _nan_if_few("nanmax", result, a, axis, _fewest(initial), where, out)


def nanmin(
    a: Any,
    axis: Axis = None,
    out: Array | None = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> Array:
    """The smallest element that is not NaN, or NaN if there is none."""
    a = as_array(a)
    result = reductions.min(_filled(a, inf), axis, None, keepdims, _start(initial, inf), where)
    return _nan_if_few("nanmin", result, a, axis, _fewest(initial), where, out)


def nanargmax(
    a: Any, axis: int | None = None, out: Array | None = None, *, keepdims: bool = False
) -> Array:
    """The position of `nanmax`. A slice with nothing but NaN is a ValueError."""
    return reductions.argmax(_filled(_has_numbers(a, axis), -inf), axis, out, keepdims=keepdims)


def nanargmin(
    a: Any, axis: int | None = None, out: Array | None = None, *, keepdims: bool = False
) -> Array:
    """The position of `nanmin`. A slice with nothing but NaN is a ValueError."""
    return reductions.argmin(_filled(_has_numbers(a, axis), inf), axis, out, keepdims=keepdims)


def nanmean(
    a: Any,
    axis: Axis = None,
    dtype: Any = None,
    out: Array | None = None,
    keepdims: bool = False,
    *,
    where: Any = True,
) -> Array:
    """The mean of the elements that are not NaN."""
    a = as_array(a)
    return reductions.mean(a, axis, dtype, out, keepdims, where=_present(a, where))


def nanvar(
    a: Any,
    axis: Axis = None,
    dtype: Any = None,
    out: Array | None = None,
    ddof: float = 0,
    keepdims: bool = False,
    *,
    where: Any = True,
    correction: float | None = None,
) -> Array:
    """The variance of the elements that are not NaN, or NaN if there are only `ddof` of them."""
    a = as_array(a)
    result = reductions.var(
        a, axis, dtype, None, ddof, keepdims, where=_present(a, where), correction=correction
    )
    return _nan_if_few("nanvar", result, a, axis, correction or ddof or None, where, out)


def nanstd(
    a: Any,
    axis: Axis = None,
    dtype: Any = None,
    out: Array | None = None,
    ddof: float = 0,
    keepdims: bool = False,
    *,
    where: Any = True,
    correction: float | None = None,
) -> Array:
    """The square root of `nanvar`."""
    variance = nanvar(a, axis, dtype, None, ddof, keepdims, where=where, correction=correction)
    return finish("nanstd", reductions.deviation(value_of(variance)), out)


def _filled(a: Any, value: float) -> Array:
    x = as_array(a)
    return elementwise.where(elementwise.isnan(x), value, x) if x.dtype.kind in "fc" else x


def _present(a: Array, where: Any) -> Any:
    """The mask `where`, without the places of NaN."""
    if a.dtype.kind not in "fc":
        return where
    return a == a if where is True else broadcast_to((a == a) & where, a.shape)


def _start(initial: Any, identity: float) -> Any:
    """An initial value of NaN is left out like any other."""
    return identity if _is_nan(initial) else initial


def _fewest(initial: Any) -> int | None:
    """With an initial number, even a slice that has none of its own has an extreme."""
    return 0 if initial is None or _is_nan(initial) else None


def _is_nan(initial: Any) -> bool:
    return isinstance(initial, Real) and isnan(initial)


def _has_numbers(a: Any, axis: int | None) -> Array:
    x = as_array(a)
    if x.dtype.kind not in "fc" or not x.size:
        return x
    axes = as_axes(axis, x.ndim)
    return ensure(x, lambda x: (x == x).any(axes), ValueError("All-NaN slice encountered"))


def _nan_if_few(
    name: str, result: Array, a: Array, axis: Axis, few: float | None, where: Any, out: Array | None
) -> Array:
    """Delivers a reduction of `a`, with NaN for each slice that has at most `few` numbers."""
    if few is not None and a.dtype.kind in "fc":
        present = _present(a, where)
        enough = present.sum(axis) > few if few else present.any(axis)
        result = elementwise.where(enough.reshape(result.shape), result, nan)
    return deliver_exactly(name, result, out)
