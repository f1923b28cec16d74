"""Chooses the next token from logits, on their device and with nothing read back."""

import math
from typing import Any

from webtensor.api.array import Array, value_of, wrap
from webtensor.api.creation import arange
from webtensor.api.elementwise import isfinite, log
from webtensor.api.gathering import take_along_axis
from webtensor.api.selecting import where
from webtensor.api.sorting import argsort
from webtensor.graph.dtypes import INT32
from webtensor.graph.node import apply
from webtensor.graph.require import Require
from webtensor.nn.activations import softmax
from webtensor.nn.operands import floats, whole, within
from webtensor.random import Generator, variates

_USABLE = Require(ValueError, "sample: the logits hold NaN or +inf, or a row is all -inf")
#: Past these, float32 would round a temperature to 0 or infinity.
_COLDEST, _HOTTEST = 1e-30, 1e30


def check_settings(name: str, temperature: float, top_k: int | None, top_p: float | None) -> None:
    if within(name, "temperature", temperature) == math.inf:
        raise ValueError(f"{name}: temperature must be finite")
    if top_k is not None:
        whole(name, "top_k", top_k)
    if top_p is not None:
        within(name, "top_p", top_p, 1)


def sample(
    logits: Any,
    rng: Generator | None = None,
    temperature: float = 0.0,
    top_k: int | None = None,
    top_p: float | None = None,
) -> Array:
    """An int64 token for each row of [..., vocabulary]. A temperature of 0 takes the likeliest.

    As in transformers, the logits are divided by the temperature. `top_k` then keeps the k largest
    and their equals, or all if it is 0. Of those, `top_p` keeps the fewest whose share reaches p,
    and among equals the lowest tokens.
    """
    check_settings("sample", temperature, top_k, top_p)
    _, (logits,) = floats("sample", logits)
    if not logits.ndim or not logits.shape[-1]:
        raise ValueError(f"sample: logits must be [..., vocabulary], not of shape {logits.shape}")
    peak = logits.max(-1, keepdims=True)
    if temperature == 0:
        tokens = logits.argmax(-1)
    elif isinstance(rng, Generator):
        scaled = (logits - peak) / min(max(float(temperature), _COLDEST), _HOTTEST)
        top_k = top_k if top_k and top_k < logits.shape[-1] else None
        tokens = _drawn(logits, scaled, rng, top_k, None if top_p == 1 else top_p)
    else:
        raise TypeError(f"sample: rng must come from wt.random.default_rng, not {rng!r}")
    return wrap(apply(_USABLE, value_of(tokens), value_of(isfinite(peak).all())))


def _drawn(
    logits: Array, scaled: Array, rng: Generator, top_k: int | None, top_p: float | None
) -> Array:
    """Gumbel's trick. Unlike a search of running sums, it hardly depends on a device's rounding."""
    words = rng._stream.take(logits.shape, logits.device)
    scores = scaled - log(variates.exponential(words, scaled.dtype))
    if top_k is None and top_p is None:
        return scores.argmax(-1)
    order = argsort(logits, descending=True, stable=True)
    ranked, scaled, scores = (take_along_axis(x, order, -1) for x in (logits, scaled, scores))
    if top_k is not None:
        kept = ranked >= ranked[..., top_k - 1 : top_k]
        scaled, scores = where(kept, scaled, -math.inf), where(kept, scores, -math.inf)
    if top_p is not None:
        shares = softmax(scaled)
        is_first = arange(logits.shape[-1], dtype=INT32, device=logits.device) == 0
        scores = where(is_first | (shares.cumsum(-1) - shares < top_p), scores, -math.inf)
    return take_along_axis(order, scores.argmax(-1, keepdims=True), -1)[..., 0]
