"""The ends of `linspace` and its kin: read on the host, unless a transform follows them."""

from typing import Any

import numpy as np

from webtensor.api.arguments import as_array, from_data
from webtensor.api.array import Array, wrap
from webtensor.api.following import detached, is_followed
from webtensor.api.shapes import broadcast_to
from webtensor.graph.dtypes import FLOAT32, DType, HostArray, as_dtype, prefer_single, promote
from webtensor.graph.view import broadcast_shapes
from webtensor.runtime import devices


def stays_lazy(dtype: Any, *ends: Any) -> bool:
    """Integers are left to the host, since a rounding error could carry one to the next."""
    return is_followed(ends) and (dtype is None or as_dtype(dtype).kind in "fc")


def followed_ends(
    name: str, dtype: Any, device: str | None, *ends: Any
) -> tuple[DType, list[Array]]:
    """The result's dtype, and the ends in one shape and in floats at least that wide."""
    if dtype is None:
        kinds = [1j if as_array(end).dtype.kind == "c" else 1.0 for end in ends]
        dtype = promote(FLOAT32, *kinds, *_dtypes(ends))
    dtype, device = as_dtype(dtype), _home(device, ends)
    wide = promote(FLOAT32, dtype, *(end.dtype for end in ends if isinstance(end, Array)))
    nodes = [from_data(end, wide, device) for end in ends]
    shape = broadcast_shapes(name, *(node.shape for node in nodes))
    return dtype, [broadcast_to(wrap(node), shape) for node in nodes]


def shares(start: Array, num: int, endpoint: bool) -> list[Array]:
    """Along a new first axis, how much of the start and of the stop each value has."""
    passed = np.linspace(0, 1, num, endpoint).reshape(num, *[1] * start.ndim)
    real = np.finfo(start.dtype).dtype
    return [wrap(from_data(share, real, start.device)) for share in (1 - passed, passed)]


def between(start: Array, stop: Array, num: int, endpoint: bool) -> Array:
    of_start, of_stop = shares(start, num, endpoint)
    return start * of_start + stop * of_stop


def in_double(end: Any) -> Any:
    return np.asarray(detached(end)) * np.float64(1)


def rounded(values: HostArray, dtype: Any, device: str | None, *ends: Any) -> Array:
    """By default in single precision, unless an array among the ends is double."""
    dtype = prefer_single(values.dtype, *_dtypes(ends)) if dtype is None else as_dtype(dtype)
    return wrap(from_data(values, dtype, _home(device, ends)), scalar=False)


def _dtypes(ends: tuple[Any, ...]) -> list[DType]:
    return [end.dtype for end in ends if isinstance(end, Array | np.ndarray)]


def _home(device: str | None, ends: tuple[Any, ...]) -> str:
    return devices.resolve(device or next((x.device for x in ends if isinstance(x, Array)), None))
