"""A small random Llama with a token for each byte, and its formula in NumPy's float64."""

import json

import numpy as np

import webtensor as wt

WIDTH, HIDDEN, HEADS, KV_HEADS, DIM, LAYERS, END = 32, 64, 4, 2, 8, 2, 256
CONFIG = {
    "model_type": "llama",
    "vocab_size": END + 1,
    "hidden_size": WIDTH,
    "intermediate_size": HIDDEN,
    "num_hidden_layers": LAYERS,
    "num_attention_heads": HEADS,
    "num_key_value_heads": KV_HEADS,
    "max_position_embeddings": 600,
    "eos_token_id": END,
}
TEMPLATE = (
    "{{ greeting }}{% for m in messages %}{{ m.role }}:{{ m.content }}<end>{% endfor %}assistant:"
)


def _tensors():
    shapes = {"model.embed_tokens": (END + 1, WIDTH), "lm_head": (END + 1, WIDTH)}
    shapes["model.norm"] = (WIDTH,)
    for layer in range(LAYERS):
        for name, shape in {
            "input_layernorm": (WIDTH,),
            "post_attention_layernorm": (WIDTH,),
            "self_attn.q_proj": (HEADS * DIM, WIDTH),
            "self_attn.k_proj": (KV_HEADS * DIM, WIDTH),
            "self_attn.v_proj": (KV_HEADS * DIM, WIDTH),
            "self_attn.o_proj": (WIDTH, HEADS * DIM),
            "mlp.gate_proj": (HIDDEN, WIDTH),
            "mlp.up_proj": (HIDDEN, WIDTH),
            "mlp.down_proj": (WIDTH, HIDDEN),
        }.items():
            shapes[f"model.layers.{layer}.{name}"] = shape
    rng = np.random.default_rng(0)
    tensors = {
        f"{name}.weight": (len(shape) == 1) + 0.3 * rng.standard_normal(shape, np.float32)
        for name, shape in shapes.items()
    }
    tensors["lm_head.weight"][128:] = 0  # Replies are ASCII, so their text encodes to their ids.
    return tensors


TENSORS = _tensors()


def write(folder, tensors=TENSORS, tokenizer=True, **options):
    (folder / "config.json").write_text(json.dumps(CONFIG | options))
    wt.save(folder / "model.safetensors", tensors)
    if tokenizer:
        (folder / "tokenizer.json").write_text(json.dumps(_tokenizer()))
        (folder / "tokenizer_config.json").write_text(json.dumps({"chat_template": TEMPLATE}))
    return folder


def _tokenizer():
    printable = [*range(33, 127), *range(161, 173), *range(174, 256)]
    others = [byte for byte in range(256) if byte not in printable]
    vocabulary = {chr(byte): byte for byte in printable}
    vocabulary |= {chr(256 + number): byte for number, byte in enumerate(others)}
    step = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False}
    flags = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False)
    return {
        "version": "1.0",
        "added_tokens": [{"id": END, "content": "<end>", "special": True} | flags],
        "normalizer": None,
        "pre_tokenizer": step,
        "post_processor": None,
        "decoder": step,
        "model": {"type": "BPE", "vocab": vocabulary, "merges": []},
    }


def logits(ids, tensors=TENSORS):
    weights = {name.removesuffix(".weight"): x.astype(np.float64) for name, x in tensors.items()}
    tokens = len(ids)
    turns = np.exp(1j * np.outer(range(tokens), 10000.0 ** (-np.arange(0, DIM, 2) / DIM)))

    def norm(x, name):
        return x / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-6) * weights[name]

    def heads(x, name):
        y = (x @ weights[name].T).reshape(tokens, -1, DIM).swapaxes(0, 1)
        return np.repeat(y, HEADS // len(y), axis=0)

    def rotated(x):
        pairs = (x[..., : DIM // 2] + 1j * x[..., DIM // 2 :]) * turns
        return np.concatenate([pairs.real, pairs.imag], -1)

    x = weights["model.embed_tokens"][ids]
    for at in (f"model.layers.{layer}" for layer in range(LAYERS)):
        y = norm(x, f"{at}.input_layernorm")
        q, k, v = (heads(y, f"{at}.self_attn.{name}_proj") for name in "qkv")
        shares = np.tril(np.exp(rotated(q) @ rotated(k).mT / np.sqrt(DIM)))
        mixed = (shares @ v / shares.sum(-1, keepdims=True)).swapaxes(0, 1).reshape(tokens, -1)
        x = x + mixed @ weights[f"{at}.self_attn.o_proj"].T
        y = norm(x, f"{at}.post_attention_layernorm")
        gate, up = (y @ weights[f"{at}.mlp.{name}_proj"].T for name in ("gate", "up"))
        x = x + (gate / (1 + np.exp(-gate)) * up) @ weights[f"{at}.mlp.down_proj"].T
    return norm(x, "model.norm") @ weights["lm_head"].T


def greedy(ids, count, tensors=TENSORS):
    ids = list(ids)
    for _ in range(count):
        ids.append(int(logits(ids, tensors)[-1].argmax()))
    return ids[len(ids) - count :]
