"""A model's files, wherever they are: its settings, and the tensors that they hold.

Only headers are read to learn what there is. The weights are fetched when first wanted.
"""

import json
import os
import posixpath
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from webtensor.graph.view import Shape
from webtensor.io import gguf, safetensors, signatures
from webtensor.llm.places.files import Advance, File, Read, reader
from webtensor.llm.places.naming import locate, stays_inside

_WEIGHTS = "model.safetensors"
_INDEX = ".index.json"
_PICKLES = ("pytorch_model.bin", "pytorch_model.bin.index.json")
#: The largest tokenizer.json in use takes 34 MB.
_LONGEST_TEXT = 100_000_000


class Tensor(NamedTuple):
    """At bytes `start` to `stop` of a file. `format` is a packing's name, or else a dtype's."""

    name: str
    format: str
    shape: Shape
    start: int
    stop: int
    filename: str


class _Header(NamedTuple):
    tensors: dict[str, Tensor]
    metadata: dict[str, Any] | None


def open_source(source: "str | os.PathLike[str] | Source") -> "Source":
    """Opens a Hugging Face name, a folder, a URL, or a GGUF or safetensors file."""
    return source if isinstance(source, Source) else Source(source)


class Source:
    def __init__(self, source: str | os.PathLike[str]) -> None:
        if not isinstance(source, str | os.PathLike):
            raise TypeError(f"a model's source is a name, path or URL, not {type(source).__name__}")
        if not (text := os.fspath(source)):
            raise ValueError("a model's source is a name, path or URL, not an empty string")
        # A URL's query may be a secret, and errors get shared.
        self.name = text.partition("?")[0] if "://" in text else text
        self._place, self._named, doubt = locate(source)
        self._files: dict[str, File | None] = {}
        self._headers: dict[str, _Header] = {}
        self._tensors: dict[str, Tensor] | None = None
        self._anchor: File | None = None
        self._unreachable: ConnectionError | None = None
        try:
            self._find_anchor()
        except OSError as error:
            if doubt is None:
                raise
            raise FileNotFoundError(f"{doubt} Looked for online instead: {error}") from None

    @property
    def metadata(self) -> dict[str, Any] | None:
        """A GGUF file's key-values."""
        if self._named is None or self._named.endswith(_INDEX):
            return None
        return self._header(self._named).metadata

    @property
    def tensors(self) -> dict[str, Tensor]:
        if self._tensors is None:
            for filename in [self._named] if self._named else [_WEIGHTS, _WEIGHTS + _INDEX]:
                if self._file(filename):
                    sharded = filename.endswith(_INDEX)
                    found = self._shards(filename) if sharded else self._header(filename).tensors
                    self._tensors = found
                    return found
            raise self._no_weights()
        return self._tensors

    def text(self, filename: str) -> str | None:
        """A file beside the weights, such as config.json. A GGUF file stands alone."""
        if self.metadata is not None:
            return None
        return self._text(posixpath.join(posixpath.dirname(self._named or ""), filename))

    def unfetched(self) -> int:
        """The bytes that `fetch` has to download."""
        files = [self._needed(name) for name in {each.filename for each in self.tensors.values()}]
        return sum(file.size or 0 for file in files if not file.fetched)

    def fetch(self, advance: Advance = int) -> None:
        """Downloads the weights, unless they are here."""
        for filename in dict.fromkeys(tensor.filename for tensor in self.tensors.values()):
            if not (file := self._needed(filename)).fetched:
                file.fetch(advance)
                with self._blaming(filename):
                    if _parse(file, filename).tensors != self._headers[filename].tensors:
                        raise ValueError("it changed on the server meanwhile; load it again")

    def read(self, tensor: Tensor, start: int, stop: int) -> bytes:
        """These bytes of a tensor's own."""
        if not (file := self._needed(tensor.filename)).fetched:
            self.fetch()
        with self._blaming(tensor.filename):
            data = file.read(tensor.start + start, tensor.start + stop)
            if len(data) != stop - start:
                raise ValueError(f"it is truncated: tensor {tensor.name!r} ends early")
        return data

    def _find_anchor(self) -> None:
        """The file that every model of this form has, so that a wrong name fails at once."""
        filename = self._named or "config.json"
        file = self._files[filename] = self._place.open(filename)
        if file is None and self._named:
            raise FileNotFoundError(f"there is no file {self.name!r}.{self._offer(('.gguf',))}")
        self._anchor = file
        if not self._named:
            self._text(filename)  # Offline, its stored copy tells that the model was here.
        if file is None and not self._file("tokenizer.json"):
            raise FileNotFoundError(
                f"no model was found at {self.name!r}: it has no config.json."
                + self._offer((".gguf",))
            )

    def _file(self, filename: str) -> File | None:
        if filename not in self._files:
            try:
                self._files[filename] = self._place.open(filename)
            except ConnectionError as error:
                # Offline, a model is what was stored of it. A passing fault must not hide a file.
                if not (self._anchor and self._anchor.offline):
                    raise
                self._files[filename], self._unreachable = None, error
        return self._files[filename]

    def _needed(self, filename: str) -> File:
        if file := self._file(filename):
            return file
        raise self._unreachable or FileNotFoundError(f"{self.name!r} lacks its file {filename!r}")

    def _text(self, filename: str) -> str | None:
        if (file := self._file(filename)) is None:
            return None
        arrived = 0

        def limit(count: int) -> None:
            nonlocal arrived
            arrived += count
            if max(arrived, file.size or 0) > _LONGEST_TEXT:
                raise ValueError(f"it is over {_LONGEST_TEXT:,} bytes, too long for what it is")

        with self._blaming(filename):
            limit(0)
            file.fetch(limit)
            data = file.read(0, file.size or 0)
            try:
                text = data.decode("utf-8-sig")
            except UnicodeDecodeError as error:
                raise ValueError(f"it is not UTF-8 text, at byte {error.start:,}") from None
            if filename.endswith(".json"):
                _check_json(text)
        return text

    def _header(self, filename: str) -> _Header:
        if filename not in self._headers:
            file = self._needed(filename)
            with self._blaming(filename):
                self._headers[filename] = _parse(file, filename)
        return self._headers[filename]

    def _shards(self, index: str) -> dict[str, Tensor]:
        text = self._text(index)
        with self._blaming(index):
            try:
                homes = dict(json.loads(text or "")["weight_map"])
            except json.JSONDecodeError as error:
                raise ValueError(f"it is not valid JSON ({error})") from None
            except (KeyError, TypeError, ValueError, RecursionError):
                raise ValueError("it has no weight_map of tensors to files") from None
            for home in homes.values():
                if not stays_inside(home):
                    raise ValueError(f"it names {home!r:.200}, which is not a file in its folder")
        tensors = {}
        for name, home in homes.items():
            held = self._header(posixpath.join(posixpath.dirname(index), home)).tensors
            if name not in held:
                raise ValueError(
                    f"cannot load {self.name!r}: {index} puts {name!r} in {home}, which lacks it"
                )
            tensors[name] = held[name]
        return tensors

    def _no_weights(self) -> Exception:
        if self._unreachable:
            return self._unreachable
        if pickled := next(filter(self._file, _PICKLES), None):
            return ValueError(
                f"{self.name!r} has only pickled weights ({pickled}). Unpickling can run code, so "
                "webtensor never does. Save the model as safetensors with transformers."
            )
        offer = self._offer((".gguf", ".safetensors"))
        return FileNotFoundError(f"{self.name!r} has no {_WEIGHTS} or {_WEIGHTS}{_INDEX}.{offer}")

    def _offer(self, suffixes: tuple[str, ...]) -> str:
        names = [name for name in self._place.listing() if name.endswith(suffixes)]
        return f" Name one of these files in it: {', '.join(names[:30])}" if names else ""

    @contextmanager
    def _blaming(self, filename: str) -> Iterator[None]:
        """Names the file in a complaint about its contents, and keeps no bad download."""
        try:
            yield
        except ValueError as error:
            if file := self._files.pop(filename, None):
                file.discard()
            which = "" if filename == self._named else f"{filename} of "
            raise ValueError(f"cannot load {which}{self.name!r}: {error}") from None


