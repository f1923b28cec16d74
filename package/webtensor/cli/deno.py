"""`webtensor deno`: runs Python under Deno and Pyodide, against webtensor's wheel."""

import json
import os
import subprocess
from collections.abc import Iterable, Sequence
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from zipfile import ZipFile

from deno import find_deno_bin

from webtensor import resources
from webtensor.site import cache, downloads, packing
from webtensor.site.tools import SetupError

_PACKAGES = "/webtensor-packages"


def run_script(script: Path, arguments: Sequence[str]) -> int:
    """Runs a file as `python script` would, and returns its exit status."""
    if not script.is_file():
        raise SetupError(f"cannot run {str(script)!r}: there is no such file")
    return _run([str(script), *arguments], script.resolve())


def run_module(module: str, arguments: Sequence[str]) -> int:
    """Runs a module as `python -m module` would, and returns its exit status."""
    return _run([module, *arguments], None)


def _run(argv: list[str], script: Path | None) -> int:
    packages = _packages()
    with TemporaryDirectory() as scratch:
        wheels = packing.local_wheels(Path(scratch).resolve())
        return _start(argv, script, Path.cwd(), packages, wheels)


def _packages() -> Path:
    """A folder of the downloaded packages, compiled: Pyodide is slow to unzip and to parse."""
    wheels = [*downloads.wheels("core"), *downloads.wheels("testing")]

    def install(folder: Path) -> None:
        for wheel in wheels:
            with ZipFile(wheel) as archive:
                archive.extractall(folder)
        compile_all = ["compileall", "-q", "-x", "/(tests|f2py)/", "."]
        if _start(compile_all, None, folder, folder, []) != 0:
            raise SetupError("could not compile the packages for Pyodide")

    return cache.entry("deno-packages", f"{downloads.pyodide()}{wheels}", install)


def _start(
    argv: list[str], script: Path | None, cwd: Path, packages: Path, wheels: list[Path]
) -> int:
    runner = resources.folder("deno_runner")
    pyodide = downloads.pyodide()
    shared = _outermost({cwd, script.parent} if script else {cwd})
    job = {
        "pyodide": str(pyodide),
        "mounts": {_PACKAGES: str(packages)} | {_inside(folder): str(folder) for folder in shared},
        "wheels": [str(wheel) for wheel in wheels],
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
        f"--allow-read={_listed([runner, pyodide.parent, packages, *wheels, *shared])}",
        f"--allow-write={_listed([cwd])}",
        str(runner / "main.ts"),
        json.dumps(job),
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
