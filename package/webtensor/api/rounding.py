"""Rounding to decimals, and splitting numbers in two."""

import math
import operator
from typing import Any, TypeAlias

import numpy as np

from webtensor.api.arguments import as_node, as_operands, deliver
from webtensor.api.array import Array, value_of, wrap
from webtensor.graph import functions
from webtensor.graph.dtypes import INT64, UINT64
from webtensor.graph.elementwise import Elementwise, cast, elementwise, where
from webtensor.graph.node import Node, apply

_Outputs: TypeAlias = tuple[Array | None, Array | None]


def round(a: Any, decimals: int = 0, out: Array | None = None) -> Array:
    """Rounds to this many decimals, and halves to even."""
    x, decimals = as_node(a), operator.index(decimals)
    if x.dtype.kind in "iu":
        result = x if decimals >= 0 else _round_integers(x, -decimals)
    elif not decimals:
        result = elementwise(functions.rint, x)
    elif x.dtype.kind == "b":
        raise TypeError("round: booleans cannot be rounded to decimals")
    elif x.dtype.kind == "c":
        parts = (_round_floats(apply(p, x), decimals) for p in (functions.real, functions.imag))
        result = apply(functions.make_complex, *parts)
    else:
        result = _round_floats(x, decimals)
    return deliver("round", result, out)


def divmod(
    x1: Any, x2: Any, /, *outputs: Array | None, out: _Outputs | None = None
) -> tuple[Array, Array]:
    """`x1 // x2` and `x1 % x2`."""
    return _both("divmod", functions.floor_divide, functions.remainder, (x1, x2), outputs, out)


def modf(x: Any, /, *outputs: Array | None, out: _Outputs | None = None) -> tuple[Array, Array]:
    """The fractional and the whole parts, both with the sign of `x`."""
    return _both("modf", functions.modf_fraction, functions.modf_whole, (x,), outputs, out)


def frexp(x: Any, /, *outputs: Array | None, out: _Outputs | None = None) -> tuple[Array, Array]:
    """Fractions of magnitude in [0.5, 1) and int32 exponents: `x = fraction * 2**exponent`."""
    return _both("frexp", functions.frexp_fraction, functions.frexp_exponent, (x,), outputs, out)


def _both(
    name: str,
    first: Elementwise,
    second: Elementwise,
    args: tuple[Any, ...],
    outputs: tuple[Array | None, ...],
    out: _Outputs | None,
) -> tuple[Array, Array]:
    """Two functions of the same operands, with outputs as NumPy's ufuncs take them."""
    if len(outputs) > 2 or (out is not None and (outputs or not isinstance(out, tuple))):
        raise TypeError(f"{name}: give up to two outputs by position, or a tuple of them as out")
    if out is not None and len(out) != 2:
        raise ValueError(f"{name}: out must have two entries, not {len(out)}")
    targets, operands = out or (*outputs, None, None), as_operands(args)
    results = elementwise(first, *operands), elementwise(second, *operands)
    return deliver(name, results[0], targets[0]), deliver(name, results[1], targets[1])


def _round_floats(x: Node, decimals: int) -> Node:
    """In NumPy's steps, each rounded to the dtype, so that the two agree on near ties."""
    with np.errstate(over="ignore"):
        scale = cast(math.prod([10.0] * min(abs(decimals), 309)), x.dtype)
    there, back = (functions.multiply, functions.divide)[:: 1 if decimals > 0 else -1]
    return apply(back, apply(functions.rint, apply(there, x, scale)), scale)


def _round_integers(x: Node, zeros: int) -> Node:
    """Exactly, on magnitudes in uint64. A result that does not fit the dtype wraps around."""
    if zeros >= 20:
        return elementwise(functions.multiply, x, 0)
    unit = 10**zeros
    magnitude = apply(functions.abs, cast(x, INT64)) if x.dtype.kind == "i" else x
    units, rest = divmod(wrap(cast(magnitude, UINT64)), unit)
    rounded = value_of((units + (rest + (units & 1) > unit // 2)) * unit)
    negative = elementwise(functions.less, x, 0)
    return cast(where(negative, apply(functions.negative, rounded), rounded), x.dtype)
