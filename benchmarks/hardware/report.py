"""Turns the stages' findings into one Markdown report."""

import datetime
import json
import math
import os
import platform
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from importlib import metadata
from importlib.util import find_spec

from benchmarks.hardware.stages import Stage
from benchmarks.hardware.targets import BACKENDS, TARGETS
from benchmarks.report import figure

#: Each backend's stages by name. One that was not run has only its "probe".
Results = Mapping[str, Mapping[str, Stage]]

#: Opens the comment from which tests/native/parity/page.py upgrades the manual's table.
RECORD = "<!-- ran on hardware: "
PACKAGES = {
    "numpy": "everything",
    "jinja2": "everything",
    "wgpu": "WebGPU",
    "lark": "CUDA and Metal",
    "platformdirs": "CUDA and language models",
    "pytest": "the tests",
    "xdist": "running tests in parallel",
    "torch": "the targets",
    "transformers": "decode",
}
_MOST_LISTED = 30


def render(results: Results, rehearsal: bool) -> str:
    ran = {backend: stages for backend, stages in results.items() if len(stages) > 1}
    if rehearsal:
        verdict = "**A rehearsal,** at small sizes with torch on the CPU. Its figures mean nothing."
    elif not ran:
        verdict = "**No real GPU was found,** so nothing was tested and nothing was measured."
    else:
        verdict = f"Ran on {' and '.join(BACKENDS[backend] for backend in ran)}."
    verdict += " **Something failed.**" if failed(results) else ""
    machine = f"{platform.platform()}, {os.cpu_count()} cores, Python {platform.python_version()}"
    parts = ["# GPU check", verdict, f"{datetime.date.today()}, on {machine}.", _packages(results)]
    parts += ["## Adapters", _adapters(results), "## Targets", *_targets(ran, rehearsal)]
    names = {name for stages in ran.values() for name in stages}
    if "parity" in names:
        parts += ["## Parity", *_parity(ran)]
    if names & {"parity", "tests"}:
        parts += ["## Tests", *_tests(ran)]
    parts += ["## Stages", *_stages(results)]
    if not rehearsal and (record := _record(ran)):
        parts.append(f"{RECORD}{json.dumps(record)} -->")
    return "\n\n".join(filter(None, parts)) + "\n"


def failed(results: Results) -> bool:
    """Running out of time is no failure, and nor is lacking a package."""
    stages = [stage for each in results.values() for stage in each.values()]
    return any(_crashed(s) or s.values("error") or "failed" in s.values("outcome") for s in stages)


def _crashed(stage: Stage) -> bool:
    """pytest exits with 1 for a missing package too. Otherwise, the findings explain that."""
    explained = stage.status == 1 and {"failed", "not run"} & set(stage.values("outcome"))
    return bool(stage.status) and not explained


def _packages(results: Results) -> str:
    shown = ("numpy", "wgpu", "cuda-bindings", "pyobjc-core", "torch", "transformers")
    versions = [f"{n} {d.version}" for n in shown for d in [*metadata.distributions(name=n)][:1]]
    missing = {name: use for name, use in PACKAGES.items() if not find_spec(name)}
    for stages in results.values():
        for stage in stages.values():
            missing = dict.fromkeys(stage.values("missing"), "some tests") | missing
    listing = ", ".join(f"`{name}` (for {use})" for name, use in sorted(missing.items()))
    return f"Packages: {', '.join(versions)}. Missing: {listing or 'none'}."


def _adapters(results: Results) -> str:
    rows = []
    for backend, stages in results.items():
        probe = stages["probe"]
        (found,) = probe.findings or [{"absent": f"Opening it {probe.ending}."}]
        if "absent" in found:
            rows.append([BACKENDS[backend], f"None. {found['absent']}", "-"])
        else:
            kind = ", a software adapter" if found["software"] else ""
            rows.append([BACKENDS[backend], found["adapter"] + kind, found["driver"]])
    return _table(["Backend", "Adapter", "Driver"], rows)


