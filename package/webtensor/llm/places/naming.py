"""Decides which place the user means."""

import difflib
import os
import re
import sys
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote, urljoin, urlsplit

from webtensor.llm.places.files import Folder, Place

_FILES = (".gguf", ".safetensors", ".safetensors.index.json")
_PART = r"\w(?:[\w.-]{0,94}\w)?"
_HUB_NAME = re.compile(rf"(?!.*(?:\.\.|--)[^/]*/)({_PART}/{_PART})(?:/(.+))?", re.ASCII)
#: What the address bar holds on a model's page, or on a file's.
_HUB_PAGE = re.compile(
    rf"https://(?:huggingface|hf)\.co/({_PART}/{_PART})"
    r"(?:(?:/tree/main)?/?|/(?:blob|resolve)/main(/[^?#]+))(?:[?#].*)?"
)
_IN_PYODIDE = sys.platform == "emscripten"


class Address(NamedTuple):
    place: Place
    #: The file of weights, if the user named one.
    filename: str | None
    #: What to say first if the place fails, for a name that could as well be a mistyped path.
    doubt: str | None = None


def locate(source: str | os.PathLike[str]) -> Address:
    """What exists on this computer comes first, and a Path is never anything else."""
    text = os.fspath(source)
    if isinstance(source, str) and re.match(r"[A-Za-z][A-Za-z0-9+.-]+://", text):
        page = _HUB_PAGE.fullmatch(text)
        return locate_on_hub(page[1], unquote(page[2] or "")[1:] or None) if page else _url(text)
    path = Path(os.path.expanduser(text))
    if os.path.isdir(path):
        return Address(Folder(path), None)
    if os.path.isfile(path):
        return Address(Folder(path.parent), path.name)
    missing = _missing(text, path)
    if isinstance(source, str):
        name = _HUB_NAME.fullmatch(text)
        if name and not _is_file(name[1]) and (name[2] is None or _is_file(name[2])):
            looks_local = os.path.isdir(path.parts[0])
            return locate_on_hub(name[1], name[2])._replace(doubt=missing if looks_local else None)
        if _IN_PYODIDE:
            from webtensor.llm.places import browser

            if site := browser.site_url():
                return _url(urljoin(site, text))._replace(doubt=missing)
    hint = " A Hugging Face name has the form owner/name." if re.fullmatch(r"[\w-]+", text) else ""
    raise FileNotFoundError(missing + hint)


def locate_on_hub(repository: str, filename: str | None) -> Address:
    if filename is not None and not stays_inside(filename):
        raise ValueError(f"{filename!r} is not the name of a file within {repository!r}")
    if _IN_PYODIDE:
        from webtensor.llm.places import browser, web

        return Address(web.Repository(browser.Host(), repository), filename)
    from webtensor.llm.places import hub

    return Address(hub.Repository(repository), filename)


def stays_inside(filename: object) -> bool:
    """Whether this is a relative name that no host takes for one outside its folder."""
    return (
        isinstance(filename, str)
        and not re.search(r"[\\:\x00-\x1f]", filename)
        and all(part.strip(". ") for part in filename.split("/"))
    )


def _url(url: str) -> Address:
    from webtensor.llm.places import web

    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise ValueError(f"cannot load {url!r}: a URL must be http:// or https://, with a host")
    if parts.username is not None:
        raise ValueError(f"the URL on {parts.hostname} has a user name, which is not supported")
    folder, _, last = parts.path.rpartition("/")
    filename = unquote(last) if _is_file(last) else None
    base = parts._replace(path=(folder if filename else parts.path.rstrip("/")) + "/", fragment="")
    if _IN_PYODIDE:
        from webtensor.llm.places import browser

        return Address(web.Server(browser.Host(), base), filename)
    from webtensor.llm.places import desktop

    return Address(web.Server(desktop.Host(), base), filename)


def _is_file(name: str) -> bool:
    return name.lower().endswith(_FILES)


def _missing(text: str, path: Path) -> str:
    neighbours = os.listdir(path.parent) if os.path.isdir(path.parent) else []
    close = difflib.get_close_matches(path.name, neighbours, 1, 0.8)
    guess = f" Did you mean {str(path.parent / close[0])!r}?" if close else ""
    return f"there is no file or folder {text!r}.{guess}"
