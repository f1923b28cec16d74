"""Tokenizing on the desktop, with the `tokenizers` package."""

from typing import Any

try:
    import tokenizers
except ImportError as error:
    raise ImportError(
        "a model's tokenizer needs the package `tokenizers`: pip install 'webtensor[llm]'"
    ) from error

_OPTIONS = ("single_word", "lstrip", "rstrip", "normalized", "special")


class NativeCodec:
    def __init__(self, definition: str, added: list[dict[str, Any]]) -> None:
        try:
            self._library = library = tokenizers.Tokenizer.from_str(definition)
            for token in added:
                options = {name: token[name] for name in _OPTIONS if name in token}
                library.add_tokens([tokenizers.AddedToken(token["content"], **options)])
        except (KeyboardInterrupt, SystemExit):
            raise
        except BaseException as error:  # Some faults are Rust panics, which are not Exceptions.
            raise ValueError(str(error)) from None
        # Some files still hold the settings of a training run.
        library.no_truncation()
        library.no_padding()
        self.size: int = max(library.get_vocab().values(), default=-1) + 1
        tokens = library.get_added_tokens_decoder()
        self.special_ids = frozenset(id for id, token in tokens.items() if token.special)

    def encode(self, text: str, add_special_tokens: bool) -> list[int]:
        return list(self._library.encode(text, add_special_tokens=add_special_tokens).ids)

    def decode(self, ids: list[int]) -> str:
        return str(self._library.decode(ids, skip_special_tokens=False))

    def token(self, id: int) -> str | None:
        token: str | None = self._library.id_to_token(id)
        return token

    def id(self, token: str) -> int | None:
        id: int | None = self._library.token_to_id(token)
        return id
