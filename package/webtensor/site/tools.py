"""Runs the programs that set-up relies on: pip, Deno and JupyterLite."""

import os
import subprocess
import sys
from pathlib import Path


class SetupError(Exception):
    """Something that the user can put right, said in a way that needs no traceback."""


def run_module(module: str, *arguments: str | Path, cwd: Path, purpose: str) -> None:
    """Runs `python -m module` in this environment, and shows its output only if it fails."""
    result = subprocess.run(
        [sys.executable, "-m", module, *arguments],
        cwd=cwd,
        env=os.environ | {"NO_COLOR": "1"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    )
    if result.returncode != 0:
        raise SetupError(f"could not {purpose}. {module} said:\n{result.stdout.rstrip()}")
