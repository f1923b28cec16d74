"""Diagonals and triangles of matrices."""

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from webtensor.api import reductions
from webtensor.api.arguments import as_array, as_shape, writable
from webtensor.api.array import Array, view_of
from webtensor.api.creation import arange, asarray, eye, zeros
from webtensor.api.cumulative import cumprod
from webtensor.api.elementwise import where
from webtensor.api.shapes import reshape
from webtensor.api.tiling import resize
from webtensor.graph.dtypes import BOOL, FLOAT32, INT64, promote
from webtensor.graph.view import View

__all__ = [
    "diag", "diag_indices", "diag_indices_from", "diagflat", "diagonal", "fill_diagonal",
    "identity", "trace", "tri", "tril", "tril_indices", "tril_indices_from", "triu",
    "triu_indices", "triu_indices_from", "vander",
]  # fmt: skip


def diagonal(a: Any, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Array:
    """A read-only view of the diagonal `offset` above the main one, as the last axis."""
    a, offset = as_array(a), operator.index(offset)
    if a.ndim < 2:
        raise ValueError(f"diagonal: needs at least two dimensions, not shape {a.shape}")
    axes = normalize_axis_tuple((axis1, axis2), a.ndim)
    key = [slice(None)] * a.ndim
    key[axes[offset > 0]] = slice(abs(offset), None)
    return Array(a._cell, diagonal_view(a[tuple(key)]._view, axes), writeable=False)


def diag(v: Any, k: int = 0) -> Array:
    """A matrix's `k`th diagonal, or the matrix that has a vector there and zeros elsewhere."""
    v = as_array(v)
    if v.ndim not in (1, 2):
        raise ValueError(f"diag: input must be 1-D or 2-D, not of shape {v.shape}")
    return diagonal(v, k) if v.ndim == 2 else diagflat(v, k)


def diagflat(v: Any, k: int = 0) -> Array:
    """The matrix with the flattened array on its `k`th diagonal, and zeros elsewhere."""
    v, k = reshape(v, -1), operator.index(k)
    result = zeros((v.size + abs(k),) * 2, v.dtype, device=v.device)
    view_of(result, diagonal(result, k)._view)[...] = v
    return result


def fill_diagonal(a: Array, val: Any, wrap: bool = False) -> None:
    """Writes the values, over and over, to the main diagonal.

    With `wrap`, a tall matrix starts a new diagonal one row after each has ended.
    """
    if writable("fill_diagonal", a).ndim != 2:
        _check_cube("fill_diagonal", a)
    values = asarray(val, a.dtype, device=None if isinstance(val, Array) else a.device)
    if not values.size:
        return
    rows, columns = a.shape[:2]
    if wrap and rows > columns > 0:
        steps = arange(rows - rows // (columns + 1), device=a.device)
        a[steps + steps // columns, steps % columns] = resize(values, steps.size)
    else:
        target = view_of(a, diagonal_view(a._view, range(a.ndim)))
        target[...] = resize(values, target.size) if values.ndim else values


def trace(
    a: Any,
    offset: int = 0,
    axis1: int = 0,
    axis2: int = 1,
    dtype: Any = None,
    out: Array | None = None,
) -> Array:
    """The sum along a diagonal."""
    return reductions.sum(diagonal(a, offset, axis1, axis2), -1, dtype, out)


def identity(n: int, dtype: Any = None, *, device: str | None = None) -> Array:
    """The identity matrix."""
    return eye(n, dtype=dtype, device=device)


def tri(
    N: int, M: int | None = None, k: int = 0, dtype: Any = None, *, device: str | None = None
) -> Array:
    """Ones on and below the `k`th diagonal, and zeros above it."""
    rows, columns = as_shape((N, N if M is None else M))
    k = min(max(operator.index(k), -rows), columns)
    last = arange(k, rows + k, dtype=np.int32, device=device)
    below = arange(columns, dtype=np.int32, device=device) <= last[:, None]
    return below.astype(FLOAT32 if dtype is None else dtype)


def tril(m: Any, k: int = 0) -> Array:
    """A copy with zeros above the `k`th diagonal of each matrix."""
    m = as_array(m)
    return where(_lower("tril", m, k), m, False)


def triu(m: Any, k: int = 0) -> Array:
    """A copy with zeros below the `k`th diagonal of each matrix."""
    m = as_array(m)
    return where(_lower("triu", m, operator.index(k) - 1), False, m)


def vander(x: Any, N: int | None = None, increasing: bool = False) -> Array:
    """The Vandermonde matrix: each element's first `N` powers, from the highest down."""
    x = as_array(x)
    if x.ndim != 1:
        raise ValueError(f"vander: needs a vector, not shape {x.shape}")
    (count,) = as_shape(len(x) if N is None else N)
    dtype = x.dtype if x.dtype.kind in "fc" else promote(x.dtype, INT64)
    factors = where(arange(count, device=x.device) > 0, x.astype(dtype)[:, None], 1)
    powers = cumprod(factors, 1)
    return powers if increasing else powers[:, ::-1].copy()


def diag_indices(n: int, ndim: int = 2) -> tuple[Array, ...]:
    """The indices of the main diagonal."""
    return (arange(operator.index(n)),) * ndim


def diag_indices_from(arr: Any) -> tuple[Array, ...]:
    """The indices of this array's main diagonal."""
    arr = as_array(arr)
    _check_cube("diag_indices_from", arr)
    return tuple(arange(length, device=arr.device) for length in arr.shape)


def tril_indices(n: int, k: int = 0, m: int | None = None) -> tuple[Array, ...]:
    """The rows and columns of the elements on and below the `k`th diagonal."""
    return tuple(asarray(each, INT64) for each in np.tril_indices(n, k, m))


def triu_indices(n: int, k: int = 0, m: int | None = None) -> tuple[Array, ...]:
    """The rows and columns of the elements on and above the `k`th diagonal."""
    return tuple(asarray(each, INT64) for each in np.triu_indices(n, k, m))


def tril_indices_from(arr: Any, k: int = 0) -> tuple[Array, ...]:
    """`tril_indices` for this matrix."""
    return _indices_from(np.tril_indices, as_array(arr), k)


def triu_indices_from(arr: Any, k: int = 0) -> tuple[Array, ...]:
    """`triu_indices` for this matrix."""
    return _indices_from(np.triu_indices, as_array(arr), k)


def diagonal_view(view: View, axes: Sequence[int]) -> View:
    """These axes replaced by a last one that steps along all of them at once."""
    rest = view.pick([axis for axis in range(len(view.shape)) if axis not in axes])
    length = min(view.shape[axis] for axis in axes)
    stride = sum(view.strides[axis] for axis in axes) if length > 1 else 0
    return View((*rest.shape, length), (*rest.strides, stride), view.offset)


def _lower(name: str, m: Array, k: int) -> Array:
    """As in NumPy, a vector stands for the square matrix whose rows repeat it."""
    if not m.ndim:
        raise TypeError(f"{name}: needs a matrix, not a scalar")
    return tri(m.shape[-2:][0], m.shape[-1], k, BOOL, device=m.device)


def _check_cube(name: str, a: Array) -> None:
    if a.ndim < 2 or len(set(a.shape)) > 1:
        raise ValueError(f"{name}: needs two or more axes of equal length, not shape {a.shape}")


def _indices_from(triangle: Any, a: Array, k: int) -> tuple[Array, ...]:
    if a.ndim != 2:
        raise ValueError(f"{triangle.__name__}_from: needs a matrix, not shape {a.shape}")
    return tuple(asarray(x, INT64, device=a.device) for x in triangle(a.shape[0], k, a.shape[1]))
