"""Attention by its definition, for NumPy or torch in float64, and seeded cases of it."""

import numpy as np

import webtensor as wt

#: Those options that have a gradient.
LEARNT = ("bias", "alibi", "sinks")
OPTIONS = ("causal", "top_left", "scale", "mask", "window", "softcap", "kv_lengths", *LEARNT)


def reference(
    xp, q, k, v, causal=False, scale=None, mask=None, bias=None, window=None, softcap=None,
    alibi=None, alibi_mode="bottom_right", sinks=None, kv_lengths=None,
):  # fmt: skip
    (batch, heads, queries, dim), keys = q.shape, k.shape[2]
    read = [head // (heads // k.shape[1]) for head in range(heads)]
    length = np.broadcast_to(keys if kv_lengths is None else kv_lengths, batch).reshape(-1, 1, 1, 1)
    i, j = np.arange(queries)[:, None], np.arange(keys)
    scores = q @ k[:, read].mT * (dim**-0.5 if scale is None else scale)
    if softcap:
        scores = softcap * xp.tanh(scores / softcap)
    if bias is not None:
        scores = scores + bias
    if alibi is not None:
        apart = {"top_left": -abs(i - j), "bottom_right": -abs(i + length - queries - j)}
        scores = scores + alibi[..., None, None] * xp.asarray(apart.get(alibi_mode, j))
    visible = (j < length) & (True if mask is None else mask)
    if causal or window:
        own = i if causal == "top_left" else i + length - queries
        visible = visible & (j <= own) & (j > own - (window or 1 << 30))
    powers = xp.exp(scores) * xp.asarray(visible)
    total = powers.sum(-1)[..., None] + (0 if sinks is None else xp.exp(sinks)[..., None, None])
    return powers / (total + (total == 0)) @ v[:, read]


def draw(batch, heads, groups, queries, keys, dim, value_dim, names=(), seed=0):
    """q, k and v, and values for the named options. float32 holds them all exactly."""
    rng = np.random.default_rng([seed, queries, keys])

    def normal(*shape):
        return rng.standard_normal(shape, np.float32).astype(np.float64)

    def some_axes():
        return [n if rng.random() < 0.7 else 1 for n in (batch, heads, queries, keys)]

    every = {
        "causal": {"causal": True},
        "top_left": {"causal": "top_left"},
        "scale": {"scale": 0.375},
        "mask": {"mask": rng.random(some_axes()) < 0.7},
        "window": {"window": int(rng.integers(1, keys + 2))},
        "softcap": {"softcap": 1.5},
        "kv_lengths": {"kv_lengths": rng.integers(keys // 3, keys + 1, batch)},
        "bias": {"bias": normal(*some_axes())},
        "alibi": {
            "alibi": np.arange(1, heads + 1) / (1 << (heads * keys // 4).bit_length()),
            "alibi_mode": ("bottom_right", "top_left", "vertical")[seed % 3],
        },
        "sinks": {"sinks": normal(heads)},
    }
    q, k = normal(batch, heads, queries, dim), normal(batch, groups, keys, dim)
    options = {key: value for name in names for key, value in every[name].items()}
    return [q, k, normal(batch, groups, keys, value_dim)], options


def some_options(seed):
    return [
        name
        for name, x in zip(OPTIONS, np.random.default_rng(seed).random(10), strict=True)
        if x < 0.4
    ]


def single(x, transposed=False):
    """In float32, perhaps as the view of an array whose tokens come before its heads."""
    if not transposed:
        return wt.asarray(x, wt.float32)
    return wt.asarray(x.swapaxes(1, 2), wt.float32).swapaxes(1, 2)


def gradients(operands, options, dtype):
    """Ours and torch's, of a seeded sum of the output, for all that has one. Ours are lazy."""
    import torch

    learnt = [name for name in LEARNT if name in options]
    values = [*operands, *(options[name] for name in learnt)]
    shape = (*operands[0].shape[:3], operands[2].shape[3])
    weights = np.random.default_rng(0).standard_normal(shape, np.float32)

    def ours(q, k, v, *others):
        return wt.nn.attention(q, k, v, **options | dict(zip(learnt, others, strict=True)))

    tensors = [torch.tensor(x, requires_grad=True) for x in values]
    theirs = reference(torch, *tensors[:3], **options | dict(zip(learnt, tensors[3:], strict=True)))
    expected = torch.autograd.grad(theirs, tensors, torch.tensor(weights).double())
    _, pullback = wt.vjp(ours, *(wt.asarray(x, dtype) for x in values))
    return list(
        zip(pullback(wt.asarray(weights, dtype)), (x.numpy() for x in expected), strict=True)
    )
