"""The harness's end of the conversation with a worker; benchmarks.workers.serve is the other."""

import json
import os
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from benchmarks.install import ROOT
from benchmarks.workers import REPLY


class BenchmarkError(Exception):
    """Something happened that would make the figures meaningless."""


class Worker:
    """A long-lived process that answers one request at a time, and sleeps in between."""

    def __init__(
        self, name: str, command: list[str], folder: Path, environment: Mapping[str, str] = {}
    ) -> None:
        self.name = name
        self._log = folder / f"{name}.log"
        with self._log.open("w") as log:
            self._process = subprocess.Popen(
                command,
                cwd=ROOT,
                env={**os.environ, **environment},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
            )

    def ask(self, request: str, **arguments: object) -> Any:
        assert self._process.stdin and self._process.stdout
        with suppress(BrokenPipeError):
            print(json.dumps([request, arguments]), file=self._process.stdin, flush=True)
        for line in self._process.stdout:
            if line.startswith(REPLY):
                return json.loads(line.removeprefix(REPLY))
        status = self._process.wait()
        last_words = "\n".join(self._log.read_text(errors="replace").splitlines()[-25:])
        raise BenchmarkError(f"{self.name} exited with {status} during '{request}':\n{last_words}")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self._process.communicate(timeout=10)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()
