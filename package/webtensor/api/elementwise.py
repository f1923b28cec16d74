"""The elementwise functions."""

from typing import Any

import numpy as np

from webtensor.api.arguments import as_array, as_node, as_operands, deliver
from webtensor.api.array import Array, wrap
from webtensor.api.ufuncs import Comparison, Power, Ufunc
from webtensor.graph import elementwise as recording, functions
from webtensor.graph.dtypes import BOOL
from webtensor.graph.movement import constant

__all__ = [
    "abs",
    "acos",
    "acosh",
    "add",
    "asin",
    "asinh",
    "atan",
    "atan2",
    "atanh",
    "bitwise_and",
    "bitwise_invert",
    "bitwise_left_shift",
    "bitwise_or",
    "bitwise_right_shift",
    "bitwise_xor",
    "ceil",
    "clip",
    "conj",
    "conjugate",
    "copysign",
    "cos",
    "cosh",
    "divide",
    "equal",
    "erf",
    "exp",
    "exp2",
    "expm1",
    "floor",
    "floor_divide",
    "fmod",
    "greater",
    "greater_equal",
    "hypot",
    "imag",
    "isfinite",
    "isinf",
    "isnan",
    "less",
    "less_equal",
    "log",
    "log1p",
    "log2",
    "log10",
    "logaddexp",
    "logical_and",
    "logical_not",
    "logical_or",
    "logical_xor",
    "maximum",
    "minimum",
    "multiply",
    "negative",
    "not_equal",
    "positive",
    "pow",
    "real",
    "reciprocal",
    "remainder",
    "round",
    "sign",
    "signbit",
    "sin",
    "sinh",
    "sqrt",
    "square",
    "subtract",
    "tan",
    "tanh",
    "trunc",
    "where",
]  # fmt: skip

add = Ufunc(functions.add)
subtract = Ufunc(functions.subtract)
multiply = Ufunc(functions.multiply)
divide = Ufunc(functions.divide)
floor_divide = Ufunc(functions.floor_divide)
remainder = Ufunc(functions.remainder)
fmod = Ufunc(functions.fmod)
pow = Power(functions.pow)
negative = Ufunc(functions.negative)
positive = Ufunc(functions.positive)
abs = Ufunc(functions.abs)
sign = Ufunc(functions.sign)
square = Ufunc(functions.square)
conj = conjugate = Ufunc(functions.conj)
sqrt = Ufunc(functions.sqrt)
reciprocal = Ufunc(functions.reciprocal)
maximum = Ufunc(functions.maximum)
minimum = Ufunc(functions.minimum)

equal = Comparison(functions.equal)
not_equal = Comparison(functions.not_equal)
less = Comparison(functions.less)
less_equal = Comparison(functions.less_equal)
greater = Comparison(functions.greater)
greater_equal = Comparison(functions.greater_equal)

logical_and = Ufunc(functions.logical_and)
logical_or = Ufunc(functions.logical_or)
logical_xor = Ufunc(functions.logical_xor)
logical_not = Ufunc(functions.logical_not)
bitwise_and = Ufunc(functions.bitwise_and)
bitwise_or = Ufunc(functions.bitwise_or)
bitwise_xor = Ufunc(functions.bitwise_xor)
bitwise_invert = Ufunc(functions.bitwise_invert)
bitwise_left_shift = Ufunc(functions.bitwise_left_shift)
bitwise_right_shift = Ufunc(functions.bitwise_right_shift)

floor = Ufunc(functions.floor)
ceil = Ufunc(functions.ceil)
trunc = Ufunc(functions.trunc)
isnan = Ufunc(functions.isnan)
isinf = Ufunc(functions.isinf)
isfinite = Ufunc(functions.isfinite)
signbit = Ufunc(functions.signbit)
copysign = Ufunc(functions.copysign)

exp = Ufunc(functions.exp)
exp2 = Ufunc(functions.exp2)
expm1 = Ufunc(functions.expm1)
log = Ufunc(functions.log)
log2 = Ufunc(functions.log2)
log10 = Ufunc(functions.log10)
log1p = Ufunc(functions.log1p)
logaddexp = Ufunc(functions.logaddexp)
hypot = Ufunc(functions.hypot)
erf = Ufunc(functions.erf)

sin = Ufunc(functions.sin)
cos = Ufunc(functions.cos)
tan = Ufunc(functions.tan)
asin = Ufunc(functions.asin)
acos = Ufunc(functions.acos)
atan = Ufunc(functions.atan)
atan2 = Ufunc(functions.atan2)
sinh = Ufunc(functions.sinh)
cosh = Ufunc(functions.cosh)
tanh = Ufunc(functions.tanh)
asinh = Ufunc(functions.asinh)
acosh = Ufunc(functions.acosh)
atanh = Ufunc(functions.atanh)


def real(val: Any) -> Array:
    """The real parts. A real array is its own."""
    x = as_array(val)
    return wrap(recording.elementwise(functions.real, as_node(x))) if x.dtype.kind == "c" else x


def imag(val: Any) -> Array:
    """The imaginary parts."""
    x = as_node(val)
    if x.dtype.kind == "c":
        return wrap(recording.elementwise(functions.imag, x))
    return wrap(recording.cast(constant(x.shape, np.zeros((), BOOL), x.device), x.dtype))


def where(condition: Any, x: Any, y: Any, /) -> Array:
    """Elements of `x` where the condition holds, and of `y` elsewhere."""
    return wrap(recording.where(*as_operands((condition, x, y))), scalar=False)


def clip(a: Any, min: Any = None, max: Any = None, out: Array | None = None) -> Array:
    """The elements, limited to an interval. Either end may be None."""
    result = wrap(as_node(a))
    if min is not None:
        result = maximum(result, min)
    if max is not None:
        result = minimum(result, max)
    return deliver("clip", as_node(result), out)


def round(a: Any, decimals: int = 0, out: Array | None = None) -> Array:
    """Rounds to this many decimals, and halves to even."""
    x = wrap(as_node(a))
    if x.dtype.kind in "iu" and decimals < 0:
        unit = 10**-decimals
        units, twice_rest = x // unit, x % unit * 2
        x = (units + ((twice_rest > unit) | ((twice_rest == unit) & (units % 2 == 1)))) * unit
    elif x.dtype.kind in "fc":
        scale = 10.0**decimals if decimals >= 0 else 10.0**-decimals
        if decimals:
            x = _rint(x * scale) / scale if decimals > 0 else _rint(x / scale) * scale
        else:
            x = _rint(x)
    return deliver("round", as_node(x), out)


_rint = Ufunc(functions.round)
