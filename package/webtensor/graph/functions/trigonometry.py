"""Circular and hyperbolic functions."""

import numpy as np

from webtensor.graph import simd, special
from webtensor.graph.elementwise import Elementwise
from webtensor.graph.functions.arithmetic import sqrt
from webtensor.graph.functions.piecewise import divisor
from webtensor.graph.node import Node
from webtensor.graph.rows import inexact, real_function


def _one_minus_square(x: Node) -> Node:
    """In factors, which do not cancel near 1."""
    return (1 - x) * (1 + x)


def _tanh_slope(x: Node) -> Node:
    return _one_minus_square(tanh(x)) if x.dtype.kind == "c" else sech_squared(x)


def _over_squares(x: Node, y: Node) -> Node:
    """x / (x**2 + y**2), without the squares, which overflow."""
    length = divisor(hypot(x, y))
    return x / length / length


hypot = inexact(
    "hypot",
    np.hypot,
    80,
    derivative=(lambda g, x, out: g * (x / divisor(out)), lambda g, y, out: g * (y / divisor(out))),
)
sin = inexact("sin", np.sin, 200, 400, derivative=lambda g, x: g * cos(x))
cos: Elementwise = inexact("cos", np.cos, 200, 400, derivative=lambda g, x: -g * sin(x))
tan = inexact("tan", np.tan, 200, 480, derivative=lambda g, out: g * (1 + out * out))
asin = inexact("asin", np.arcsin, 60, 560, derivative=lambda g, x: g / sqrt(_one_minus_square(x)))
acos = inexact("acos", np.arccos, 60, 560, derivative=lambda g, x: -g / sqrt(_one_minus_square(x)))
atan = inexact("atan", np.arctan, 30, 370, derivative=lambda g, x: g / (1 + x * x))
atan2 = inexact(
    "atan2",
    np.arctan2,
    80,
    derivative=(lambda g, x, y: g * _over_squares(y, x), lambda g, x, y: -g * _over_squares(x, y)),
)
sinh = inexact("sinh", np.sinh, 50, 400, derivative=lambda g, x: g * cosh(x))
cosh: Elementwise = inexact("cosh", np.cosh, 40, 400, derivative=lambda g, x: g * sinh(x))
tanh: Elementwise = inexact(
    "tanh", np.tanh, 40, 480, simd.tanh, derivative=lambda g, x: g * _tanh_slope(x)
)
sech_squared = real_function(
    "sech_squared", special.sech_squared, 40, derivative=lambda g, x, out: g * (-2 * out * tanh(x))
)
asinh = inexact(
    "asinh",
    np.arcsinh,
    75,
    560,
    derivative=lambda g, x: g / (sqrt(1 + x * x) if x.dtype.kind == "c" else hypot(x, 1)),
)
acosh = inexact(
    "acosh", np.arccosh, 100, 560, derivative=lambda g, x: g / (sqrt(x - 1) * sqrt(x + 1))
)
atanh = inexact("atanh", np.arctanh, 75, 370, derivative=lambda g, x: g / _one_minus_square(x))
deg2rad: Elementwise = Elementwise(
    "deg2rad",
    np.deg2rad,
    {"f32": "opaque({x} * 0.0174532924)"},
    cost=2,
    derivative=lambda g: deg2rad(g),
)
rad2deg: Elementwise = Elementwise(
    "rad2deg",
    np.rad2deg,
    {"f32": "opaque({x} * 57.2957764)"},
    cost=2,
    derivative=lambda g: rad2deg(g),
)
radians = Elementwise("radians", np.radians, deg2rad.wgsl, cost=2, derivative=lambda g: deg2rad(g))
degrees = Elementwise("degrees", np.degrees, rad2deg.wgsl, cost=2, derivative=lambda g: rad2deg(g))
