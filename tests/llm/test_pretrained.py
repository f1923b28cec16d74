"""Real models give the greedy tokens that transformers gives in float32."""

import json
import shutil
import subprocess
import sys
from functools import cache

import pytest

import webtensor as wt

pytestmark = [pytest.mark.desktop, pytest.mark.large]

SMOL, GPT2 = "HuggingFaceTB/SmolLM2-135M-Instruct", "distilbert/distilgpt2"
QUESTION = [{"role": "user", "content": "Why is the sky blue?"}]
STORY = "Long ago, in a village by the sea,"
COUNT = 12

UNDER_DENO = """
import json, sys
import webtensor as wt

model = wt.llm.load("model")
ids = json.loads(sys.argv[1])
tokens = list(model.generate(ids, int(sys.argv[2])))
text = "".join(model.chat(json.loads(sys.argv[3]), 3))
print(json.dumps([model.device, tokens, text]))
"""


@cache
def expected(name):
    """The prompt's ids, the reply's, and the tokenizer."""
    import torch
    import transformers

    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    text = STORY
    if name == SMOL:
        text = tokenizer.apply_chat_template(QUESTION, add_generation_prompt=True, tokenize=False)
    ids = tokenizer.encode(text)
    output = model.generate(torch.tensor([ids]), max_new_tokens=COUNT, do_sample=False)
    return ids, output[0, len(ids) :].tolist(), tokenizer


@pytest.mark.parametrize("device_name", ["cpu", "gpu"])
@pytest.mark.parametrize("name", [SMOL, GPT2])
def test_greedy_tokens(engine, name, device_name):
    ids, reply, tokenizer = expected(name)
    model = wt.llm.load(name, device=device_name)
    assert list(model.generate(ids, max_tokens=COUNT)) == reply
    if name == SMOL:
        assert "".join(model.chat(QUESTION, max_tokens=3)) == tokenizer.decode(reply[:3])
    else:
        assert model.tokenizer.encode(STORY) == ids


def test_greedy_tokens_under_deno(tmp_path):
    from huggingface_hub import hf_hub_download

    ids, reply, tokenizer = expected(SMOL)
    # Deno sees only the folder that it runs in, so no link may lead out of it.
    (tmp_path / "model").mkdir()
    for name in ("config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"):
        shutil.copyfile(hf_hub_download(SMOL, name), tmp_path / "model" / name)
    (tmp_path / "reply.py").write_text(UNDER_DENO)
    command = [sys.executable, "-m", "webtensor", "deno", "reply.py"]
    command += map(json.dumps, (ids, COUNT, QUESTION))
    output = subprocess.check_output(command, cwd=tmp_path, timeout=600)
    assert json.loads(output) == ["webgpu", reply, tokenizer.decode(reply[:3])]
    shutil.rmtree(tmp_path / "model")
