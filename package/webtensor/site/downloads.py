"""Fetches what deno_runner/deno.lock and web/wheels pin into the cache."""

import shutil
from pathlib import Path

from webtensor import resources
from webtensor.site import cache
from webtensor.site.tools import run_module

#: The interpreter inside the Pyodide that deno_runner/deno.lock pins.
PYTHON = "3.14"
PLATFORM = "pyemscripten_2026_0_wasm32"
_TARGET = (f"--python-version={PYTHON}", f"--platform={PLATFORM}")


def pyodide() -> Path:
    """The folder of Pyodide's npm package: the interpreter, with no Python packages."""
    return _npm_packages() / "pyodide"


def tokenizers() -> Path:
    """The folder of npm's @huggingface/tokenizers."""
    return _npm_packages() / "@huggingface" / "tokenizers"


def _npm_packages() -> Path:
    runner = resources.folder("deno_runner")

    def install(folder: Path) -> None:
        for name in ("deno.json", "deno.lock"):
            shutil.copy(runner / name, folder)
        options = ("--frozen", "--node-modules-dir=manual", "--node-modules-linker=hoisted")
        run_module("deno", "install", *options, cwd=folder, purpose="download Pyodide")

    pins = (runner / "deno.lock").read_text(encoding="utf-8")
    return cache.entry("pyodide", pins, install) / "node_modules"


def wheels(group: str) -> list[Path]:
    """The wheels for Pyodide that web/wheels/<group>.txt pins."""
    listing = resources.folder("web") / "wheels" / f"{group}.txt"

    def download(folder: Path) -> None:
        options = ("--no-deps", "--only-binary=:all:", *_TARGET, "--requirement", listing)
        run_module("pip", "download", *options, cwd=folder, purpose=f"download the {group} wheels")

    pins = listing.read_text(encoding="utf-8")
    return sorted(cache.entry(f"{group}-wheels", f"{_TARGET}{pins}", download).glob("*.whl"))
