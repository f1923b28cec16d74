"""The device `cpu` under Deno: beside Pyodide's NumPy, and the compiled wheel beside the pure."""

from contextlib import ExitStack
from pathlib import Path

from benchmarks import gguf_files, language, report
from benchmarks.cases import Case, Target
from benchmarks.contestants import HOSTS
from benchmarks.process import BenchmarkError, Worker
from benchmarks.race import enter, relative, stage

# fmt: off
CASES = [
    Case("simd-matmul-512", "matmul 512³", "matmul", [(512, 512)] * 2, Target(20)),
    Case("simd-matmul", "matmul 1024³", "matmul", [(1024, 1024)] * 2, Target(20)),
    Case("simd-matvec", "`W @ x`, 2048²", "matmul", [(2048, 2048), (2048,)], Target(1)),
    Case("simd-tiny", "matmul 100,000 of 3³", "matmul", [(100_000, 3, 3)] * 2, Target(1)),
    Case("simd-softmax", "softmax 4096x1024", "softmax", [(4096, 1024)], Target(1)),
]
# fmt: on
#: Its target is a multiple of the pure wheel's rate.
DECODE = language.Task("simd-decode", "decode of 16 tokens", 1, 16, target=5, format="Q8_0")
LEAST_TOKENS_A_SECOND = 5

TABLES = {"simd": [case.name for case in CASES], DECODE.name: [DECODE.name]}


def measure(rows: list[str], rounds: int, folder: Path) -> str:
    with Worker("compiled", _command("cpu"), folder) as worker:
        about = worker.ask("describe")
        if not about["simd"]:
            raise BenchmarkError("the compiled wheel was not built: it needs clang and lld")
        if rows == [DECODE.name]:
            return _decode(rounds, folder)
        results = [_row(worker, case, rounds, folder) for case in CASES if case.name in rows]
    header = ["Case, on `cpu` under Deno", "NumPy, ms", "webtensor, ms", "Target", "Ratio"]
    return (
        f"NumPy {about['numpy']}. Over {rounds} rounds. "
        f"A ratio is NumPy's time over webtensor's.\n\n{report.table(header, results)}"
    )


def _command(worker: str) -> list[str]:
    return [*HOSTS["deno"], "-m", f"benchmarks.workers.{worker}"]


def _row(worker: Worker, case: Case, rounds: int, folder: Path) -> list[str]:
    arrays = case.inputs()
    expected, inputs = case.reference(arrays), stage(arrays, folder)
    forms = worker.ask("load", operation=case.operation, inputs=inputs, shape=expected.shape)
    entries = [enter(worker, form, case.name, expected, folder) for form in range(forms)]
    for _ in range(rounds):
        for entry in entries:
            entry.time_round()
    plain, ours = (1000 * entry.best for entry in entries)
    verdict = report.at_least(plain / ours, case.target.ratio)
    return [case.title, *map(report.figure, (plain, ours)), f"{case.target.ratio:g}", verdict]


def _decode(rounds: int, folder: Path) -> str:
    path = relative(gguf_files.path(DECODE.format))
    with ExitStack() as stack:
        workers = [
            stack.enter_context(Worker(name, _command("language"), folder, variables))
            for name, variables in [("pure", {"WEBTENSOR_WHEEL": "pure"}), ("compiled", {})]
        ]
        for worker in workers:
            worker.ask("load", path=path, device="cpu")
        rates = language.race(DECODE, workers, rounds)
    header = [f"SmolLM2-135M {DECODE.format}, on `cpu` under Deno", "Pure wheel", "Compiled wheel"]
    row = [
        DECODE.title,
        report.figure(rates["pure"]),
        report.at_least(rates["compiled"], LEAST_TOKENS_A_SECOND),
        f"{LEAST_TOKENS_A_SECOND}, and {DECODE.target:g} times",
        report.at_least(rates["compiled"] / rates["pure"], DECODE.target),
    ]
    table = report.table([*header, "Target", "Ratio"], [row])
    return f"Tokens a second, over up to {rounds} rounds.\n\n{table}"
