"""Builds the JupyterLite site."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from webtensor import resources
from webtensor.site import digits, distribution
from webtensor.site.tools import run_module


@contextmanager
def built_site() -> Iterator[Path]:
    """A freshly built static site, in a folder that lasts as long as the `with` block."""
    with TemporaryDirectory(prefix="webtensor-site-") as scratch:
        # JupyterLite finds its configuration, `files` and `static/pyodide` by these names.
        source = Path(scratch)
        shutil.copyfile(resources.folder("web") / "jupyter-lite.json", source / "jupyter-lite.json")
        litter = shutil.ignore_patterns(".*", "__pycache__")
        shutil.copytree(resources.folder("notebooks"), source / "files", ignore=litter)
        digits.write(source / "files" / "data")
        distribution.write(source / "static" / "pyodide")

        options = ("--output-dir=site", "--no-sourcemaps", "--no-libarchive")
        run_module("jupyterlite_core", "build", *options, cwd=source, purpose="build the site")
        yield source / "site"
