"""The initial values of parameters, which are torch's."""

from typing import Any

from webtensor import random
from webtensor.api import control
from webtensor.api.array import Array
from webtensor.api.creation import full
from webtensor.graph.dtypes import FLOAT32, as_dtype
from webtensor.graph.view import Shape
from webtensor.random import variates
from webtensor.runtime import devices


def uniform(shape: Shape, fan_in: int, device: str | None, dtype: Any) -> Array:
    """Within 1 / sqrt(fan_in) of zero."""
    bound = fan_in**-0.5 if fan_in else 0.0
    return _stored(2 * bound * fractions(shape, device) - bound, dtype)


def normal(shape: Shape, device: str | None, dtype: Any) -> Array:
    return _stored(variates.normal(_words(shape, device), FLOAT32), dtype)


def filled(shape: Shape, value: float, device: str | None, dtype: Any) -> Array:
    return _stored(full(shape, value, FLOAT32 if dtype is None else dtype, device=device), dtype)


def fractions(shape: Shape, device: str | None) -> Array:
    """`wt.random.random`, on a device that need not be the default."""
    return variates.uniform(_words(shape, device), FLOAT32)


def _words(shape: Shape, device: str | None) -> Array:
    return random._shared._stream.take(shape, devices.resolve(device))


def _stored(values: Array, dtype: Any) -> Array:
    """Left pending, the values would fuse into the first step, in kernels that serve only once."""
    dtype = FLOAT32 if dtype is None else as_dtype(dtype)
    if dtype.kind != "f":
        raise TypeError(f"a layer's dtype must be a real float, not {dtype}")
    values = values.astype(dtype, copy=False)
    control.eval(values)
    return values
