"""Small random models from transformers, saved by it or converted as llama.cpp would."""

import gguf
import numpy as np
import torch
import transformers

_LLAMA = {
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "num_hidden_layers": 2,
    "max_position_embeddings": 64,
}
_SIZES = {
    "llama": _LLAMA,
    "qwen2": _LLAMA,
    "qwen3": _LLAMA | {"head_dim": 24},
    "gpt2": {"n_embd": 64, "n_head": 4, "n_layer": 2, "n_positions": 64},
    "bloom": {"hidden_size": 96, "n_head": 6, "n_layer": 2},
}


def random_model(kind, **options):
    settings = _SIZES[kind] | {"vocab_size": 101, "bos_token_id": 0, "eos_token_id": 0} | options
    config = transformers.AutoConfig.for_model(kind, **settings)
    model = transformers.AutoModelForCausalLM.from_config(config, attn_implementation="eager")
    torch.manual_seed(0)
    # Biases and norms start as zeros and ones, which would hide a mistake.
    for name, weight in model.named_parameters():
        weight.data.normal_(weight.ndim == 1 and name.endswith("weight"), 0.15)
    return model.eval()


def logits(model, ids):
    with torch.no_grad():
        return model(torch.tensor([ids])).logits[0].numpy()


def greedy(model, ids, count):
    ids = list(ids)
    for _ in range(count):
        ids.append(int(logits(model, ids)[-1].argmax()))
    return ids[-count:]


def write_gguf(model, path, formats=None, extra=None):
    """`formats` gives a matrix's type from its name. `model` is left with the rounded weights."""
    config = model.config
    kind, heads = config.model_type, config.num_attention_heads
    writer = gguf.GGUFWriter(path, kind)
    _add_metadata(writer, model)
    for key, value in (extra or {}).items():
        writer.add_key_value(key, value, gguf.GGUFValueType.get_type(value))
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH[kind.upper()], config.num_hidden_layers)
    for name, weight in model.named_parameters():
        name = name.removeprefix("transformer.")
        converted, x = names.get_name(name, (".weight", ".bias")), weight.detach().numpy()
        if kind == "gpt2" and ".c_" in name:
            x = x.T
        format = formats(converted) if formats and x.ndim == 2 else "F32"
        format = gguf.GGMLQuantizationType[format]
        packed = gguf.quantize(np.ascontiguousarray(x), format)
        x[...] = gguf.dequantize(packed, format)
        rows = np.arange(len(x))
        if kind == "llama" and ("q_proj" in name or "k_proj" in name):
            rows = rows.reshape(-1, 2, config.head_dim // 2).swapaxes(1, 2)
        if "query_key_value" in name:
            rows = rows.reshape(heads, 3, -1).swapaxes(0, 1)
        writer.add_tensor(converted, packed[rows.ravel()], raw_dtype=format)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def _add_metadata(writer, model):
    config = model.config
    writer.add_block_count(config.num_hidden_layers)
    writer.add_context_length(64)
    writer.add_embedding_length(config.hidden_size)
    writer.add_head_count(config.num_attention_heads)
    writer.add_feed_forward_length(getattr(config, "intermediate_size", 4 * config.hidden_size))
    if config.model_type in ("gpt2", "bloom"):
        writer.add_layer_norm_eps(config.layer_norm_epsilon)
        return
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_head_count_kv(config.num_key_value_heads)
    if dim := getattr(config, "head_dim", None):
        writer.add_key_length(dim)
        writer.add_value_length(dim)
        writer.add_rope_dimension_count(dim)
    rope = config.rope_parameters
    writer.add_rope_freq_base(rope["rope_theta"])
    if rope["rope_type"] == "llama3":
        plain = rope["rope_theta"] ** (-np.arange(0, dim, 2) / dim)
        divisors = plain / model.model.rotary_emb.inv_freq.numpy()
        writer.add_tensor("rope_freqs.weight", divisors.astype(np.float32))
    elif rope["rope_type"] != "default":
        writer.add_rope_scaling_type(gguf.RopeScalingType(rope["rope_type"]))
        writer.add_rope_scaling_factor(rope["factor"])
    if rope["rope_type"] == "yarn":
        writer.add_rope_scaling_orig_ctx_len(rope["original_max_position_embeddings"])
        writer.add_rope_scaling_yarn_beta_fast(rope.get("beta_fast", 32))
