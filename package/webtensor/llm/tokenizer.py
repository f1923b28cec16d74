"""A model's tokenizer: text to ids and back, and a conversation to a prompt."""

import operator
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from webtensor.llm.sources import Source, open_source
from webtensor.llm.text import from_files, from_gguf
from webtensor.llm.text.codec import Codec
from webtensor.llm.text.parts import Parts

_UNFINISHED = "\ufffd"
_BYTE_TOKEN = re.compile("<0x[0-9A-Fa-f]{2}>")
_SURROGATE = re.compile("[\ud800-\udfff]")
#: A character has at most four bytes, so no earlier token changes what the next one adds.
_CONTEXT = 4


class Tokenizer:
    """Made by `Tokenizer.load`. `eos_ids` is the set of ids that end a reply."""

    def __init__(self, name: str, parts: Parts) -> None:
        self._name, self._parts = name, parts
        self.eos_ids = parts.eos_ids

    @classmethod
    def load(cls, source: str | os.PathLike[str] | Source) -> "Tokenizer":
        """The tokenizer of a model. If the model has none, using the result raises."""
        source = open_source(source)
        metadata = source.metadata
        try:
            parts = from_files.read(source.text) if metadata is None else from_gguf.read(metadata)
        except ValueError as error:
            if source.name in str(error):
                raise
            raise ValueError(f"cannot load the tokenizer of {source.name!r}: {error}") from None
        return cls(source.name, parts)

    def __repr__(self) -> str:
        codec = self._parts.codec
        return f"<Tokenizer of {self._name!r}: {f'{codec.size:,}' if codec else 'no'} tokens>"

    def __deepcopy__(self, memo: object) -> "Tokenizer":
        return self  # It never changes, and a JavaScript object cannot be copied.

    def encode(self, text: str, add_special_tokens: bool = True) -> list[int]:
        """The ids of a text. Special tokens that it spells out are recognised either way."""
        if not isinstance(text, str):
            raise TypeError(f"encode takes a str, not {type(text).__name__}")
        if half := _SURROGATE.search(text):
            raise ValueError(f"the text has a lone surrogate, {half[0]!r}, at {half.start()}")
        return self._codec.encode(text, bool(add_special_tokens))

    def decode(self, ids: Iterable[int] | int, skip_special_tokens: bool = False) -> str:
        """The text of some ids. Bytes that make no character become U+FFFD."""
        return self._codec.decode([id for id, _ in self._tokens(ids, skip_special_tokens)])

    def stream(self, ids: Iterable[int], skip_special_tokens: bool = False) -> Iterator[str]:
        """Decodes ids as they come. The pieces are whole characters, and join to `decode(ids)`."""
        return filter(None, _pieces(self._codec, self._tokens(ids, skip_special_tokens)))

    def render(
        self,
        messages: Sequence[Mapping[str, Any]],
        add_generation_prompt: bool = True,
        **variables: Any,
    ) -> str:
        """The prompt for a conversation, special tokens included, from the chat template.

        The template sees `variables`. `chat_template` names another of the model's, or is one.
        """
        from webtensor.llm.text import chats

        if not self._parts.templates and "chat_template" not in variables:
            _ = self._codec
        offered = self._parts.named_tokens | {"add_generation_prompt": add_generation_prompt}
        return chats.render(self._name, self._parts.templates, messages, offered | variables)

    @property
    def _codec(self) -> Codec:
        if self._parts.codec is None:
            raise FileNotFoundError(
                f"{self._name!r} has no tokenizer (a tokenizer.json, or a GGUF vocabulary), "
                "so this model takes only token ids"
            )
        return self._parts.codec

    def _tokens(self, ids: Any, skip_special: bool) -> Iterator[tuple[int, str]]:
        """Each id with its token, as it arrives."""
        if isinstance(ids, str | bytes):
            raise TypeError(f"token ids must be integers, not {type(ids).__name__}")
        # One read, if this is an array on a GPU.
        listed = ids.tolist() if hasattr(ids, "tolist") else ids
        return self._look_up(listed if isinstance(listed, Iterable) else [listed], skip_special)

    def _look_up(self, ids: Iterable[Any], skip_special: bool) -> Iterator[tuple[int, str]]:
        """A model's spare ids have no token, and are left out."""
        codec, size = self._codec, self._parts.size
        for each in ids:
            if isinstance(each, bool) or not hasattr(each, "__index__"):
                raise TypeError(f"token ids must be integers, not {type(each).__name__}")
            if not 0 <= (id := operator.index(each)) < size:
                raise ValueError(f"token id {id} is outside the vocabulary of {size:,}")
            if (token := codec.token(id)) and not (skip_special and id in codec.special_ids):
                yield id, token


def _pieces(codec: Codec, tokens: Iterator[tuple[int, str]]) -> Iterator[str]:
    """What each token adds to the decoding of the few before it, which keeps its leading space."""
    recent: list[int] = []
    given = 0
    for id, token in tokens:
        recent.append(id)
        # SentencePiece's byte tokens decode as a run, which one bad byte spoils from its start.
        if not _BYTE_TOKEN.fullmatch(token):
            yield codec.decode(recent).removesuffix(_UNFINISHED)[given:]
            del recent[:-_CONTEXT]
            given = len(codec.decode(recent).removesuffix(_UNFINISHED))
    yield codec.decode(recent)[given:]
