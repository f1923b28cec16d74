"""What layers and losses share: checks on settings, and the precision that they compute in."""

import operator
from numbers import Real
from typing import Any

from webtensor.api.array import Array
from webtensor.api.operands import as_arrays, ensure, inexact, working
from webtensor.graph.dtypes import DType, promote


def floats(name: str, *values: Any) -> tuple[DType, list[Any]]:
    """The result's dtype, and the values in at least 32 bits. None stays None."""
    arrays = as_arrays(*(value for value in values if value is not None))
    # A Python number is weak.
    given = zip((value for value in values if value is not None), arrays, strict=True)
    kinds = [value if isinstance(value, int | float) else x.dtype for value, x in given]
    dtype = inexact(promote(arrays[0].dtype, *kinds[1:]))
    if dtype.kind == "c":
        raise TypeError(f"{name}: expected real numbers, got {dtype}")
    wide = (x.astype(working(dtype), copy=False) for x in arrays)
    return dtype, [None if value is None else next(wide) for value in values]


def positions(name: str, what: str, x: Array, count: int, spared: int | None = None) -> Array:
    """Integers, provided that each is from 0 up to `count`, or is `spared`."""
    if x.dtype.kind not in "iu" and x.size:
        raise TypeError(f"{name}: {what} must be integers, not {x.dtype}")

    def valid(x: Any) -> Any:
        inside = (x >= 0) & (x < count)
        return inside if spared is None else inside | (x == spared)

    return ensure(x, valid, IndexError(f"{name}: {what} must be from 0 to {count - 1}"))


def whole(name: str, what: str, value: Any, least: int = 0) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise TypeError(f"{name}: {what} must be an integer, not {value!r}") from None
    if number < least:
        raise ValueError(f"{name}: {what} must be at least {least}, not {number}")
    return number


def lengths(name: str, what: str, value: Any, rank: int | None = None, least: int = 1) -> Any:
    """A tuple of `rank` integers, from one for each axis or one for all."""
    many = value if isinstance(value, tuple | list) else (value,) * (rank or 1)
    if not many or (rank and len(many) != rank):
        raise ValueError(f"{name}: {what} must be one integer, or one for each axis, not {value!r}")
    return tuple(whole(name, what, each, least) for each in many)


def within(name: str, what: str, value: Any, high: float = float("inf")) -> float:
    """A number from 0 to `high`."""
    if not isinstance(value, Real):
        raise TypeError(f"{name}: {what} must be a number, not {value!r}")
    if not 0 <= float(value) <= high:
        raise ValueError(f"{name}: {what} must be from 0 to {high}, not {value}")
    return float(value)
