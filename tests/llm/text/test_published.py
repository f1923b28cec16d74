"""The tokenizers of published models, against transformers."""

import json
import random
import shutil
import subprocess
import sys

import pytest

from tests.llm.text import answer
from tests.llm.text.samples import TEXTS
from webtensor.llm.tokenizer import Tokenizer

pytestmark = pytest.mark.desktop

MODELS = {"smollm": "HuggingFaceTB/SmolLM2-135M-Instruct", "gpt-2": "distilbert/distilgpt2"}
FILES = ("config.json", "tokenizer.json", "tokenizer_config.json", "vocab.json", "merges.txt")
CHAT = [
    {"role": "user", "content": "Hi 😀"},
    {"role": "assistant", "content": " Hello.\n"},
    {"role": "user", "content": "{{ 2 }}?"},
]


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    """A folder for each model, which Deno can read too."""
    from huggingface_hub import hf_hub_download

    root = tmp_path_factory.mktemp("tokenizers")
    for pre, name in MODELS.items():
        (root / pre).mkdir()
        for file in FILES:
            shutil.copyfile(hf_hub_download(name, file), root / pre / file)
    return root


@pytest.fixture(scope="module")
def oracles(root):
    # AutoTokenizer rebuilds SmolLM2's as GPT-2's, and so loses the splitting of digits.
    from transformers import PreTrainedTokenizerFast

    return {pre: PreTrainedTokenizerFast.from_pretrained(root / pre) for pre in MODELS}


def examine(oracle):
    """Questions for answer.py, and transformers' answers."""
    rng = random.Random(0)
    texts = TEXTS + ["".join(rng.choices("".join(TEXTS[:-1]), k=30)) for _ in range(100)]
    ids = [oracle.encode(text) for text in texts]
    runs = ids[: len(TEXTS)] + [rng.sample(each, len(each)) for each in ids[:40]]
    decoded = [oracle.decode(run) for run in runs]
    plain = [oracle.decode(run, skip_special_tokens=True) for run in runs]
    return (texts, runs), {"ids": ids, "texts": decoded, "streamed": decoded, "plain": plain}


@pytest.mark.parametrize("pre", MODELS)
def test_on_the_desktop(root, oracles, pre):
    questions, expected = examine(oracles[pre])
    assert answer.answer(root / pre, *questions) == expected


def test_in_pyodide(root, oracles):
    exams = {pre: examine(oracle) for pre, oracle in oracles.items()}
    (root / "questions.json").write_text(json.dumps({pre: exams[pre][0] for pre in exams}))
    command = [sys.executable, "-m", "webtensor", "deno", answer.__file__, "questions.json"]
    result = subprocess.run(command, cwd=root, stdout=subprocess.PIPE, check=True)
    assert json.loads(result.stdout) == {pre: exams[pre][1] for pre in exams}


def test_without_a_tokenizer_json(root, oracles, tmp_path):
    shutil.copytree(root / "gpt-2", tmp_path / "old", ignore=shutil.ignore_patterns("tokenizer.*"))
    questions, expected = examine(oracles["gpt-2"])
    assert answer.answer(tmp_path / "old", *questions) == expected


def test_from_a_gguf_file(root, oracles, tmp_path):
    import gguf

    oracle = oracles["smollm"]
    tokens = oracle.convert_ids_to_tokens(range(len(oracle)))
    added = oracle.added_tokens_decoder
    writer = gguf.GGUFWriter(tmp_path / "model.gguf", "llama")
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([3 if id in added else 1 for id in range(len(tokens))])
    gguf.SpecialVocab(root / "smollm", load_merges=True).add_to_gguf(writer)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()

    questions, expected = examine(oracle)
    assert answer.answer(tmp_path / "model.gguf", *questions) == expected
    prompt = oracle.apply_chat_template(CHAT, add_generation_prompt=True, tokenize=False)
    assert Tokenizer.load(tmp_path / "model.gguf").render(CHAT) == prompt


def test_the_chat_template(root, oracles):
    tokenizer, oracle = Tokenizer.load(root / "smollm"), oracles["smollm"]
    assert tokenizer.eos_ids == {oracle.eos_token_id}
    for messages in (CHAT, [{"role": "system", "content": "Be brief."}, *CHAT]):
        for prompt in (True, False):
            text = oracle.apply_chat_template(
                messages, add_generation_prompt=prompt, tokenize=False
            )
            assert tokenizer.render(messages, prompt) == text
