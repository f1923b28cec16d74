"""Awkward texts, and small vocabularies whose right answers can be worked out by hand."""

import json

from webtensor.llm.text import from_gguf
from webtensor.llm.tokenizer import Tokenizer

TEXTS = [
    "",
    " ",
    "Hello, world!",
    "  two leading, three   inside, one trailing ",
    "tabs\tand\r\nlines\n\n\n  indented\n",
    "I'm sure THEY'LL say it's 'fine' , isn't it ?",
    "in 2026, 1234567 is  3.5e10\n\n1. first",
    "x² + ½ ٣٤٥ \uff11\uff12 Ⅷ",
    "日本語のテキスト。中文、한국어 टेक्स्ट",
    "😀 👩‍👩‍👧 🇳🇿a𝒳",  # noqa: RUF001
    "caf\u00e9 cafe\u0301",
    "\ufeffmarked \ufeff \ufeffa \x85 b\xa0\xa0c\u2028 \u3000d",
    "\0\x04\x7f \ufffd\ufffd (a|b) __proto__ constructor",
    "<|im_start|>user\n hi <|im_end|> <|endoftext|>x<|endoftext <s> a</s>b",
    "a" * 300 + " " * 40 + "=" * 70,
]


def byte_alphabet():
    """GPT-2's character for each byte: its own if that is visible, else the next from 256 on."""
    spare = iter(range(256, 512))
    return [
        chr(byte if byte != 32 and chr(byte).isprintable() else next(spare)) for byte in range(256)
    ]


def byte_level(pre="gpt-2", merges=(), extra=(), **keys):
    """GGUF key-values. Byte b has id b, then come <s>, </s>, <think>, the merges and `extra`."""
    words = [*(merge.replace(" ", "") for merge in merges), *extra]
    return _prefixed(
        model="gpt2",
        pre=pre,
        tokens=[*byte_alphabet(), "<s>", "</s>", "<think>", *words],
        token_type=[1] * 256 + [3, 3, 4] + [1] * len(words),
        merges=list(merges),
        bos_token_id=256,
        eos_token_id=257,
    ) | _prefixed(**keys)


#: From the best score to the worst.
PIECES = ["bc", "ab", "▁a", "▁▁", "▁abc", "▁b", "cc", "▁▁▁", "▁", "a", "b", "c"]


def sentencepiece(**keys):
    """GGUF key-values. After <unk>, <s> and </s>, byte b has id b + 3, and then come PIECES."""
    return _prefixed(
        model="llama",
        tokens=["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256)), *PIECES],
        token_type=[2, 3, 3] + [6] * 256 + [1] * len(PIECES),
        scores=[0.0] * 259 + [-float(rank) for rank in range(len(PIECES))],
    ) | _prefixed(**keys)


def _prefixed(**keys):
    return {f"tokenizer.ggml.{key}": value for key, value in keys.items()}


def from_metadata(metadata):
    return Tokenizer("sample.gguf", from_gguf.read(metadata))


def save(folder, **files):
    """A folder with a tokenizer of bytes, <s> and </s>. `a_json={}` writes a.json."""
    flags = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False)
    step = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False}
    vocabulary = {token: id for id, token in enumerate(byte_alphabet())}
    tokenizer = {
        "added_tokens": [
            {"id": id, "content": token, "special": True, **flags}
            for id, token in [(256, "<s>"), (257, "</s>")]
        ],
        "pre_tokenizer": step,
        "model": {"type": "BPE", "vocab": vocabulary, "merges": []},
        "decoder": step,
        "truncation": {"max_length": 2, "strategy": "LongestFirst", "stride": 0},
    }
    for name, content in ({"config_json": {}, "tokenizer_json": tokenizer} | files).items():
        if content is not None:
            text = content if isinstance(content, str) else json.dumps(content)
            (folder / ".".join(name.rsplit("_", 1))).write_text(text, encoding="utf-8")
    return folder
