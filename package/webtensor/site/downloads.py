"""Fetches Pyodide, and the pinned wheels that web/wheels lists, into the cache."""

import shutil
from pathlib import Path

from webtensor import resources
from webtensor.site import cache
from webtensor.site.tools import run_module

#: The interpreter inside the Pyodide that deno_runner/deno.lock pins.
PYTHON = "3.14"
_TARGET = (f"--python-version={PYTHON}", "--platform=pyemscripten_2026_0_wasm32")


def pyodide() -> Path:
    """The folder of Pyodide's npm package: the interpreter, with no Python packages."""
    runner = resources.folder("deno_runner")

    def install(folder: Path) -> None:
        for name in ("deno.json", "deno.lock"):
            shutil.copy(runner / name, folder)
        options = ("--frozen", "--node-modules-dir=manual", "--node-modules-linker=hoisted")
        run_module("deno", "install", *options, cwd=folder, purpose="download Pyodide")

    pins = (runner / "deno.lock").read_text(encoding="utf-8")
    return cache.entry("pyodide", pins, install) / "node_modules" / "pyodide"


def wheels(group: str) -> list[Path]:
    """The wheels for Pyodide that web/wheels/<group>.txt pins."""
    listing = resources.folder("web") / "wheels" / f"{group}.txt"

    def download(folder: Path) -> None:
        options = ("--no-deps", "--only-binary=:all:", *_TARGET, "--requirement", listing)
        run_module("pip", "download", *options, cwd=folder, purpose=f"download the {group} wheels")

    pins = listing.read_text(encoding="utf-8")
    return sorted(cache.entry(f"{group}-wheels", f"{_TARGET}{pins}", download).glob("*.whl"))
