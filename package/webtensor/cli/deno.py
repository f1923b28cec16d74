"""`webtensor deno`: runs Python under Deno and Pyodide, against webtensor's wheel."""

import json
import os
import shutil
import subprocess
from collections.abc import Sequence
from functools import partial
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

from deno import find_deno_bin

from webtensor import resources
from webtensor.site import cache, downloads, packing
from webtensor.site.tools import SetupError

# Where Python finds its modules, in Pyodide's file system.
_PACKAGES = "/webtensor-packages"
_STDLIB = f"/lib/python{downloads.PYTHON.replace('.', '')}.zip"


def run_script(script: Path, arguments: Sequence[str]) -> int:
    """Runs a file as `python script` would, and returns its exit status."""
    if not script.is_file():
        raise SetupError(f"cannot run {str(script)!r}: there is no such file")
    return _run([str(script), *arguments], script.resolve())


def run_module(module: str, arguments: Sequence[str]) -> int:
    """Runs a module as `python -m module` would, and returns its exit status."""
    return _run([module, *arguments], None)


def _run(argv: list[str], script: Path | None) -> int:
    wheels = [*downloads.wheels("core"), *downloads.wheels("testing")]
    library = cache.entry(
        "deno-library", f"{downloads.pyodide()}{wheels}", partial(_compile_library, wheels)
    )
    with TemporaryDirectory() as scratch:
        ours = packing.local_wheels(Path(scratch).resolve())
        return _start(argv, script, Path.cwd(), library, ours)


def _compile_library(wheels: list[Path], library: Path) -> None:
    """Compiles the standard library and `wheels`. Parsing them is most of Pyodide's start-up."""

    def compile_all(*arguments: str) -> None:
        if _start(["compileall", "-q", *arguments], None, library, library, []) != 0:
            raise SetupError("could not compile Python's library under Deno")

    for wheel in wheels:
        shutil.unpack_archive(wheel, library / "packages", "zip")
    shutil.copyfile(downloads.pyodide() / "python_stdlib.zip", library / "stdlib.zip")
    shutil.unpack_archive(library / "stdlib.zip", library / "stdlib")
    # In a zip, Python looks for bytecode beside its source.
    compile_all("-b", "--invalidation-mode=unchecked-hash", "-d", _STDLIB, "stdlib")
    shutil.make_archive(str(library / "stdlib"), "zip", library / "stdlib")
    shutil.rmtree(library / "stdlib")
    compile_all("-x", "^packages/numpy/(.*/)?(tests|f2py)/", "packages")


def _start(
    argv: list[str], script: Path | None, cwd: Path, library: Path, wheels: list[Path]
) -> int:
    runner = resources.folder("deno_runner")
    pyodide = downloads.pyodide()
    shared = _outermost({cwd, script.parent} if script else {cwd})
    mounts = {_PACKAGES: library / "packages"} | {_inside(folder): folder for folder in shared}
    job = {
        "pyodide": pyodide,
        "stdlib": library / "stdlib.zip",
        "mounts": mounts,
        "wheels": wheels,
        "variables": [name for name in os.environ if name.startswith("WEBTENSOR_")],
        "launch": {
            "argv": argv,
            "cwd": _inside(cwd),
            "script": _inside(script) if script else "",
            "packages": _PACKAGES,
        },
    }
    # They go in a file because Deno's flags cannot name a path that has a comma.
    permissions = {
        "env": ["WEBTENSOR_*"],
        "read": [runner, pyodide.parent, library, *wheels, *shared],
        "write": [cwd],
    }
    settings = {"permissions": {"default": permissions}, "lock": False, "nodeModulesDir": "manual"}
    # Mesa prints errors when XDG_RUNTIME_DIR is unset, as it is in containers.
    quiet = {"DENO_NO_UPDATE_CHECK": "1", "XDG_RUNTIME_DIR": str(cache.root())}
    with TemporaryDirectory() as scratch:
        config = Path(scratch, "deno.json")
        config.write_text(json.dumps(settings, default=os.fspath), encoding="utf-8")
        command = [find_deno_bin(), "run", "--quiet", "--no-prompt", "--unstable-webgpu"]
        command += [f"--config={config}", "--permission-set", str(runner / "main.ts")]
        command.append(json.dumps(job, default=os.fspath))
        return subprocess.call(command, env=quiet | dict(os.environ))


def _outermost(folders: set[Path]) -> list[Path]:
    return [folder for folder in folders if folders.isdisjoint(folder.parents)]


def _inside(path: Path) -> str:
    """Where Python sees a host path: at the same place, so that absolute paths keep working."""
    if path == path.parent:
        raise SetupError(f"cannot share {path} with Pyodide: work in a folder below it")
    return str(PurePosixPath("/", *path.parts[1:]))
