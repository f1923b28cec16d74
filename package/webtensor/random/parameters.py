"""The parameters of distributions: their checks, and the dtype, device and shape of a draw."""

from collections.abc import Callable
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from webtensor.api.arguments import as_shape
from webtensor.api.array import Array, value_of, wrap
from webtensor.api.creation import asarray, astype
from webtensor.api.following import is_followed
from webtensor.graph.dtypes import FLOAT32, DType, as_dtype
from webtensor.graph.node import apply, common_device
from webtensor.graph.require import Require
from webtensor.graph.view import Shape, broadcast_shapes, broadcasts_to
from webtensor.runtime import devices

_FLOAT64: DType = np.dtype(np.float64)


class Rule(NamedTuple):
    """`broken` uses only operators and methods, so that it takes an ndarray or an Array."""

    broken: Callable[[Any], Any]
    message: str


NOT_NEGATIVE = Rule(lambda x: x < 0, "{} < 0")
POSITIVE = Rule(lambda x: x <= 0, "{} <= 0")
PROBABILITY = Rule(lambda x: ~((x >= 0) & (x <= 1)), "{0} < 0, {0} > 1 or {0} is NaN")
NONZERO_PROBABILITY = Rule(lambda x: ~((x > 0) & (x <= 1)), "{0} <= 0, {0} > 1 or {0} is NaN")


def checked(name: str, value: Any, rule: Rule) -> Any:
    return unless(rule.broken(comparable(value)), rule.message.format(name), value)


def comparable(value: Any) -> Any:
    """An ndarray, unless the values are on a GPU or not yet computed."""
    if is_followed(value):
        return asarray(value)
    if isinstance(value, Array) and (value._cell.node.host is None or value._cell.node.buffer):
        return value
    return np.asarray(value)


def unless(broken: Any, message: str, value: Any) -> Any:
    """`value`, unless any of `broken` is true. If that is not known yet, a later read raises."""
    if not isinstance(broken, Array):
        if np.any(broken):
            raise ValueError(message)
        return value
    if not isinstance(value, Array):  # A list of arrays, which is no reason to draw in float64.
        value = asarray(value)
        value = astype(value, FLOAT32) if value.dtype == _FLOAT64 else value
    return wrap(apply(Require(ValueError, message), value_of(value), value_of(~broken.any())))


def device_of(*values: Any) -> str:
    """That of the arrays among the values, or the default."""
    found = [value.device for value in values if isinstance(value, Array)]
    return reduce(common_device, found) if found else devices.resolve(None)


def float_dtype(*values: Any) -> DType:
    """float32, unless an array of float64 is among the values."""
    double = any(isinstance(x, Array | np.ndarray) and x.dtype == _FLOAT64 for x in values)
    return _FLOAT64 if double else FLOAT32


def named_dtype(name: str, dtype: Any) -> DType:
    chosen = FLOAT32 if dtype is None else as_dtype(dtype)
    if chosen not in (FLOAT32, _FLOAT64):
        raise TypeError(f"Unsupported dtype {chosen} for {name}; draw float32 and use astype")
    return chosen


def converted(value: Any, dtype: DType, device: str) -> Array:
    if np.iscomplexobj(asarray(value) if is_followed(value) else value):
        raise TypeError("the parameters of a distribution must be real")
    if isinstance(value, Array):
        return astype(value, dtype, copy=False)
    return asarray(value, dtype, device=device)


def shape_of(size: Any, *parameters: Shape) -> Shape:
    """The shape of a draw, which parameters of these shapes must broadcast to."""
    together = broadcast_shapes("random", (), *parameters)
    if size is None:
        return together
    shape = as_shape(size)
    if not broadcasts_to(together, shape):
        raise ValueError(f"size {shape} is not compatible with parameters of shape {together}")
    return shape
