"""Turns measurements into Markdown, and puts it into the page."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from benchmarks import attention, derivatives, language, llama_cpp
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
    return at_least(min(peers) / times[subject], target.ratio)


def speed_table(results: Iterable[tuple[Case, Times]], contestants: Sequence[Contestant]) -> str:
    subjects = [c.name for c in contestants if c.role == "subject"]
    header = ["Case", *(c.title for c in contestants), "Target"]
    header += [f"Ratio, {host_title(subject)}" for subject in subjects]
    rows = (
        [
            case.title,
            *(figure(times[c.name]) if c.name in times else "-" for c in contestants),
            _targets(case),
            *(verdict(case, subject, times, contestants) for subject in subjects),
        ]
        for case, times in results
    )
    return table(header, rows)


def memory_table(hosts: Mapping[str, Mapping[str, float]]) -> str:
    header = ["Memory", *(host_title(name).capitalize() for name in hosts), "Should be"]
    rows = (
        [title, *(figure(figures[key]) for figures in hosts.values()), goal]
        for key, title, goal in MEMORY
    )
    return table(header, rows)


def replay_table(programs: Mapping[str, Mapping[str, tuple[float, int]]]) -> str:
    limit = derivatives.MAX_MICROSECONDS
    header = ["Host time of a replay", "Host", "Call, µs", "Dispatches", "At most", "µs a dispatch"]
    rows = (
        [
            title,
            host_title(host),
            figure(call),
            f"{count:,}",
            f"{limit}",
            within(call / count, limit),
        ]
        for title, hosts in programs.items()
        for host, (call, count) in hosts.items()
    )
    return table(header, rows)


def gradient_table(models: Mapping[str, Mapping[str, tuple[float, float]]]) -> str:
    limit = derivatives.MAX_GRADIENT_RATIO
    header = ["Gradient, jitted", "Host", "Forward, ms", "Gradient, ms", "At most", "Ratio"]
    rows = (
        [
            title,
            host_title(host),
            figure(loss),
            figure(both),
            f"{limit}",
            within(both / loss, limit),
        ]
        for title, hosts in models.items()
        for host, (loss, both) in hosts.items()
    )
    return table(header, rows)


def checkpoint_table(peaks: Mapping[tuple[str, str], Sequence[float]]) -> str:
    limit = derivatives.MAX_EXPONENT
    header = ["Peak MiB of the stencil's gradient", "Host"]
    header += [*(f"{steps} steps" for steps in derivatives.STEP_COUNTS), "At most", "Exponent"]
    rows = []
    for (mode, host), sizes in peaks.items():
        power, (checkpoint, _) = (
            exponent(derivatives.STEP_COUNTS, sizes),
            derivatives.MEMORY_MODES[mode],
        )
        judged = [f"{limit}", within(power, limit)] if checkpoint else ["-", f"{power:.2f}"]
        rows.append([mode, host_title(host), *map(figure, sizes), *judged])
    return table(header, rows)


def attention_memory_table(peaks: Mapping[str, Sequence[float]]) -> str:
    limit, counts = attention.MAX_EXPONENT, attention.TOKEN_COUNTS
    header = ["Peak MiB of causal attention, forward and backward"]
    header += [*(f"{tokens:,} tokens" for tokens in counts), "At most", "Exponent"]
    rows = (
        [host_title(host), *map(figure, sizes), f"{limit}", within(exponent(counts, sizes), limit)]
        for host, sizes in peaks.items()
    )
    return table(header, rows)


def language_table(results: Iterable[tuple[language.Task, Mapping[str, float]]]) -> str:
    header = [
        f"SmolLM2-135M {language.FORMAT}",
        "webtensor",
        "webtensor, Deno",
        "llama.cpp, Vulkan",
    ]
    header += ["Target", "Ratio, desktop", "Target for Deno", "Deno's share of desktop"]
    rows = []
    for task, rates in results:
        desktop, deno, peer = trio = [rates.get(n) for n in ("desktop", "deno", llama_cpp.NAME)]
        ratio = at_least(desktop / peer, task.target) if desktop and peer else ""
        share, goal = "", task.deno_share
        if desktop and deno:
            share = at_least(deno / desktop, goal) if goal else f"{deno / desktop:.2f}"
        cells = [figure(rate) if rate else "-" for rate in trio]
        rows.append([task.title, *cells, f"{task.target:g}", ratio, f"{goal or '-'}", share])
    return table(header, rows)


def model_memory_table(hosts: Mapping[str, tuple[int, int, int]]) -> str:
    limit = language.MAX_MEMORY_RATIO
    header = [f"SmolLM2-135M {language.FORMAT}, MiB", "Peak on the device", "File", "KV cache"]
    header += ["At most", "Peak less cache, over file"]
    rows = []
    for host, (peak, file, cache) in hosts.items():
        sizes = (figure(size / 2**20) for size in (peak, file, cache))
        rows.append([host_title(host), *sizes, f"{limit}", within((peak - cache) / file, limit)])
    return table(header, rows)


def exponent(counts: Sequence[int], peaks: Sequence[float]) -> float:
    """The power of the count that fits the peaks best."""
    return float(np.polyfit(np.log(counts), np.log(peaks), 1)[0])


def figure(value: float) -> str:
    """Three significant digits, or every digit before the point."""
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def with_results(page: str, tables: Mapping[str, str], order: Iterable[str]) -> str:
    """The page with these tables, by name, in place of their old selves. It keeps its others."""
    before, _, rest = page.partition(START)
    results, end, after = rest.partition(END)
    if not end:
        raise BenchmarkError(f"the page needs {START} and then {END}")
    _, *parts = re.split(r"<!-- table: (\S+) -->", results)
    merged = {**dict(zip(parts[::2], parts[1::2], strict=True)), **tables}
    body = "".join(f"<!-- table: {n} -->\n\n{merged[n].strip()}\n\n" for n in order if n in merged)
    return f"{before}{START}\n\n{body}{END}{after}"


def at_least(value: float, target: float) -> str:
    """Rounded down, so that a miss never reads as equal to its target."""
    return f"{math.floor(value * 100) / 100:.2f} {'met' if value >= target else '**missed**'}"


def within(value: float, limit: float) -> str:
    """Rounded up, so that a miss never reads as equal to its limit."""
    return f"{math.ceil(value * 100) / 100:.2f} {'met' if value <= limit else '**missed**'}"


def host_title(name: str) -> str:
    return "Deno" if name == "deno" else name


def _targets(case: Case) -> str:
    text = f"{case.target.ratio:g}"
    if deno := case.deno_target:
        against = " against JavaScript peers" if deno.javascript_only else ""
        text += f"; Deno {deno.ratio:g}{against}"
    return text


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    rule = ["---", *["--:"] * (len(header) - 1)]
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, rule, *rows])
