"""NumPy's other ways to make an array of existing data."""

from collections.abc import Iterable
from itertools import islice
from typing import Any

import numpy as np

from webtensor.api.array import Array
from webtensor.api.creation import asarray, copy
from webtensor.api.following import is_followed
from webtensor.api.shapes import reshape
from webtensor.graph import interpreters
from webtensor.graph.dtypes import BFLOAT16, as_dtype, from_device, host_dtype
from webtensor.graph.view import contiguous
from webtensor.runtime import devices


def asanyarray(
    a: Any, dtype: Any = None, *, device: str | None = None, copy: bool | None = None
) -> Array:
    """`asarray`, since Array has no subclasses."""
    return asarray(a, dtype, device=device, copy=copy)


def ascontiguousarray(a: Any, dtype: Any = None) -> Array:
    """An array in C order with at least one axis: the same one if it is so already."""
    a = asarray(a, dtype)
    if not a.shape:
        return reshape(a, 1)
    return a if a._view.strides == contiguous(a.shape).strides else copy(a)


def fromiter(
    iter: Iterable[Any], dtype: Any, count: int = -1, *, device: str | None = None
) -> Array:
    """The first `count` items, or all of them."""
    dtype = as_dtype(dtype)
    if interpreters.running:
        iter = list(islice(iter, None if count < 0 else count))
        if is_followed(iter) and len(iter) >= count and (items := asarray(iter, dtype)).ndim == 1:
            return asarray(items, device=devices.resolve(device))
    return asarray(np.fromiter(iter, host_dtype(dtype), count), dtype, device=device)


def frombuffer(
    buffer: Any, dtype: Any = float, count: int = -1, offset: int = 0, *, device: str | None = None
) -> Array:
    """A copy of raw bytes. They are read as float64 by default, as NumPy reads them."""
    native = as_dtype(dtype)
    if native is BFLOAT16:
        bits = np.frombuffer(buffer, np.uint16, count, offset)
        return asarray(from_device(bits, BFLOAT16), BFLOAT16, device=device)
    stored = native if np.dtype(dtype).isnative else native.newbyteorder()
    return asarray(np.frombuffer(buffer, stored, count, offset), device=device)
