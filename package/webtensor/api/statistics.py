"""Weighted averages, ranges and covariances."""

from collections.abc import Callable
from math import prod
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from webtensor.api import elementwise, reductions
from webtensor.api.arguments import Axis, as_array, as_axes
from webtensor.api.array import Array
from webtensor.api.creation import asarray, full_like
from webtensor.api.joining import concatenate, stack
from webtensor.api.operands import alike, as_arrays, difference, ensure, inexact, working
from webtensor.api.shapes import broadcast_to, moveaxis
from webtensor.graph.dtypes import as_dtype, promote

__all__ = ["amax", "amin", "apply_along_axis", "average", "corrcoef", "cov", "ptp"]

amax = reductions.max
amin = reductions.min


def ptp(a: Any, axis: Axis = None, out: Array | None = None, keepdims: bool = False) -> Array:
    """The largest element less the smallest, in the array's own dtype."""
    a = as_array(a)
    highest, lowest = a.max(axis, keepdims=keepdims), a.min(axis, keepdims=keepdims)
    return elementwise.subtract(highest, lowest, out=out)


def average(
    a: Any,
    axis: Axis = None,
    weights: Any = None,
    returned: bool = False,
    *,
    keepdims: bool = False,
) -> Array | tuple[Array, Array]:
    """The weighted mean, and with `returned` also the sum of the weights.

    The weights have the array's shape, or the shape of its `axis`.
    """
    if weights is None:
        a = as_array(a)
        mean = a.mean(axis, keepdims=keepdims)
        total = full_like(mean, prod(a.shape[i] for i in as_axes(axis, a.ndim)))
    else:
        a, weights = alike(a, weights)
        dtype, wide = inexact(a.dtype), working(a.dtype)
        weights = _aligned(weights, a, axis).astype(wide)
        total = weights.sum(axis, keepdims=keepdims)
        mean = ((a.astype(wide) * weights).sum(axis, keepdims=keepdims) / total).astype(dtype)
        total = broadcast_to(total, mean.shape).astype(dtype)
    return (mean[()], total[()]) if returned else mean[()]


def cov(
    m: Any,
    y: Any = None,
    rowvar: bool = True,
    bias: bool = False,
    ddof: int | None = None,
    fweights: Any = None,
    aweights: Any = None,
    *,
    dtype: Any = None,
) -> Array:
    """The covariance matrix of the variables in the rows of `m` and `y`, or in their columns.

    `fweights` says how often each observation was made, and `aweights` how much it counts.
    """
    if ddof is None:
        ddof = 0 if bias else 1
    if ddof != int(ddof):
        raise ValueError(f"cov: ddof must be integer, not {ddof}")
    x, dtype = _variables(m, y, rowvar, dtype)
    if fweights is None and aweights is None:
        deviations = x - x.mean(1, keepdims=True)
        products = deviations @ _adjoint(deviations) / max(x.shape[1] - ddof, 0)
    else:
        repeats, trust = _weights("fweights", fweights, x), _weights("aweights", aweights, x)
        weights = repeats if aweights is None else trust if fweights is None else repeats * trust
        total = _normalisable(weights, None).sum()
        deviations = x - (x * weights).sum(1, keepdims=True) / total
        freedom = elementwise.maximum(total - ddof * (weights * trust).sum() / total, 0)
        products = deviations @ _adjoint(deviations * weights) / freedom
    return products.astype(dtype).squeeze()


def corrcoef(x: Any, y: Any = None, rowvar: bool = True, *, dtype: Any = None) -> Array:
    """Pearson's correlation between each pair of the variables that `cov` would take."""
    variables, dtype = _variables(x, y, rowvar, dtype)
    c = cov(variables)
    if not c.ndim:
        return (c / c).astype(dtype)[()]
    spread = elementwise.sqrt(elementwise.abs(c.reshape(-1)[:: len(c) + 1]))
    c = c / spread[:, None] / spread
    # Rounding may carry a perfect correlation just past 1.
    c = c / elementwise.maximum(elementwise.abs(c), 1) if c.dtype.kind == "c" else c.clip(-1, 1)
    return c.astype(dtype)


