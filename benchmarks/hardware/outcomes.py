"""A pytest plugin that keeps the tests which use the GPU, and notes each outcome at once."""

import os
import re

import pytest

from benchmarks.hardware.stages import note

_IS_WORKER = "PYTEST_XDIST_WORKER" in os.environ
_MISSING = re.compile(
    r"^E +(?:ModuleNotFoundError: |FileNotFoundError: (?=.*'clang'))[^']*'(\w+)", re.M
)


def _urgency(item: pytest.Item) -> tuple[bool, bool]:
    """If time runs out, it should be on the kernels that only software adapters choose."""
    repeats = "software" in _modes(item)
    return repeats, not (item.path.parent.name == "native" or item.get_closest_marker("kernels"))


def _modes(item: pytest.Item) -> list[object]:
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    return [parameters.get("device"), parameters.get("gpu")]


def _uses_the_gpu(item: pytest.Function) -> bool:
    if item.path.parent.name != "native":
        return "adapter" in item.fixturenames and "cpu" not in _modes(item)
    # Most tests there use the emulator or a stand-in, whatever the backend.
    if item.get_closest_marker("backends"):
        return "adapter" in item.fixturenames
    backend = item.config.getoption("--backend")
    return bool(item.get_closest_marker("hardware") and item.get_closest_marker(backend))


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items: list[pytest.Function]) -> None:
    items[:] = sorted(filter(_uses_the_gpu, items), key=_urgency)
    if os.environ.get("PYTEST_XDIST_WORKER", "gw0") == "gw0":
        note(collected=len(items))


def pytest_collectreport(report: pytest.CollectReport) -> None:
    if report.failed and not _IS_WORKER:
        _note_failure(report)


def pytest_runtest_logreport(report: pytest.TestReport) -> None:
    if _IS_WORKER:
        return
    if report.failed:
        _note_failure(report)
    elif report.skipped or report.when == "call":
        note(test=report.nodeid, outcome=report.outcome)
    if report.when == "call":
        note(**dict(report.user_properties))


def _note_failure(report: pytest.CollectReport | pytest.TestReport) -> None:
    text = report.longreprtext
    if missing := _MISSING.search(text):
        note(test=report.nodeid, outcome="not run", missing=missing[1])
    else:
        lines = re.findall(r"^E +(\S.*)", text, re.M) or text.splitlines()
        note(test=report.nodeid, outcome="failed", message=" ".join(lines)[:300])
