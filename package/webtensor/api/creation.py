"""Making arrays, and copying them to another dtype or device."""

import operator
from typing import Any

import numpy as np

from webtensor.api.arguments import Order, as_array, as_node, as_shape, check_order, from_data
from webtensor.api.array import Array, value_of, wrap
from webtensor.api.following import (
    detached,
    is_differentiated,
    motion,
    refuse_derivative,
)
from webtensor.api.joining import stack
from webtensor.api.progressions import between, followed_ends, in_double, rounded, stays_lazy
from webtensor.api.shapes import broadcast_to, moveaxis
from webtensor.api.sharing import from_cuda
from webtensor.graph.dtypes import (
    FLOAT32,
    INT32,
    INT64,
    DType,
    as_dtype,
    host_dtype,
    to_host,
)
from webtensor.graph.elementwise import cast
from webtensor.graph.movement import iota
from webtensor.runtime import devices
from webtensor.runtime.twins import moved

__all__ = [
    "arange", "array", "asarray", "astype", "copy", "empty", "empty_like", "eye", "full",
    "full_like", "linspace", "ones", "ones_like", "zeros", "zeros_like",
]  # fmt: skip


def asarray(
    a: Any,
    dtype: Any = None,
    order: Order = None,
    *,
    device: str | None = None,
    copy: bool | None = None,
) -> Array:
    """An array of the data, which is copied unless it is a webtensor array already.

    NumPy data keeps its dtype. Python floats become float32, and Python ints int64. With
    `copy=False`, the result shares the memory of another library's CUDA array.
    """
    check_order(order)
    wanted = None if dtype is None else as_dtype(dtype)
    if not isinstance(a, Array) and hasattr(a, "__cuda_array_interface__"):
        a = from_cuda(a, copy)
    if copy is False and not isinstance(a, Array):
        raise ValueError("asarray: data is always copied on the way in; leave out copy=False")
    if isinstance(a, list | tuple) and set(map(type, a)) == {Array}:
        a = stack(a)
    if not isinstance(a, Array):
        return wrap(from_data(a, wanted, devices.resolve(device)), scalar=False)
    result = astype(a, a.dtype if wanted is None else wanted, copy=bool(copy), device=device)
    if copy is False and result is not a:
        raise ValueError("asarray: changing the dtype or device needs a copy, but copy=False")
    return result


def array(
    object: Any,
    dtype: Any = None,
    *,
    copy: bool | None = True,
    order: Order = "K",
    ndmin: int = 0,
    device: str | None = None,
) -> Array:
    """`asarray`, but a copy by default, and with at least `ndmin` axes."""
    result = asarray(object, dtype, order, device=device, copy=copy)
    return result[(None,) * (ndmin - result.ndim)] if ndmin > result.ndim else result


def astype(
    x: Any,
    dtype: Any,
    /,
    *,
    copy: bool = True,
    device: str | None = None,
    order: Order = "K",
    casting: Any = "unsafe",
) -> Array:
    check_order(order)
    x, dtype = as_array(x), as_dtype(dtype)
    if casting != "unsafe" and not np.can_cast(host_dtype(x.dtype), host_dtype(dtype), casting):
        raise TypeError(f"cannot cast {x.dtype} to {dtype} with casting rule {casting!r}")
    result = wrap(cast(value_of(x), dtype), x._cell.scalar) if copy or dtype != x.dtype else x
    return result if device is None else to_device(result, device)


def copy(a: Any, order: Order = "K") -> Array:
    """An independent array. No data moves until one of the two is written to."""
    check_order(order)
    return wrap(as_node(a), scalar=False)


def to_device(x: Array, device: str, /, *, stream: None = None) -> Array:
    """The array itself if it is on that device already, and otherwise a copy there."""
    if stream is not None:
        raise ValueError("to_device: webtensor has no streams")
    device = devices.resolve(device)
    return x if device == x.device else wrap(moved(value_of(x), device), scalar=False)


def full(
    shape: Any, fill_value: Any, dtype: Any = None, order: Order = "C", *, device: str | None = None
) -> Array:
    shape = as_shape(shape)
    value = asarray(fill_value, dtype, order, device=device)
    return copy(broadcast_to(value, shape))


def zeros(shape: Any, dtype: Any = None, order: Order = "C", *, device: str | None = None) -> Array:
    return full(shape, 0, _or_float32(dtype), order, device=device)


