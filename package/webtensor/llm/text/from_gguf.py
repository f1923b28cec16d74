"""Reads a tokenizer from the key-values of a GGUF file, as llama.cpp understands them."""

import json
from typing import Any

from webtensor.llm.text import definitions
from webtensor.llm.text.codec import open_codec
from webtensor.llm.text.definitions import SPLITTINGS, Json
from webtensor.llm.text.parts import Parts

_PREFIX = "tokenizer.ggml."
_TEMPLATE = "tokenizer.chat_template"
_NORMAL, _UNKNOWN, _CONTROL, _USER_DEFINED = 1, 2, 3, 4
_ROLES = {"bos": "bos", "eos": "eos", "unknown": "unk", "padding": "pad", "seperator": "sep"}
#: A file has one `eos_token_id`, though many models end a turn in several ways.
_ENDINGS = ("<|endoftext|>", "<|end_of_text|>", "<|im_end|>", "<|eot_id|>", "<|eom_id|>", "<|end|>")


def read(metadata: dict[str, Any]) -> Parts:
    keys = {k.removeprefix(_PREFIX): v for k, v in metadata.items() if k.startswith(_PREFIX)}
    ids = {key.removesuffix("_token_id"): keys[key] for key in keys if key.endswith("_token_id")}
    style = _one(keys, "model", str, "none")
    if style in ("none", "no_vocab") or "tokens" not in keys:
        eos = [ids["eos"]] if isinstance(ids.get("eos"), int) else []
        return Parts(None, 0, frozenset(eos), {}, {})

    tokens = _list(keys, "tokens", str)
    types = _list(keys, "token_type", int, [_NORMAL] * len(tokens))
    vocabulary = {token: id for id, token in enumerate(tokens)}
    if style == "llama":
        ids = {"unknown": 0, "bos": 1, "eos": 2} | ids
    # Converters write -1, or its unsigned twin, for a token that the model lacks.
    ids = {role: id for role, id in ids.items() if isinstance(id, int) and 0 <= id < len(tokens)}
    named = {f"{name}_token": tokens[ids[role]] for role, name in _ROLES.items() if role in ids}

    if style == "gpt2":
        splitting = _splitting(keys)
        definition = definitions.byte_level(vocabulary, _list(keys, "merges", str), splitting)
        adds_bos = splitting.adds_bos
    elif style == "llama":
        scores = _list(keys, "scores", float, [0.0] * len(tokens))
        pieces = {tokens[id]: scores[id] for id, kind in enumerate(types) if kind == _NORMAL}
        space_first = _one(keys, "add_space_prefix", bool, True)
        unknown = named.get("unk_token")
        definition = definitions.sentencepiece(vocabulary, pieces, unknown, space_first)
        adds_bos = True
    else:
        raise ValueError(f"{_PREFIX}model is {style!r:.50}, and only 'gpt2' and 'llama' are known")

    def end(role: str, usual: bool) -> dict[str, int]:
        wanted = _one(keys, f"add_{role}_token", bool, usual) and role in ids
        return {tokens[ids[role]]: ids[role]} if wanted else {}

    definition["post_processor"] = definitions.surrounding(end("bos", adds_bos), end("eos", False))
    definition["added_tokens"] = [
        definitions.added_token(id, token, special=types[id] != _USER_DEFINED)
        for token, id in vocabulary.items()
        if token and types[id] in (_UNKNOWN, _CONTROL, _USER_DEFINED)
    ]
    codec = open_codec(json.dumps(definition), [])
    endings = {ids[role] for role in ("eos", "eot", "eom") if role in ids}
    endings |= codec.special_ids & {vocabulary.get(token, -1) for token in _ENDINGS}
    return Parts(codec, len(tokens), frozenset(endings), named, _templates(metadata))


def _splitting(keys: Json) -> definitions.Splitting:
    name = _one(keys, "pre", str, None)
    if name not in SPLITTINGS:
        problem = "missing" if name is None else f"{name!r:.50}"
        raise ValueError(
            f"its pre-tokenizer ({_PREFIX}pre) is {problem}. "
            f"The supported ones are {', '.join(SPLITTINGS)}."
        )
    return SPLITTINGS[name]


def _templates(metadata: Json) -> dict[str, str]:
    return {
        key.removeprefix(_TEMPLATE).removeprefix(".") or "default": text
        for key, text in metadata.items()
        if f"{key}.".startswith(f"{_TEMPLATE}.") and isinstance(text, str)
    }


def _one(keys: Json, key: str, kind: type, default: Any) -> Any:
    if key in keys and not isinstance(keys[key], kind):
        raise ValueError(f"{_PREFIX}{key} is not a {kind.__name__}")
    return keys.get(key, default)


def _list(keys: Json, key: str, kind: type, default: list[Any] | None = None) -> list[Any]:
    """An array of the file. One with a default has an entry for each token."""
    if (found := keys.get(key, default)) is None:
        raise ValueError(f"{_PREFIX}{key} is missing")
    values = found.tolist() if hasattr(found, "tolist") else found
    if not isinstance(values, list) or not all(isinstance(each, kind) for each in values):
        raise ValueError(f"{_PREFIX}{key} is not a list of {kind.__name__}")
    if default is not None and len(values) != len(default):
        raise ValueError(f"{_PREFIX}{key} has {len(values):,} entries for {len(default):,} tokens")
    return values
