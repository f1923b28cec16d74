"""webtensor's memory figures. Each expects to be the first work that its process does."""

import gc
import sys
import warnings
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import webtensor as wt
from benchmarks.workers.learning import energy
from benchmarks.workers.serve import load, serve
from benchmarks.workers.webtensor import relax

KIB, MIB = 1 << 10, 1 << 20


def upload(*shape: int) -> wt.Array:
    x = wt.asarray(np.random.default_rng(0).random(shape, dtype=np.float32))
    wt.synchronize(x)
    return x


def device_bytes() -> int:
    memory = wt.memory()
    return memory.live + memory.pooled


def resident_bytes() -> int:
    if sys.platform == "emscripten":
        import js

        return int(js.Deno.memoryUsage().rss)
    import resource  # Pyodide has none.

    if sys.platform == "linux":
        return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()
    # macOS offers only the peak, which a leak raises as well.
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def chain() -> dict[str, float]:
    x, a, b = (upload(MIB) for _ in range(3))
    before = wt.memory().live
    y = wt.tanh(wt.nn.gelu(x * a + b, approximate="tanh") - x) * 2 + a
    wt.synchronize(y)
    return {"chain": (wt.memory().peak - before) / (4 * MIB)}


def loop() -> dict[str, float]:
    x, w = upload(16, 16), upload(16, 16)
    levels = []
    # The first stretch lets the pool, the caches and the allocators reach their working size.
    for iterations in [2_000, 10_000]:
        for iteration in range(1, iterations + 1):
            x = wt.tanh(x @ w - x.mean())
            wt.eval(x)
            if iteration % 500 == 0:
                x.numpy()
        gc.collect()
        levels.append((device_bytes(), len(gc.get_objects()), resident_bytes()))
    device, objects, host = (after - before for before, after in zip(*levels, strict=True))
    return {"device_growth": device / KIB, "object_growth": objects, "host_growth": host / MIB}


def stencil() -> dict[str, float]:
    """Nothing is read or evaluated by hand between the steps."""
    u, peaks = upload(1024, 1024), []
    for steps in [300, 1000]:
        relax(u, steps)
        wt.synchronize(u)
        peaks.append(wt.memory().peak)
    return {"stencil_growth": (peaks[1] - peaks[0]) / KIB}


def shapes() -> dict[str, float]:
    random = np.random.default_rng(0)
    pooled = []
    for rows, columns in random.integers(1, 513, (1000, 2)).tolist():
        wt.eval(wt.asarray(np.ones((rows, columns), np.float32)) * 2 + 1)
        pooled.append(wt.memory().pooled)
        if len(pooled) % 50 == 0:
            wt.synchronize()
    return {"pool_early": max(pooled[:500]) / MIB, "pool_late": max(pooled[500:]) / MIB}


def lengths() -> dict[str, float]:
    arrays = [wt.asarray(np.ones(length, np.float32)) for length in range(1, 101)]
    with wt.profile() as profile:
        for x in arrays:
            wt.eval(wt.tanh(x * 2 + 1), x.sum())
        wt.synchronize()
    return {"pipelines": len(profile.compiles)}


def gradient(start: dict[str, Any], output: str, steps: int, checkpoint: bool, jit: bool) -> float:
    """The peak in MiB. It may follow requests for fewer steps, whose peaks were lower."""
    gc.collect()
    function = wt.grad(partial(energy, steps=steps, checkpoint=checkpoint))
    result = (wt.jit(function) if jit else function)(wt.asarray(load(start)))
    Path(output).write_bytes(result.numpy().tobytes())
    return wt.memory().peak / MIB


def attention(inputs: list[dict[str, Any]], output: str) -> float:
    """The peak in MiB."""
    q, k, v, cotangent = (wt.asarray(load(x)) for x in inputs)
    result, pull_back = wt.vjp(partial(wt.nn.attention, causal=True), q, k, v)
    results = [result, *pull_back(cotangent)]
    wt.synchronize(*results)
    Path(output).write_bytes(b"".join(x.numpy().tobytes() for x in results))
    return wt.memory().peak / MIB


if __name__ == "__main__":
    warnings.simplefilter("error", wt.FallbackWarning)
    wt.use("webgpu")
    requests = (chain, loop, stencil, shapes, lengths, gradient, attention)
    serve({each.__name__: each for each in requests})
