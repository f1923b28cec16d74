"""What a visitor waits for in Pyodide: the wheel, its import, and a first result on the GPU."""

from pathlib import Path
from typing import Any
from zipfile import ZipFile

from benchmarks import install, report
from benchmarks.contestants import HOSTS
from benchmarks.process import BenchmarkError, Worker
from webtensor.site import packing

COMMAND = [*HOSTS["deno"], "-m", "benchmarks.workers.startup"]

#: Each step's title and the most seconds that it may take.
STEPS = {
    "import": ("`import webtensor`, after NumPy, s", 0.5),
    "first": ("then a first result on the GPU, s", 1.5),
    "rest": ("then importing every other name, s", None),
}
MOST_KILOBYTES = 500


def measure(rounds: int, folder: Path) -> str:
    runs = [session(folder) for _ in range(rounds)]
    rows = [(title, min(run[step] for run in runs), most) for step, (title, most) in STEPS.items()]
    rows += [(title, size / 1000, MOST_KILOBYTES) for title, size in wheel_sizes(folder).items()]
    cells = [
        [title, f"{most:g}", report.within(value, most)] if most else [title, "", f"{value:.2f}"]
        for title, value, most in rows
    ]
    return (
        f"Adapter: {runs[0]['adapter']}. The best of {rounds} new processes, with the pure wheel. "
        f"The first result includes importing the {runs[0]['modules']} modules that it needs.\n\n"
        f"{report.table(['Starting under Deno', 'Limit', 'Measured'], cells)}"
    )


def session(folder: Path) -> Any:
    with Worker("startup", COMMAND, folder, {"WEBTENSOR_WHEEL": "pure"}) as worker:
        run = worker.ask("start")
    if run["values"] != list(range(1, 2048, 2)) or not run["dispatches"]:
        raise BenchmarkError("the first result was wrong, or did not come from the GPU")
    return run


def wheel_sizes(folder: Path) -> dict[str, int]:
    """Bytes, without the notebooks."""
    whole = packing.build(install.ROOT, folder)
    with ZipFile(whole) as archive, ZipFile(folder / "bare.zip", "w") as bare:
        for entry in archive.infolist():
            if "/notebooks/" not in entry.filename:
                bare.writestr(entry, archive.read(entry))
    return {
        "the pure wheel for the browser, KB": packing.for_browser(whole, None).stat().st_size,
        "the wheel that pip builds, less notebooks, KB": (folder / "bare.zip").stat().st_size,
    }