def _targets(ran: Results, rehearsal: bool) -> list[str]:
    rows, notes = [], []
    for backend in ran or ("cuda", "webgpu"):
        stage = ran.get(backend, {}).get("speed")
        cases = {each.get("case"): each for each in stage.findings} if stage else {}
        adapter = ran[backend]["probe"].values("adapter")[0] if ran else ""
        peers = stage.values("peer") if stage else []
        comparable = not rehearsal and any(peer in adapter for peer in peers)
        for peer in peers:
            caveat = "" if comparable else " That is another device, so no target is judged."
            notes.append(f"Beside {BACKENDS[backend]}, torch ran on {peer}.{caveat}")
        for name, target in TARGETS.items():
            goal, found = target.goals.get(backend), cases.get(name, {})
            if rates := found.get("rates"):
                ratio = rates["ours"] / rates["yardstick"]
                cells = [f"{figure(rates[who])} {target.unit}" for who in ("ours", "torch")]
                cells += [f"{target.yardstick}: {figure(rates['yardstick'])}"]
                outcome = f"{math.floor(ratio * 100) / 100:.2f}"  # A miss never reads as its goal.
                if goal and comparable and "NVIDIA" in adapter:
                    outcome += " met" if ratio >= goal else " **missed**"
            else:
                cells = ["-", "-", target.yardstick]
                why = stage.ending if stage else "left out, or no torch" if ran else "no GPU"
                outcome = f"not measured: {found.get('absent', why)}"
                outcome = f"**failed:** {found['error']}" if "error" in found else outcome
            rows.append([target.title, BACKENDS[backend], *cells, f"{goal or '-'}", outcome])
    header = ["Case", "Backend", "webtensor", "torch", "Yardstick", "Target", "Ratio"]
    return ["The targets are for NVIDIA GPUs.", _table(header, rows), *notes]


def _parity(ran: Results) -> list[str]:
    rows, gaps = [], []
    for backend, stages in ran.items():
        if stage := stages.get("parity"):
            right, allowed, wrong = (
                [cell for cells in stage.values(kind) for cell in cells]
                for kind in ("right", "allowed", "gaps")
            )
            counts = (f"{len(cells):,}" for cells in (right, allowed, wrong))
            rows.append([BACKENDS[backend], *counts, stage.ending])
            gaps += (f"{BACKENDS[backend]}, {op} of {dtype}: {why}" for op, dtype, why in wrong)
    header = ["Operation by dtype", "Like NumPy", "Known gaps", "**New gaps**", "Stage"]
    return [_table(header, rows), _listing(gaps)]


def _tests(ran: Results) -> list[str]:
    rows, failures, unimported = [], [], set()
    for backend, stages in ran.items():
        for name in [name for name in ("parity", "tests") if name in stages]:
            stage = stages[name]
            # A test that passes and then fails its teardown has two findings.
            latest = {each["test"]: each for each in stage.findings if "test" in each}
            counts = Counter(each["outcome"] for test, each in latest.items() if "::" in test)
            collected = stage.values("collected")
            unreached = f"{collected[0] - counts.total():,}" if collected else "all"
            cells = (f"{counts[kind]:,}" for kind in ("passed", "failed", "skipped", "not run"))
            rows.append([f"{BACKENDS[backend]}, {name}", *cells, unreached])
            for test, each in latest.items():
                if each["outcome"] == "failed":
                    failures.append(f"{BACKENDS[backend]}, `{test}`: {each['message']}")
                elif "::" not in test:
                    unimported.add(f"`{test}` was left out: it needs `{each['missing']}`.")
    header = ["Stage", "Passed", "Failed", "Skipped", "Lacked a package", "Not reached"]
    return [_table(header, rows), _listing(failures), _listing(sorted(unimported))]


def _stages(results: Results) -> list[str]:
    named = {
        f"{BACKENDS[backend]}, {name}": stage
        for backend, stages in results.items()
        for name, stage in stages.items()
    }
    rows = ([name, f"{stage.seconds:.0f}", stage.ending] for name, stage in named.items())
    logs = (f"{name}:\n\n```\n{s.last_words}\n```" for name, s in named.items() if _crashed(s))
    return [_table(["Stage", "Seconds", "Ending"], rows), *logs]


def _record(ran: Results) -> dict[str, object]:
    """Only a whole parity run with no failure counts."""
    return {
        backend: {
            "adapter": stages["probe"].values("adapter")[0],
            "date": str(datetime.date.today()),
            "operations": sorted({op for cells in parity.values("right") for op, _ in cells}),
        }
        for backend, stages in ran.items()
        if (parity := stages.get("parity")) and parity.status == 0
    }


def _listing(lines: Sequence[str]) -> str:
    more = [f"and {len(lines) - _MOST_LISTED:,} more"] * (len(lines) > _MOST_LISTED)
    return "\n".join(f"- {' '.join(line.split())}" for line in [*lines[:_MOST_LISTED], *more])


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    cells = ([" ".join(cell.split()).replace("|", "\\|") for cell in line] for line in lines)
    return "\n".join(f"| {' | '.join(line)} |" for line in cells)
