"""Tokenizing under Pyodide, with npm's @huggingface/tokenizers through web/tokenizer.js."""

import json
from typing import Any

from pyodide.code import run_js
from pyodide.ffi import JsException, to_js

from webtensor import resources

try:
    from huggingface_tokenizers import Tokenizer
except ImportError as error:
    raise ImportError(
        "a model's tokenizer needs npm's @huggingface/tokenizers. Give it to Python from your "
        "page, with pyodide.registerJsModule('huggingface_tokenizers', { Tokenizer }). "
        "`webtensor lab` and `webtensor deno` have it already."
    ) from error

_open = run_js((resources.folder("web") / "tokenizer.js").read_text(encoding="utf-8"))


class BrowserCodec:
    def __init__(self, definition: str, added: list[dict[str, Any]]) -> None:
        # JavaScript parses the file, since Python's heap never gives memory back.
        try:
            self._library = _open(Tokenizer, definition, json.dumps(added))
        except JsException as error:
            raise ValueError(error.message) from None
        self.size: int = self._library.size
        self.special_ids = frozenset(self._library.specialIds.to_py())

    def encode(self, text: str, add_special_tokens: bool) -> list[int]:
        return list(self._library.encode(text, add_special_tokens).to_py())

    def decode(self, ids: list[int]) -> str:
        return str(self._library.decode(to_js(ids))) if ids else ""

    def token(self, id: int) -> str | None:
        token: str | None = self._library.token(id)
        return token

    def id(self, token: str) -> int | None:
        id: int | None = self._library.id(token)
        return id
