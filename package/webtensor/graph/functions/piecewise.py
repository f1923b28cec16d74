"""Signs, magnitudes and extremes. At a kink, each derivative is the one that PyTorch takes."""

import math

import numpy as np

from webtensor.graph.elementwise import Derivative, Elementwise, where
from webtensor.graph.functions.logic import equal, greater_equal, isnan, less_equal
from webtensor.graph.functions.parts import conj, imag
from webtensor.graph.node import Node
from webtensor.graph.primitive import Pullbacks, Tangents
from webtensor.graph.rows import inexact


class _Sign(Elementwise):
    """The sign of a complex number only turns, so its derivative is no complex product."""

    def pushforward(self, tangents: Tangents, result: Node, *operands: Node) -> Node | None:
        (x,), (t,) = operands, tangents
        if x.dtype.kind != "c" or t is None:
            return None
        return 1j * result * (imag(t * conj(result)) / divisor(abs(x)))

    def pullbacks(self, result: Node, *operands: Node) -> Pullbacks:
        (x,) = operands
        if x.dtype.kind != "c":
            return [None]
        return [lambda g: 1j * conj(result) * (imag(g * result) / divisor(abs(x)))]


def divisor(length: Node) -> Node:
    """A length to divide by, such that the quotient is 0 where the length is."""
    return where(equal(length, 0), math.inf, length)


def _by_magnitude(g: Node, x: Node) -> Node:
    return g * (conj(sign(x)) if x.dtype.kind == "c" else sign(x))


def _share(g: Node, x: Node, y: Node) -> Node:
    """What falls to `x` in a maximum: half at a tie, and all beside a NaN."""
    return where(x < y, 0, where(equal(x, y), g * 0.5, g))


def _choice(beats: Elementwise) -> Derivative:
    """All falls to the operand that is chosen, which at a tie is the first."""
    return (
        lambda g, x, y: where(beats(x, y) | isnan(y), g, 0),
        lambda g, x, y: where(beats(x, y) | isnan(y), 0, g),
    )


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
    derivative=_by_magnitude,
)
fabs = Elementwise("fabs", np.fabs, {"f32": abs.wgsl["f32"]}, cost=2, derivative=_by_magnitude)
sign = _Sign(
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
    derivative=[None],
)
copysign = inexact(
    "copysign", np.copysign, 4, derivative=(lambda g, x, out: g * (sign(x) * sign(out)), None)
)
heaviside = inexact(
    "heaviside", np.heaviside, 8, derivative=(None, lambda g, x: where(equal(x, 0), g, 0))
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
    derivative=(lambda g, x, y: _share(g, x, y), lambda g, x, y: _share(g, y, x)),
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
    derivative=(lambda g, x, y: _share(g, y, x), lambda g, x, y: _share(g, x, y)),
)
fmax = Elementwise(
    "fmax",
    np.fmax,
    maximum.wgsl | {"f32": "opaque(fmax_f32({x}, {y}))", "c64": "fmax_c64({x}, {y})"},
    cost=10,
    complex_cost=25,
    derivative=_choice(greater_equal),
)
fmin = Elementwise(
    "fmin",
    np.fmin,
    minimum.wgsl | {"f32": "opaque(fmin_f32({x}, {y}))", "c64": "fmin_c64({x}, {y})"},
    cost=10,
    complex_cost=25,
    derivative=_choice(less_equal),
)
