"""Runs the programs that set-up relies on: pip, Deno, JupyterLite and clang."""

import os
import subprocess
import sys
from pathlib import Path


class SetupError(Exception):
    """Something that the user can put right, said in a way that needs no traceback."""


def run_module(module: str, *arguments: str | Path, cwd: Path, purpose: str) -> None:
    """Runs `python -m module` in this environment, and shows its output only if it fails."""
    _output([sys.executable, "-m", module, *arguments], module, cwd, purpose)


def run(program: str, *arguments: str | Path, cwd: Path, purpose: str) -> str:
    """The same for a program on PATH. Returns its output."""
    return _output([program, *arguments], program, cwd, purpose)


def _output(command: list[str | Path], name: str, cwd: Path, purpose: str) -> str:
    result = subprocess.run(
        command,
        cwd=cwd,
        env=os.environ | {"NO_COLOR": "1"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    )
    if result.returncode != 0:
        raise SetupError(f"could not {purpose}. {name} said:\n{result.stdout.rstrip()}")
    return result.stdout
