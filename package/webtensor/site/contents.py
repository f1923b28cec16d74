"""Copies a folder of notebooks for publishing, without what its owner would not mean to publish."""

import re
import shutil
import sys
from pathlib import Path

from webtensor.site.export import MANIFEST
from webtensor.site.tools import SetupError

_LITTER = re.compile(r"\..*|.*~|__pycache__|node_modules", re.DOTALL)
#: A folder with one of these is an earlier build or a Python environment.
_MARKS = (MANIFEST, "pyvenv.cfg", "conda-meta")
#: JupyterLite puts names into URLs as they are. The surrogates stand for bytes that are not text.
_UNFIT = re.compile(r"[%#?:\\\x00-\x1f\ud800-\udfff]")


def copy(source: Path, destination: Path, avoided: frozenset[Path]) -> None:
    """Follows links, but never into the `avoided` folders, which must be resolved paths."""
    destination.mkdir()
    avoided |= {source.resolve()}
    for path in sorted(source.iterdir()):
        if _LITTER.fullmatch(path.name):
            continue
        if path.is_file():
            shutil.copyfile(path, destination / _published_name(path, destination))
        elif not path.is_dir():
            warn(path, "is left out: it is a broken link, or not an ordinary file")
        elif path.resolve() not in avoided and not any((path / mark).exists() for mark in _MARKS):
            copy(path, destination / _published_name(path, destination), avoided)


def _published_name(path: Path, destination: Path) -> str:
    name = _UNFIT.sub("_", path.name)
    if name != path.name:
        if path.with_name(name).exists() or (destination / name).exists():
            raise SetupError(f"JupyterLite cannot open a file named {str(path)!r}. Rename it.")
        warn(path, f"is published as {name!r}, since JupyterLite cannot open it by its own name")
    return name


def warn(path: Path, problem: str) -> None:
    print(f"webtensor: {str(path)!r} {problem}.", file=sys.stderr)
