"""Scaled dot-product attention."""

from math import inf, isfinite
from numbers import Real
from typing import Any

import numpy as np

from webtensor.api.arguments import as_nodes
from webtensor.api.array import Array, value_of, wrap
from webtensor.api.operands import ensure, inexact, working
from webtensor.graph.attention import Attention, Operands, Role, Rules
from webtensor.graph.dtypes import BOOL, DType, promote
from webtensor.graph.elementwise import cast
from webtensor.graph.movement import constant, reshaped
from webtensor.graph.node import Node, common_device
from webtensor.graph.view import Shape, broadcasts_to
from webtensor.nn.operands import whole

#: Past this, float32 cannot tell positions apart.
_MOST_TOKENS = 1 << 24
_ALIBI_MODES = ("bottom_right", "top_left", "vertical")


def attention(
    q: Any,
    k: Any,
    v: Any,
    *,
    causal: bool | str = False,
    scale: float | None = None,
    mask: Any = None,
    bias: Any = None,
    window: int | None = None,
    softcap: float | None = None,
    alibi: Any = None,
    alibi_mode: str = "bottom_right",
    sinks: Any = None,
    kv_lengths: Any = None,
) -> Array:
    """softmax(q @ k.mT * scale) @ v on (batch, heads, tokens, dim), without storing the scores.

    k and v may have fewer heads, each shared by a run of q's. A score is scaled, by 1 / sqrt(dim)
    unless told, limited by `softcap`, given its `bias` and ALiBi, and then masked. True in `mask`
    means attend, and a query that sees no key gives zeros.

    `causal=True` aligns the last query with the last key, and "top_left" the first with the first.
    `window` keeps that many keys, ending with the current one. `alibi` has a slope for each head,
    and `sinks` a score that adds only to the denominator. Keys from `kv_lengths` on do not count.
    """
    options = {"mask": mask, "bias": bias, "slopes": alibi, "sinks": sinks, "lengths": kv_lengths}
    options = {name: value for name, value in options.items() if value is not None}
    q, k, v, *others = as_nodes([q, k, v, *map(_unrepeated, options.values())])
    _check_shapes(q.shape, k.shape, v.shape)
    dtype = inexact(promote(q.dtype, k.dtype, v.dtype))
    if dtype.kind == "c":
        raise TypeError(f"attention: expected real numbers, got {dtype}")
    rules = _rules(q.shape[3], causal, scale, window, softcap, alibi_mode)
    scores, wide = (*q.shape[:3], k.shape[2]), working(dtype)
    extras = {
        name: _extra(name, node, getattr(options[name], "shape", node.shape), scores, wide)
        for name, node in zip(options, others, strict=True)
    }

    device = common_device(common_device(q.device, k.device), v.device)
    if 0 in scores or not v.size:
        return wrap(constant((*scores[:3], v.shape[3]), np.zeros(()), device, dtype))
    if not q.size:
        q, k = (constant((*x.shape[:3], 1), np.zeros(()), device, dtype) for x in (q, k))
    operands = Operands(_floats(q, wide), _floats(k, wide), _floats(v, wide), **extras)
    return wrap(cast(Attention.of(Role.OUTPUT, rules, operands), dtype)).swapaxes(1, 2)


def _check_shapes(q: Shape, k: Shape, v: Shape) -> None:
    if any(len(shape) != 4 for shape in (q, k, v)):
        problem = "each must be (batch, heads, tokens, dim)"
    elif k[:3] != v[:3]:
        problem = "k and v must have the same batch, heads and tokens"
    elif q[0] != k[0]:
        problem = "their batches differ"
    elif q[3] != k[3]:
        problem = "q and k must have the same dim"
    elif q[1] % k[1] if k[1] else q[1]:
        problem = f"q's {q[1]} heads are not a multiple of k's {k[1]}"
    elif max(q[2], k[2]) > _MOST_TOKENS:
        problem = f"the limit is {_MOST_TOKENS:,} tokens"
    else:
        return
    raise ValueError(f"attention: q, k and v have shapes {q}, {k} and {v}, but {problem}")


