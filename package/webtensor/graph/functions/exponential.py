"""Powers, exponentials and logarithms."""

import math

import numpy as np

from webtensor.graph import simd, special
from webtensor.graph.elementwise import Elementwise, where
from webtensor.graph.functions.arithmetic import reciprocal
from webtensor.graph.functions.logic import equal, isfinite, isinf, logical_not
from webtensor.graph.functions.trigonometry import sech_squared
from webtensor.graph.node import Node
from webtensor.graph.rows import inexact, real_function

_LN_2 = math.log(2)


def _by_base(g: Node, x: Node, y: Node) -> Node:
    # x**0 is flat even where 1 / x is not finite.
    flat = equal(y, 0) & logical_not(isfinite(reciprocal(x)))
    return g * (y * pow(x, where(flat, 0, y - 1)))


def _by_exponent(g: Node, x: Node, y: Node, out: Node) -> Node:
    return g * (out * log(where(equal(x, 0) & (y >= 0), 1, x)))


def _lead(x: Node, y: Node) -> Node:
    """x - y, where equal infinities tie."""
    return where(isinf(x) & equal(x, y), 0, x - y)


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
    derivative=(_by_base, _by_exponent),
)
exp = inexact("exp", np.exp, 35, 300, simd.exp, derivative=lambda g, out: g * out)
exp2 = inexact("exp2", np.exp2, 30, 370, derivative=lambda g, out: g * (out * _LN_2))
expm1 = inexact("expm1", np.expm1, 40, 350, special.expm1, derivative=lambda g, x: g * exp(x))
log = inexact("log", np.log, 40, 240, derivative=lambda g, x: g / x)
log2 = inexact("log2", np.log2, 40, 240, derivative=lambda g, x: g / (x * _LN_2))
log10 = inexact("log10", np.log10, 120, 240, derivative=lambda g, x: g * math.log10(math.e) / x)
log1p = inexact("log1p", np.log1p, 55, 300, special.log1p, derivative=lambda g, x: g / (1 + x))
logaddexp = inexact(
    "logaddexp",
    np.logaddexp,
    100,
    derivative=(lambda g, x, y: g * sigmoid(_lead(x, y)), lambda g, x, y: g * sigmoid(_lead(y, x))),
)
logaddexp2 = inexact(
    "logaddexp2",
    np.logaddexp2,
    100,
    derivative=(
        lambda g, x, y: g * sigmoid(_lead(x, y) * _LN_2),
        lambda g, x, y: g * sigmoid(_lead(y, x) * _LN_2),
    ),
)
sigmoid: Elementwise = real_function(
    "sigmoid", special.sigmoid, 40, derivative=lambda g, x: g * (0.25 * sech_squared(0.5 * x))
)
