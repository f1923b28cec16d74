"""Each architecture against transformers, with small random configurations."""

import json

import pytest

import webtensor as wt
from tests.checks import assert_close

pytestmark = pytest.mark.desktop

IDS = [(37 * n + 11) % 101 for n in range(21)]
KINDS = ["llama", "qwen2", "qwen3", "gpt2", "bloom"]
ORIGINAL = {"original_max_position_embeddings": 32}
LINEAR = {"rope_type": "linear", "factor": 3.0}
LLAMA3 = {"rope_type": "llama3", "factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0}
YARN = {"rope_type": "yarn", "factor": 2.0} | ORIGINAL
SCALINGS = [{"rope_type": "default"}, LINEAR, LLAMA3 | ORIGINAL, YARN | {"beta_fast": 2.0}]
SLIDING = {"use_sliding_window": True, "sliding_window": 5}


@pytest.fixture(scope="module")
def oracle():
    from tests.llm import oracle

    return oracle


@pytest.fixture
def check(oracle):
    def compare(source, theirs, device="cpu"):
        ours = wt.llm.load(source, device=device)
        assert_close(ours(IDS), oracle.logits(theirs, IDS), 1e-4)
        assert list(ours.generate(IDS, 4, stop=())) == oracle.greedy(theirs, IDS, 4)
        return ours

    return compare


def rewrite_config(folder, change):
    config = json.loads((folder / "config.json").read_text())
    change(config)
    (folder / "config.json").write_text(json.dumps(config))


@pytest.mark.parametrize(
    ("kind", "options"), [("qwen3", SLIDING | {"max_window_layers": 1}), ("bloom", {})]
)
def test_on_the_gpu_what_the_pretrained_models_lack(oracle, check, tmp_path, engine, kind, options):
    theirs = oracle.random_model(kind, **options)
    theirs.save_pretrained(tmp_path, max_shard_size="100KB")
    check(tmp_path, theirs, "gpu")


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        *((kind, {"tie_word_embeddings": tied}) for kind in KINDS for tied in (False, True)),
        ("llama", {"attention_bias": True, "mlp_bias": True, "rms_norm_eps": 0.01}),
        ("llama", {"head_dim": 6, "num_key_value_heads": 1, "pretraining_tp": 2}),
        ("llama", {"rope_parameters": YARN | {"attention_factor": 1.5, "truncate": False}}),
        ("llama", {"rope_parameters": YARN | {"mscale": 2.0, "mscale_all_dim": 0.5}}),
        ("llama", {"rope_parameters": YARN | {"beta_fast": 4.0, "beta_slow": 0.1}}),
        ("qwen2", SLIDING | {"max_window_layers": 1}),
        ("qwen3", SLIDING | {"layer_types": ["sliding_attention", "full_attention"]}),
        ("qwen3", {"attention_bias": True, "rope_parameters": YARN}),
        ("gpt2", {"scale_attn_by_inverse_layer_idx": True, "activation_function": "gelu"}),
        ("gpt2", {"scale_attn_weights": False, "activation_function": "relu", "n_inner": 40}),
        ("gpt2", {"reorder_and_upcast_attn": True, "layer_norm_epsilon": 0.01}),
        ("bloom", {"apply_residual_connection_post_layernorm": True, "n_head": 4}),
    ],
    ids=str,
)
def test_options(oracle, check, tmp_path, kind, options):
    theirs = oracle.random_model(kind, **json.loads(json.dumps(options)))
    theirs.save_pretrained(tmp_path)
    if "max_window_layers" in options:  # Older files have only that.
        rewrite_config(tmp_path, lambda config: config.pop("layer_types"))
    check(tmp_path, theirs)


@pytest.mark.parametrize("scaling", SCALINGS, ids=lambda scaling: scaling["rope_type"])
def test_rope_scalings_in_every_spelling(oracle, check, tmp_path, scaling):
    def as_of_old(config):
        rope = config["rope_scaling"] = config.pop("rope_parameters")
        config["rope_theta"], rope["type"] = rope.pop("rope_theta"), rope.pop("rope_type")

    theirs = oracle.random_model("llama", rope_parameters=scaling | {"rope_theta": 500.0})
    theirs.save_pretrained(tmp_path)
    check(tmp_path, theirs)
    rewrite_config(tmp_path, as_of_old)
    check(tmp_path, theirs)
    check(oracle.write_gguf(theirs, tmp_path / "model.gguf"), theirs)


@pytest.mark.parametrize("kind", ["gpt2", "bloom"])
def test_names_without_a_prefix(oracle, check, tmp_path, kind):
    theirs = oracle.random_model(kind)
    theirs.transformer.save_pretrained(tmp_path)
    check(tmp_path, theirs)


@pytest.mark.parametrize("tied", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_gguf(oracle, check, tmp_path, kind, tied):
    biased = {"attention_bias": tied, "mlp_bias": tied} if kind == "llama" else {}
    theirs = oracle.random_model(kind, tie_word_embeddings=tied, **biased)
    check(oracle.write_gguf(theirs, tmp_path / "model.gguf"), theirs)


def test_a_gguf_file_of_mixed_formats(oracle, check, tmp_path, engine):
    theirs = oracle.random_model("llama")
    path = tmp_path / "model.gguf"
    oracle.write_gguf(theirs, path, lambda name: "Q8_0" if "attn_v" in name else "Q4_0")
    parts = check(path, theirs, "gpu").network.layers[0].qkv.parts
    assert [part.weight.format for part in parts] == ["q4_0", "q8_0"]


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("general.architecture", "gemma", "'gemma' is not supported"),
        ("llama.expert_count", 8, "expert_count = 8 is not supported"),
        ("llama.attention.sliding_window", 8, "sliding_window = 8 is not supported"),
        ("llama.rope.dimension_count", 8, "dimension_count = 8 is not supported"),
        ("llama.rope.scaling.type", "longrope", "'longrope' is not supported"),
        ("llama.block_count", 3, "'blk.2.attn_norm.weight' is missing"),
        ("llama.block_count", 2**30, "block_count = 1073741824 must be a whole number"),
        ("llama.attention.head_count_kv", [2, 2], "must be a whole number"),
    ],
)
def test_gguf_metadata_is_not_ignored(oracle, tmp_path, key, value, message):
    path = oracle.write_gguf(oracle.random_model("llama"), tmp_path / "m.gguf", extra={key: value})
    with pytest.raises(ValueError, match=message):
        wt.llm.load(path)
