"""The desktop's device `cpu` beside plain NumPy: time, and peak memory."""

from pathlib import Path

from benchmarks import report
from benchmarks.cases import CASES, Case
from benchmarks.contestants import HOSTS
from benchmarks.process import Worker
from benchmarks.race import enter, stage

COMMAND = [*HOSTS["desktop"], "-m", "benchmarks.workers.cpu"]
FORMS = ("NumPy", "webtensor")

#: How many times as fast as NumPy each row should be, and on what share of NumPy's memory.
TARGETS = {"cpu-softmax": (2, None), "cpu-gelu": (2, 1 / 3), "cpu-matmul": (1 / 1.1, None)}


def measure(rows: list[str], rounds: int, folder: Path) -> str:
    with Worker("cpu", COMMAND, folder) as worker:
        about = worker.ask("describe")
    header = ["Case, on `cpu`", "NumPy, ms", "webtensor, ms", "Target", "Ratio"]
    header += ["NumPy, MiB", "webtensor, MiB", "Share of the memory"]
    return (
        f"NumPy {about['numpy']}, and {about['threads']} threads. Over {rounds} rounds. "
        "A ratio is NumPy's time over webtensor's.\n\n"
        f"{report.table(header, [_row(name, rounds, folder) for name in rows])}"
    )


def _row(name: str, rounds: int, folder: Path) -> list[str]:
    case = next(case for case in CASES if f"cpu-{case.name}" == name)
    (plain, ours), (plain_peak, our_peak) = _figures(case, rounds, folder)
    speed, memory = TARGETS[name]
    share = our_peak / plain_peak
    return [
        case.title,
        *map(report.figure, (plain, ours)),
        f"{speed:.2g}" + (f", in {memory:.2f} of the memory" if memory else ""),
        report.at_least(plain / ours, speed),
        *map(report.figure, (plain_peak, our_peak)),
        report.within(share, memory) if memory else f"{share:.2f}",
    ]


def _figures(case: Case, rounds: int, folder: Path) -> tuple[list[float], list[float]]:
    """For each form, the best milliseconds and the peak MiB."""
    arrays = case.inputs()
    expected, given = case.reference(arrays), {"operation": case.operation}
    inputs, peaks = stage(arrays, folder), []
    for form in range(len(FORMS)):
        # A new process, so that the temporaries which webtensor keeps are counted.
        with Worker("cpu", COMMAND, folder) as worker:
            peaks.append(worker.ask("peak", **given, inputs=inputs, form=form))
    with Worker("cpu", COMMAND, folder) as worker:
        worker.ask("load", **given, inputs=inputs, shape=expected.shape)
        entries = [
            enter(worker, form, f"{case.name} in {name}", expected, folder)
            for form, name in enumerate(FORMS)
        ]
        for _ in range(rounds):
            for entry in entries:
                entry.time_round()
    return [1000 * entry.best for entry in entries], peaks