def ones(shape: Any, dtype: Any = None, order: Order = "C", *, device: str | None = None) -> Array:
    return full(shape, 1, _or_float32(dtype), order, device=device)


def empty(shape: Any, dtype: Any = None, order: Order = "C", *, device: str | None = None) -> Array:
    """An array whose contents are not specified."""
    return full(shape, 0, _or_float32(dtype), order, device=device)


def full_like(
    a: Any,
    fill_value: Any,
    dtype: Any = None,
    order: Order = "K",
    *,
    shape: Any = None,
    device: str | None = None,
) -> Array:
    a = as_array(a)
    shape, dtype = a.shape if shape is None else shape, a.dtype if dtype is None else dtype
    return full(shape, fill_value, dtype, order, device=device or a.device)


def zeros_like(
    a: Any, dtype: Any = None, order: Order = "K", *, shape: Any = None, device: str | None = None
) -> Array:
    return full_like(a, 0, dtype, order, shape=shape, device=device)


def ones_like(
    a: Any, dtype: Any = None, order: Order = "K", *, shape: Any = None, device: str | None = None
) -> Array:
    return full_like(a, 1, dtype, order, shape=shape, device=device)


def empty_like(
    prototype: Any,
    dtype: Any = None,
    order: Order = "K",
    *,
    shape: Any = None,
    device: str | None = None,
) -> Array:
    return full_like(prototype, 0, dtype, order, shape=shape, device=device)


def arange(
    start: Any, stop: Any = None, step: Any = 1, dtype: Any = None, *, device: str | None = None
) -> Array:
    """Values from `start` up to `stop`. Floats are computed in float64 and rounded once."""
    bounds = (0, start, step) if stop is None else (start, stop, step)
    if is_differentiated(bounds):
        start, stop, step = detached(bounds)
        values = arange(start, stop, step, dtype, device=device)
        if values.dtype.kind not in "fc":
            return values
        first, each = (asarray(x, values.dtype, device=values.device) for x in bounds[::2])
        return (
            values
            + motion(first)
            + motion(each) * arange(0, len(values), 1, values.dtype, device=device)
        )
    start, stop, step = (x.item() if hasattr(x, "item") else x for x in bounds)
    whole = all(isinstance(x, int) for x in (start, stop, step))
    dtype = (INT64 if whole else FLOAT32) if dtype is None else as_dtype(dtype)
    if whole and step and dtype.kind != "b" and max(map(abs, (start, stop, step))) < 1 << 30:
        # Computed inside the kernels that use it.
        to_host(range(start, stop, step)[:2], dtype)  # Refuses values that the dtype cannot hold.
        steps = wrap(cast(iota(len(range(start, stop, step)), devices.resolve(device)), INT32))
        return astype(steps if (start, step) == (0, 1) else steps * step + start, dtype)
    exact = np.float64 if dtype.kind == "f" else dtype
    return asarray(np.arange(start, stop, step, dtype=exact), dtype, device=device)


def linspace(
    start: Any,
    stop: Any,
    num: int = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: Any = None,
    axis: int = 0,
    *,
    device: str | None = None,
) -> Any:
    """`num` evenly spaced values, computed in float64 and rounded once, and maybe their step."""
    if stays_lazy(dtype, start, stop):
        dtype, (start, stop) = followed_ends("linspace", dtype, device, start, stop)
        line = astype(moveaxis(between(start, stop, num, endpoint), 0, axis), dtype)
        steps = num - bool(endpoint)
        return (line, (stop - start) / (steps if steps > 0 else np.nan)) if retstep else line
    if retstep:
        refuse_derivative("linspace of integers", "its ends", (start, stop))
    host = None if dtype is None else host_dtype(as_dtype(dtype))  # NumPy floors to integers.
    first, last = in_double(start), in_double(stop)
    values, step = np.linspace(first, last, num, endpoint, retstep=True, dtype=host, axis=axis)
    result = rounded(values, dtype, device, start, stop)
    return (result, step) if retstep else result


def eye(
    N: int, M: int | None = None, k: int = 0, dtype: Any = None, *, device: str | None = None
) -> Array:
    """Ones on the `k`th diagonal, and zeros elsewhere."""
    rows, columns = (
        arange(n, dtype=INT32, device=device) for n in as_shape((N, N if M is None else M))
    )
    return astype(columns - rows[:, None] == operator.index(k), _or_float32(dtype))


def _or_float32(dtype: Any) -> DType:
    return FLOAT32 if dtype is None else as_dtype(dtype)
