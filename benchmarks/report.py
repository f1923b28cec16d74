"""Turns measurements into Markdown, and puts it into the page."""

import math
from collections.abc import Iterable, Mapping, Sequence

from benchmarks.cases import Case
from benchmarks.contestants import Contestant
from benchmarks.process import BenchmarkError

Times = Mapping[str, float]

START, END = "<!-- results: start -->", "<!-- results: end -->"

# The key in a memory worker's reply, what it measures, and what it should be.
MEMORY = [
    ("chain", "Bytes that a fused chain allocates, over its output's", "1"),
    ("device_growth", "Growth of device memory over 10,000 iterations, KiB", "0"),
    ("object_growth", "Growth in Python objects over the same", "near 0"),
    ("host_growth", "Growth of the resident process over the same, MiB", "near 0"),
    ("stencil_growth", "Growth of peak device memory from 300 stencil steps to 1,000, KiB", "0"),
    ("pool_early", "Largest pool in the first 500 of 1,000 random shapes, MiB", "bounded"),
    ("pool_late", "Largest pool in the last 500, MiB", "about the same"),
    ("pipelines", "Pipelines compiled for lengths 1 to 100", "a handful"),
]


def verdict(case: Case, subject: str, times: Times, contestants: Sequence[Contestant]) -> str:
    """How many times faster than the fastest peer the subject is, against its target."""
    target = case.deno_target if subject == "deno" and case.deno_target else case.target
    peers = [
        times[c.name]
        for c in contestants
        if c.role == "peer" and c.name in times
        if c.needs == "javascript" or not target.javascript_only
    ]
    if not peers:
        return ""
    ratio = min(peers) / times[subject]
    # Rounded down, so that a miss never reads as equal to its target.
    shown = math.floor(ratio * 100) / 100
    return f"{shown:.2f} {'met' if ratio >= target.ratio else '**missed**'}"


def speed_table(results: Iterable[tuple[Case, Times]], contestants: Sequence[Contestant]) -> str:
    subjects = [c.name for c in contestants if c.role == "subject"]
    header = ["Case", *(c.title for c in contestants), "Target"]
    header += [f"Ratio, {_host(subject)}" for subject in subjects]
    rows = (
        [
            case.title,
            *(figure(times[c.name]) if c.name in times else "-" for c in contestants),
            _targets(case),
            *(verdict(case, subject, times, contestants) for subject in subjects),
        ]
        for case, times in results
    )
    return _table(header, rows)


def memory_table(hosts: Mapping[str, Mapping[str, float]]) -> str:
    header = ["Memory", *(_host(name).capitalize() for name in hosts), "Should be"]
    rows = (
        [title, *(figure(figures[key]) for figures in hosts.values()), goal]
        for key, title, goal in MEMORY
    )
    return _table(header, rows)


def figure(value: float) -> str:
    """Three significant digits, or every digit before the point."""
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def with_results(page: str, results: str) -> str:
    """The page, with what lies between its markers replaced."""
    before, _, rest = page.partition(START)
    _, end, after = rest.partition(END)
    if not end:
        raise BenchmarkError(f"the page needs {START} and then {END}")
    return f"{before}{START}\n\n{results}\n\n{END}{after}"


def _host(name: str) -> str:
    return "Deno" if name == "deno" else name


def _targets(case: Case) -> str:
    text = f"{case.target.ratio:g}"
    if deno := case.deno_target:
        against = " against JavaScript peers" if deno.javascript_only else ""
        text += f"; Deno {deno.ratio:g}{against}"
    return text


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    rule = ["---", *["--:"] * (len(header) - 1)]
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, rule, *rows])
