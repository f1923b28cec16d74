"""SmolLM2 as GGUF files under build/, which webtensor and llama.cpp both read.

conda-forge's llama.cpp has no converter, so the bfloat16 file is written here, with the names and
layout of llama.cpp's own. `llama-quantize` makes the others from it.
"""

import json
import subprocess
from functools import cache
from pathlib import Path
from typing import Any

from benchmarks import install

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
FORMATS = ("BF16", "Q8_0", "Q4_0", "Q4_K_M")


def path(format: str) -> Path:
    """The file in one of FORMATS. The first call makes them all."""
    folder = install.once("smollm2", f"{MODEL} {FORMATS} {install.LLAMA_CPP}", _create)
    return folder / f"{format}.gguf"


@cache
def original() -> Path:
    """The folder of the publisher's own files."""
    from huggingface_hub import snapshot_download

    files = ["*config.json", "tokenizer.json", "model.safetensors"]
    return Path(snapshot_download(MODEL, allow_patterns=files))


def in_transformers(format: str) -> Any:
    """The reference: transformers in float32, with the file's weights as `gguf` decodes them."""
    import gguf
    import torch
    from transformers import AutoModelForCausalLM

    model = AutoModelForCausalLM.from_pretrained(original(), dtype=torch.float32)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, model.config.num_hidden_layers)
    stored = {tensor.name: tensor for tensor in gguf.GGUFReader(path(format)).tensors}
    for name, parameter in model.named_parameters():
        tensor = stored[names.get_name(name, try_suffixes=[".weight"])]
        values = torch.tensor(gguf.dequantize(tensor.data, tensor.tensor_type))
        parameter.data = _paired(name, values, (model.config.head_dim // 2, 2))
    return model


def _paired(name: str, tensor: Any, head: tuple[int, int]) -> Any:
    """transformers rotates a head's two halves together; llama.cpp, neighbouring rows."""
    if "q_proj" in name or "k_proj" in name:
        return tensor.unflatten(0, (-1, *head)).transpose(1, 2).flatten(0, 2)
    return tensor


def _create(folder: Path) -> None:
    folder.mkdir(parents=True)
    _convert(original(), unquantised := folder / "BF16.gguf")
    quantize = install.llama_cpp() / "bin" / "llama-quantize"
    for format in FORMATS[1:]:
        command = [quantize, unquantised, folder / f"{format}.gguf", format]
        subprocess.run(command, check=True, capture_output=True)


def _convert(source: Path, target: Path) -> None:
    import gguf
    import torch
    from safetensors.torch import load_file

    config = json.loads((source / "config.json").read_text("utf-8"))
    width = config["hidden_size"] // config["num_attention_heads"]
    writer = gguf.GGUFWriter(target, "llama")
    writer.add_name(MODEL.split("/")[1])
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_BF16)
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_rope_dimension_count(width)
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_vocab_size(config["vocab_size"])
    _add_vocabulary(writer, source)

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, tensor in load_file(source / "model.safetensors").items():
        tensor = _paired(name, tensor, (2, width // 2))
        renamed = names.get_name(name, try_suffixes=[".weight"])
        if tensor.ndim == 1:
            writer.add_tensor(renamed, tensor.float().numpy())
        else:
            raw = tensor.view(torch.uint8).numpy()
            writer.add_tensor(renamed, raw, raw_dtype=gguf.GGMLQuantizationType.BF16)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _add_vocabulary(writer: Any, source: Path) -> None:
    import gguf

    tokenizer = json.loads((source / "tokenizer.json").read_text("utf-8"))
    ids = tokenizer["model"]["vocab"]
    special = {token["content"] for token in tokenizer["added_tokens"]}
    tokens = sorted(ids, key=ids.get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens]
    )
    gguf.SpecialVocab(source, load_merges=True).add_to_gguf(writer)
    writer.add_add_space_prefix(False)
    writer.add_add_bos_token(False)
