"""Runs each part of the check as a process with a deadline, and keeps what it got done.

A driver can hang or crash its process, so a stage writes down each finding as soon as it has it.
"""

import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.install import ROOT

_JOURNAL = "GPU_CHECK_JOURNAL"


def note(**finding: object) -> None:
    """Called in a stage's own process."""
    with open(os.environ[_JOURNAL], "a", encoding="utf-8") as journal:
        print(json.dumps(finding), file=journal)


@dataclass(frozen=True)
class Stage:
    findings: list[dict[str, Any]]
    seconds: float
    #: The exit status, or None if the deadline came first.
    status: int | None
    last_words: str

    def values(self, key: str) -> list[Any]:
        return [finding[key] for finding in self.findings if key in finding]

    @property
    def ending(self) -> str:
        if self.status is None:
            return f"cut short after {self.seconds:.0f} s"
        return f"exited with {self.status}" if self.status else "finished"


def run(arguments: Sequence[str], seconds: float, folder: Path) -> Stage:
    """Runs this Python on the checkout's webtensor, which need not be installed."""
    journal, log = folder / "journal.jsonl", folder / "output.log"
    journal.write_text("")
    path = [str(ROOT / "package"), str(ROOT), os.environ.get("PYTHONPATH")]
    environment = os.environ | {
        _JOURNAL: str(journal),
        "PYTHONPATH": os.pathsep.join(filter(None, path)),
        "PYTHONUNBUFFERED": "1",
        "HF_HUB_OFFLINE": "1",
        "ORT_DISABLE_TELEMETRY": "1",
    }
    environment.pop("WEBTENSOR_DEVICE", None)
    environment.setdefault("XDG_RUNTIME_DIR", str(folder))  # Mesa complains when there is none.
    start, status = time.monotonic(), None
    with log.open("w") as output:
        process = subprocess.Popen(
            [sys.executable, *arguments],
            cwd=ROOT,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    try:
        with suppress(subprocess.TimeoutExpired):
            status = process.wait(seconds)
    finally:
        if status is None:
            _kill_with_children(process)
    *whole_lines, _ = journal.read_text("utf-8").split("\n")
    last_words = "\n".join(log.read_text(errors="replace").splitlines()[-20:])
    return Stage(list(map(json.loads, whole_lines)), time.monotonic() - start, status, last_words)


def _kill_with_children(process: subprocess.Popen[bytes]) -> None:
    if sys.platform == "win32":
        subprocess.run(["taskkill", "/f", "/t", "/pid", str(process.pid)], capture_output=True)
    else:
        os.killpg(process.pid, signal.SIGKILL)
    with suppress(subprocess.TimeoutExpired):  # One that is stuck in a driver may not die.
        process.wait(2)
