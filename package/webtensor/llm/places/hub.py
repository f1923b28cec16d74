"""A Hugging Face repository on the desktop, through huggingface_hub and its cache."""

import errno
import io
import shutil
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

from webtensor.llm.places import refusals
from webtensor.llm.places.files import Advance, File, LocalFile, Read, reader
from webtensor.llm.places.web import listed

try:
    import huggingface_hub as hub
    from huggingface_hub import constants, errors
    from huggingface_hub.utils import build_hf_headers  # type: ignore[attr-defined]
    from tqdm import tqdm
except ImportError as error:
    raise ImportError(
        "loading a model by its Hugging Face name needs huggingface_hub, from webtensor's `llm` "
        'extra: run `pip install ".[llm]"` in a clone of webtensor'
    ) from error


class _Absent(FileNotFoundError):
    """The repository lacks a file."""


class Repository:
    def __init__(self, name: str) -> None:
        self._name = name
        #: Why the Hub cannot be reached. Asking again would only repeat the wait.
        self._failure: OSError | None = None

    def open(self, filename: str) -> File | None:
        cached = hub.try_to_load_from_cache(self._name, filename)
        if self._failure is None:
            try:
                with _explained(self._name):
                    url = hub.hf_hub_url(self._name, filename)
                    about = hub.get_hf_file_metadata(url, timeout=constants.HF_HUB_ETAG_TIMEOUT)
            except _Absent:
                return None
            except OSError as error:
                if not isinstance(cached, str):
                    raise
                self._failure = error
            else:
                if isinstance(cached, str) and about.commit_hash in Path(cached).parts:
                    return LocalFile(cached)
                return _Download(self._name, filename, about.size)
        if isinstance(cached, str):
            return LocalFile(cached, offline=True)
        if cached is not None:  # The cache knows that there is none.
            return None
        raise ConnectionError(f"{filename} is not in the cache, and {self._failure}")

    def listing(self) -> list[str]:
        # The library's own listing retries for half a minute, and an error should be quick.
        try:
            with _get(self._name, f"{constants.ENDPOINT}/api/models/{self._name}") as read:
                return listed(read)
        except OSError:
            return []


class _Download:
    size_in_doubt = offline = False

    def __init__(self, repository: str, filename: str, size: int | None) -> None:
        self._repository, self._filename = repository, filename
        self._local: LocalFile
        self.size = size
        self.fetched = False

    def from_start(self) -> AbstractContextManager[Read]:
        if self.fetched:
            return self._local.from_start()
        return _get(self._repository, hub.hf_hub_url(self._repository, self._filename))

    def fetch(self, advance: Advance) -> None:
        if self.fetched:
            return
        self._check_disk()
        with _explained(self._repository):
            path = hub.hf_hub_download(self._repository, self._filename, tqdm_class=_relay(advance))
        self._local = LocalFile(path)
        self.size, self.fetched = self._local.size, True

    def read(self, start: int, stop: int) -> bytes:
        return self._local.read(start, stop)

    def discard(self) -> None:
        """huggingface_hub has checked the length, so fetching it again would not help."""

    def _check_disk(self) -> None:
        cache = Path(constants.HF_HUB_CACHE)
        cache.mkdir(parents=True, exist_ok=True)
        if (self.size or 0) > (free := shutil.disk_usage(cache).free):
            with _explained(self._repository):  # An earlier commit may have brought the same bytes.
                plan = hub.hf_hub_download(self._repository, self._filename, dry_run=True)
            if plan.will_download:
                cause = f"{self._filename} needs {self.size:,} bytes, and {cache} has {free:,} free"
                raise OSError(errno.ENOSPC, cause)


def _relay(advance: Advance) -> Any:
    """A class of silent progress bars. Xet keeps two for one file, so the one in front counts."""
    furthest = 0

    class Relay(tqdm):  # type: ignore[misc]
        def __init__(self, *args: Any, total: Any = None, initial: int = 0, **options: Any) -> None:
            super().__init__(total=total, file=io.StringIO(), disable=True)
            self.update(initial)

        def update(self, count: int = 1) -> None:
            nonlocal furthest
            self.n += count
            advance(max(self.n - furthest, 0))
            furthest = max(self.n, furthest)

    return Relay


@contextmanager
def _get(repository: str, url: str) -> Iterator[Read]:
    """The client drops the token when it is redirected to another origin."""
    request = hub.get_session().stream(
        "GET",
        url,
        headers=build_hf_headers(),
        follow_redirects=True,
        timeout=constants.HF_HUB_DOWNLOAD_TIMEOUT,
    )
    with _explained(repository), request as response:
        hub.utils.hf_raise_for_status(response)  # type: ignore[attr-defined]
        yield reader(response.iter_bytes())


@contextmanager
def _explained(repository: str) -> Iterator[None]:
    """Turns the library's errors, and those of its HTTP client, into Python's own."""
    try:
        yield
    except errors.HfHubHTTPError as error:
        answer = error.response
        code = answer.headers.get("X-Error-Code")
        raise refusals.of_hub(repository, answer.status_code, code) or _Absent(error) from None
    except (
        errors.HTTPError,  # type: ignore[attr-defined]
        errors.OfflineModeIsEnabled,
        errors.LocalEntryNotFoundError,
    ) as error:
        raise ConnectionError(
            f"cannot download {repository!r} from {constants.ENDPOINT}: {error}"
        ) from None
