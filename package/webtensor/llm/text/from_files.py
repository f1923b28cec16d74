"""Reads a tokenizer from the files that transformers saves."""

import json
from collections.abc import Callable
from typing import Any

from webtensor.llm.text import definitions
from webtensor.llm.text.codec import Codec, open_codec
from webtensor.llm.text.definitions import SPLITTINGS, Json
from webtensor.llm.text.parts import Parts

#: The text of a model's file, if it has one of that name.
Files = Callable[[str], str | None]

#: How the tokenizers that were once saved as vocab.json and merges.txt split text.
_OLDER_FAMILIES = {"gpt2": "gpt-2", "qwen2": "qwen2"}


def read(files: Files) -> Parts:
    config = _settings(files, "config.json")
    generation = _settings(files, "generation_config.json")
    endings = _ids(generation.get("eos_token_id", config.get("eos_token_id")))
    settings = _settings(files, "tokenizer_config.json")
    if (codec := _codec(files, settings, config)) is None:
        return Parts(None, 0, frozenset(endings), {}, {})

    if "added_tokens_decoder" not in settings:
        settings = settings | _settings(files, "special_tokens_map.json")
    named = _named_tokens(settings, config, codec)
    if "eos_token" in named:
        endings += _ids(codec.id(named["eos_token"]))
    size = max([codec.size, *_ids(config.get("vocab_size"))])
    return Parts(codec, size, frozenset(endings), named, _templates(files, settings))


def _codec(files: Files, settings: Json, config: Json) -> Codec | None:
    added = _added_tokens(settings)
    if (definition := files("tokenizer.json")) is not None:
        try:
            return open_codec(definition, added)
        except ValueError as error:
            raise ValueError(f"tokenizer.json is not valid: {error}") from None

    vocabulary = _settings(files, "vocab.json")
    if not vocabulary or (merges := files("merges.txt")) is None:
        return None
    family = str(settings.get("tokenizer_class") or config.get("model_type"))
    splitting = _OLDER_FAMILIES.get(family.lower().partition("tokenizer")[0])
    if splitting is None:
        raise ValueError(f"{family} needs a tokenizer.json, which transformers can save")
    pairs = [line for line in merges.splitlines() if line and not line.startswith("#version")]
    if not added and isinstance(id := vocabulary.get("<|endoftext|>"), int):
        added = [definitions.added_token(id, "<|endoftext|>", special=True)]
    whole = definitions.byte_level(vocabulary, pairs, SPLITTINGS[splitting])
    return open_codec(json.dumps(whole), added)


def _added_tokens(settings: Json) -> list[Json]:
    """Some models name tokens here that their tokenizer.json lacks."""
    try:
        tokens = [
            token | {"id": int(id), "content": token["content"]}
            for id, token in settings.get("added_tokens_decoder", {}).items()
        ]
    except (AttributeError, KeyError, TypeError, ValueError):
        raise ValueError("added_tokens_decoder in tokenizer_config.json is malformed") from None
    return sorted(tokens, key=lambda token: token["id"])


def _named_tokens(settings: Json, config: Json, codec: Codec) -> dict[str, str]:
    named: Json = {}
    for name in ("bos_token", "eos_token"):
        for id in _ids(config.get(f"{name}_id"))[:1]:
            named[name] = codec.token(id) if id < codec.size else None
    extras = settings.get("extra_special_tokens")
    for name, token in (named | settings | (extras if isinstance(extras, dict) else {})).items():
        if name.endswith("_token"):
            named[name] = token.get("content") if isinstance(token, dict) else token
    return {name: token for name, token in named.items() if isinstance(token, str)}


def _templates(files: Files, settings: Json) -> dict[str, str]:
    found = files("chat_template.jinja") or settings.get("chat_template") or {}
    if isinstance(found, str):
        return {"default": found}
    if isinstance(found, list) and all(isinstance(each, dict) for each in found):
        found = {str(each.get("name")): each.get("template") for each in found}
    if not isinstance(found, dict) or not all(isinstance(text, str) for text in found.values()):
        raise ValueError(
            "chat_template in tokenizer_config.json is not text or a list of templates"
        )
    return found


def _settings(files: Files, filename: str) -> Json:
    text = files(filename)
    try:
        settings = json.loads(text or "{}")
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{filename} is not valid JSON: {error}") from None
    if not isinstance(settings, dict):
        raise ValueError(f"{filename} is not a JSON object")
    return settings


def _ids(setting: Any) -> list[int]:
    """A setting may hold one id, several or none."""
    listed = setting if isinstance(setting, list) else [setting]
    return [id for id in listed if isinstance(id, int) and id >= 0]
