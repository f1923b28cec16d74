"""Writes the site's first page, which links each notebook by its heading."""

import json
import re
from pathlib import Path
from typing import NamedTuple

import jinja2

from webtensor import resources
from webtensor.site.contents import warn

_HEADING = re.compile(r"\s*#+ +(.*)")
_SUMMARY_LENGTH = 240


class _Entry(NamedTuple):
    path: str
    title: str
    summary: str


def write(site: Path, title: str | None) -> None:
    """Replaces JupyterLite's redirect. A site of the user's own notebooks has a `title`."""
    files = site / "files"
    folders: dict[str, list[_Entry]] = {}
    names = [path.relative_to(files) for path in files.rglob("*.ipynb") if path.is_file()]
    for name in sorted(names, key=_reading_order):
        try:
            heading, summary = _opening(files / name)
        except (ValueError, LookupError, TypeError):
            warn(name, "is not a valid notebook, so the welcome page does not link it")
            continue
        entry = _Entry(name.as_posix(), heading or name.stem, summary)
        folders.setdefault(" / ".join(name.parent.parts), []).append(entry)

    source = (resources.folder("web") / "welcome.html").read_text(encoding="utf-8")
    page = jinja2.Template(source, autoescape=True).render(title=title, folders=folders)
    (site / "index.html").write_text(page, encoding="utf-8", errors="replace")


def _reading_order(name: Path) -> list[list[str | int]]:
    """Folder by folder, with "week 2" before "week 10"."""
    return [
        [int(run) if run.isdecimal() else run for run in re.split(r"(\d+)", text.casefold())]
        for text in (name.parent.as_posix() if name.parent.parts else "", name.name)
    ]


def _opening(notebook: Path) -> tuple[str, str]:
    """The heading that its first Markdown cell starts with, and the paragraph after that."""
    cells = json.loads(notebook.read_bytes())["cells"]
    text = next(("".join(cell["source"]) for cell in cells if cell["cell_type"] == "markdown"), "")
    if not (heading := _HEADING.match(text)):
        return "", ""
    paragraph = text[heading.end() :].strip().partition("\n\n")[0]
    summary = "" if paragraph.startswith(("#", "```", "|", "$$")) else _plain(paragraph)
    if len(summary) > _SUMMARY_LENGTH:
        summary = summary[:_SUMMARY_LENGTH].rsplit(" ", 1)[0] + "…"
    return _plain(heading[1]), summary


def _plain(markdown: str) -> str:
    """Without the marks of links, emphasis and code."""
    text = re.sub(r"!?\[([^][]*)\]\([^()]*\)", r"\1", " ".join(markdown.split()))
    return re.sub(r"(?<!\w)(\*\*|\*|`)(\S.*?)\1", r"\2", text)
