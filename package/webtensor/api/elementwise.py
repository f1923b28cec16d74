"""The elementwise functions."""

import math
from typing import Any

from webtensor.api.arguments import as_array, as_node
from webtensor.api.array import Array, wrap
from webtensor.api.complexes import angle, imag, iscomplex, isreal, real
from webtensor.api.dispatching import Ldexp, MixedComparison, NextAfter
from webtensor.api.following import is_followed
from webtensor.api.rounding import divmod, frexp, modf, round
from webtensor.api.selecting import clip, nan_to_num, select, where
from webtensor.api.ufuncs import Power, Ufunc
from webtensor.graph import functions
from webtensor.graph.dtypes import promote, widened
from webtensor.graph.elementwise import cast

__all__ = [
    "abs", "absolute", "acos", "acosh", "add", "angle", "arccos", "arccosh", "arcsin", "arcsinh",
    "arctan", "arctan2", "arctanh", "around", "asin", "asinh", "atan", "atan2", "atanh",
    "bitwise_and", "bitwise_invert", "bitwise_left_shift", "bitwise_not", "bitwise_or",
    "bitwise_right_shift", "bitwise_xor", "cbrt", "ceil", "clip", "conj", "conjugate", "copysign",
    "cos", "cosh", "deg2rad", "degrees", "divide", "divmod", "equal", "erf", "exp", "exp2", "expm1",
    "fabs", "fix", "floor", "floor_divide", "fmax", "fmin", "fmod", "frexp", "gcd", "greater",
    "greater_equal", "heaviside", "hypot", "imag", "invert", "iscomplex", "isfinite", "isinf",
    "isnan", "isneginf", "isposinf", "isreal", "lcm", "ldexp", "left_shift", "less", "less_equal",
    "log", "log1p", "log2", "log10", "logaddexp", "logaddexp2", "logical_and", "logical_not",
    "logical_or", "logical_xor", "maximum", "minimum", "mod", "modf", "multiply", "nan_to_num",
    "negative", "nextafter", "not_equal", "positive", "pow", "power", "rad2deg", "radians", "real",
    "reciprocal", "remainder", "right_shift", "rint", "round", "select", "sign", "signbit", "sin",
    "sinc", "sinh", "sqrt", "square", "subtract", "tan", "tanh", "true_divide", "trunc", "where",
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
conj = Ufunc(functions.conj)
sqrt = Ufunc(functions.sqrt)
cbrt = Ufunc(functions.cbrt)
reciprocal = Ufunc(functions.reciprocal)
maximum = Ufunc(functions.maximum)
minimum = Ufunc(functions.minimum)
fmax = Ufunc(functions.fmax)
fmin = Ufunc(functions.fmin)
fabs = Ufunc(functions.fabs)
heaviside = Ufunc(functions.heaviside)
gcd = Ufunc(functions.gcd)
lcm = Ufunc(functions.lcm)

equal = MixedComparison(functions.equal)
not_equal = MixedComparison(functions.not_equal)
less = MixedComparison(functions.less)
less_equal = MixedComparison(functions.less_equal)
greater = MixedComparison(functions.greater)
greater_equal = MixedComparison(functions.greater_equal)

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
rint = Ufunc(functions.rint)
isnan = Ufunc(functions.isnan)
isinf = Ufunc(functions.isinf)
isfinite = Ufunc(functions.isfinite)
signbit = Ufunc(functions.signbit)
copysign = Ufunc(functions.copysign)
nextafter = NextAfter(functions.nextafter)
ldexp = Ldexp(functions.ldexp)

exp = Ufunc(functions.exp)
exp2 = Ufunc(functions.exp2)
expm1 = Ufunc(functions.expm1)
log = Ufunc(functions.log)
log2 = Ufunc(functions.log2)
log10 = Ufunc(functions.log10)
log1p = Ufunc(functions.log1p)
logaddexp = Ufunc(functions.logaddexp)
logaddexp2 = Ufunc(functions.logaddexp2)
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
deg2rad = Ufunc(functions.deg2rad)
rad2deg = Ufunc(functions.rad2deg)
radians = Ufunc(functions.radians)
degrees = Ufunc(functions.degrees)

# NumPy's other spellings.
absolute = abs
arccos = acos
arccosh = acosh
arcsin = asin
arcsinh = asinh
arctan = atan
arctan2 = atan2
arctanh = atanh
around = round
bitwise_not = bitwise_invert
conjugate = conj
fix = trunc
invert = bitwise_invert
left_shift = bitwise_left_shift
mod = remainder
power = pow
right_shift = bitwise_right_shift
true_divide = divide


def isposinf(x: Any, out: Array | None = None) -> Array:
    """Whether each element is positive infinity."""
    return equal(_signed("isposinf", x), math.inf, out=out)


def isneginf(x: Any, out: Array | None = None) -> Array:
    """Whether each element is negative infinity."""
    return equal(_signed("isneginf", x), -math.inf, out=out)


def sinc(x: Any) -> Array:
    """sin(pi * x) / (pi * x), and 1 at zero."""
    x = as_array(x)
    radians = x.astype(widened(x.dtype), copy=False) * math.pi
    if is_followed(x):
        ratio = _smooth_ratio(radians)
    else:
        # The sine of so small an angle is the angle itself.
        radians = where(radians == 0, 1e-20, radians)
        ratio = sin(radians) / radians
    return wrap(cast(as_node(ratio), promote(x.dtype, math.pi)))


def _smooth_ratio(radians: Array) -> Array:
    """sin(r) / r by its series near zero, where the quotient's derivatives cancel to nothing."""
    near = abs(radians) < 1
    square, far = where(near, radians, 0) ** 2, where(near, 1, radians)
    series: Any = 1
    for n in range(18, 0, -2):
        series = 1 - series * square / (n * (n + 1))
    return where(near, series, sin(far) / far)


def _signed(name: str, x: Any) -> Array:
    array = as_array(x)
    if array.dtype.kind == "c":
        raise TypeError(f"{name}: a {array.dtype} infinity has no sign")
    return array
