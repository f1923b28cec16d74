"""Writes the tokenizer.json that a bare vocabulary stands for."""

from collections.abc import Sequence
from typing import Any, NamedTuple

Json = dict[str, Any]

_WORDS = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"
_WORDS_AND_NUMBERS = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}%s"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
_BYTES = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False, "use_regex": False}
_SPACE = "\u2581"
#: Finding a piece's merges takes time with the square of its length. Real ones are under 50.
_LONGEST_PIECE = 1000


class Splitting(NamedTuple):
    """How a family of byte-level tokenizers cuts text into words."""

    patterns: tuple[str, ...]
    #: Whether a word that is in the vocabulary skips the merges.
    whole_words: bool = False
    composes_accents: bool = False
    adds_bos: bool = False


_LLAMA_3 = Splitting((_WORDS_AND_NUMBERS % "{1,3}",), whole_words=True, adds_bos=True)
_QWEN_2 = Splitting((_WORDS_AND_NUMBERS % "",), composes_accents=True)

#: By the names that llama.cpp gives them.
SPLITTINGS = {
    "bloom": Splitting((r" ?[^()|\s.,!?…。，、।۔،]+",)),  # noqa: RUF001
    "deepseek-r1-qwen": _QWEN_2,
    "gpt-2": Splitting((_WORDS,)),
    "llama-bpe": _LLAMA_3,
    "llama-v3": _LLAMA_3,
    "llama3": _LLAMA_3,
    "qwen2": _QWEN_2,
    "smollm": Splitting((r"\p{N}", _WORDS)),
}


def byte_level(vocabulary: dict[str, int], merges: Sequence[str], splitting: Splitting) -> Json:
    """A tokenizer in GPT-2's style. Each merge is two tokens with a space between them."""
    splits = [
        {"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated", "invert": False}
        for pattern in splitting.patterns
    ]
    model = {"vocab": vocabulary, "merges": merges, "ignore_merges": splitting.whole_words}
    return {
        "normalizer": {"type": "NFC"} if splitting.composes_accents else None,
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": [*splits, _BYTES]},
        "model": {"type": "BPE", **model},
        "decoder": _BYTES,
    }


def sentencepiece(
    vocabulary: dict[str, int], scores: dict[str, float], unknown: str | None, space_first: bool
) -> Json:
    """A tokenizer in Llama 2's style. `scores` has the pieces that merging may make."""
    normalizers: list[Json] = [{"type": "Replace", "pattern": {"String": " "}, "content": _SPACE}]
    decoders: list[Json] = [
        {"type": "Replace", "pattern": {"String": _SPACE}, "content": " "},
        {"type": "ByteFallback"},
        {"type": "Fuse"},
    ]
    if space_first:
        normalizers.append({"type": "Prepend", "prepend": _SPACE})
        decoders.append({"type": "Strip", "content": " ", "start": 1, "stop": 0})
    model = {"vocab": vocabulary, "merges": _merges(vocabulary, scores), "unk_token": unknown}
    return {
        "normalizer": {"type": "Sequence", "normalizers": normalizers},
        "model": {"type": "BPE", "byte_fallback": True, **model},
        "decoder": {"type": "Sequence", "decoders": decoders},
    }


def _merges(vocabulary: dict[str, int], scores: dict[str, float]) -> list[tuple[str, str]]:
    """SentencePiece joins the two neighbours that make the piece with the best score."""
    if max(map(len, scores), default=0) > _LONGEST_PIECE:
        raise ValueError(f"it has a token of over {_LONGEST_PIECE:,} characters")
    pairs = [
        (piece[:cut], piece[cut:])
        for piece in scores
        for cut in range(1, len(piece))
        if piece[:cut] in vocabulary and piece[cut:] in vocabulary
    ]
    # A tie, as between runs of spaces, goes to the leftmost pair, whose left part has grown most.
    return sorted(pairs, key=lambda pair: (-scores["".join(pair)], -len(pair[0]), -len(pair[1])))


def added_token(id: int, content: str, special: bool) -> Json:
    """A token that is found in the text as it stands, before any splitting."""
    flags = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)
    return {"id": id, "content": content, "special": special, **flags}


def surrounding(before: dict[str, int], after: dict[str, int]) -> Json:
    """The post-processor that puts these tokens around a text."""
    first, last = (
        [{"SpecialToken": {"id": token, "type_id": 0}} for token in side]
        for side in (before, after)
    )
    single = [*first, {"Sequence": {"id": "A", "type_id": 0}}, *last]
    return {
        "type": "TemplateProcessing",
        "single": single,
        "pair": [*single, {"Sequence": {"id": "B", "type_id": 0}}],
        "special_tokens": {
            token: {"id": token, "ids": [id], "tokens": [token]}
            for token, id in (before | after).items()
        },
    }
