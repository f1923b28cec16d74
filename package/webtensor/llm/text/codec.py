"""What we ask of a tokenizer library, and which library this host has."""

import sys
from typing import Any, Protocol


class Codec(Protocol):
    #: One more than the largest id.
    size: int
    special_ids: frozenset[int]

    def encode(self, text: str, add_special_tokens: bool) -> list[int]: ...

    def decode(self, ids: list[int]) -> str:
        """Each id must have a token."""

    def token(self, id: int) -> str | None: ...

    def id(self, token: str) -> int | None: ...


def open_codec(definition: str, added: list[dict[str, Any]]) -> Codec:
    """From the text of a tokenizer.json, and tokens to add. A bad one raises ValueError."""
    if sys.platform == "emscripten":
        from webtensor.llm.text.browser import BrowserCodec as HostCodec
    else:
        from webtensor.llm.text.native import NativeCodec as HostCodec
    return HostCodec(definition, added)
