"""Runs the `webtensor` command as a user would."""

import os
import subprocess
import sys

import pytest


@pytest.fixture(scope="session")
def command():
    return [sys.executable, "-m", "webtensor"]


@pytest.fixture(scope="session")
def webtensor(command):
    def run(*arguments, cwd=None, stdin="", **variables):
        return subprocess.run(
            [*command, *arguments],
            cwd=cwd,
            env=os.environ | variables,
            input=stdin,
            capture_output=True,
            encoding="utf-8",
            timeout=600,
        )

    return run
