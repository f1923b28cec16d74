"""Adds the compiled kernels to the wheel that `pyodide build` makes. Any other build stays pure."""

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class PyodideHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        # `pyodide build` sets this, and afterwards renames the platform to Pyodide's own.
        platform = os.environ.get("_PYTHON_HOST_PLATFORM", "")
        self._scratch = TemporaryDirectory()
        if not platform.startswith("emscripten"):
            return
        module = _compile(Path(self.root, "simd"), Path(self._scratch.name))
        build_data["force_include"][str(module)] = "webtensor/graph/_simd.so"
        build_data["pure_python"] = False
        build_data["tag"] = f"cp3{sys.version_info.minor}-abi3-{platform}"

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._scratch.cleanup()


def _compile(sources: Path, folder: Path) -> Path:
    """Calls emcc by name, since pyodide-build's `cc` would put -Oz after our -O3."""
    flags = (sources / "compile_flags.txt").read_text(encoding="utf-8").split()
    subprocess.run(["emcc", *flags, "-c", *sorted(sources.glob("*.c"))], cwd=folder, check=True)
    # From -O2 up, the linker would inline the inner loops, which kernels.h keeps apart.
    options = ["-O1", "-sSIDE_MODULE=2", "-sEXPORTED_FUNCTIONS=_PyInit__simd"]
    module = folder / "_simd.so"
    subprocess.run(["emcc", *options, *sorted(folder.glob("*.o")), "-o", module], check=True)
    return module
