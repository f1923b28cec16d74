"""Finds a given version of Python, or installs one."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from webtensor.site import cache


def python(version):
    for candidate in _candidates(version):
        # One of pyenv's shims is on PATH even if it cannot run.
        if _output(candidate, "-V").startswith(f"Python {version}."):
            return candidate
    return pytest.fail(
        f"These tests need Python {version}. Put python{version} on PATH, install it with pyenv, "
        "or put micromamba on PATH for the tests to fetch it."
    )


def _candidates(version):
    yield sys.executable
    yield f"python{version}"
    if prefix := _output("pyenv", "prefix", version):
        yield Path(prefix, "bin", "python")
    # Not a `cache.entry`, which is renamed: conda's programs remember where they were installed.
    folder = cache.root() / f"python-{version}"
    yield folder / "bin" / "python"
    if shutil.which("micromamba"):
        options = ["--yes", "--quiet", "--override-channels", "--channel", "conda-forge"]
        command = ["micromamba", "create", *options, "--prefix", folder, f"python={version}"]
        subprocess.run(command, check=True)
        yield folder / "bin" / "python"


def _output(program, *arguments):
    if not shutil.which(program):
        return ""
    return subprocess.run([program, *arguments], capture_output=True, text=True).stdout.strip()