def apply_along_axis(
    func1d: Callable[..., Any], axis: int, arr: Any, *args: Any, **kwargs: Any
) -> Array:
    """`func1d` of each 1-D slice along an axis, with its result's axes in place of that one.

    As in NumPy this is a Python loop, so a function's own `axis` argument is much faster.
    """
    arr = as_array(arr)
    axis = normalize_axis_index(axis, arr.ndim)
    slices = moveaxis(arr, axis, -1)
    outer = slices.shape[:-1]
    if 0 in outer:
        raise ValueError("Cannot apply_along_axis when any iteration dimensions are 0")
    results: list[Array] = []
    for index in np.ndindex(outer):
        result = func1d(slices[(*index, ...)], *args, **kwargs)
        dtype = results[0].dtype if results else None
        results.append(asarray(result, dtype, device=arr.device, copy=True))
    inner = results[0].shape
    joined = stack([broadcast_to(result, inner) for result in results]).reshape(outer + inner)
    return moveaxis(joined, range(len(outer), joined.ndim), range(axis, axis + len(inner)))


def _normalisable(weights: Array, axis: Axis) -> Array:
    axes = as_axes(axis, weights.ndim)
    error = ZeroDivisionError("Weights sum to zero, can't be normalized")
    return ensure(weights, lambda w: w.sum(axes) != 0, error)


def _aligned(weights: Array, a: Array, axis: Axis) -> Array:
    """The weights, checked, with an axis for each of the array's."""
    if weights.shape == a.shape:
        return _normalisable(weights, axis)
    if axis is None:
        raise TypeError(
            f"Axis must be specified when shapes of a and weights differ: {a.shape} and "
            f"{weights.shape}"
        )
    axes = normalize_axis_tuple(axis, a.ndim)
    if weights.shape != tuple(a.shape[i] for i in axes):
        raise ValueError(
            f"Shape of weights must be consistent with shape of a along specified axis: "
            f"{weights.shape} does not fit axis {axis} of {a.shape}"
        )
    padded = _normalisable(weights, None)[(..., *[None] * (a.ndim - len(axes)))]
    return moveaxis(padded, range(len(axes)), axes)


def _variables(m: Any, y: Any, rowvar: bool, dtype: Any) -> tuple[Array, Any]:
    """A matrix of floats with a row for each variable, and the dtype of their statistics."""
    parts = as_arrays(m) if y is None else as_arrays(m, y)
    common = promote(*(inexact(part.dtype) for part in parts))
    dtype = common if dtype is None else as_dtype(dtype)
    rows = []
    for name, part in zip("my", parts, strict=False):
        if part.ndim > 2:
            raise ValueError(f"cov: {name} has more than 2 dimensions: {part.shape}")
        if part.ndim < 2:
            part = part.reshape(1, part.size)
        elif not rowvar and (name == "m" or len(part) != 1):
            part = part.T
        if part.dtype.kind in "iu" and dtype.itemsize <= 4:
            part = difference(part, part[:, :1])  # A shift changes no covariance.
        rows.append(part.astype(working(dtype)))
    return concatenate(rows) if y is not None else rows[0], dtype


def _weights(name: str, weights: Any, x: Array) -> Array:
    """One weight for each column of `x`."""
    real = np.finfo(x.dtype).dtype
    count = x.shape[1]
    if weights is None:
        return broadcast_to(asarray(1, real, device=x.device), count)
    w = asarray(weights, real, device=None if isinstance(weights, Array) else x.device)
    if w.ndim > 1:
        raise RuntimeError(f"cov: cannot handle multidimensional {name}")
    if w.shape != (count,):
        raise RuntimeError(f"cov: incompatible numbers of samples and {name}: {count}, {w.size}")
    if name == "fweights":
        w = ensure(w, lambda w: w == w.round(), TypeError("cov: fweights must be integer"))
    return ensure(w, lambda w: ~(w < 0), ValueError(f"cov: {name} cannot be negative"))


def _adjoint(x: Array) -> Array:
    return (elementwise.conj(x) if x.dtype.kind == "c" else x).T
