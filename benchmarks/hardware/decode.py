"""Greedy decoding with SmolLM2-135M's shapes and random bfloat16 weights, beside transformers."""

import copy
import math
import tempfile
import time

import torch
import transformers

import webtensor as wt
from benchmarks.language import MARGINS, check_tokens

SMOLLM2 = {
    "vocab_size": 49152,
    "hidden_size": 576,
    "intermediate_size": 1536,
    "num_hidden_layers": 30,
    "num_attention_heads": 9,
    "num_key_value_heads": 3,
    "max_position_embeddings": 8192,
    "tie_word_embeddings": True,
    "initializer_range": 1 / 24,
    "eos_token_id": None,
}
SMALL = SMOLLM2 | {"vocab_size": 512, "intermediate_size": 64, "num_hidden_layers": 1}
ROUNDS = 3
#: How far below float32's best logit a chosen token's may be. transformers computes in bfloat16.
MARGIN = {"ours": MARGINS["desktop"], "torch": 0.5}


def rates(peer: str, small: bool) -> dict[str, float]:
    """Tokens a second. An extra first turn compiles."""
    shape, count = (SMALL, 4) if small else (SMOLLM2, 64)
    torch.manual_seed(0)
    config = transformers.LlamaConfig(**shape)
    theirs = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).eval()
    reference = copy.deepcopy(theirs).float().to(peer)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        theirs.save_pretrained(folder)
        ours = wt.llm.load(folder, progress=False)
    theirs.to(peer)

    def our_tokens(first: int) -> list[int]:
        return list(ours.generate([first], count, stop=()))

    def their_tokens(first: int) -> list[int]:
        prompt = torch.tensor([[first]], device=peer)
        return theirs.generate(prompt, max_new_tokens=count, do_sample=False)[0, 1:].tolist()

    best = dict.fromkeys(MARGIN, math.inf)
    with torch.inference_mode():
        # Each turn has its own prompt, so nothing is cached.
        for first in range(10, 11 + ROUNDS):
            for who, generate in {"ours": our_tokens, "torch": their_tokens}.items():
                start = time.perf_counter()
                tokens = generate(first)
                best[who] = min(best[who], time.perf_counter() - start)
                ids = torch.tensor([[first, *tokens[: count - 1]]], device=peer)
                assert len(tokens) == count, f"{who} gave {len(tokens)} tokens, not {count}"
                check_tokens(who, tokens, reference(ids).logits[0].cpu().numpy(), MARGIN[who])
    result = {who: count / seconds for who, seconds in best.items()}
    return result | {"yardstick": result["torch"]}
