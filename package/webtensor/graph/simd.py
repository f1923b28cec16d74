"""The CPU's heavy operations, by the kernels of simd/ where the Pyodide wheel carries them.

A kernel fills its first argument. It returns False instead for operands that it does not take,
and those are left to NumPy, as everything is when there are no kernels.
"""

from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from math import prod
from typing import Any

import numpy as np

from webtensor.graph.dtypes import FLOAT32, DType, HostArray

_MODULE = "webtensor.graph._simd"

#: Whether the compiled kernels are in use.
AVAILABLE = find_spec(_MODULE) is not None

_kernels: Any = import_module(_MODULE) if AVAILABLE else None


def matmul(a: HostArray, b: HostArray) -> HostArray:
    """`np.matmul`."""
    if AVAILABLE and a.dtype.kind == "f":
        batch, other = a.shape[:-2], b.shape[:-2]
        if other and other != batch:
            batch = np.broadcast_shapes(batch, other) if batch else other
        out = np.empty(batch + a.shape[-2:-1] + b.shape[1:][-1:], a.dtype)
        if _kernels.matmul(out, a, b):
            return out
    return np.asarray(np.matmul(a, b))


def packed_product(x: HostArray, format: str, *planes: HostArray) -> HostArray | None:
    """`x @ matrix.T` if there is a kernel for it, which unpacks the weights for each row of x."""
    if AVAILABLE and x.dtype == FLOAT32:
        out = np.empty((len(x), len(planes[0])), FLOAT32)
        if _kernels.packed_product(out, np.ascontiguousarray(x), format, *planes):
            return out
    return None


def unpack(columns: int, format: str, *planes: HostArray) -> HostArray | None:
    """The float32 weights of a packed matrix, if there is a kernel for it."""
    if AVAILABLE:
        out = np.empty((len(planes[0]), columns), FLOAT32)
        if _kernels.unpack(out, format, *planes):
            return out
    return None


def has_softmax(dtype: DType, ndim: int, axes: tuple[int, ...]) -> bool:
    """The kernel takes float32, along the last axes."""
    return AVAILABLE and dtype == FLOAT32 and min(axes, default=ndim) == ndim - len(axes)


def softmax(x: HostArray, axes: tuple[int, ...], logarithm: bool) -> HostArray | None:
    """Softmax or its logarithm, if there is a kernel for it."""
    if has_softmax(x.dtype, x.ndim, axes):
        out, width = np.empty(x.shape, FLOAT32), prod(x.shape[x.ndim - len(axes) :])
        if _kernels.softmax(out, np.ascontiguousarray(x), width, logarithm):
            return out
    return None


def _elementwise(ufunc: np.ufunc) -> Callable[..., Any]:
    """The ufunc, or a function like it that gives every float32 to the kernel of the same name.

    The two round differently, and a result must not depend on its operand's layout.
    """
    if not AVAILABLE:
        return ufunc
    kernel = getattr(_kernels, ufunc.__name__)

    def function(x: HostArray, out: HostArray | None = None) -> Any:
        if x.dtype != FLOAT32:
            return ufunc(x, out=out)
        if out is None:
            out = np.empty(x.shape, FLOAT32)
        if out.shape != x.shape or not kernel(out, x):
            dense = np.array(x, order="C")
            kernel(dense, dense)
            out[...] = dense
        return out

    return function


exp = _elementwise(np.exp)
tanh = _elementwise(np.tanh)
