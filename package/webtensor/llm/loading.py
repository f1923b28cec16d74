"""`load`: from a source to a model, with every check made before the weights are read."""

import os
import sys

import webtensor as wt
from webtensor.llm import conversion
from webtensor.llm.architectures import ARCHITECTURES
from webtensor.llm.checkpoint import Checkpoint
from webtensor.llm.config import Config
from webtensor.llm.model import Model
from webtensor.llm.sources import Source, open_source
from webtensor.llm.tokenizer import Tokenizer
from webtensor.llm.weights import Weights
from webtensor.runtime import devices, placement

#: Options that change a model's results and that no architecture here has, with the value of each
#: that changes nothing. A config.json holds much else, such as the settings of its training.
_NOT_IMPLEMENTED: dict[str, object] = {
    "add_cross_attention": False,
    "attention_chunk_size": None,
    "attention_multiplier": None,
    "attn_logit_softcapping": None,
    "clip_qkv": None,
    "compression_config": None,
    "embedding_multiplier": 1,
    "final_logit_softcapping": None,
    "is_causal": True,
    "is_encoder_decoder": False,
    "logit_scale": 1,
    "logits_scaling": 1,
    "no_rope_layers": None,
    "num_experts": 0,
    "num_local_experts": 0,
    "per_layer_config": {},
    "pruned_heads": {},
    "quantization_config": None,
    "residual_multiplier": 1,
    "rope_interleaved": False,
    "use_mrope": False,
}


def load(
    source: str | os.PathLike[str],
    quantize: str | None = None,
    *,
    device: str | None = None,
    cache_dtype: object = "float32",
    progress: bool = True,
) -> Model:
    """The model at a Hugging Face name, a folder, a URL or a GGUF file.

    `quantize` packs float weights as they arrive, in a format such as "q8_0". `cache_dtype` is
    that of the KV cache: float32, or float16 for half the memory. `progress` shows a bar.
    """
    dtype = str(wt.dtype(cache_dtype))
    if dtype not in ("float32", "float16"):
        raise ValueError(f"load: cache_dtype must be float32 or float16, not {dtype}")
    device = _device(device)
    opened = open_source(source)
    config = _config(opened)
    build = ARCHITECTURES[config.values["model_type"]]
    survey = Checkpoint(opened, device)
    build(config, survey)
    survey.check_all_used()
    weights = Weights(opened, device, quantize, progress)
    weights.check_fits(survey.used)
    tokenizer = Tokenizer.load(opened)
    with weights:
        network = build(config, Checkpoint(opened, device, weights))
        wt.synchronize(network)
    return Model(opened.name, network, tokenizer, device, dtype)


def _device(name: str | None) -> str:
    """Weights have one home, so "auto" chooses once, as it would for a large matrix."""
    device = devices.resolve(name)
    if device != "auto":
        return device
    gpu = placement.home_of_weights(device, sys.maxsize)
    return gpu.name if gpu else "cpu"


def _config(source: Source) -> Config:
    if source.metadata is not None:
        architecture = Config(source.metadata, source.name).choice(
            "general.architecture", ARCHITECTURES
        )
        return conversion.config_of(source, architecture)
    text = source.text("config.json")
    if text is None:
        raise FileNotFoundError(f"{source.name} has no config.json")
    config = Config.parse(text, f"{source.name}: config.json")
    config.choice("model_type", ARCHITECTURES)
    config.refuse(**_NOT_IMPLEMENTED)
    if "AutoModelForCausalLM" in str(config.values.get("auto_map")):
        raise config.error("auto_map", "names code of the model's own, which webtensor cannot run")
    return config
