"""Attention, RoPE and the cache together, against ONNX Runtime's GroupQueryAttention on the CPU."""

from itertools import product

import numpy as np
import pytest

import webtensor as wt
from tests.checks import assert_close
from webtensor import nn

pytestmark = pytest.mark.desktop

HEADS, DIM, CAPACITY = 6, 32, 48
INPUTS = [
    "query", "key", "value", "past_key", "past_value", "seqlens_k", "total_sequence_length",
    "cos_cache", "sin_cache", "position_ids", "attention_bias", "head_sink",
]  # fmt: skip
OUTPUTS = ["output", "present_key", "present_value"]
OPTIONS = {
    "rotary": [None, {}, {"interleaved": True}, {"width": 16}],
    "window": [None, 5],
    "softcap": [None, 1.5],
    "sinks": [False, True],
    "bias": [False, True],
}


@pytest.fixture(autouse=True)
def without_telemetry(monkeypatch):
    monkeypatch.setenv("ORT_DISABLE_TELEMETRY", "1")


def session_for(feeds, **attributes):
    import onnxruntime
    from onnx import helper

    inputs = [name if name in feeds else "" for name in INPUTS]
    node = helper.make_node(
        "GroupQueryAttention", inputs, OUTPUTS, domain="com.microsoft", **attributes
    )
    types = {name: helper.np_dtype_to_tensor_dtype(x.dtype) for name, x in feeds.items()}
    graph = helper.make_graph(
        [node],
        "attention",
        [helper.make_tensor_value_info(name, kind, None) for name, kind in types.items()],
        [helper.make_tensor_value_info(name, types["query"], None) for name in OUTPUTS],
    )
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=10)
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(
        model.SerializeToString(), settings, providers=["CPUExecutionProvider"]
    )


def converse(batch, kv_heads, steps, rotary, window, softcap, sinks, bias):
    """Each side keeps its own past through steps of these numbers of tokens."""
    rng = np.random.default_rng(0)

    def draw(*shape):
        return rng.standard_normal(shape, np.float32)

    cache, feeds, session = nn.KVCache(batch, kv_heads, CAPACITY, DIM), {}, None
    attributes = {"num_heads": HEADS, "kv_num_heads": kv_heads, "softcap": softcap or 0.0}
    attributes["local_window_size"] = window or -1
    if rotary is not None:
        width = rotary.get("width", DIM)
        angles = np.outer(np.arange(CAPACITY), 1e4 ** (-np.arange(0, width, 2) / width))
        feeds = {"cos_cache": np.float32(np.cos(angles)), "sin_cache": np.float32(np.sin(angles))}
        attributes |= {"do_rotary": 1, "rotary_interleaved": int("interleaved" in rotary)}
    if sinks:
        feeds["head_sink"] = draw(HEADS)
    feeds["past_key"] = feeds["past_value"] = draw(batch, kv_heads, 0, DIM)

    @wt.jit
    def step(q, k, v, bias, sinks):
        q, k, v = (x.reshape(*x.shape[:2], -1, DIM).swapaxes(1, 2) for x in (q, k, v))
        if rotary is not None:
            q, k = (nn.rope(x, cache.positions(x.shape[2]), **rotary) for x in (q, k))
        cache.append(k, v)
        options = {"window": window, "softcap": softcap, "sinks": sinks, "bias": bias}
        y = nn.attention(
            q, cache.keys, cache.values, causal=True, kv_lengths=cache.lengths, **options
        )
        return y.swapaxes(1, 2).reshape(batch, -1, HEADS * DIM)

    for tokens, total in zip(steps, np.cumsum(steps), strict=True):
        q, k, v = (draw(batch, tokens, heads * DIM) for heads in (HEADS, kv_heads, kv_heads))
        feeds |= {"query": q, "key": k, "value": v, "seqlens_k": np.full(batch, total - 1, "i4")}
        feeds["total_sequence_length"] = np.array(total, "i4")
        added = draw(batch, HEADS, tokens, CAPACITY) if bias else None
        if bias:
            feeds["attention_bias"] = added[..., :total].copy()
        session = session or session_for(feeds, **attributes)
        expected, feeds["past_key"], feeds["past_value"] = session.run(None, feeds)
        assert_close(step(q, k, v, added, feeds.get("head_sink")), expected)
    assert_close(cache.keys[:, :, :total], feeds["past_key"])
    assert_close(cache.values[:, :, :total], feeds["past_value"])


@pytest.mark.parametrize(("batch", "kv_heads", "steps"), [(1, 2, (7, 9, 1, 1)), (2, 1, (7, 1, 1))])
def test_every_combination_on_the_cpu(batch, kv_heads, steps):
    """ONNX Runtime takes a chunk after the prompt only in a batch of one."""
    with wt.use("cpu"):
        for options in product(*OPTIONS.values()):
            converse(batch, kv_heads, steps, *options)


def test_a_prompt_a_chunk_and_decoding_with_every_option_on_the_gpu(gpu):
    converse(1, 2, (20, 20, 1, 1), {}, 5, 1.5, True, True)
