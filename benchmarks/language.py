"""SmolLM2 in Q4_0 beside llama.cpp: decode, prefill and device memory, with every token checked."""

import math
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from pydoc_data.topics import topics
from typing import Any

from benchmarks import gguf_files, llama_cpp
from benchmarks.contestants import HOSTS
from benchmarks.models import Numbers
from benchmarks.process import BenchmarkError, Worker
from benchmarks.race import relative

Generator = Worker | llama_cpp.Server

FORMAT = "Q4_0"
MAX_MEMORY_RATIO = 1.15
#: How far below the reference's best logit a chosen token's may be. llama.cpp computes in float16.
MARGINS = dict.fromkeys(["desktop", "deno", "pure", "compiled"], 0.002) | {llama_cpp.NAME: 0.25}
#: What each round adds to the time after which a contestant stops.
ALLOWANCE_SECONDS = 2


@dataclass(frozen=True)
class Task:
    name: str
    title: str
    prompt: int
    generated: int
    #: How many times llama.cpp's rate webtensor's should be, and how much of that Deno should keep.
    target: float
    deno_share: float | None = None
    format: str = FORMAT

    @property
    def tokens(self) -> int:
        """Those that pass through the model. The last one generated does not."""
        return self.prompt + self.generated - 1


TASKS = [
    Task("decode", "decode of 32 tokens", 1, 32, target=2, deno_share=0.7),
    Task("prefill", "prefill of 128 tokens", 128, 1, target=5),
]
MEMORY_TASK = Task("model-memory", "128 tokens and 32 more", 128, 32, MAX_MEMORY_RATIO)


def prose() -> str:
    """Part of the language reference, which ships with Python for `help`."""
    return "\n".join(topics[name] for name in ("execmodel", "objects", "exceptions", "types"))


def start(names: Sequence[str], stack: ExitStack, folder: Path) -> list[Generator]:
    """A process for each form of each contestant, with the model loaded."""
    path, generators = gguf_files.path(FORMAT), list[Generator]()
    for name in names:
        if name == llama_cpp.NAME:
            for flash_attention in ("on", "off"):
                generators.append(
                    stack.enter_context(llama_cpp.Server(path, flash_attention, folder))
                )
        else:
            command = [*HOSTS[name], "-m", "benchmarks.workers.language"]
            generators.append(stack.enter_context(Worker(name, command, folder)))
            generators[-1].ask("load", path=relative(path))
    return generators


def check_tokens(who: str, tokens: Sequence[int], logits: Numbers, margin: float) -> None:
    """Row i of `logits` follows the contestant's own first i tokens, so a near tie does no harm."""
    for index, (token, row) in enumerate(zip(tokens, logits, strict=True)):
        if not row.max() - row[token] <= margin:
            raise BenchmarkError(
                f"{who} chose {token} for token {index}, whose logit is "
                f"{row.max() - row[token]:.3g} below that of {row.argmax()}"
            )


def run(generator: Generator, task: Task, turn: int) -> float:
    """The seconds that the task took. No prompt begins as the last did, so none is cached."""
    ids, logits = _reference(task.format)
    prompt = ids[turn % 2 :][: task.prompt]
    reply = generator.ask("generate", prompt=prompt, count=task.generated)
    who, tokens = f"{generator.name} on {task.name}", reply["tokens"]
    if len(tokens) != task.generated:
        raise BenchmarkError(f"{who} gave {len(tokens)} tokens, not {task.generated}")
    expected = logits((*prompt, *tokens[:-1]))[-len(tokens) :]
    check_tokens(who, tokens, expected, MARGINS[generator.name])
    return float(reply["seconds"])


def race(task: Task, generators: Sequence[Generator], rounds: int) -> dict[str, float]:
    """Each contestant's best tokens a second. An extra first turn compiles."""
    for generator in generators:
        run(generator, task, 0)
    times: dict[Generator, list[float]] = {generator: [] for generator in generators}
    best = {generator.name: math.inf for generator in generators}
    for turn in range(1, rounds + 1):
        for generator in generators:
            times[generator].append(seconds := run(generator, task, turn))
            best[generator.name] = min(best[generator.name], seconds)
        allowance = rounds * ALLOWANCE_SECONDS
        generators = [
            g for g in generators if best[g.name] in times[g] and sum(times[g]) < allowance
        ]
    return {name: task.tokens / seconds for name, seconds in best.items()}


def memory(host: str, folder: Path) -> tuple[int, int, int]:
    """The bytes of a new process's peak, of the file, and of the keys and values in float32."""
    with ExitStack() as stack:
        (worker,) = start([host], stack, folder)
        run(worker, MEMORY_TASK, 0)
        peak = worker.ask("peak")
    config = _model(FORMAT).config
    each = 2 * config.num_hidden_layers * config.num_key_value_heads * config.head_dim * 4
    return peak, gguf_files.path(FORMAT).stat().st_size, each * MEMORY_TASK.tokens


@cache
def _model(format: str) -> Any:
    return gguf_files.in_transformers(format)


@cache
def _reference(format: str) -> tuple[list[int], Callable[[tuple[int, ...]], Numbers]]:
    """The tokens that prompts are cut from, and transformers' logits for any tokens."""
    import torch
    from tokenizers import Tokenizer

    @cache
    def logits(ids: tuple[int, ...]) -> Numbers:
        with torch.inference_mode():
            return _model(format)(torch.tensor([ids])).logits[0].numpy()

    tokenizer = Tokenizer.from_file(str(gguf_files.original() / "tokenizer.json"))
    return tokenizer.encode(prose()).ids, logits
