"""Downloads under Pyodide: fetch and the Cache API, through web/downloads.js."""

import errno
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from typing import Any

from pyodide.code import run_js
from pyodide.ffi import JsException, can_run_sync, run_sync, to_js

from webtensor import resources
from webtensor.llm.places import web


def site_url() -> str:
    """The address that relative ones start from. It is empty under Deno."""
    return str(_script().site)


class Host:
    def __init__(self) -> None:
        if not can_run_sync():
            raise BlockingIOError(
                "Python cannot wait for a download here: this is a JavaScript callback, or the "
                "browser lacks JSPI (JavaScript Promise Integration)."
            )
        if not _script().hasStorage:
            raise OSError(
                "this page has no storage for downloads; serve it over HTTPS or from localhost"
            )

    @contextmanager
    def request(self, method: str, url: str, token: str | None) -> Iterator[web.Response]:
        answer = _block(_script().request(method, url, token), partial(_unreachable, url))
        try:
            yield _Response(url, answer)
        finally:
            run_sync(answer.close())

    def stored(self, url: str) -> web.Copy | None:
        found = _block(_script().stored(url), partial(_storage_failure, url))
        return _Copy(url, found) if found else None

    def store(self, url: str, version: str, size: int, pieces: Iterator[bytes]) -> web.Copy:
        failure = partial(_storage_failure, url)
        draft = _block(_script().draft(url), failure)
        try:
            if size > (room := _block(_script().room(), failure)):
                raise _full(url, f"it takes {size:,} bytes, and {int(room):,} are free")
            for piece in pieces:
                _block(draft.append(to_js(piece)), failure)
            return _Copy(url, _block(draft.commit(version), failure))
        except BaseException:
            run_sync(draft.discard())
            raise


class _Response:
    def __init__(self, url: str, answer: Any) -> None:
        self._url, self._answer = url, answer
        self.status: int = answer.status
        self.veiled: bool = answer.veiled

    def header(self, name: str) -> str | None:
        return self._answer.headers.get(name) or None

    def read(self, count: int, /) -> bytes:
        data = _block(self._answer.read(count), lambda why: web.interrupted(self._url, why.message))
        return bytes(data.to_bytes())


class _Copy:
    def __init__(self, url: str, stored: Any) -> None:
        self._url, self._stored = url, stored
        self.version: str = stored.version
        self.size = int(stored.size)

    def read(self, start: int, stop: int) -> bytes:
        data = _block(self._stored.read(start, stop), partial(_storage_failure, self._url))
        if data.length < stop - start:
            self.discard()
            raise OSError(f"the browser has lost part of {web.shown(self._url)}; load it again")
        return bytes(data.to_bytes())

    def discard(self) -> None:
        run_sync(self._stored.discard())


@cache
def _script() -> Any:
    source = (resources.folder("web") / "downloads.js").read_text(encoding="utf-8")
    return run_js(source)(web.PIECE_BYTES, web.PATIENCE_SECONDS)


def _block(promise: Any, explain: Callable[[Any], OSError]) -> Any:
    outcome = run_sync(promise)
    if isinstance(outcome, JsException):
        raise explain(outcome)
    return outcome


def _unreachable(url: str, error: Any) -> OSError:
    if error.name == "NotCapable":
        return PermissionError(
            f"Deno has no permission to reach {web.shown(url)} ({error.message}). "
            "Grant it, or put the model in the current folder."
        )
    # A browser tells a script no more than that the request failed.
    hint = " The network may be down, or the server may not allow other sites to read it (CORS)."
    return ConnectionError(
        f"cannot reach {web.shown(url)}: {error.message}.{hint * bool(site_url())}"
    )


def _storage_failure(url: str, error: Any) -> OSError:
    if error.name in ("QuotaExceededError", "NS_ERROR_FILE_NO_DEVICE_SPACE"):  # Firefox's own.
        return _full(url, "the site's quota is used up")
    return OSError(f"the browser's storage failed for {web.shown(url)}: {error.message}")


def _full(url: str, cause: str) -> OSError:
    return OSError(
        errno.ENOSPC,
        f"the browser has no room for {web.shown(url)}: {cause}. Nothing stored was lost. "
        "Free some disk space, leave private browsing, or choose a smaller file.",
    )
