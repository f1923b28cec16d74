"""The error function and activations.

An activation's slope is a row too: it takes one exponential, and rounds once in 16 bits.
"""

import math

import numpy as np

from webtensor.graph import special
from webtensor.graph.elementwise import Elementwise, where
from webtensor.graph.functions.exponential import exp
from webtensor.graph.functions.piecewise import maximum, minimum
from webtensor.graph.functions.trigonometry import sech_squared, tanh
from webtensor.graph.node import Node
from webtensor.graph.rows import real_function


def _within(x: Node, bound: float) -> Node:
    """Past the bound a second derivative is 0, and its factors would meet as 0 * inf."""
    return minimum(maximum(x, -bound), bound)


def _silu_curvature(x: Node) -> Node:
    half = 0.5 * _within(x, 800)
    return 0.5 * sech_squared(half) * (1 - half * tanh(half))


def _gelu_curvature(x: Node) -> Node:
    x = _within(x, 40)
    return exp(-0.5 * x * x) * (2 - x * x) / math.sqrt(2 * math.pi)


def _gelu_tanh_curvature(x: Node) -> Node:
    """Of x * (1 + tanh(u)) / 2."""
    x, scale = _within(x, 25), special.GELU_SCALE / 2
    bend = scale * special.GELU_CUBIC * x * x
    u, slope = x * (scale + bend), scale + 3 * bend
    density = sech_squared(u)
    return density * (slope + 3 * bend) - density * slope * slope * x * tanh(u)


erf = real_function(
    "erf", special.erf, 35, derivative=lambda g, x: g * (exp(-x * x) * (2 / math.sqrt(math.pi)))
)
relu = Elementwise(
    "relu",
    lambda x, out=None: np.maximum(x, x.dtype.type(0), out=out),
    {"f32": "opaque(maximum_f32({x}, 0.0))"},
    cost=4,
    typed_like=np.positive,
    derivative=lambda g, out: where(out <= 0, 0, g),
)
silu_slope = real_function(
    "silu_slope", special.silu_slope, 45, derivative=lambda g, x: g * _silu_curvature(x)
)
silu = real_function("silu", special.silu, 55, derivative=lambda g, x: g * silu_slope(x))
gelu_slope = real_function(
    "gelu_slope", special.gelu_slope, 65, derivative=lambda g, x: g * _gelu_curvature(x)
)
gelu = real_function("gelu", special.gelu, 65, derivative=lambda g, x: g * gelu_slope(x))
gelu_tanh_slope = real_function(
    "gelu_tanh_slope",
    special.gelu_tanh_slope,
    25,
    derivative=lambda g, x: g * _gelu_tanh_curvature(x),
)
gelu_tanh = real_function(
    "gelu_tanh", special.gelu_tanh, 20, derivative=lambda g, x: g * gelu_tanh_slope(x)
)
