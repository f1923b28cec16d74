"""The table of elementwise functions: one row each, under its Array API name.

A row has an expression for each of NumPy's loops over the GPU's types; the functions that these
call are in wgsl/lib. Every float result is `opaque`, so a fused chain rounds where NumPy does.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from webtensor.graph import special
from webtensor.graph.dtypes import DType, HostArray
from webtensor.graph.primitive import Elementwise

_INTEGERS = "i32 u32 i64 u64"
_EXACT = f"{_INTEGERS} bool"


def _float(name: str, ufunc: np.ufunc, cost: int) -> Elementwise:
    """A function with only float loops, which wgsl/lib defines as `{name}_f32`."""
    operands = ", ".join(("{x}", "{y}")[: ufunc.nin])
    return Elementwise(name, ufunc, {"f32": f"opaque({name}_f32({operands}))"}, cost=cost)


def _special(name: str, numpy: Callable[..., Any], cost: int) -> Elementwise:
    """The same for a function that NumPy lacks. Like `cbrt`, it has no complex loop."""
    wgsl = {"f32": f"opaque({name}_f32({{x}}))"}
    return Elementwise(name, numpy, wgsl, cost=cost, typed_like=np.cbrt)


class _Part(Elementwise):
    """The real or imaginary part of a complex operand."""

    def result_dtype(self, *operands: DType) -> DType:
        return np.finfo(operands[0]).dtype


class _MakeComplex(Elementwise):
    """The complex number with these parts, which are both float32 or both float64."""

    def result_dtype(self, *operands: DType) -> DType:
        return np.result_type(*operands, np.complex64)


def _from_parts(x: HostArray, y: HostArray) -> HostArray:
    # x + 1j * y would turn an infinite y into NaN, and lose the sign of a zero.
    z = np.empty(np.broadcast_shapes(x.shape, y.shape), np.result_type(x, y, np.complex64))
    z.real, z.imag = x, y
    return z


# Complex numbers

real = _Part("real", lambda z: z.real.copy(), {"c64": "{x}.x"}, typed_like=np.conjugate)
imag = _Part("imag", lambda z: z.imag.copy(), {"c64": "{x}.y"}, typed_like=np.conjugate)
make_complex = _MakeComplex(
    "make_complex", _from_parts, {"f32": "vec2<f32>({x}, {y})"}, typed_like=np.hypot
)
conj = Elementwise("conj", np.conjugate, {"c64": "conj_c64({x})", f"f32 {_INTEGERS}": "{x}"})

# Arithmetic

add = Elementwise(
    "add",
    np.add,
    {
        "f32": "opaque({x} + {y})",
        "i32 u32": "{x} + {y}",
        "i64 u64": "add_64({x}, {y})",
        "c64": "add_c64({x}, {y})",
        "bool": "{x} | {y}",
    },
)
subtract = Elementwise(
    "subtract",
    np.subtract,
    {
        # The inner `opaque` keeps x - x from becoming 0, which is wrong for infinities and NaN.
        "f32": "opaque({x} - opaque({y}))",
        "i32 u32": "{x} - {y}",
        "i64 u64": "subtract_64({x}, {y})",
        "c64": "subtract_c64({x}, {y})",
    },
)
multiply = Elementwise(
    "multiply",
    np.multiply,
    {
        "f32": "opaque({x} * {y})",
        "i32 u32": "{x} * {y}",
        "i64 u64": "multiply_64({x}, {y})",
        "c64": "multiply_c64({x}, {y})",
        "bool": "{x} & {y}",
    },
    cost=2,
)
divide = Elementwise(
    "divide",
    np.divide,
    {"f32": "opaque(divide_f32({x}, {y}))", "c64": "divide_c64({x}, {y})"},
    cost=45,
)
floor_divide = Elementwise(
    "floor_divide",
    np.floor_divide,
    {"f32": "opaque(floor_divide_f32({x}, {y}))", _INTEGERS: "floor_divide_{t}({x}, {y})"},
    cost=200,
)
remainder = Elementwise(
    "remainder",
    np.remainder,
    {"f32": "opaque(remainder_f32({x}, {y}))", _INTEGERS: "remainder_{t}({x}, {y})"},
    cost=160,
)
fmod = Elementwise(
    "fmod",
    np.fmod,
    {"f32 i32 i64": "fmod_{t}({x}, {y})", "u32 u64": "remainder_{t}({x}, {y})"},
    cost=160,
)
pow = Elementwise(
    "pow",
    np.power,
    {
        "f32": "opaque(pow_f32({x}, {y}))",
        "i32 u32": "{t}(pow_u32(u32({x}), u32({y})))",
        "i64 u64": "pow_64({x}, {y})",
    },
    cost=200,
)
negative = Elementwise(
    "negative",
    np.negative,
    {
        "f32": "opaque(negative_f32({x}))",
        "i32 u32": "{t}(0u - u32({x}))",
        "i64 u64": "negative_64({x})",
        "c64": "negative_c64({x})",
    },
)
positive = Elementwise("positive", np.positive, {f"f32 c64 {_INTEGERS}": "{x}"})
abs = Elementwise(
    "abs",
    np.absolute,
    {
        "f32": "opaque(abs_f32({x}))",
        "i32": "i32(magnitude_i32({x}))",
        "i64": "abs_i64({x})",
        "u32 u64 bool": "{x}",
        "c64": "opaque(hypot_f32({x}.x, {x}.y))",
    },
    cost=2,
)
sign = Elementwise(
    "sign",
    np.sign,
    {
        "f32": "opaque(sign_f32({x}))",
        "i32": "clamp({x}, -1, 1)",
        "u32": "min({x}, 1u)",
        "i64 u64": "sign_{t}({x})",
    },
    cost=8,
)
square = Elementwise(
    "square",
    np.square,
    {
        "f32": "opaque({x} * {x})",
        "i32 u32": "{x} * {x}",
        "i64 u64": "multiply_64({x}, {x})",
        "c64": "square_c64({x})",
    },
    cost=2,
)
sqrt = _float("sqrt", np.sqrt, 35)
reciprocal = Elementwise(
    "reciprocal",
    np.reciprocal,
    {
        "f32": "opaque(divide_f32(1.0, {x}))",
        "i32": "select(0i, {x}, magnitude_i32({x}) == 1u)",
        "u32": "u32({x} == 1u)",
        "i64": "select(ZERO_64, {x}, equal_64(abs_i64({x}), ONE_64))",
        "u64": "u64_from_bool(equal_64({x}, ONE_64))",
    },
    cost=35,
)
maximum = Elementwise(
    "maximum",
    np.maximum,
    {
        "f32": "opaque(maximum_f32({x}, {y}))",
        "i32 u32": "max({x}, {y})",
        "i64 u64": "maximum_{t}({x}, {y})",
        "bool": "{x} | {y}",
    },
    cost=7,
)
minimum = Elementwise(
    "minimum",
    np.minimum,
    {
        "f32": "opaque(minimum_f32({x}, {y}))",
        "i32 u32": "min({x}, {y})",
        "i64 u64": "minimum_{t}({x}, {y})",
        "bool": "{x} & {y}",
    },
    cost=7,
)

# Comparison

equal = Elementwise(
    "equal",
    np.equal,
    {
        "f32 c64": "equal_{t}({x}, {y})",
        "i32 u32 bool": "{x} == {y}",
        "i64 u64": "equal_64({x}, {y})",
    },
    cost=6,
)
not_equal = Elementwise(
    "not_equal",
    np.not_equal,
    {
        "f32 c64": "!equal_{t}({x}, {y})",
        "i32 u32 bool": "{x} != {y}",
        "i64 u64": "!equal_64({x}, {y})",
    },
    cost=6,
)
less = Elementwise(
    "less",
    np.less,
    {"f32 i64 u64": "less_{t}({x}, {y})", "i32 u32": "({x} < {y})", "bool": "!{x} & {y}"},
    cost=6,
)
less_equal = Elementwise(
    "less_equal",
    np.less_equal,
    {
        "f32": "less_equal_f32({x}, {y})",
        "i32 u32": "{x} <= {y}",
        "i64 u64": "!less_{t}({y}, {x})",
        "bool": "!{x} | {y}",
    },
    cost=6,
)
greater = Elementwise(
    "greater",
    np.greater,
    {"f32 i64 u64": "less_{t}({y}, {x})", "i32 u32": "({x} > {y})", "bool": "{x} & !{y}"},
    cost=6,
)
greater_equal = Elementwise(
    "greater_equal",
    np.greater_equal,
    {
        "f32": "less_equal_f32({y}, {x})",
        "i32 u32": "{x} >= {y}",
        "i64 u64": "!less_{t}({x}, {y})",
        "bool": "{x} | !{y}",
    },
    cost=6,
)

# Logic and bits

logical_and = Elementwise("logical_and", np.logical_and, {"bool": "{x} & {y}"})
logical_or = Elementwise("logical_or", np.logical_or, {"bool": "{x} | {y}"})
logical_xor = Elementwise("logical_xor", np.logical_xor, {"bool": "{x} != {y}"})
logical_not = Elementwise("logical_not", np.logical_not, {"bool": "!{x}"})
bitwise_and = Elementwise("bitwise_and", np.bitwise_and, {_EXACT: "{x} & {y}"})
bitwise_or = Elementwise("bitwise_or", np.bitwise_or, {_EXACT: "{x} | {y}"})
bitwise_xor = Elementwise(
    "bitwise_xor", np.bitwise_xor, {_INTEGERS: "{x} ^ {y}", "bool": "{x} != {y}"}
)
bitwise_invert = Elementwise("bitwise_invert", np.invert, {_INTEGERS: "~{x}", "bool": "!{x}"})
bitwise_left_shift = Elementwise(
    "bitwise_left_shift",
    np.left_shift,
    {
        "i32 u32": "{t}(left_shift_u32(u32({x}), u32({y})))",
        "i64 u64": "shift_left_64({x}, shift_count_64({y}))",
    },
    cost=12,
)
bitwise_right_shift = Elementwise(
    "bitwise_right_shift",
    np.right_shift,
    {
        "i32 u32": "right_shift_{t}({x}, {y})",
        "i64 u64": "shift_right_{t}({x}, shift_count_64({y}))",
    },
    cost=12,
)

# Rounding and classification

floor = Elementwise(
    "floor", np.floor, {"f32": "opaque(whole_number(floor({x}), {x}))", _EXACT: "{x}"}, cost=8
)
ceil = Elementwise(
    "ceil", np.ceil, {"f32": "opaque(whole_number(ceil({x}), {x}))", _EXACT: "{x}"}, cost=8
)
trunc = Elementwise(
    "trunc", np.trunc, {"f32": "opaque(whole_number(trunc({x}), {x}))", _EXACT: "{x}"}, cost=8
)
round = Elementwise("round", np.rint, {"f32": "opaque(whole_number(round({x}), {x}))"}, cost=8)
isnan = Elementwise("isnan", np.isnan, {"f32": "is_nan({x})", _EXACT: "false"}, cost=2)
isinf = Elementwise("isinf", np.isinf, {"f32": "is_infinite({x})", _EXACT: "false"}, cost=2)
isfinite = Elementwise("isfinite", np.isfinite, {"f32": "is_finite({x})", _EXACT: "true"}, cost=2)
signbit = Elementwise("signbit", np.signbit, {"f32": "has_sign_bit({x})"}, cost=2)
copysign = _float("copysign", np.copysign, 4)

# Exponentials and logarithms

exp = _float("exp", np.exp, 35)
exp2 = _float("exp2", np.exp2, 30)
expm1 = _float("expm1", np.expm1, 40)
log = _float("log", np.log, 40)
log2 = _float("log2", np.log2, 40)
log10 = _float("log10", np.log10, 120)
log1p = _float("log1p", np.log1p, 55)
logaddexp = _float("logaddexp", np.logaddexp, 100)
hypot = _float("hypot", np.hypot, 80)

# Circular and hyperbolic functions

sin = _float("sin", np.sin, 200)
cos = _float("cos", np.cos, 200)
tan = _float("tan", np.tan, 200)
asin = _float("asin", np.arcsin, 60)
acos = _float("acos", np.arccos, 60)
atan = _float("atan", np.arctan, 30)
atan2 = _float("atan2", np.arctan2, 80)
sinh = _float("sinh", np.sinh, 50)
cosh = _float("cosh", np.cosh, 40)
tanh = _float("tanh", np.tanh, 40)
asinh = _float("asinh", np.arcsinh, 75)
acosh = _float("acosh", np.arccosh, 100)
atanh = _float("atanh", np.arctanh, 75)

# The error function and activations

erf = _special("erf", special.erf, 35)
sigmoid = _special("sigmoid", special.sigmoid, 40)
silu = _special("silu", special.silu, 55)
gelu = _special("gelu", special.gelu, 65)
gelu_tanh = _special("gelu_tanh", special.gelu_tanh, 20)
