"""Prints what quantisation costs SmolLM2 in perplexity, in webtensor and in llama.cpp.

Run it as `python -m benchmarks.perplexity`. Both read the same files and score the same tokens:
the second half of each window, as `llama-perplexity` does.
"""

import argparse
import json
import math
import os
import platform
import re
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import webtensor as wt
from benchmarks import gguf_files, install, language, report

FORMATS = ("BF16", "Q8_0", "Q4_0")
WINDOW = 512


def perplexity(model: Callable[[list[int]], Any], ids: list[int], window: int) -> float:
    losses = []
    for start in range(0, len(ids), window):
        tokens, half = ids[start : start + window], window // 2
        losses.append(float(wt.nn.cross_entropy(model(tokens)[half:-1], tokens[half + 1 :])))
    return math.exp(sum(losses) / len(losses))


def llama_cpp(
    program: str, model: Path, text: Path, *options: str
) -> subprocess.CompletedProcess[str]:
    command = [
        install.llama_cpp() / "bin" / program,
        "--model",
        model,
        "--file",
        text,
        "--no-escape",
    ]
    return subprocess.run([*command, *options], check=True, capture_output=True, text=True)


def measure(format: str, text: Path, windows: int) -> tuple[float, float]:
    path, count = gguf_files.path(format), windows * WINDOW
    model = wt.llm.load(path, progress=False)
    ids = model.tokenizer.encode(text.read_text("utf-8"))[:count]
    if len(ids) < count:
        sys.exit(f"The text has {len(ids)} tokens, and {windows} windows need {count}.")
    if ids != json.loads(llama_cpp("llama-tokenize", path, text, "--ids").stdout)[:count]:
        sys.exit("webtensor and llama.cpp split the text into different tokens.")
    # Its Vulkan backend would take many minutes on a software adapter.
    options = ["--device", "none", "--ctx-size", str(WINDOW), "--chunks", str(windows)]
    run = llama_cpp("llama-perplexity", path, text, *options)
    (theirs,) = re.findall(r"Final estimate: PPL = ([\d.]+)", run.stdout + run.stderr)
    return perplexity(model, ids, WINDOW), float(theirs)


def table(figures: dict[str, Sequence[float]]) -> str:
    header = ["Perplexity", "webtensor", "Cost", "llama.cpp", "Cost"]
    rows = []
    for format, pair in figures.items():
        rows.append([format])
        for value, unquantised in zip(pair, figures[FORMATS[0]], strict=True):
            rows[-1] += [f"{value:.3f}", f"{value / unquantised - 1:+.2%}"]
    return report.table(header, rows)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.perplexity", description=__doc__)
    parser.add_argument("--text", type=Path, help="default: part of Python's language reference")
    parser.add_argument("--windows", type=int, default=8, help=f"of {WINDOW} tokens; default: 8")
    parser.add_argument("--device", default="gpu", help="webtensor's; default: gpu")
    arguments = parser.parse_args()
    if arguments.windows < 2:
        parser.error("llama-perplexity needs at least 2 windows")
    warnings.simplefilter("error", wt.FallbackWarning)
    if not install.has_hardware_gpu():
        os.environ.update(install.software_adapter())
    wt.use(arguments.device)

    figures: dict[str, Sequence[float]] = {}
    with tempfile.TemporaryDirectory() as folder:
        if not (text := arguments.text):
            (text := Path(folder, "text.txt")).write_text(language.prose(), "utf-8")
        for format in FORMATS:
            figures[format] = measure(format, text, arguments.windows)
            print(f"{format}: {figures[format]}", flush=True)
    source = arguments.text or f"Python {platform.python_version()}'s language reference"
    print(f"\n{arguments.windows} windows of {WINDOW} tokens of {source}.\n\n{table(figures)}")


if __name__ == "__main__":
    main()
