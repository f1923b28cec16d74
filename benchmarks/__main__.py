"""Times webtensor beside its peers. A run with no options rewrites docs/performance.md."""

import argparse
import datetime
import os
import platform
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from benchmarks import install, report
from benchmarks.cases import CASES, Case
from benchmarks.contestants import CONTESTANTS, HOSTS, Contestant, everyone
from benchmarks.process import BenchmarkError, Worker
from benchmarks.race import common_adapter, race

PAGE = install.ROOT / "docs" / "performance.md"
NAMES = [*(case.name for case in CASES), "memory"]
ROUNDS = 5


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    for flag, names in [
        ("--cases", NAMES),
        ("--contestants", [contestant.name for contestant in CONTESTANTS]),
    ]:
        parser.add_argument(flag, nargs="+", choices=names, metavar="NAME", help=", ".join(names))
    parser.add_argument("--rounds", type=int, default=ROUNDS, help=f"default: {ROUNDS}")
    arguments = parser.parse_args()
    if arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    return arguments


def measure_speed(
    cases: list[Case], contestants: list[Contestant], rounds: int, folder: Path
) -> str:
    if any(c.needs == "python" for c in contestants):
        install.python_peers()
    if any(c.needs == "javascript" for c in contestants):
        install.javascript_peers()
    subjects = {c.name for c in contestants if c.role == "subject"}

    with ExitStack() as stack:
        workers = [
            stack.enter_context(Worker(c.name, c.command, folder, c.environment))
            for c in contestants
        ]
        about = {worker.name: worker.ask("describe") for worker in workers}
        adapter = common_adapter({name: facts["adapter"] for name, facts in about.items()})
        results = []
        for case in cases:
            times = race(case, workers, subjects, rounds, folder)
            results.append((case, times))
            progress = ", ".join(f"{name} {report.figure(ms)}" for name, ms in times.items())
            print(f"{case.name}: {progress}", flush=True)

    machine = f"{platform.system()} {platform.machine()} with {os.cpu_count()} cores"
    versions = "; ".join(facts["version"] for facts in about.values())
    return (
        f"Measured on {datetime.date.today()}. Adapter: {adapter}, on {machine}.\n"
        f"Versions: {versions}.\n\n"
        f"Milliseconds, over {rounds} rounds. "
        "A ratio is the fastest peer's time over webtensor's.\n\n"
        f"{report.speed_table(results, contestants)}"
    )


def measure_memory(hosts: list[str], folder: Path) -> str:
    """Each measurement gets a new process, whose pool and pipeline cache are empty."""
    figures: dict[str, dict[str, float]] = {host: {} for host in hosts}
    for host in hosts:
        command = [*HOSTS[host], "-m", "benchmarks.workers.memory"]
        for request in ["chain", "loop", "stencil", "shapes", "lengths"]:
            with Worker(host, command, folder) as worker:
                figures[host] |= worker.ask(request)
        print(f"memory: {host} done", flush=True)
    return report.memory_table(figures)


def main(arguments: argparse.Namespace, folder: Path) -> None:
    # Mesa complains when there is none.
    os.environ.setdefault("XDG_RUNTIME_DIR", str(folder))
    if not (hardware := install.has_hardware_gpu()):
        os.environ.update(install.software_adapter())
    if arguments.contestants:
        contestants = [c for c in CONTESTANTS if c.name in arguments.contestants]
    else:
        contestants = everyone(hardware)

    sections = []
    names = arguments.cases or NAMES
    if cases := [case for case in CASES if case.name in names]:
        sections.append(measure_speed(cases, contestants, arguments.rounds, folder))
    if "memory" in names and (hosts := [c.name for c in contestants if c.name in HOSTS]):
        sections.append(measure_memory(hosts, folder))

    results = "\n\n".join(sections)
    print(f"\n{results}")
    if not arguments.cases and not arguments.contestants and arguments.rounds >= ROUNDS:
        PAGE.write_text(report.with_results(PAGE.read_text("utf-8"), results), "utf-8")
        print(f"\nWrote {PAGE.relative_to(install.ROOT)}")


if __name__ == "__main__":
    install.BUILD.mkdir(parents=True, exist_ok=True)
    try:
        with tempfile.TemporaryDirectory(prefix="run-", dir=install.BUILD) as scratch:
            main(parse_arguments(), Path(scratch))
    except (BenchmarkError, subprocess.CalledProcessError) as error:
        sys.exit(f"benchmarks: {error}")
