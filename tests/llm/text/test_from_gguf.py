"""Vocabularies in GGUF files. The expected splits follow llama.cpp's patterns."""

import itertools
import random

import pytest

from tests.llm.text import samples
from tests.llm.text.samples import PIECES, from_metadata

TEXT = "I'LL pay  12345 (a|b).\n\n x"
WORDS = {
    "gpt-2": ["I", "'", "LL", " pay", " ", " 12345", " (", "a", "|", "b", ").", "\n\n", " x"],
    "smollm": ["I", "'", "LL", " pay", "  ", *"12345", " (", "a", "|", "b", ").", "\n\n", " x"],
    "llama-bpe": ["I", "'LL", " pay", " ", " ", "123", "45", " (", "a", "|b", ").\n\n", " x"],
    "qwen2": ["I", "'LL", " pay", " ", " ", *"12345", " (", "a", "|b", ").\n\n", " x"],
    "bloom": ["I'LL", " pay", " ", " 12345", " (", "a", "|", "b", ").\n\n", " x"],
}


@pytest.mark.parametrize("pre", WORDS)
def test_each_family_splits_words_its_own_way(pre):
    # With every merge allowed, each word becomes one token.
    spelt = "".join(samples.byte_alphabet()[byte] for byte in TEXT.encode())
    cuts = itertools.combinations(range(len(spelt) + 1), 3)
    merges = [f"{spelt[a:b]} {spelt[b:c]}" for a, b, c in cuts if c - a < 8]
    tokenizer = from_metadata(samples.byte_level(pre, merges))
    ids = tokenizer.encode(TEXT, add_special_tokens=False)
    assert [tokenizer.decode(id) for id in ids] == WORDS[pre]


def test_only_llama_3_takes_whole_words_and_starts_with_bos():
    def encode(pre, **keys):
        return from_metadata(samples.byte_level(pre, ["a b"], ["abc"], **keys)).encode("abc")

    assert encode("gpt-2") == [259, 99]
    assert encode("llama-bpe") == [256, 260]
    assert encode("llama-bpe", add_bos_token=False) == [260]
    assert encode("gpt-2", add_bos_token=True, add_eos_token=True) == [256, 259, 99, 257]


def test_control_tokens_are_special_and_user_tokens_are_not():
    tokenizer = from_metadata(samples.byte_level(eot_token_id=256, padding_token_id=2**32 - 1))
    assert tokenizer.encode("<s><think>a") == [256, 258, 97]
    assert tokenizer.decode([256, 258, 97], skip_special_tokens=True) == "<think>a"
    assert tokenizer.eos_ids == {256, 257}


def by_best_score(text):
    """SentencePiece's method, as its paper and llama.cpp have it."""
    parts = list(text.replace(" ", "▁"))
    while joins := [
        (PIECES.index(a + b), i)
        for i, (a, b) in enumerate(itertools.pairwise(parts))
        if a + b in PIECES
    ]:
        _, i = min(joins)
        parts[i : i + 2] = ["".join(parts[i : i + 2])]
    ids = [[259 + PIECES.index(p)] if p in PIECES else [b + 3 for b in p.encode()] for p in parts]
    return list(itertools.chain(*ids))


@pytest.mark.parametrize("prefix", [" ", ""])
def test_sentencepiece_merges_by_score_and_falls_back_to_bytes(prefix):
    tokenizer = from_metadata(samples.sentencepiece(add_space_prefix=bool(prefix)))
    rng = random.Random(0)
    for _ in range(200):
        text = "".join(rng.choices("aabbcc   é\n", k=rng.randrange(1, 16)))
        assert tokenizer.encode(text) == [1, *by_best_score(prefix + text)]
        assert tokenizer.decode(tokenizer.encode(text), skip_special_tokens=True) == text
    assert tokenizer.encode("") == [1]
    after_special = [*by_best_score(prefix + "a"), 2, *by_best_score(prefix + "b")]
    assert tokenizer.encode("a</s>b", add_special_tokens=False) == after_special


def test_the_templates_and_their_tokens_come_from_the_file():
    templates = {
        "tokenizer.chat_template": "{{ bos_token }}{{ messages[0].content }}{{ eos_token }}",
        "tokenizer.chat_template.tool_use": "{{ tools[0] }}",
    }
    tokenizer = from_metadata(samples.sentencepiece() | templates)
    messages = [{"role": "user", "content": "a"}]
    assert tokenizer.render(messages) == "<s>a</s>"
    assert tokenizer.render(messages, tools=["saw"]) == "saw"


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"model": "bert"}, "model is 'bert'"),
        ({"pre": "tekken"}, "is 'tekken'. The supported ones are bloom"),
        ({"pre": 3}, "pre is not a str"),
        ({"tokens": [1, 2]}, "tokens is not a list of str"),
        ({"token_type": [1]}, "1 entries for 259 tokens"),
        ({"model": "llama", "tokens": ["a" * 10**6], "token_type": [1]}, "token of over 1,000"),
    ],
)
def test_what_is_not_understood_is_refused_by_name(keys, message):
    with pytest.raises(ValueError, match=message):
        from_metadata(samples.byte_level() | {f"tokenizer.ggml.{k}": v for k, v in keys.items()})


def test_a_file_may_have_no_vocabulary():
    with pytest.raises(FileNotFoundError, match="has no tokenizer"):
        from_metadata({"tokenizer.ggml.model": "no_vocab"}).encode("a")
