"""How the memory of attention's forward and backward passes grows with the tokens."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from benchmarks import models
from benchmarks.contestants import HOSTS
from benchmarks.process import Worker
from benchmarks.race import check_result, relative, stage

HEADS, DIM = 2, 64
TOKEN_COUNTS = (1024, 2048, 4096, 8192)
#: Linear growth has 1, and stored scores would have nearly 2.
MAX_EXPONENT = 1.05


def peaks(hosts: Sequence[str], folder: Path) -> dict[str, list[float]]:
    """For each host, the MiB at each token count, inputs and gradients included."""
    figures: dict[str, list[float]] = {host: [] for host in hosts}
    output = folder / "output.f32"
    for tokens in TOKEN_COUNTS:
        arrays = list(np.random.default_rng(0).standard_normal((4, 1, HEADS, tokens, DIM), "f"))
        inputs, answers = stage(arrays, folder), models.attention_gradient(*arrays)
        for host in hosts:
            with Worker(host, [*HOSTS[host], "-m", "benchmarks.workers.memory"], folder) as worker:
                figures[host].append(
                    worker.ask("attention", inputs=inputs, output=relative(output))
                )
            check_result(f"{host} at {tokens} tokens", np.fromfile(output, np.float32), answers)
    return figures
