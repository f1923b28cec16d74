"""The checks and verdicts of the language model's rows. Nothing here needs a model or a peer."""

import sys

import numpy as np
import pytest

if sys.platform == "emscripten":
    pytest.skip("the harness starts processes", allow_module_level=True)

import webtensor as wt
from benchmarks import language, llama_cpp, perplexity, report
from benchmarks.process import BenchmarkError

LOG = """\
I llama_prepare_model_devices: using device Vulkan0 (llvmpipe (256 bits)) (unknown id) - 9 MiB free
I load_tensors: offloaded 31/31 layers to GPU
I sched_reserve: graph splits = 2
"""


def test_llama_cpp_names_its_adapter():
    assert llama_cpp.vulkan_adapter(LOG) == "llvmpipe (256 bits)"


@pytest.mark.parametrize("change", [("Vulkan0", "BLAS"), ("31/31", "1/31"), ("= 2", "= 62")])
def test_llama_cpp_is_refused_if_it_computes_on_the_cpu(change):
    with pytest.raises(BenchmarkError, match="whole model on Vulkan"):
        llama_cpp.vulkan_adapter(LOG.replace(*change))


def test_a_token_must_be_the_best_or_nearly_tie_with_it():
    logits = np.array([[0, 5, 4.999], [3, 0, 0]])
    language.check_tokens("near", [2, 0], logits, 0.002)
    with pytest.raises(BenchmarkError, match="chose 1 for token 1, whose logit is 3 below"):
        language.check_tokens("far", [1, 1], logits, 0.002)


def test_rates_are_judged_against_llama_cpp_and_deno_against_the_desktop():
    rates = {"desktop": 20, "deno": 13, "llama.cpp": 5}
    decode, prefill = report.language_table((t, rates) for t in language.TASKS).splitlines()[2:]
    assert decode.endswith("| 20 | 13 | 5 | 2 | 4.00 met | 0.7 | 0.65 **missed** |")
    assert prefill.endswith("| 5 | 4.00 **missed** | - | 0.65 |")


def test_memory_is_judged_against_the_file_and_the_tokens():
    assert report.model_memory_table({"deno": (120, 100, 10)}).endswith(" met |")
    assert report.model_memory_table({"deno": (126, 100, 10)}).endswith("1.16 **missed** |")
    assert report.attention_memory_table({"deno": [4, 8, 16, 32]}).endswith(" met |")
    assert report.attention_memory_table({"deno": [4, 16, 64, 256]}).endswith("**missed** |")


def test_perplexity_scores_only_what_follows_the_middle_of_each_window():
    def model(ids):
        return wt.asarray(np.log([[1 / 2, 1 / 8, 3 / 8]] * len(ids)), device="cpu")

    assert perplexity.perplexity(model, [2, 2, 2, 0, 2, 2, 2, 1], 4) == pytest.approx(4)
