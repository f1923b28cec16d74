"""Rounding, and taking numbers apart and putting them together."""

import numpy as np

from webtensor.graph import special
from webtensor.graph.elementwise import Elementwise, where
from webtensor.graph.functions.logic import not_equal
from webtensor.graph.node import Node, apply
from webtensor.graph.rows import (
    EXACT,
    INTEGERS,
    ComplexPart,
    Exponent,
    FromParts,
    Scaling,
    inexact,
    real_function,
    unchanged,
)

# Rounding

floor = Elementwise(
    "floor",
    np.floor,
    {"f32": "opaque(whole_number(floor({x}), {x}))", EXACT: "{x}"},
    cost=8,
    derivative=[None],
)
ceil = Elementwise(
    "ceil",
    np.ceil,
    {"f32": "opaque(whole_number(ceil({x}), {x}))", EXACT: "{x}"},
    cost=8,
    derivative=[None],
)
trunc = Elementwise(
    "trunc",
    np.trunc,
    {"f32": "opaque(whole_number(trunc({x}), {x}))", EXACT: "{x}"},
    cost=8,
    derivative=[None],
)
rint = inexact("rint", np.rint, 8, 16, derivative=[None])

# The parts of complex numbers. A real `g` is turned without a product, which would meet 0 * inf.


def _by_i(g: Node) -> Node:
    return -imag(g) if g.dtype.kind == "c" else make_complex(0, g)


def _by_minus_i(g: Node) -> Node:
    return imag(g) if g.dtype.kind == "c" else make_complex(0, -g)


real = ComplexPart(
    "real", lambda z: z.real.copy(), {"c64": "{x}.x"}, typed_like=np.conjugate, derivative=unchanged
)
imag = ComplexPart(
    "imag",
    lambda z: z.imag.copy(),
    {"c64": "{x}.y"},
    typed_like=np.conjugate,
    derivative=_by_minus_i,
)
make_complex = FromParts(
    "make_complex",
    special.make_complex,
    {"f32": "vec2<f32>({x}, {y})"},
    typed_like=np.hypot,
    derivative=(unchanged, _by_i),
)
conj: Elementwise = Elementwise(
    "conj",
    np.conjugate,
    {"c64": "conj_c64({x})", f"f32 {INTEGERS}": "{x}"},
    derivative=lambda g: conj(g),
)

# The parts of floats

_NEIGHBOUR = (lambda g, x, y: where(not_equal(x, y), g, 0), None)

modf_fraction = real_function("modf_fraction", lambda x: np.modf(x)[0], 12, derivative=unchanged)
modf_whole = Elementwise(
    "modf_whole",
    np.trunc,
    {"f32": trunc.wgsl["f32"]},
    cost=8,
    typed_like=np.cbrt,
    derivative=[None],
)
frexp_fraction = real_function(
    "frexp_fraction",
    lambda x: np.frexp(x)[0],
    12,
    derivative=lambda g, x: apply(ldexp, g, -frexp_exponent(x)),
)
frexp_exponent: Elementwise = Exponent(
    "frexp_exponent",
    special.frexp_exponent,
    {"f32": "frexp_exponent({x})"},
    cost=12,
    typed_like=np.cbrt,
)
ldexp: Elementwise = Scaling(
    "ldexp",
    np.ldexp,
    {"i32": "ldexp_f32({x}, {y})"},
    cost=35,
    derivative=(lambda g, y: apply(ldexp, g, y), None),
)
nextafter = inexact("nextafter", np.nextafter, 20, derivative=_NEIGHBOUR)
nextafter_float16 = inexact("nextafter_float16", np.nextafter, 40, derivative=_NEIGHBOUR)
nextafter_bfloat16 = Elementwise(
    "nextafter_bfloat16",
    special.nextafter_bfloat16,
    {"f32": "nextafter_bfloat16_f32({x}, {y})"},
    cost=20,
    typed_like=np.nextafter,
    derivative=_NEIGHBOUR,
)
