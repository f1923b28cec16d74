"""The table of elementwise functions: one row each, under its Array API name.

A row has an expression for each of NumPy's loops over the GPU's types; the functions that these
call are in wgsl/lib. Every float result is `opaque`, so a fused chain rounds where NumPy does.
"""

import numpy as np

from webtensor.graph import special
from webtensor.graph.primitive import Elementwise
from webtensor.graph.rows import (
    ComplexPart,
    Exponent,
    FromParts,
    Scaling,
    inexact,
    real_function,
)

_INTEGERS = "i32 u32 i64 u64"
_EXACT = f"{_INTEGERS} bool"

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
    complex_cost=10,
)
divide = inexact("divide", np.divide, 45, 170)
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
        "c64": "opaque_c64(pow_c64({x}, {y}))",
    },
    cost=200,
    complex_cost=640,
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
    complex_cost=80,
)
sign = Elementwise(
    "sign",
    np.sign,
    {
        "f32": "opaque(sign_f32({x}))",
        "i32": "clamp({x}, -1, 1)",
        "u32": "min({x}, 1u)",
        "i64 u64": "sign_{t}({x})",
        "c64": "opaque_c64(sign_c64({x}))",
    },
    cost=8,
    complex_cost=190,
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
    complex_cost=10,
)
sqrt = inexact("sqrt", np.sqrt, 35, 180)
reciprocal = Elementwise(
    "reciprocal",
    np.reciprocal,
    {
        "f32": "opaque(divide_f32(1.0, {x}))",
        "i32": "select(0i, {x}, magnitude_i32({x}) == 1u)",
        "u32": "u32({x} == 1u)",
        "i64": "select(ZERO_64, {x}, equal_64(abs_i64({x}), ONE_64))",
        "u64": "u64_from_bool(equal_64({x}, ONE_64))",
        "c64": "opaque_c64(reciprocal_c64({x}))",
    },
    cost=35,
    complex_cost=175,
)
maximum = Elementwise(
    "maximum",
    np.maximum,
    {
        "f32": "opaque(maximum_f32({x}, {y}))",
        "i32 u32": "max({x}, {y})",
        "i64 u64": "maximum_{t}({x}, {y})",
        "bool": "{x} | {y}",
        "c64": "maximum_c64({x}, {y})",
    },
    cost=7,
    complex_cost=25,
)
minimum = Elementwise(
    "minimum",
    np.minimum,
    {
        "f32": "opaque(minimum_f32({x}, {y}))",
        "i32 u32": "min({x}, {y})",
        "i64 u64": "minimum_{t}({x}, {y})",
        "bool": "{x} & {y}",
        "c64": "minimum_c64({x}, {y})",
    },
    cost=7,
    complex_cost=25,
)
fmax = Elementwise(
    "fmax",
    np.fmax,
    maximum.wgsl | {"f32": "opaque(fmax_f32({x}, {y}))", "c64": "fmax_c64({x}, {y})"},
    cost=10,
    complex_cost=25,
)
fmin = Elementwise(
    "fmin",
    np.fmin,
    minimum.wgsl | {"f32": "opaque(fmin_f32({x}, {y}))", "c64": "fmin_c64({x}, {y})"},
    cost=10,
    complex_cost=25,
)
fabs = Elementwise("fabs", np.fabs, {"f32": abs.wgsl["f32"]}, cost=2)
heaviside = inexact("heaviside", np.heaviside, 8)
cbrt = inexact("cbrt", np.cbrt, 100)
# These loop up to 92 times, and a software adapter bounds the iterations of an invocation. Their
# cost keeps them out of other kernels' loops.
gcd = Elementwise("gcd", np.gcd, {_INTEGERS: "gcd_{t}({x}, {y})"}, cost=2000)
lcm = Elementwise("lcm", np.lcm, {_INTEGERS: "lcm_{t}({x}, {y})"}, cost=2200)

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
    complex_cost=12,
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
    complex_cost=12,
)
less: Elementwise = Elementwise(
    "less",
    np.less,
    {"f32 c64 i64 u64": "less_{t}({x}, {y})", "i32 u32": "({x} < {y})", "bool": "!{x} & {y}"},
    cost=6,
    complex_cost=20,
)
less_equal: Elementwise = Elementwise(
    "less_equal",
    np.less_equal,
    {
        "f32 c64": "less_equal_{t}({x}, {y})",
        "i32 u32": "{x} <= {y}",
        "i64 u64": "!less_{t}({y}, {x})",
        "bool": "!{x} | {y}",
    },
    cost=6,
    complex_cost=20,
)
greater: Elementwise = Elementwise(
    "greater",
    np.greater,
    {"f32 c64 i64 u64": "less_{t}({y}, {x})", "i32 u32": "({x} > {y})", "bool": "{x} & !{y}"},
    cost=6,
    complex_cost=20,
)
greater_equal: Elementwise = Elementwise(
    "greater_equal",
    np.greater_equal,
    {
        "f32 c64": "less_equal_{t}({y}, {x})",
        "i32 u32": "{x} >= {y}",
        "i64 u64": "!less_{t}({x}, {y})",
        "bool": "{x} | !{y}",
    },
    cost=6,
    complex_cost=20,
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
rint = inexact("rint", np.rint, 8, 16)
isnan = Elementwise(
    "isnan", np.isnan, {"f32": "is_nan({x})", "c64": "is_nan_c64({x})", _EXACT: "false"}, cost=2
)
isinf = Elementwise(
    "isinf",
    np.isinf,
    {"f32": "is_infinite({x})", "c64": "is_infinite_c64({x})", _EXACT: "false"},
    cost=2,
)
isfinite = Elementwise(
    "isfinite",
    np.isfinite,
    {"f32": "is_finite({x})", "c64": "is_finite_c64({x})", _EXACT: "true"},
    cost=2,
)
signbit = Elementwise("signbit", np.signbit, {"f32": "has_sign_bit({x})"}, cost=2)
copysign = inexact("copysign", np.copysign, 4)

# The parts of numbers

real = ComplexPart("real", lambda z: z.real.copy(), {"c64": "{x}.x"}, typed_like=np.conjugate)
imag = ComplexPart("imag", lambda z: z.imag.copy(), {"c64": "{x}.y"}, typed_like=np.conjugate)
make_complex = FromParts(
    "make_complex", special.make_complex, {"f32": "vec2<f32>({x}, {y})"}, typed_like=np.hypot
)
conj = Elementwise("conj", np.conjugate, {"c64": "conj_c64({x})", f"f32 {_INTEGERS}": "{x}"})
modf_fraction = real_function("modf_fraction", lambda x: np.modf(x)[0], 12)
modf_whole = Elementwise(
    "modf_whole", np.trunc, {"f32": trunc.wgsl["f32"]}, cost=8, typed_like=np.cbrt
)
frexp_fraction = real_function("frexp_fraction", lambda x: np.frexp(x)[0], 12)
frexp_exponent = Exponent(
    "frexp_exponent",
    special.frexp_exponent,
    {"f32": "frexp_exponent({x})"},
    cost=12,
    typed_like=np.cbrt,
)
ldexp = Scaling("ldexp", np.ldexp, {"i32": "ldexp_f32({x}, {y})"}, cost=35)
nextafter = inexact("nextafter", np.nextafter, 20)
nextafter_float16 = inexact("nextafter_float16", np.nextafter, 40)
nextafter_bfloat16 = Elementwise(
    "nextafter_bfloat16",
    special.nextafter_bfloat16,
    {"f32": "nextafter_bfloat16_f32({x}, {y})"},
    cost=20,
    typed_like=np.nextafter,
)

# Exponentials and logarithms

exp = inexact("exp", np.exp, 35, 300)
exp2 = inexact("exp2", np.exp2, 30, 370)
expm1 = inexact("expm1", np.expm1, 40, 350, special.expm1)
log = inexact("log", np.log, 40, 240)
log2 = inexact("log2", np.log2, 40, 240)
log10 = inexact("log10", np.log10, 120, 240)
log1p = inexact("log1p", np.log1p, 55, 300, special.log1p)
logaddexp = inexact("logaddexp", np.logaddexp, 100)
logaddexp2 = inexact("logaddexp2", np.logaddexp2, 100)
hypot = inexact("hypot", np.hypot, 80)

# Circular and hyperbolic functions

sin = inexact("sin", np.sin, 200, 400)
cos = inexact("cos", np.cos, 200, 400)
tan = inexact("tan", np.tan, 200, 480)
asin = inexact("asin", np.arcsin, 60, 560)
acos = inexact("acos", np.arccos, 60, 560)
atan = inexact("atan", np.arctan, 30, 370)
atan2 = inexact("atan2", np.arctan2, 80)
sinh = inexact("sinh", np.sinh, 50, 400)
cosh = inexact("cosh", np.cosh, 40, 400)
tanh = inexact("tanh", np.tanh, 40, 480)
asinh = inexact("asinh", np.arcsinh, 75, 560)
acosh = inexact("acosh", np.arccosh, 100, 560)
atanh = inexact("atanh", np.arctanh, 75, 370)
deg2rad = Elementwise("deg2rad", np.deg2rad, {"f32": "opaque({x} * 0.0174532924)"}, cost=2)
rad2deg = Elementwise("rad2deg", np.rad2deg, {"f32": "opaque({x} * 57.2957764)"}, cost=2)
radians = Elementwise("radians", np.radians, deg2rad.wgsl, cost=2)
degrees = Elementwise("degrees", np.degrees, rad2deg.wgsl, cost=2)

# The error function and activations

erf = real_function("erf", special.erf, 35)
sigmoid = real_function("sigmoid", special.sigmoid, 40)
silu = real_function("silu", special.silu, 55)
gelu = real_function("gelu", special.gelu, 65)
gelu_tanh = real_function("gelu_tanh", special.gelu_tanh, 20)
