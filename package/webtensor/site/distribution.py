"""Writes the site's own Pyodide: the interpreter, our wheels, and a lock file that lists them."""

import hashlib
import json
import shutil
import zipfile
from importlib.metadata import PathDistribution
from pathlib import Path
from typing import Any

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from webtensor.site import downloads, packing

_INTERPRETER = ("pyodide.mjs", "pyodide.asm.mjs", "pyodide.asm.wasm", "python_stdlib.zip")
_LOCK = "pyodide-lock.json"
_CDN = "https://cdn.jsdelivr.net/pyodide/v{version}/full/"
_MARKERS = {"sys_platform": "emscripten", "python_version": downloads.PYTHON, "extra": ""}


def write(folder: Path) -> None:
    """Fills a new folder with all that a kernel needs to start and import webtensor offline."""
    pyodide = downloads.pyodide()
    folder.mkdir(parents=True)
    for file in [
        *(pyodide / name for name in _INTERPRETER),
        *downloads.wheels("core"),
        *downloads.wheels("kernel"),
    ]:
        shutil.copyfile(file, folder / file.name)
    packing.local_wheels(folder)

    lock = json.loads((pyodide / _LOCK).read_bytes())
    cdn = _CDN.format(version=json.loads((pyodide / "package.json").read_bytes())["version"])
    for package in lock["packages"].values():
        package["file_name"] = cdn + package["file_name"]
    for package in map(_describe, sorted(folder.glob("*.whl"))):
        lock["packages"][package["name"]] = package
    (folder / _LOCK).write_text(json.dumps(lock), encoding="utf-8")


def _describe(wheel: Path) -> dict[str, Any]:
    """A wheel's entry in the lock file. The pyodide-lock library rejects this Pyodide's tags."""
    with zipfile.ZipFile(wheel) as archive:
        contents = list(zipfile.Path(archive).iterdir())
        (about,) = (PathDistribution(path) for path in contents if path.suffix == ".dist-info")
        modules = [path.name.removesuffix(".py") for path in contents]
        return {
            "name": canonicalize_name(about.name),
            "version": about.version,
            "file_name": wheel.name,
            "sha256": hashlib.sha256(wheel.read_bytes()).hexdigest(),
            "package_type": "package",
            "install_dir": "site",
            "imports": [module for module in modules if module.isidentifier()],
            "depends": [
                canonicalize_name(need.name)
                for need in map(Requirement, about.requires or ())
                if need.marker is None or need.marker.evaluate(_MARKERS)
            ],
        }
