"""Runs the tests and benchmarks on each backend that finds a real GPU, and writes one report.

It installs nothing and needs no network. The exit status is 1 if something failed, and 2 if there
was no GPU to check.
"""

import argparse
import os
import sys
import tempfile
import time
from importlib.util import find_spec
from pathlib import Path

from benchmarks.hardware import report, stages
from benchmarks.hardware.targets import BACKENDS
from benchmarks.install import ROOT

#: Leaves half a minute of the ten for starting up and for ending a stage that overran.
SECONDS = 570
PROBE_SECONDS = 30
#: In order, each with its share of the time and the package that it needs. What one stage does not
#: use goes to the later ones.
STAGES = {"speed": (3, "torch"), "parity": (2, "pytest"), "tests": (2, "pytest")}

PARITY = "tests/native/test_parity.py"
#: These need the network, a browser, Deno or MPI.
LEFT_OUT = ["browser", "cli", "distributed", "site", "llm/test_pretrained.py", "llm/text"]
REHEARSED = {"parity": [PARITY, "-k", "uint32"], "tests": ["tests/api/test_tiling.py"]}
_MOST_WORKERS = 12


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.hardware", description=__doc__)
    for flag, names in {"--backends": list(BACKENDS), "--stages": list(STAGES)}.items():
        parser.add_argument(flag, nargs="+", choices=names, default=names)
    parser.add_argument("--seconds", type=float, default=SECONDS, help=f"default: {SECONDS}")
    parser.add_argument("--output", type=Path, default=ROOT / "build" / "gpu-check.md")
    parser.add_argument(
        "--rehearse",
        action="store_true",
        help="accept a software adapter, with small sizes, a few tests and torch on the CPU",
    )
    return parser.parse_args()


def command(stage: str, backend: str, rehearse: bool) -> list[str]:
    if stage == "speed":
        return ["-m", "benchmarks.hardware.speed", backend, *["--rehearse"] * rehearse]
    pytest = ["-m", "pytest", "-q", "--tb=short", "--backend", backend]
    pytest += ["-p", "benchmarks.hardware.outcomes", "--continue-on-collection-errors"]
    if rehearse:
        return pytest + REHEARSED[stage]
    if find_spec("xdist"):  # Most of the time goes on compiling kernels.
        pytest += ["-n", str(min(os.cpu_count() or 1, _MOST_WORKERS))]
    if stage == "parity":
        return [*pytest, PARITY]
    return [*pytest, f"--ignore={PARITY}", *(f"--ignore=tests/{path}" for path in LEFT_OUT)]


def main(options: argparse.Namespace, folder: Path) -> int:
    deadline = time.monotonic() + options.seconds
    results: dict[str, dict[str, stages.Stage]] = {backend: {} for backend in options.backends}
    options.output.parent.mkdir(parents=True, exist_ok=True)

    def run(backend: str, name: str, arguments: list[str], seconds: float) -> None:
        results[backend][name] = stage = stages.run(arguments, max(seconds, 0), folder)
        print(f"{BACKENDS[backend]}, {name}: {stage.ending}", flush=True)

    for backend in results:
        seconds = min(PROBE_SECONDS, deadline - time.monotonic())
        run(backend, "probe", ["-m", "benchmarks.hardware.probe", backend], seconds)
    usable = [
        backend
        for backend, each in results.items()
        for software in each["probe"].values("software")
        if options.rehearse or not software
    ]
    plan = [
        (backend, name, share)
        for name, (share, package) in STAGES.items()
        if name in options.stages and find_spec(package)
        for backend in usable
    ]
    try:
        for done, (backend, name, share) in enumerate(plan):
            seconds = (deadline - time.monotonic()) * share / sum(s for *_, s in plan[done:])
            run(backend, name, command(name, backend, options.rehearse), seconds)
    finally:
        text = report.render(results, options.rehearse)
        options.output.write_text(text, "utf-8")
    print(f"\n{text.partition(report.RECORD)[0]}\nWrote {options.output}")
    return 1 if report.failed(results) else 0 if plan else 2


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        sys.exit(main(parse_arguments(), Path(scratch)))
