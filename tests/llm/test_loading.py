import subprocess
import sys

import numpy as np
import pytest

import webtensor as wt
from tests.checks import assert_close
from tests.llm import tiny
from webtensor.backends import webgpu
from webtensor.runtime import devices

IDS = [5, 200, 17]
NORM = "model.norm.weight"
YARN = {"rope_type": "yarn", "factor": 2.0}


def assert_refused(folder, message, engine):
    with wt.profile() as profile, pytest.raises(ValueError, match=message):
        wt.llm.load(folder, device="gpu")
    assert profile.transfers == []


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model_type": "mamba"}, "'mamba' is not supported; the choices are llama, qwen2"),
        ({"model_type": None}, "model_type is missing"),
        ({"hidden_act": "gelu"}, "hidden_act = 'gelu' is not supported"),
        ({"sliding_window": 4}, "sliding_window = 4 is not supported"),
        ({"quantization_config": {"bits": 4}}, "quantization_config .* is not supported"),
        ({"attn_logit_softcapping": 50.0}, "attn_logit_softcapping = 50.0 is not supported"),
        ({"auto_map": {"AutoModelForCausalLM": "own.Model"}}, "code of the model's own"),
        ({"partial_rotary_factor": 0.5}, "partial_rotary_factor = 0.5 is not supported"),
        ({"rope_scaling": {"type": "dynamic", "factor": 2}}, "'dynamic' is not supported"),
        ({"rope_parameters": {"rope_type": "longrope"}}, "'longrope' is not supported"),
        ({"rope_scaling": YARN | {"novel": 1}}, "novel = 1 is not supported"),
        ({"rope_scaling": {"factor": 2}}, "factor = 2 is not supported"),
        ({"rope_scaling": {"type": "linear"}}, "factor is missing"),
        ({"rope_scaling": "linear"}, "rope_scaling must be a JSON object"),
        ({"rope_theta": 0}, "rope_theta = 0 must be a finite number"),
        ({"rms_norm_eps": float("nan")}, "rms_norm_eps = nan must be a finite number"),
        ({"tie_word_embeddings": "no"}, "must be true or false"),
        ({"num_key_value_heads": 3}, "does not divide num_attention_heads"),
        ({"num_attention_heads": 0}, "num_attention_heads = 0 must be a whole number"),
        ({"head_dim": 7}, "must be even"),
        ({"head_dim": 10**7}, "head_dim = 10000000 must be a whole number"),
        ({"vocab_size": 10**15}, "vocab_size = 1000000000000000 must be a whole number"),
        ({"hidden_size": 64}, r"embed_tokens.weight' has shape \(257, 32\), .* \(257, 64\)"),
        ({"num_hidden_layers": 10**7}, "'layers.2.input_layernorm.weight' is missing"),
        ({"num_hidden_layers": 1}, "no place for the tensor 'model.layers.1.* and 8 more"),
        ({"mlp_bias": True}, "gate_proj.bias' is missing"),
    ],
)
def test_a_bad_configuration_is_refused_before_any_upload(tmp_path, engine, options, message):
    assert_refused(tiny.write(tmp_path, tokenizer=False, **options), message, engine)


def test_the_last_tensor_is_checked_before_the_first_is_read(tmp_path, engine):
    others = {name: x for name, x in tiny.TENSORS.items() if name != NORM}
    for tensors, message in [
        (others, "'norm.weight' is missing"),
        (others | {NORM: np.ones(31, np.float32)}, r"has shape \(31,\)"),
        (others | {NORM: np.ones(32, np.int32)}, "is int32"),
        (tiny.TENSORS | {"score.weight": np.ones(2, np.float32)}, "no place for .*score"),
        (tiny.TENSORS | {"norm.weight": tiny.TENSORS[NORM]}, "no place for .*norm"),
    ]:
        assert_refused(tiny.write(tmp_path, tensors), message, engine)


def test_a_config_that_is_not_one_is_named(tmp_path, engine):
    for text in ("{oops}", "[]"):
        (tiny.write(tmp_path) / "config.json").write_text(text)
        assert_refused(tmp_path, "config.json", engine)


def test_bad_arguments(tmp_path):
    with pytest.raises(ValueError, match="q3"):
        wt.llm.load(tiny.write(tmp_path), "q3")
    with pytest.raises(ValueError, match="cache_dtype must be float32 or float16, not int8"):
        wt.llm.load(tmp_path, cache_dtype=wt.int8)
    with pytest.raises(ValueError, match="unknown device"):
        wt.llm.load(tmp_path, device="tpu")


@pytest.mark.parametrize("absent", ["lm_head.weight", "model.embed_tokens.weight", None])
def test_a_tied_matrix_is_held_once(tmp_path, absent):
    tied = tiny.TENSORS | {"lm_head.weight": tiny.TENSORS["model.embed_tokens.weight"]}
    saved = {name: x for name, x in tied.items() if name != absent}
    saved["model.layers.0.self_attn.rotary_emb.inv_freq"] = np.ones(4, np.float32)
    model = wt.llm.load(tiny.write(tmp_path, saved, tie_word_embeddings=True), device="cpu")
    assert model.network.head.weight is model.network.embedding.weight
    assert_close(model(IDS), tiny.logits(IDS, tied), 1e-4)


def test_quantising_keeps_eight_bits_in_the_output_layer(tmp_path):
    network = wt.llm.load(tiny.write(tmp_path), "q4_0", device="cpu").network
    assert [part.weight.format for part in network.layers[0].qkv.parts] == ["q4_0"]
    assert (network.embedding.weight.format, network.head.weight.format) == ("q4_0", "q8_0")
    assert "(down): Linear(64 -> 32, q4_0, bias=False)" in repr(network)


def test_a_model_without_a_tokenizer_takes_ids(tmp_path):
    model = wt.llm.load(tiny.write(tmp_path, tokenizer=False), device="cpu")
    assert list(model.generate(IDS, 2)) == tiny.greedy(IDS, 2)
    with pytest.raises(FileNotFoundError, match="has no tokenizer"):
        model.chat("Hi")


def test_auto_chooses_once(tmp_path, engine, monkeypatch):
    def chosen():
        return wt.llm.load(tiny.write(tmp_path), device="auto").device

    for software in (False, True):
        adapter = engine.backend.adapter._replace(software=software)
        monkeypatch.setattr(engine.backend, "adapter", adapter)
        assert chosen() == ("cpu" if software and sys.platform != "emscripten" else engine.name)
    monkeypatch.setattr(engine.backend, "adapter", adapter._replace(software=False))
    with monkeypatch.context() as without_jspi:
        without_jspi.setattr(webgpu, "can_block", lambda: False)
        assert chosen() == "cpu"
    monkeypatch.setattr(devices, "_found", dict.fromkeys(devices.GPUS, "There is none."))
    assert chosen() == "cpu"


@pytest.mark.desktop
def test_llm_is_imported_on_first_use():
    check = (
        "import sys, webtensor as wt; assert 'webtensor.llm' not in sys.modules; "
        "assert 'llm' in dir(wt); assert wt.llm.load"
    )
    subprocess.run([sys.executable, "-c", check], check=True)
