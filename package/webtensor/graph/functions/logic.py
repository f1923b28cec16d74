"""Comparison, classification, logic and bits: the rows that have nothing to differentiate."""

import numpy as np

from webtensor.graph.elementwise import Elementwise
from webtensor.graph.rows import EXACT, INTEGERS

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

# Classification

isnan = Elementwise(
    "isnan", np.isnan, {"f32": "is_nan({x})", "c64": "is_nan_c64({x})", EXACT: "false"}, cost=2
)
isinf = Elementwise(
    "isinf",
    np.isinf,
    {"f32": "is_infinite({x})", "c64": "is_infinite_c64({x})", EXACT: "false"},
    cost=2,
)
isfinite = Elementwise(
    "isfinite",
    np.isfinite,
    {"f32": "is_finite({x})", "c64": "is_finite_c64({x})", EXACT: "true"},
    cost=2,
)
signbit = Elementwise("signbit", np.signbit, {"f32": "has_sign_bit({x})"}, cost=2)

# Logic and bits

logical_and = Elementwise("logical_and", np.logical_and, {"bool": "{x} & {y}"})
logical_or = Elementwise("logical_or", np.logical_or, {"bool": "{x} | {y}"})
logical_xor = Elementwise("logical_xor", np.logical_xor, {"bool": "{x} != {y}"})
logical_not = Elementwise("logical_not", np.logical_not, {"bool": "!{x}"})
bitwise_and = Elementwise("bitwise_and", np.bitwise_and, {EXACT: "{x} & {y}"})
bitwise_or = Elementwise("bitwise_or", np.bitwise_or, {EXACT: "{x} | {y}"})
bitwise_xor = Elementwise(
    "bitwise_xor", np.bitwise_xor, {INTEGERS: "{x} ^ {y}", "bool": "{x} != {y}"}
)
bitwise_invert = Elementwise("bitwise_invert", np.invert, {INTEGERS: "~{x}", "bool": "!{x}"})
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
