"""Compiles the kernels of simd/ for Pyodide with clang and lld, which needs no Emscripten."""

import shutil
from pathlib import Path

from webtensor import resources
from webtensor.site import cache
from webtensor.site.tools import SetupError, run

#: Where the module goes in the wheel.
MEMBER = "webtensor/graph/_simd.so"

_PURPOSE = "compile the SIMD kernels"


def compiled() -> Path:
    """The extension module, made once for each compiler and state of the sources."""
    if missing := [tool for tool in ("clang", "wasm-ld") if not shutil.which(tool)]:
        raise SetupError(f"could not {_PURPOSE}: found no {' and no '.join(missing)} on PATH")
    sources = resources.folder("simd")
    listing = sources / "compile_flags.txt"

    def compile_into(folder: Path) -> None:
        flags = ["--target=wasm32-unknown-emscripten", *listing.read_text("utf-8").split()]
        run("clang", *flags, "-c", *sorted(sources.glob("*.c")), cwd=folder, purpose=_PURPOSE)
        options = ("--experimental-pic", "-shared", "--allow-undefined", "-o", "_simd.so")
        run("wasm-ld", *options, *sorted(folder.glob("*.o")), cwd=folder, purpose=_PURPOSE)

    recipe = [run("clang", "--version", cwd=sources, purpose=_PURPOSE)]
    recipe += [file.read_text("utf-8") for file in (listing, *sorted(sources.glob("*.[ch]")))]
    return cache.entry("simd-kernels", "\0".join(recipe), compile_into) / "_simd.so"
