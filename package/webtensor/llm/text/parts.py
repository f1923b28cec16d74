"""A tokenizer's parts, whichever kind of file they came from."""

from typing import NamedTuple

from webtensor.llm.text.codec import Codec


class Parts(NamedTuple):
    #: None if the model came with no vocabulary.
    codec: Codec | None
    #: How many ids the model has. It may have spare ones, past the last token.
    size: int
    eos_ids: frozenset[int]
    #: What a template calls `bos_token`, `eos_token` and so on.
    named_tokens: dict[str, str]
    #: Chat templates by name. The usual one is "default".
    templates: dict[str, str]
