"""How attention learns where tokens are: rotary embeddings and ALiBi."""

import math
from numbers import Real
from typing import Any

import numpy as np

from webtensor.api.array import Array, value_of, wrap
from webtensor.api.creation import arange, asarray
from webtensor.api.operands import as_arrays
from webtensor.api.selecting import where
from webtensor.graph import rotation
from webtensor.graph.dtypes import FLOAT32, INT32, INT64, UINT64, HostArray
from webtensor.graph.movement import Gather, flipped
from webtensor.graph.node import apply
from webtensor.nn.operands import floats, whole, within


def rope(
    x: Any,
    positions: Any,
    *,
    base: float = 10000.0,
    frequencies: Any = None,
    width: int | None = None,
    interleaved: bool = False,
    scale: float = 1.0,
) -> Array:
    """Turns pair i of each token of x, [batch, heads, tokens, dim], by position * frequencies[i].

    `positions` is [tokens], [batch, tokens], or the first token's. The first `width` elements are
    turned and multiplied by `scale`. Pair i is elements i and i + width / 2, or if `interleaved`,
    2i and 2i + 1. The frequencies default to base ** (-2i / width).
    """
    dtype, (x,) = floats("rope", x)
    if x.ndim != 4:
        raise ValueError(f"rope: x must be [batch, heads, tokens, dim], not of shape {x.shape}")
    dim = x.shape[-1]
    width = dim if width is None else whole("rope", "width", width)
    if width % 2 or width > dim:
        raise ValueError(f"rope: the width to turn must be even and at most {dim}, not {width}")
    if not isinstance(scale, Real) or not math.isfinite(scale):
        raise ValueError(f"rope: scale must be a finite number, not {scale!r}")
    positions = _positions(positions, x)
    rates = _frequencies(base, frequencies, width)
    if not x.size or not width:
        return x.astype(dtype)

    # A pair (a, b) becomes (a cos - b sin, b cos + a sin).
    half = width // 2
    pairs, axis = ((half, 2), -1) if interleaved else ((2, half), -2)
    if width == dim:
        own = x.reshape(*x.shape[:-1], *pairs)
        partners = wrap(flipped(value_of(own), own.ndim + axis))
        is_first = arange(2, dtype=INT32, device=x.device) == 0
        rates, is_first = (rates[:, None], is_first) if interleaved else (rates, is_first[:, None])
        partners = where(is_first, -partners, partners)
        turned = _turned(own, partners, positions[..., None, None], rates, scale)
        return turned.astype(dtype, copy=False).reshape(x.shape)

    # No view pairs up only part of a row.
    wrapped = np.arange(dim, dtype=INT32) % width
    others = asarray(np.flip(wrapped[:width].reshape(pairs), axis).ravel()[wrapped], device="auto")
    places = arange(dim, dtype=INT32, device=x.device)
    partners = wrap(apply(Gather(3), value_of(x), value_of(others)))
    partners = where(places < others, -partners, partners)
    rates = rates[wrapped // 2 if interleaved else wrapped % half]
    turned = _turned(x, partners, positions[..., None], rates, scale)
    return where(places < width, turned, x).astype(dtype, copy=False)


def alibi_slopes(n: int) -> Array:
    """The slopes of ALiBi for n heads. Past a power of two, they fall between the earlier ones."""
    n = whole("alibi_slopes", "n", n)
    power = 1 << max(n.bit_length() - 1, 0)
    exponents = np.concatenate([8 * np.arange(1, power + 1), 4 * np.arange(1, 2 * power, 2)])
    return asarray(np.exp2(-exponents[:n] / power), FLOAT32)


def alibi_bias(slopes: Any, rows: int, cols: int, mode: str = "bottom_right") -> Array:
    """What ALiBi adds to the score of query i and key j, as [heads, rows, cols].

    "vertical" is slope * j, "top_left" is -slope * |i - j|, and "bottom_right" is
    -slope * |i + cols - rows - j|.
    """
    if mode not in ("vertical", "top_left", "bottom_right"):
        raise ValueError(
            f"alibi_bias: mode must be 'vertical', 'top_left' or 'bottom_right', not {mode!r}"
        )
    dtype, (slopes,) = floats("alibi_bias", slopes)
    if slopes.ndim != 1:
        raise ValueError(f"alibi_bias: slopes must be [heads], not of shape {slopes.shape}")
    rows, cols = whole("alibi_bias", "rows", rows), whole("alibi_bias", "cols", cols)
    i, j = (arange(n, dtype=INT32, device=slopes.device) for n in (rows, cols))
    if mode == "vertical":
        steps = 0 * i[:, None] + j
    else:
        steps = -abs(i[:, None] + (cols - rows if mode == "bottom_right" else 0) - j)
    bias: Array = slopes[:, None, None] * steps.astype(slopes.dtype)
    return bias.astype(dtype, copy=False)


def _positions(given: Any, x: Array) -> Array:
    """Shaped to broadcast over [batch, heads, tokens]."""
    batch, _, tokens, _ = x.shape
    _, positions = as_arrays(x, given)
    if positions.dtype.kind not in "iuf":
        raise TypeError(f"rope: positions must be real numbers, not {positions.dtype}")
    if not positions.ndim:
        start = positions.astype(x.dtype if positions.dtype.kind == "f" else INT64, copy=False)
        return start + arange(tokens, dtype=start.dtype, device=x.device) if tokens != 1 else start
    if positions.shape not in ((tokens,), (1, tokens), (batch, tokens)):
        raise ValueError(
            f"rope: for x of shape {x.shape}, positions must be one start, or of shape "
            f"{(tokens,)} or {(batch, tokens)}, not {positions.shape}"
        )
    return positions[..., None, :]


def _frequencies(base: float, given: Any, width: int) -> Any:
    """An Array stays one, so that transforms can follow it. Anything else keeps 53 bits."""
    if not 0 < within("rope", "base", base) < math.inf:
        raise ValueError(f"rope: base must be positive and finite, not {base}")
    if given is None:
        return float(base) ** (-np.arange(0, width, 2) / width)
    if base != 10000.0:
        raise ValueError("rope: give base or frequencies, not both")
    rates = given if isinstance(given, Array) else np.asarray(given)
    if rates.dtype.kind not in "iuf":
        raise TypeError(f"rope: frequencies must be real numbers, not {rates.dtype}")
    if rates.shape != (width // 2,):
        raise ValueError(
            f"rope: a width of {width} takes frequencies of shape {(width // 2,)}, "
            f"not {rates.shape}"
        )
    if isinstance(rates, Array):
        return floats("rope", rates)[1][0]
    if not np.isfinite(rates).all():
        raise ValueError("rope: frequencies must be finite")
    return rates.astype(np.float64)


def _turned(own: Array, partners: Array, positions: Array, rates: Any, scale: float) -> Array:
    if isinstance(rates, Array) or positions.dtype.kind == "f":
        rates = asarray(rates, own.dtype, device=None if isinstance(rates, Array) else "auto")
        op, angles = rotation.by_radians, positions.astype(own.dtype, copy=False) * rates
    else:
        # Whole turns overflow and vanish, so a far position loses no precision.
        op, angles = rotation.by_turns, positions.astype(UINT64) * _in_turns(rates)
    turned = wrap(apply(op, value_of(angles), value_of(own), value_of(partners)))
    return turned if scale == 1 else turned * float(scale)


def _in_turns(radians: HostArray) -> HostArray:
    """In units of 2**-64 turns, modulo a turn."""
    turns = radians / (2 * np.pi)
    halved = np.ldexp(turns - np.rint(turns), 63).astype(INT64)  # Half a turn would not fit.
    return np.asarray(halved.astype(UINT64) * 2)
