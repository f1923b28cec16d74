"""Rewrites the tables of docs/backends.md. Given a report of `make gpu-check`, it records that."""

import argparse
import json
import re
from collections import defaultdict
from pathlib import Path

from benchmarks.hardware.report import RECORD
from tests.native.parity import cells, grid

PAGE = Path(__file__).parents[3] / "docs" / "backends.md"
RUNS = Path(__file__).with_name("hardware.json")
BACKENDS = {"webgpu": "WebGPU", "cuda": "CUDA", "metal": "Metal"}

_WITHOUT_HARDWARE = {
    "Host code": dict.fromkeys(BACKENDS, "emulated"),
    "Kernel source": dict.fromkeys(BACKENDS, "emulated"),
    "Machine code for a GPU": {
        "webgpu": "not built",
        "cuda": "compiled only",
        "metal": "not built",
    },
}
_ON_GPU = [dtype for dtype in cells.DTYPES if dtype not in ("float64", "complex128")]
_FAMILIES = {"integers": cells.INTEGERS, "floats": ("float16", "bfloat16", "float32")}


def recorded():
    """For each backend that has passed on hardware: the adapter, the date and the operations."""
    return json.loads(RUNS.read_text("utf-8"))


def runs_in(report):
    found = re.search(rf"^{RECORD}(.*) -->$", report, re.MULTILINE)
    return json.loads(found[1]) if found else {}


def tables(runs):
    groups = defaultdict(set)
    for operation in grid.OPERATIONS:
        dtypes = [dtype for dtype in operation.dtypes if not grid.is_allowed(operation, dtype)]
        label = operation.name
        if label.startswith("astype"):  # Converting to the same dtype needs no kernel.
            label, dtypes = "astype", _ON_GPU
        if dtypes:
            ran = (operation.name in runs.get(name, {}).get("operations", ()) for name in BACKENDS)
            evidence = ("ran on hardware" if each else "emulated" for each in ran)
            groups[_describe(dtypes), *evidence].add(label)
    rows = [[_list(names), *rest] for rest, names in groups.items()]
    gaps = [
        [
            _list(gap.operations) if gap.operations else "all",
            "all" if gap.dtypes == cells.DTYPES else _describe(gap.dtypes),
            gap.reason,
        ]
        for gap in grid.ALLOWED
    ]
    parts = [
        [part, *("ran on hardware" if name in runs else so_far[name] for name in BACKENDS)]
        for part, so_far in _WITHOUT_HARDWARE.items()
    ]
    cards = ("{adapter}, on {date}".format(**runs[n]) if n in runs else "none" for n in BACKENDS)
    return "\n\n".join(
        [
            _table(["Part", *BACKENDS.values()], [["Hardware", *cards], *parts]),
            _table(["Operations", "Dtypes", *BACKENDS.values()], rows),
            _table(["Runs on NumPy", "Dtypes", "Why"], gaps),
        ]
    )


def rewritten(text, runs):
    before, start, rest = text.partition("<!-- parity: start -->")
    _, end, after = rest.partition("<!-- parity: end -->")
    return f"{before}{start}\n\n{tables(runs)}\n\n{end}{after}"


def _describe(dtypes):
    if set(dtypes) == set(_ON_GPU):
        return "all"
    names = {dtype: dtype for dtype in dtypes}
    for family, members in _FAMILIES.items():
        if names.keys() >= set(members):
            names |= dict.fromkeys(members, family)
    return ", ".join(dict.fromkeys(names.values()))


def _list(names):
    return ", ".join(name if " " in name else f"`{name}`" for name in sorted(names))


def _table(header, rows):
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("report", nargs="?", type=Path)
    if report := parser.parse_args().report:
        if not (runs := runs_in(report.read_text("utf-8"))):
            parser.error(f"in {report}, no backend passed the whole parity test on hardware")
        RUNS.write_text(json.dumps(recorded() | runs, indent=1) + "\n", "utf-8")
    PAGE.write_text(rewritten(PAGE.read_text("utf-8"), recorded()), "utf-8")