def _parse(file: File, filename: str) -> _Header:
    try:
        with file.from_start() as read:
            if file.size is not None:
                return _read_header(read, file.size, filename)
    except ValueError as error:
        if not (file.size_in_doubt and "truncated" in str(error)):
            raise
    file.fetch(int)  # Only the whole file tells its size.
    return _parse(file, filename)


def _read_header(read: Read, size: int, filename: str) -> _Header:
    first = read(signatures.TELLING_BYTES)
    if not first:
        raise ValueError("it is empty")
    if first.startswith(b"PK\3\4"):
        raise ValueError(
            "it is a zip archive, such as the pickled weights that torch.save writes. "
            "Convert it to safetensors with the library that wrote it."
        )
    if first.startswith(gguf.SIGNATURE) or filename.lower().endswith(".gguf"):
        tensors, metadata = gguf.read_header(reader(_rejoined(first, read)), size)
        return _Header({name: Tensor(*each, filename) for name, each in tensors.items()}, metadata)
    header = first + read(max(safetensors.header_size(first, size) - len(first), 0))
    found = safetensors.parse_header(header, size).tensors.values()
    return _Header({t.name: Tensor(t.name, t.dtype.name, *t[2:], filename) for t in found}, None)


def _rejoined(first: bytes, read: Read) -> Iterator[bytes]:
    yield first
    yield from iter(lambda: read(1 << 18), b"")


def _check_json(text: str) -> None:
    """Looks only at the ends: parsing a tokenizer would take many times its size in memory."""
    if not text[:1000].lstrip().startswith(("{", "[")):
        unknown = f"it is not JSON: it starts with {text[:20]!r}" if text else "it is empty"
        raise ValueError(signatures.explain(text[:100].encode()) or unknown)
    if not text[-1000:].rstrip().endswith(("}", "]")):
        raise ValueError("it is truncated: its JSON does not end")