def _rules(dim: int, causal: Any, scale: Any, window: Any, softcap: Any, alibi_mode: Any) -> Rules:
    if isinstance(causal, bool | np.bool_):
        causal = "bottom_right" if causal or window is not None else None
    elif not isinstance(causal, str) or causal not in ("bottom_right", "top_left"):
        raise ValueError(
            f"attention: causal must be True, False, 'bottom_right' or 'top_left', not {causal!r}"
        )
    if not isinstance(alibi_mode, str) or alibi_mode not in _ALIBI_MODES:
        raise ValueError(f"attention: alibi_mode must be one of {_ALIBI_MODES}, not {alibi_mode!r}")
    if window is not None:
        window = min(whole("attention", "window", window, 1), _MOST_TOKENS)
    scale = max(dim, 1) ** -0.5 if scale is None else _number("scale", scale)
    softcap = None if softcap is None else _number("softcap", softcap, above=0)
    return Rules(scale, softcap, causal, window, alibi_mode)


def _number(what: str, value: Any, above: float = -inf) -> float:
    if not isinstance(value, Real):
        raise TypeError(f"attention: {what} must be a number, not {type(value).__name__}")
    if not (isfinite(value) and float(value) > above):
        wanted = "finite" if above == -inf else f"finite and above {above}"
        raise ValueError(f"attention: {what} must be {wanted}, not {value}")
    return float(value)


def _unrepeated(x: Any) -> Any:
    """Undoes `broadcast_to`, whose result would count as being as large as the scores."""
    if not isinstance(x, Array | np.ndarray) or not x.size:
        return x
    strides = x._view.strides if isinstance(x, Array) else x.strides
    if all(stride or length == 1 for stride, length in zip(strides, x.shape, strict=True)):
        return x
    return x[tuple(slice(None if stride else 1) for stride in strides)]


def _floats(x: Node, wide: DType) -> Node:
    """Beside float32, 16 bits stay as they are: kernels widen them as they load."""
    return (
        x
        if wide.itemsize == 4 and working(x.dtype) != x.dtype == inexact(x.dtype)
        else cast(x, wide)
    )


def _extra(name: str, x: Node, given: Shape, scores: Shape, wide: DType) -> Node:
    """An optional operand with four axes, in the dtype that the primitive takes."""
    what = {"slopes": "alibi", "lengths": "kv_lengths"}.get(name, name)
    rank = {"mask": 4, "bias": 4, "lengths": 1}.get(name, 2)
    if not broadcasts_to(given, scores[:rank]):
        axes = ", ".join(("batch", "heads", "queries", "keys")[:rank])
        raise ValueError(
            f"attention: {what} of shape {given} does not broadcast to ({axes}) = {scores[:rank]}"
        )
    if name == "lengths":
        x = _lengths(x, scores[3])
    elif name == "mask" and x.dtype != BOOL:
        raise TypeError(
            f"attention: mask must be bool, not {x.dtype}; pass numbers to add as bias, "
            "and ones and zeros as mask != 0"
        )
    elif name != "mask" and x.dtype.kind in "bc":
        hint = "; pass booleans as mask" if name == "bias" and x.dtype == BOOL else ""
        raise TypeError(f"attention: {what} must be real numbers, not {x.dtype}{hint}")
    x = reshaped(x, (*(1,) * (rank - x.ndim), *x.shape, *(1,) * (4 - rank)))
    return x if name == "mask" else _floats(x, wide) if name == "bias" else cast(x, wide)


def _lengths(x: Node, keys: int) -> Node:
    if x.dtype.kind not in "iu" and x.size:
        raise TypeError(f"attention: kv_lengths must be integers, not {x.dtype}")
    if x.abstract:  # Checking would add dispatches to every layer of a replayed decode step.
        return x
    error = ValueError(f"attention: kv_lengths must be from 0 to the {keys} keys")
    return value_of(ensure(wrap(x), lambda n: (n >= 0) & (n <= keys), error))
