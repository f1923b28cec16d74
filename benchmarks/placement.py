"""`auto` beside the two devices that it chooses between, and its fixed costs beside NumPy's."""

from collections.abc import Sequence
from contextlib import ExitStack
from math import isqrt
from pathlib import Path

import numpy as np

from benchmarks import models, report
from benchmarks.cases import in_float64
from benchmarks.contestants import HOSTS
from benchmarks.models import Numbers
from benchmarks.process import Worker
from benchmarks.race import Entry, stage
from benchmarks.workers import CHECKED_STEPS, LEARNING_RATE, sample

DEVICES = ("cpu", "webgpu", "auto")
SIZES = [16**power for power in range(1, 7)]
KINDS = {
    "elementwise": "`tanh(x*y+1)`",
    "reduction": "sum of rows",
    "matmul": "matmul",
    "training": "jitted MLP step",
}
MAX_RATIO = 1.25
MAX_MICROSECONDS = {"desktop": 4, "deno": 12}
MAX_CALIBRATION_MILLISECONDS = 200
STATEMENTS = {"add": "add of 16 elements", "read": "one element read", "write": "one written"}
#: `auto` moves work only once that has paid off, so it first runs for this long.
SETTLING_SECONDS = 1.5


def fixed_costs(hosts: Sequence[str], folder: Path) -> str:
    rows = []
    for host in hosts:
        with _worker(host, "auto", folder) as worker:
            for name, title in STATEMENTS.items():
                ours, numpy = worker.ask("fixed_cost", name=name)
                limit = MAX_MICROSECONDS[host]
                cells = [report.figure(numpy), f"{limit}", report.within(ours, limit)]
                rows.append([f"{title}, µs", report.host_title(host), *cells])
            limit = MAX_CALIBRATION_MILLISECONDS
            cells = ["-", f"{limit}", report.within(worker.ask("calibrating"), limit)]
            rows.append(["calibration, ms", report.host_title(host), *cells])
    return report.table(["Fixed cost of `auto`", "Host", "NumPy", "At most", "webtensor"], rows)


def ratios(hosts: Sequence[str], rounds: int, folder: Path) -> str:
    rows = []
    for host in hosts:
        with ExitStack() as stack:
            workers = [stack.enter_context(_worker(host, name, folder)) for name in DEVICES]
            for kind, title in KINDS.items():
                rows.append([title, report.host_title(host)])
                for size in SIZES:
                    cpu, gpu, auto = _race(workers, kind, size, rounds, folder)
                    ratio = (auto - MAX_MICROSECONDS[host] / 1e6) / min(cpu, gpu)
                    rows[-1].append(f"{report.within(ratio, MAX_RATIO)} ({'CG'[gpu < cpu]})")
                    print(f"{host} {kind} {size}: {cpu:.3g} {gpu:.3g} {auto:.3g} s", flush=True)
    header = ["`auto` over the faster device", "Host", *(f"{size:,}" for size in SIZES)]
    return report.table(header, rows)


def _worker(host: str, device: str, folder: Path) -> Worker:
    command = [*HOSTS[host], "-m", "benchmarks.workers.placement", device]
    return Worker(f"{host}-{device}", command, folder)


def _race(workers: list[Worker], kind: str, size: int, rounds: int, folder: Path) -> list[float]:
    arrays, expected = _problem(kind, size)
    inputs, entries = stage(arrays, folder), []
    for worker in workers:
        worker.ask("load", operation=kind, inputs=inputs, shape=[])
        label = f"{worker.name} on {kind} of {size}"
        entries.append(Entry(worker, 0, label, folder / "output.f32", expected, 0))
        entries[-1].size_batch()
    while entries[-1].spent < SETTLING_SECONDS:
        entries[-1].spent += entries[-1].time_batch()
    for _ in range(rounds if size < SIZES[-1] else 2):
        for entry in entries:
            entry.time_round()
    return [entry.best for entry in entries]


def _problem(kind: str, size: int) -> tuple[list[Numbers], Numbers]:
    """Square operands of this many elements, or a batch of that many for the training step."""
    side = isqrt(size)
    if kind == "training":
        width = min(side, 256)
        shapes = [(size // width, width), (size // width,), (width, width), (width,)]
        arrays = models.network_inputs([*shapes, (10, width), (10,)])
        x, labels, *weights = in_float64(arrays)
        for _ in range(CHECKED_STEPS):
            loss, *gradients = models.network_gradient(x, labels, *weights)
            weights = [w - LEARNING_RATE * g for w, g in zip(weights, gradients, strict=True)]
        return arrays, np.concatenate([sample(each.reshape(-1)) for each in (loss, *weights)])
    count = 1 if kind == "reduction" else 2
    arrays = list(np.random.default_rng(0).standard_normal((count, side, side), np.float32))
    a, *_, b = in_float64(arrays * 2)
    answer = a @ b if kind == "matmul" else a.sum(1) if kind == "reduction" else np.tanh(a * b + 1)
    return arrays, sample(answer.reshape(-1))
