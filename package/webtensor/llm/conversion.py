"""What llama.cpp's converter does to a model's names and configuration, for reading GGUF files."""

import re
from typing import Any

from webtensor.llm.config import Config
from webtensor.llm.sources import Source

#: For each of llama.cpp's names, transformers' in Llama, GPT-2 or BLOOM.
_TENSORS = {
    "token_embd": "embed_tokens wte word_embeddings",
    "token_embd_norm": "word_embeddings_layernorm",
    "position_embd": "wpe",
    "rope_freqs": "rope_freqs",
    "output_norm": "norm ln_f",
    "output": "lm_head",
    "attn_norm": "input_layernorm ln_1",
    "attn_q": "self_attn.q_proj",
    "attn_k": "self_attn.k_proj",
    "attn_v": "self_attn.v_proj",
    "attn_q_norm": "self_attn.q_norm",
    "attn_k_norm": "self_attn.k_norm",
    "attn_qkv": "attn.c_attn self_attention.query_key_value",
    "attn_output": "self_attn.o_proj attn.c_proj self_attention.dense",
    "ffn_norm": "post_attention_layernorm ln_2",
    "ffn_gate": "mlp.gate_proj",
    "ffn_up": "mlp.up_proj mlp.c_fc mlp.dense_h_to_4h",
    "ffn_down": "mlp.down_proj mlp.c_proj mlp.dense_4h_to_h",
}
_CONVERTED = {name: converted for converted, names in _TENSORS.items() for name in names.split()}
_NAME = re.compile(r"(?:(?:layers|h)\.(\d+)\.)?(.+)\.(weight|bias)")

_SIZES = {
    "vocab_size": "vocab_size",
    "context_length": "max_position_embeddings",
    "embedding_length": "hidden_size",
    "block_count": "num_hidden_layers",
    "feed_forward_length": "intermediate_size",
    "attention.head_count": "num_attention_heads",
    "attention.head_count_kv": "num_key_value_heads",
    "attention.key_length": "head_dim",
}
_ROPE = {
    "rope.freq_base": "rope_theta",
    "rope.scale_linear": "factor",
    "rope.scaling.factor": "factor",
    "rope.scaling.original_context_length": "original_max_position_embeddings",
    "rope.scaling.yarn_attn_factor": "attention_factor",
    "rope.scaling.yarn_beta_fast": "beta_fast",
    "rope.scaling.yarn_beta_slow": "beta_slow",
}
#: Options that are not implemented, and the value of each that changes nothing.
_NEUTRAL = {
    "attention.causal": True,
    "expert_count": 0,
    "expert_used_count": 0,
    "rope.scaling.attn_factor": 1,
    "rope.scaling.yarn_ext_factor": 1,
    "tensor_data_layout": "reference",
}


def tensor_name(name: str) -> str:
    """llama.cpp's name for one of transformers', which has no "model." or "transformer."."""
    parts = _NAME.fullmatch(name)
    assert parts is not None
    block, layer, kind = parts.groups()
    return f"{'' if block is None else f'blk.{block}.'}{_CONVERTED[layer]}.{kind}"


def config_of(source: Source, architecture: str) -> Config:
    """The config.json that a GGUF file's metadata stands for. An unknown option is refused."""
    assert source.metadata is not None
    prefix = f"{architecture}."
    own = {
        key.removeprefix(prefix): value
        for key, value in source.metadata.items()
        if key.startswith(prefix)
    }
    given = Config(own, f"{source.name}: {architecture} metadata")
    values: dict[str, Any] = {name: given.size(key) for key, name in _SIZES.items() if key in given}
    width, heads = given.size("embedding_length"), given.size("attention.head_count")
    dim = values.setdefault("head_dim", width // heads)
    values.setdefault("num_key_value_heads", heads)
    neutral = _NEUTRAL | {"attention.value_length": dim}
    if architecture in ("gpt2", "bloom"):
        known = ["attention.layer_norm_epsilon"]
        neutral |= {"attention.head_count_kv": heads, "attention.key_length": width // heads}
        values["layer_norm_epsilon"] = given.number(known[0])
        values["n_inner"] = given.size("feed_forward_length")
    else:
        known = ["attention.layer_norm_rms_epsilon", "rope.scaling.type", "rope.scaling.finetuned"]
        known += _ROPE
        neutral["rope.dimension_count"] = dim
        values["rms_norm_eps"] = given.number(known[0])
        values["rope_parameters"] = _rope(given)
        values["attention_bias"] = "blk.0.attn_output.bias" in source.tensors
        values["mlp_bias"] = "blk.0.ffn_down.bias" in source.tensors
    given.refuse(**neutral)
    given.refuse_all_but([*_SIZES, *neutral, *known])
    if "token_embd.weight" not in source.tensors:
        raise ValueError(f"{source.name}: the tensor 'token_embd.weight' is missing")
    values.setdefault("vocab_size", next(iter(source.tensors["token_embd.weight"].shape), 0))
    values["tie_word_embeddings"] = "output.weight" not in source.tensors
    return Config(values | {"model_type": architecture}, source.name)


def _rope(given: Config) -> dict[str, Any]:
    """llama.cpp takes a factor with no type as linear, and a factor of zero as none."""
    options = {name: given.values[key] for key, name in _ROPE.items() if given.values.get(key)}
    scaling = given.choice("rope.scaling.type", ("none", "linear", "yarn"), "linear")
    if scaling == "none" or "factor" not in options:
        return {"rope_theta": options.get("rope_theta")}
    return options | {"rope_type": scaling}
