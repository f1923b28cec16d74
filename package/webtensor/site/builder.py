"""Builds the JupyterLite site."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from webtensor import resources
from webtensor.site import contents, digits, distribution, welcome
from webtensor.site.tools import SetupError, run_module

_OPTIONS = (
    "--contents=../files",
    "--output-dir=../site",
    # Its own list would drop a user's `lib` folder or `Untitled.ipynb` without a word.
    "--ignore-contents=^$",
    "--no-sourcemaps",
    "--no-libarchive",
)


@contextmanager
def built_site(notebooks: Path | None = None, destination: Path | None = None) -> Iterator[Path]:
    """A freshly built static site, in a folder that lasts as long as the `with` block.

    It holds the folder `notebooks` in place of ours, less the `destination` that it is meant for.
    """
    if notebooks:
        _check(notebooks, destination)
    with TemporaryDirectory(prefix="webtensor-site-") as name:
        scratch = Path(name).resolve()
        avoided = frozenset([scratch, (destination or scratch).resolve()])
        contents.copy(notebooks or resources.folder("notebooks"), scratch / "files", avoided)
        if not notebooks:
            digits.write(scratch / "files" / "data")

        # JupyterLite finds `static/pyodide` and its configuration by these names.
        source = scratch / "source"
        distribution.write(source / "static" / "pyodide")
        shutil.copyfile(resources.folder("web") / "jupyter-lite.json", source / "jupyter-lite.json")
        run_module("jupyterlite_core", "build", *_OPTIONS, cwd=source, purpose="build the site")
        welcome.write(scratch / "site", notebooks.resolve().name if notebooks else None)
        yield scratch / "site"


def _check(notebooks: Path, destination: Path | None) -> None:
    if not notebooks.is_dir():
        raise SetupError(f"--contents needs a folder of notebooks, and {str(notebooks)!r} is none")
    if destination and notebooks.resolve().is_relative_to(destination.resolve()):
        raise SetupError(
            f"building in {destination} would mix the site's files with those in {notebooks}. "
            f"Give the site a folder of its own, such as {destination / 'site'}"
        )
