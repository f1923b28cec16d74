"""Sums, products, quotients and roots."""

import numpy as np

from webtensor.graph.elementwise import Elementwise
from webtensor.graph.functions.parts import rint
from webtensor.graph.rows import INTEGERS, inexact, unchanged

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
    derivative=(unchanged, unchanged),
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
    derivative=(unchanged, lambda g: -g),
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
    derivative=(lambda g, y: g * y, lambda g, x: g * x),
)
divide = inexact(
    "divide", np.divide, 45, 170, derivative=(lambda g, y: g / y, lambda g, y, out: -g * (out / y))
)
floor_divide = Elementwise(
    "floor_divide",
    np.floor_divide,
    {"f32": "opaque(floor_divide_f32({x}, {y}))", INTEGERS: "floor_divide_{t}({x}, {y})"},
    cost=200,
    derivative=[None, None],
)
remainder = Elementwise(
    "remainder",
    np.remainder,
    {"f32": "opaque(remainder_f32({x}, {y}))", INTEGERS: "remainder_{t}({x}, {y})"},
    cost=160,
    derivative=(unchanged, lambda g, x, y: -g * floor_divide(x, y)),
)
fmod = Elementwise(
    "fmod",
    np.fmod,
    {"f32 i32 i64": "fmod_{t}({x}, {y})", "u32 u64": "remainder_{t}({x}, {y})"},
    cost=160,
    derivative=(unchanged, lambda g, x, y, out: g * rint((out - x) / y)),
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
    derivative=lambda g: -g,
)
positive = Elementwise(
    "positive", np.positive, {f"f32 c64 {INTEGERS}": "{x}"}, derivative=unchanged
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
    derivative=lambda g, x: g * (x + x),
)
sqrt = inexact("sqrt", np.sqrt, 35, 180, derivative=lambda g, out: g / (out + out))
cbrt = inexact("cbrt", np.cbrt, 100, derivative=lambda g, out: g / (3 * out * out))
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
    derivative=lambda g, out: -g * out * out,
)
# These loop up to 92 times, and a software adapter bounds the iterations of an invocation. Their
# cost keeps them out of other kernels' loops.
gcd = Elementwise("gcd", np.gcd, {INTEGERS: "gcd_{t}({x}, {y})"}, cost=2000)
lcm = Elementwise("lcm", np.lcm, {INTEGERS: "lcm_{t}({x}, {y})"}, cost=2200)
