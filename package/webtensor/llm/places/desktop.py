"""Downloads on the desktop: urllib, and a file for each URL in the user's cache folder."""

import errno
import hashlib
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.client import HTTPException
from pathlib import Path
from typing import Any
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import platformdirs

from webtensor.io.atomic import replacing
from webtensor.llm.places import web
from webtensor.llm.places.files import LocalFile
from webtensor.version import __version__

#: A stored file opens with a line that holds its version, so that the two are replaced together.
_END_OF_VERSION = b"\n"
_ABANDONED_SECONDS = 3600


class Host:
    @contextmanager
    def request(self, method: str, url: str, token: str | None) -> Iterator[web.Response]:
        request = Request(url, method=method, headers={"User-Agent": f"webtensor/{__version__}"})
        if token:
            request.add_unredirected_header("Authorization", f"Bearer {token}")
        try:
            answer = urlopen(request, timeout=web.PATIENCE_SECONDS)
        except HTTPError as error:
            answer = error
        except (OSError, HTTPException) as error:
            cause = getattr(error, "reason", error)
            raise ConnectionError(f"cannot reach {web.shown(url)}: {cause}") from None
        with answer:
            yield _Response(url, answer)

    def stored(self, url: str) -> web.Copy | None:
        path = _path(url)
        return _Copy(path) if path.is_file() else None

    def store(self, url: str, version: str, size: int, pieces: Iterator[bytes]) -> web.Copy:
        path = _path(url)
        path.parent.mkdir(parents=True, exist_ok=True)
        for draft in path.parent.glob(".*.tmp"):  # Left by a process that was killed.
            with suppress(OSError):
                if time.time() - draft.stat().st_mtime > _ABANDONED_SECONDS:
                    draft.unlink()
        if size > (free := shutil.disk_usage(path.parent).free):
            cause = f"{web.shown(url)} needs {size:,} bytes, and {path.parent} has {free:,} free"
            raise OSError(errno.ENOSPC, cause)
        with replacing(str(path)) as stream:
            stream.write(version.encode() + _END_OF_VERSION)
            stream.writelines(pieces)
        return _Copy(path)


class _Response:
    veiled = False

    def __init__(self, url: str, answer: Any) -> None:
        self._url, self._answer = url, answer
        self.status: int = answer.status

    def header(self, name: str) -> str | None:
        value: str | None = self._answer.headers.get(name)
        return value

    def read(self, count: int, /) -> bytes:
        try:
            data: bytes = self._answer.read(count)
        except (OSError, HTTPException) as error:
            raise web.interrupted(self._url, error) from None
        if len(data) < count and self._answer.length:
            raise web.interrupted(self._url, f"{self._answer.length:,} bytes did not arrive")
        return data


class _Copy:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._file = LocalFile(path)
        line = self._file.read(0, 1 << 18).partition(_END_OF_VERSION)[0]
        self._origin = len(line) + 1
        self.version = line.decode(errors="replace")
        self.size = max((self._file.size or 0) - self._origin, 0)

    def read(self, start: int, stop: int) -> bytes:
        return self._file.read(self._origin + start, self._origin + stop)

    def discard(self) -> None:
        with suppress(OSError):
            self._path.unlink()


def _path(url: str) -> Path:
    root = os.environ.get("WEBTENSOR_CACHE") or platformdirs.user_cache_path("webtensor")
    return Path(root, "models", hashlib.sha256(url.encode()).hexdigest()[:32])
