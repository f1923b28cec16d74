"""Files on a web server, each downloaded whole and kept for as long as the server's is the same.

No request has a Range or a condition: in a browser either needs a preflight, which many servers
fail. To read a header, a download is begun and abandoned.
"""

import json
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Protocol
from urllib.parse import SplitResult, quote, urlsplit

from webtensor.llm.places import refusals
from webtensor.llm.places.files import Advance, File, Read

#: Downloads are moved, and in a browser stored, in pieces of this many bytes.
PIECE_BYTES = 1 << 22
#: A server that is silent for so long has failed.
PATIENCE_SECONDS = 30
#: Compression can make a text as short as this longer.
_INCOMPRESSIBLE_BYTES = 128


class Response(Protocol):
    status: int
    #: Whether headers are hidden, as a browser hides most of another origin's.
    veiled: bool

    def header(self, name: str) -> str | None: ...

    def read(self, count: int, /) -> bytes:
        """That many, or all that are left. ConnectionError if the transfer breaks off."""


class Copy(Protocol):
    """A whole download."""

    version: str
    size: int

    def read(self, start: int, stop: int) -> bytes: ...

    def discard(self) -> None: ...


class Host(Protocol):
    """How this Python reaches the network, and where it keeps downloads."""

    def request(self, method: str, url: str, token: str | None) -> AbstractContextManager[Response]:
        """Follows redirects, and takes the token to no other origin."""

    def stored(self, url: str) -> Copy | None: ...

    def store(self, url: str, version: str, size: int, pieces: Iterator[bytes]) -> Copy:
        """Replaces the stored copy if `pieces` ends without an error. `size` is an estimate."""


class Server:
    """A folder's URL."""

    token: str | None = None

    def __init__(self, host: Host, base: SplitResult) -> None:
        self.host = host
        self._base = base._replace(path=quote(base.path, "/%:@!$&'()*+,;="))
        #: Why the server cannot be reached. Asking again would only repeat the wait.
        self._failure: OSError | None = None

    def open(self, filename: str) -> File | None:
        url = self._base._replace(path=self._base.path + quote(filename)).geturl()
        copy = self.host.stored(url)
        if self._failure is None:
            try:
                return self._ask(url, copy)
            except OSError as error:
                if copy is None:
                    raise
                self._failure = error
        if copy is None:
            raise ConnectionError(f"{filename} is not in the cache, and {self._failure}")
        return _Download(self, url, copy.version, copy, offline=True)

    def listing(self) -> list[str]:
        return []

    def refusal(self, url: str, response: Response) -> OSError | None:
        """What a status other than 200 means. None if it is only that the file is absent."""
        absent = response.status in (404, 410)
        return None if absent else refusals.of_server(shown(url), response.status)

    def _ask(self, url: str, copy: Copy | None) -> File | None:
        try:
            return self._describe("HEAD", url, copy)
        except OSError:
            # Not every server answers HEAD, and a signed URL is signed for one method.
            return self._describe("GET", url, copy)

    def _describe(self, method: str, url: str, copy: Copy | None) -> File | None:
        with self.host.request(method, url, self.token) as response:
            if response.status != 200:
                if error := self.refusal(url, response):
                    raise error
                return None
            stamps = [response.header(name) for name in ("ETag", "Last-Modified")]
            version = repr([*stamps, _length(response)]) if any(stamps) else ""
            if copy and version and copy.version == version:
                return _Download(self, url, version, copy)
            file = _Download(self, url, version, None)
            file.size = _length(response)
            return file


class Repository(Server):
    """A Hugging Face repository, for hosts where huggingface_hub does not run."""

    def __init__(self, host: Host, name: str) -> None:
        endpoint = os.environ.get("HF_ENDPOINT") or "https://huggingface.co"
        self._endpoint = endpoint.rstrip("/")
        super().__init__(host, urlsplit(f"{self._endpoint}/{name}/resolve/main/"))
        self.token = os.environ.get("HF_TOKEN", "").strip() or None
        if self.token and not (self.token.isascii() and self.token.isprintable()):
            raise ValueError("HF_TOKEN has a character that no token has; copy it again")
        self._name = name

    def listing(self) -> list[str]:
        url = f"{self._endpoint}/api/models/{self._name}"
        try:
            with self.host.request("GET", url, self.token) as response:
                return listed(response.read)
        except OSError:
            return []

    def refusal(self, url: str, response: Response) -> OSError | None:
        return refusals.of_hub(self._name, response.status, response.header("X-Error-Code"))


class _Download:
    def __init__(
        self, server: Server, url: str, version: str, copy: Copy | None, offline: bool = False
    ) -> None:
        self._server, self._url, self._version, self._copy = server, url, version, copy
        self.size = copy.size if copy else None
        self.size_in_doubt = False
        self.fetched = copy is not None
        self.offline = offline

    @contextmanager
    def from_start(self) -> Iterator[Read]:
        position = 0

        def read_copy(count: int) -> bytes:
            nonlocal position
            position += len(data := self.read(position, position + count))
            return data

        if self.fetched:
            yield read_copy
        else:
            with self._get() as response:
                yield response.read

    def fetch(self, advance: Advance) -> None:
        if self.fetched:
            return
        with self._get() as response:
            pieces = self._pieces(response, advance)
            self._copy = self._server.host.store(self._url, self._version, self.size or 0, pieces)
        self.size, self.size_in_doubt, self.fetched = self._copy.size, False, True

    def read(self, start: int, stop: int) -> bytes:
        assert self._copy is not None
        return self._copy.read(start, min(stop, self._copy.size))

    def discard(self) -> None:
        if self._copy:
            self._copy.discard()

    @contextmanager
    def _get(self) -> Iterator[Response]:
        with self._server.host.request("GET", self._url, self._server.token) as response:
            if response.status != 200:
                gone = FileNotFoundError(f"{shown(self._url)} has gone from the server")
                raise self._server.refusal(self._url, response) or gone
            self.size, self.size_in_doubt = _length(response), response.veiled
            yield response

    def _pieces(self, response: Response, advance: Advance) -> Iterator[bytes]:
        arrived = 0
        while piece := response.read(PIECE_BYTES):
            arrived += len(piece)
            advance(len(piece))
            yield piece
        # Firefox ends a short response without an error.
        grown = self.size_in_doubt and (self.size or 0) < _INCOMPRESSIBLE_BYTES
        if arrived < (self.size or 0) and not grown:
            raise interrupted(self._url, f"{arrived:,} of its {self.size:,} bytes arrived")


def listed(read: Read) -> list[str]:
    """The files in the Hub's description of a model."""
    try:
        return [str(entry["rfilename"]) for entry in json.loads(read(PIECE_BYTES))["siblings"]]
    except (KeyError, TypeError, ValueError):
        return []


def shown(url: str) -> str:
    """Without the query, which may be a secret."""
    return url.partition("?")[0]


def interrupted(url: str, cause: object) -> OSError:
    return ConnectionError(f"the download of {shown(url)} was interrupted ({cause}); try again")


def _length(response: Response) -> int | None:
    length = response.header("Content-Length") or ""
    plain = response.header("Content-Encoding") in (None, "identity")
    return int(length) if plain and length.isdecimal() else None
