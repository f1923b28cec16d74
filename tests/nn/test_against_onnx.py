"""The cases that the `onnx` wheel generates for its Attention and RotaryEmbedding operators."""

from functools import cache
from importlib import import_module

import numpy as np
import pytest

import webtensor as wt
from webtensor import nn

pytestmark = pytest.mark.desktop

ON_THE_GPU = [
    "attention_3d_diff_heads_with_past_and_present",
    "attention_4d_gqa_causal_nonpad_decode_fp16",
    "attention_causal_boolmask_nan_robustness",
    "rotary_embedding_with_interleaved_rotary_dim",
]
#: The largest relative error of rounding a result to 16 bits.
ROUNDING = {"float16": 2**-11, "bfloat16": 2**-8}


@cache
def cases():
    """Importing an operator's module generates its cases. `collect_testcases` imports them all."""
    package = "onnx.backend.test.case.node"
    for operator in ("attention", "rotaryembedding"):
        import_module(f"{package}.{operator}")
    found = import_module(package)._NodeTestCases
    return {case.name.removeprefix("test_"): case for case in found if "_expanded" not in case.name}


def as_heads(x, heads):
    return x if x.ndim == 4 else x.reshape(*x.shape[:2], heads, -1).swapaxes(1, 2)


def like(y, x):
    return y if x.ndim == 4 else y.swapaxes(1, 2).reshape(*x.shape[:2], -1)


def attention(
    query, key, value, attn_mask=None, past_key=None, past_value=None, lengths=None, *,
    scale=None, is_causal=0, q_num_heads=None, kv_num_heads=None, softcap=None,
    left_window_size=-1, right_window_size=-1, qk_matmul_output_mode=0, softmax_precision=None,
):  # fmt: skip
    """The outputs but the last, which is the scores. The last two attributes bear on that one."""
    q, k, v = map(as_heads, (query, key, value), (q_num_heads, kv_num_heads, kv_num_heads))
    queries, past = q.shape[2], 0
    if past_key is not None:
        past = past_key.shape[2]
        kv = nn.KVCache(*k.shape[:2], past + k.shape[2], k.shape[3], v.shape[3], k.dtype)
        kv.append(past_key, past_value)
        kv.append(k, v)
        k, v = kv.keys, kv.values
    keys, mask, options = k.shape[2], True, {}
    if attn_mask is not None:
        is_bool = attn_mask.dtype == wt.bool
        padding = [(0, 0)] * (attn_mask.ndim - 1) + [(0, keys - attn_mask.shape[-1])]
        padded = wt.pad(attn_mask, padding, constant_values=False if is_bool else -np.inf)
        mask, options["bias"] = (padded, None) if is_bool else (True, padded)

    # ONNX aligns the first query with the first new key, which may be neither of our corners.
    if is_causal and (lengths is not None or past in (0, keys - queries)):
        options["causal"] = True if past or lengths is not None else "top_left"
        options["window"] = left_window_size + 1 or None
    else:
        behind = past + np.arange(queries)[:, None] - np.arange(keys)
        ahead = 0 if is_causal else right_window_size
        mask = mask & (behind <= left_window_size) if left_window_size >= 0 else mask
        mask = mask & (-behind <= ahead) if ahead >= 0 else mask
    mask = None if mask is True else mask
    y = nn.attention(
        q, k, v, scale=scale, softcap=softcap, mask=mask, kv_lengths=lengths, **options
    )
    return like(y, query), k, v


def rotary_embedding(
    data, cos, sin, position_ids=None, *, interleaved=0, rotary_embedding_dim=None, num_heads=None
):
    """The tables are random, so each token gets frequencies of its own, and each pair a length."""
    x = as_heads(data, num_heads).copy()
    cos, sin = (cos, sin) if position_ids is None else (cos[position_ids], sin[position_ids])
    width, radii = 2 * cos.shape[-1], wt.hypot(cos, sin)[:, None]
    x[..., :width] *= wt.repeat(radii, 2, -1) if interleaved else wt.tile(radii, 2)

    def turned(heads, angles):
        options = {"width": rotary_embedding_dim, "interleaved": bool(interleaved)}
        return nn.rope(heads[None, :, None], 1, frequencies=angles, **options)[0, :, 0]

    return [like(wt.vmap(wt.vmap(turned, (1, 0), 1))(x, wt.atan2(sin, cos)), data)]


def check(name):
    from onnx.helper import get_attribute_value
    from onnx.reference import ReferenceEvaluator

    model, ((inputs, outputs),) = cases()[name].model, cases()[name].data_sets
    (node,) = model.graph.node
    given = dict(zip(filter(None, node.input), inputs, strict=True))
    dtype = inputs[0].dtype.name
    wide = {n: x if x.dtype.kind in "bi" else x.astype(float) for n, x in given.items()}
    if dtype in ROUNDING:  # The wheel's results were rounded at every step, and ours only once.
        outputs = ReferenceEvaluator(model).run(None, wide)
    arrays = {n: wt.asarray(x, getattr(wt, given[n].dtype.name)) for n, x in wide.items()}
    operator = attention if node.op_type == "Attention" else rotary_embedding
    results = operator(
        *map(arrays.get, node.input), **{a.name: get_attribute_value(a) for a in node.attribute}
    )
    expected = dict(zip(filter(None, node.output), outputs, strict=True))
    for output, result in zip(node.output, results, strict=False):
        if output:
            assert (result.shape, str(result.dtype)) == (expected[output].shape, dtype), name
            tolerance = 1e-5 + ROUNDING.get(dtype, 0)
            np.testing.assert_allclose(result, expected[output], tolerance, 1e-6, err_msg=name)


def test_every_case_on_the_cpu():
    assert len(cases()) >= 101
    with wt.use("cpu"):
        for name in cases():
            check(name)


@pytest.mark.parametrize("name", ON_THE_GPU)
def test_a_spread_on_the_gpu(gpu, name):
    check(name)
