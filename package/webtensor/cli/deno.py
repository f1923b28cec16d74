"""`webtensor deno`: runs Python under Deno and Pyodide, against webtensor's wheel."""

import json
import os
import shutil
import subprocess
from collections.abc import Iterable, Sequence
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
    command = [
        find_deno_bin(),
        "run",
        "--no-config",
        "--no-prompt",
        "--node-modules-dir=manual",
        "--unstable-webgpu",
        "--allow-env=WEBTENSOR_*",
        f"--allow-read={_listed([runner, pyodide.parent, library, *wheels, *shared])}",
        f"--allow-write={_listed([cwd])}",
        str(runner / "main.ts"),
        json.dumps(job, default=os.fspath),
    ]
    # Mesa prints errors when XDG_RUNTIME_DIR is unset, as it is in containers.
    quiet = {"DENO_NO_UPDATE_CHECK": "1", "XDG_RUNTIME_DIR": str(cache.root())}
    return subprocess.call(command, env=quiet | dict(os.environ))


def _outermost(folders: set[Path]) -> list[Path]:
    return [folder for folder in folders if folders.isdisjoint(folder.parents)]


def _inside(path: Path) -> str:
    """Where Python sees a host path: at the same place, so that absolute paths keep working."""
    if path == path.parent:
        raise SetupError(f"cannot share {path} with Pyodide: work in a folder below it")
    return str(PurePosixPath("/", *path.parts[1:]))


def _listed(paths: Iterable[Path]) -> str:
    """Paths as a Deno permission lists them, where a comma in a name is doubled."""
    return ",".join(str(path).replace(",", ",,") for path in paths)
