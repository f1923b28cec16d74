"""Questions about dtypes."""

from dataclasses import dataclass, fields
from types import GenericAlias
from typing import Any

import numpy as np

from webtensor.api.arguments import snapshot
from webtensor.api.array import Array
from webtensor.graph.dtypes import BFLOAT16, INT64, DType, as_dtype, host_dtype, promote

__all__ = [
    "can_cast", "dtype", "finfo", "iinfo", "isdtype", "issubdtype", "promote_types", "result_type",
]  # fmt: skip

_SCALARS = (int, float, complex, np.number, np.bool_)

#: The standard's names for groups of dtypes, and the `kind` letters that each covers.
_KINDS = {
    "bool": "b",
    "signed integer": "i",
    "unsigned integer": "u",
    "integral": "iu",
    "real floating": "f",
    "complex floating": "c",
    "numeric": "iufc",
}


class _DTypeClass(type):
    def __instancecheck__(cls, instance: Any) -> bool:
        return instance is BFLOAT16 or isinstance(instance, np.dtype)


class dtype(metaclass=_DTypeClass):
    """NumPy's `dtype`, which also knows bfloat16, and for which `int` is int64 on every host."""

    __class_getitem__: Any = classmethod(GenericAlias)

    def __new__(cls, dtype: Any, *args: Any, **options: Any) -> Any:
        if _is_bfloat16(dtype):
            return BFLOAT16
        is_int = dtype is int or (isinstance(dtype, str) and dtype == "int")
        return np.dtype(INT64 if is_int else dtype, *args, **options)


def result_type(*arrays_and_dtypes: Any) -> DType:
    """The dtype in which these combine. Scalars, NumPy's too, adapt to the others."""
    if not arrays_and_dtypes:
        raise ValueError("result_type: at least one array or dtype is required")
    scalars = [each for each in arrays_and_dtypes if isinstance(each, _SCALARS)]
    strong = [_dtype_of(each) for each in arrays_and_dtypes if not isinstance(each, _SCALARS)]
    if not strong:
        return promote(*map(_dtype_of, scalars))
    return promote(*strong, *map(_plain, scalars))


def promote_types(type1: Any, type2: Any, /) -> DType:
    """The dtype in which arrays of these two combine."""
    return promote(as_dtype(type1), as_dtype(type2))


def can_cast(from_: Any, to: Any, casting: Any = None) -> bool:
    """Whether one dtype promotes to the other, or with `casting`, whether that rule allows it.

    Integers promote to float32, although that is not "safe".
    """
    if type(from_) in (bool, int, float, complex):
        raise TypeError("can_cast: takes a dtype or an array, not a Python number")
    source, target = _dtype_of(from_), as_dtype(to)
    if casting is None:
        return bool(promote(source, target) == target)
    allowed = np.can_cast(host_dtype(source), host_dtype(target), casting)
    if (source is BFLOAT16) == (target is BFLOAT16):
        return allowed
    if casting == "safe" and target is BFLOAT16:
        return source.itemsize == 1
    return allowed and casting not in ("no", "equiv")


def isdtype(dtype: Any, kind: Any) -> bool:
    """Whether a dtype is another one, is of a kind such as "integral", or is any of a tuple."""
    if isinstance(dtype, str | Array | np.ndarray):
        raise TypeError(f"isdtype: the first argument must be a dtype, not {type(dtype).__name__}")
    dtype = as_dtype(dtype)
    kinds = kind if isinstance(kind, tuple) else (kind,)
    letters = "".join(_letters(each) for each in kinds if isinstance(each, str))
    others = [as_dtype(each) for each in kinds if not isinstance(each, str)]
    return dtype.kind in letters or dtype in others


def issubdtype(arg1: Any, arg2: Any) -> bool:
    """Whether the first is the second, or lies below it among the types such as `floating`."""
    if _is_bfloat16(arg2):
        return _is_bfloat16(arg1)
    first, second = (INT64 if each is int else each for each in (arg1, arg2))
    return bool(np.issubdtype(np.floating if _is_bfloat16(first) else first, second))


@dataclass(frozen=True, init=False)
class finfo:
    """The limits of a floating-point dtype, or of an array's, as Python numbers."""

    dtype: DType
    bits: int
    eps: float
    max: float
    min: float
    smallest_normal: float
    smallest_subnormal: float
    tiny: float
    epsneg: float
    resolution: float
    precision: int
    nmant: int
    nexp: int
    iexp: int
    maxexp: int
    minexp: int
    machep: int
    negep: int

    def __init__(self, dtype: Any, /) -> None:
        dtype = _dtype_of(dtype)
        limits = np.finfo(host_dtype(dtype))
        vars(self).update({each.name: _plain(getattr(limits, each.name)) for each in fields(self)})
        if dtype is BFLOAT16:
            vars(self).update(_BFLOAT16_LIMITS)


#: Where bfloat16 differs from float32, whose exponent it shares.
_BFLOAT16_LIMITS = {
    "dtype": BFLOAT16, "bits": 16, "nmant": 7, "machep": -7, "negep": -8, "precision": 2,
    "eps": 2.0**-7, "epsneg": 2.0**-8, "resolution": 0.010009765625,
    "smallest_subnormal": 2.0**-133, "max": 255 * 2.0**120, "min": -255 * 2.0**120,
}  # fmt: skip


def iinfo(int_type: Any, /) -> "np.iinfo[Any]":
    """The limits of an integer dtype, or of an array's."""
    dtype = _dtype_of(int_type)
    if dtype.kind not in "iu":
        raise ValueError(f"iinfo: {dtype} is not an integer dtype")
    return np.iinfo(dtype)


def _is_bfloat16(name: Any) -> bool:
    return name is BFLOAT16 or (isinstance(name, str) and name == BFLOAT16.name)


def _dtype_of(value: Any) -> DType:
    """The dtype of an array or a scalar, or the one that is named."""
    if isinstance(value, Array | np.ndarray):
        return as_dtype(value.dtype)
    return snapshot(value).dtype if isinstance(value, _SCALARS) else as_dtype(value)


def _plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value


def _letters(kind: str) -> str:
    if kind not in _KINDS:
        raise ValueError(f"unknown kind of dtype {kind!r}; the kinds are {', '.join(_KINDS)}")
    return _KINDS[kind]
