"""Times webtensor beside its peers. A run with no options rewrites docs/performance.md."""

import argparse
import datetime
import os
import platform
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path

from benchmarks import (
    attention,
    cpu,
    derivatives,
    install,
    language,
    llama_cpp,
    placement,
    pyodide_cpu,
    read_back,
    report,
    startup,
)
from benchmarks.cases import CASES, Case
from benchmarks.contestants import CONTESTANTS, HOSTS, Contestant, everyone
from benchmarks.process import BenchmarkError, Worker
from benchmarks.race import common_adapter, race

PAGE = install.ROOT / "docs" / "performance.md"
ROUNDS = 5

_STEPS, _ATTENTION = ["mlp-step", "cnn-step"], ["causal", "gqa-decode"]
#: The page's tables in order, each with the cases that are its rows.
TABLES = {
    "arrays": [case.name for case in CASES if case.name not in _STEPS + _ATTENTION],
    "steps": _STEPS,
    **{name: [name] for name in ("replay", "gradient", "checkpoint")},
    "attention-speed": _ATTENTION,
    "attention-memory": ["attention-memory"],
    "model-speed": [task.name for task in language.TASKS],
    **{name: [name] for name in ("model-memory", "memory")},
    "cpu": list(cpu.TARGETS),
    **pyodide_cpu.TABLES,
    **{name: [name] for name in ("auto-fixed", "auto-sizes")},
    "startup": ["startup"],
    "read-back": ["read-back"],
}
NAMES = [name for rows in TABLES.values() for name in rows]
GROUPS = {
    "arrays": TABLES["arrays"],
    "cpu": TABLES["cpu"],
    "simd": [*TABLES["simd"], "simd-decode"],
    "auto": ["auto-fixed", "auto-sizes"],
    "training": [*_STEPS, "replay", "gradient", "checkpoint"],
    "attention": [*_ATTENTION, "attention-memory"],
    "language": [*TABLES["model-speed"], "model-memory"],
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    for flag, names in [
        ("--cases", [*NAMES, *GROUPS]),
        ("--contestants", [*(contestant.name for contestant in CONTESTANTS), llama_cpp.NAME]),
    ]:
        parser.add_argument(flag, nargs="+", choices=names, metavar="NAME", help=", ".join(names))
    parser.add_argument("--rounds", type=int, default=ROUNDS, help=f"default: {ROUNDS}")
    parser.add_argument(
        "--record",
        action="store_true",
        help="run the whole of each table that has one of the cases, and rewrite those tables",
    )
    arguments = parser.parse_args()
    if arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    thorough = not arguments.contestants and arguments.rounds >= ROUNDS
    if arguments.record and not thorough:
        parser.error(f"--record needs every contestant and at least {ROUNDS} rounds")
    arguments.record |= thorough and not arguments.cases
    return arguments


def choose(names: list[str], whole_tables: bool) -> dict[str, list[str]]:
    """The rows to run in each table."""
    wanted = {case for name in names for case in GROUPS.get(name, [name])}
    return {
        table: [row for row in rows if whole_tables or row in wanted]
        for table, rows in TABLES.items()
        if wanted.intersection(rows)
    }


def provenance(about: Mapping[str, Mapping[str, str]]) -> str:
    """Refuses contestants that describe different adapters."""
    machine = f"{platform.system()} {platform.machine()} with {os.cpu_count()} cores"
    if not about:
        return f"Measured on {datetime.date.today()}, on {machine}."
    adapter = common_adapter({name: facts["adapter"] for name, facts in about.items()})
    versions = "; ".join(facts["version"] for facts in about.values())
    return (
        f"Measured on {datetime.date.today()}. Adapter: {adapter}, on {machine}.\n"
        f"Versions: {versions}."
    )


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
        heading = provenance({worker.name: worker.ask("describe") for worker in workers})
        results = []
        for case in cases:
            times = race(case, workers, subjects, rounds, folder)
            results.append((case, times))
            progress = ", ".join(f"{name} {report.figure(ms)}" for name, ms in times.items())
            print(f"{case.name}: {progress}", flush=True)

    return (
        f"{heading}\n\n"
        f"Milliseconds, over {rounds} rounds. "
        "A ratio is the fastest peer's time over webtensor's.\n\n"
        f"{report.speed_table(results, contestants)}"
    )


def measure_derivatives(table: str, subjects: list[Contestant], rounds: int, folder: Path) -> str:
    with ExitStack() as stack:
        workers = [stack.enter_context(Worker(c.name, c.command, folder)) for c in subjects]
        heading = provenance({worker.name: worker.ask("describe") for worker in workers})
        if table == "replay":
            text = report.replay_table(derivatives.replay_times(workers, rounds, folder))
        else:
            text = report.gradient_table(derivatives.gradient_times(workers, rounds, folder))
    return f"{heading}\n\n{text}"


def measure_language(rows: list[str], names: list[str], rounds: int, folder: Path) -> str:
    with ExitStack() as stack:
        generators = language.start(names, stack, folder)
        heading = provenance({each.name: each.ask("describe") for each in generators})
        tasks = [task for task in language.TASKS if task.name in rows]
        results = [(task, language.race(task, generators, rounds)) for task in tasks]
    return (
        f"{heading}\n\nTokens a second, over {rounds} rounds.\n\n{report.language_table(results)}"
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


def measure_sizes(table: str, hosts: list[str], folder: Path) -> str:
    match table:
        case "auto-fixed":
            return placement.fixed_costs(hosts, folder)
        case "checkpoint":
            return report.checkpoint_table(derivatives.checkpoint_peaks(hosts, folder))
        case "attention-memory":
            return report.attention_memory_table(attention.peaks(hosts, folder))
        case "model-memory":
            return report.model_memory_table(
                {host: language.memory(host, folder) for host in hosts}
            )
    return measure_memory(hosts, folder)


def main(arguments: argparse.Namespace, folder: Path) -> None:
    # Mesa complains when there is none.
    os.environ.setdefault("XDG_RUNTIME_DIR", str(folder))
    if not (hardware := install.has_hardware_gpu()):
        os.environ.update(install.software_adapter())
    names = arguments.contestants or [c.name for c in everyone(hardware)]
    if not arguments.contestants and sys.platform == "linux":  # Only there is it built for Vulkan.
        names.append(llama_cpp.NAME)
    contestants = [c for c in CONTESTANTS if c.name in names]
    subjects = [c for c in contestants if c.name in HOSTS]
    generators = [name for name in names if name in (*HOSTS, llama_cpp.NAME)]

    for table, rows in choose(arguments.cases or NAMES, arguments.record).items():
        if table in ("model-speed", "model-memory", "simd-decode") and not shutil.which(
            "micromamba"
        ):
            print(f"\nLeft out {table}: micromamba is needed on PATH, to install llama.cpp.")
            continue
        if (cases := [case for case in CASES if case.name in rows]) and contestants:
            text = measure_speed(cases, contestants, arguments.rounds, folder)
        elif table == "model-speed" and generators:
            text = measure_language(rows, generators, arguments.rounds, folder)
        elif not subjects:
            print(f"\nLeft out {table}: none of the contestants takes part in it.")
            continue
        elif table in pyodide_cpu.TABLES:
            text = f"{provenance({})}\n{pyodide_cpu.measure(rows, arguments.rounds, folder)}"
        elif table == "startup":
            text = f"{provenance({})}\n{startup.measure(arguments.rounds, folder)}"
        elif table == "read-back":
            text = f"{provenance({})}\n{read_back.measure(arguments.rounds, folder)}"
        elif table == "cpu":
            text = f"{provenance({})}\n{cpu.measure(rows, arguments.rounds, folder)}"
        elif table == "auto-sizes":
            hosts = [c.name for c in subjects]
            text = f"{provenance({})}\n\n{placement.ratios(hosts, arguments.rounds, folder)}"
        elif table in ("replay", "gradient"):
            text = measure_derivatives(table, subjects, arguments.rounds, folder)
        else:
            text = f"{provenance({})}\n\n{measure_sizes(table, [c.name for c in subjects], folder)}"
        print(f"\n{text}\n", flush=True)
        # At once, so that a later failure loses nothing.
        if arguments.record:
            page = report.with_results(PAGE.read_text("utf-8"), {table: text}, TABLES)
            PAGE.write_text(page, "utf-8")
            print(f"Wrote {table} to {PAGE.relative_to(install.ROOT)}")


if __name__ == "__main__":
    install.BUILD.mkdir(parents=True, exist_ok=True)
    try:
        with tempfile.TemporaryDirectory(prefix="run-", dir=install.BUILD) as scratch:
            main(parse_arguments(), Path(scratch))
    except (BenchmarkError, subprocess.CalledProcessError) as error:
        sys.exit(f"benchmarks: {error}")
