"""What a place offers, and the simplest of them: a folder on this computer."""

import os
import weakref
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Protocol, TypeAlias

#: Gives the next so many bytes, or all that are left.
Read: TypeAlias = Callable[[int], bytes]
#: Hears of each run of bytes that has arrived.
Advance: TypeAlias = Callable[[int], object]


class File(Protocol):
    """A file that exists, and may have to be fetched before it can be read at will."""

    #: The bytes. Until it is fetched this is the server's word, if it gave any.
    size: int | None
    #: Whether `size` may be that of a compressed form.
    size_in_doubt: bool
    fetched: bool
    #: Whether it is a stored copy whose server could not be reached.
    offline: bool

    def from_start(self) -> AbstractContextManager[Read]:
        """Reads the beginning, without fetching the rest."""

    def fetch(self, advance: Advance) -> None: ...

    def read(self, start: int, stop: int) -> bytes: ...

    def discard(self) -> None:
        """Forgets a download that proved damaged."""


class Place(Protocol):
    def open(self, filename: str) -> File | None:
        """None if there is no such file. ConnectionError if there is no telling."""

    def listing(self) -> list[str]:
        """The names of its files, if it tells them. They only improve errors."""


class LocalFile:
    size: int | None
    size_in_doubt = False
    fetched = True

    def __init__(self, path: Path | str, offline: bool = False) -> None:
        # It stays open, since JupyterLite copies a whole file each time that it is opened.
        self._stream = open(path, "rb")  # noqa: SIM115
        weakref.finalize(self, self._stream.close)
        self.size = self._stream.seek(0, os.SEEK_END)
        self.offline = offline

    @contextmanager
    def from_start(self) -> Iterator[Read]:
        self._stream.seek(0)
        yield self._stream.read

    def fetch(self, advance: Advance) -> None:
        pass

    def read(self, start: int, stop: int) -> bytes:
        self._stream.seek(start)
        return self._stream.read(stop - start)

    def discard(self) -> None:
        pass


class Folder:
    def __init__(self, path: Path) -> None:
        self._path = path.absolute()

    def open(self, filename: str) -> File | None:
        path = self._path / filename
        return LocalFile(path) if path.is_file() else None

    def listing(self) -> list[str]:
        return sorted(os.listdir(self._path))


def reader(pieces: Iterator[bytes]) -> Read:
    """Regroups bytes that arrive in pieces of any size."""
    held = bytearray()

    def read(count: int) -> bytes:
        while len(held) < count and (piece := next(pieces, None)) is not None:
            held.extend(piece)
        taken = bytes(memoryview(held)[:count])
        del held[:count]
        return taken

    return read
