"""A notebook that is run again and again, or trains for long, holds no more than it did early."""

import gc
import sys
from pathlib import Path

import numpy as np
import pytest

import webtensor as wt

RUNS, WARM_UP = 20, 5
CELLS = [
    "x = wt.asarray(points); y = wt.nn.softmax(x @ x.T, axis=1); repr(y), y._repr_html_()",
    "plate = wt.zeros((16, 16)); plate[4:8] = 1; plate[1:] += 0.5 * plate[:-1]; plate.tolist()",
    """
weights = wt.zeros(8)
optimiser = wt.optim.SGD(weights, lr=0.1)

@wt.jit
def step():
    loss, slope = wt.value_and_grad(lambda w: ((x @ w - 1) ** 2).mean())(weights)
    optimiser.step(slope)
    return loss

losses = [float(step()) for _ in range(3)]
""",
    "with wt.profile() as profile:\n    wt.synchronize(wt.tanh(x) + 1)\nprofile._repr_html_()",
    "wt.save(folder / 'x.npy', weights); again = wt.load(folder / 'x.npy') + 1; float(again[0])",
    "try:\n    x[wt.arange(2) + 99].numpy()\nexcept IndexError:\n    pass",
]


@pytest.fixture
def javascript_objects():
    """Counts what Python and JavaScript hold of each other, and WebGPU's objects."""
    if sys.platform != "emscripten":
        yield dict
        return
    import pyodide_js
    from pyodide.code import run_js

    ledger = run_js(Path(__file__).with_name("ledger.js").read_text(encoding="utf-8"))(pyodide_js)
    yield lambda: ledger.counts().to_py()
    ledger.close()


def test_twenty_runs_leak_nothing(gpu, engine, javascript_objects, tmp_path):
    points = np.random.default_rng(0).standard_normal((24, 8), np.float32)
    namespace = {"wt": wt, "points": points, "folder": tmp_path}

    def holdings_after(runs):
        for cell in runs * CELLS:
            exec(cell, namespace)
            gc.collect(1)
        gc.collect()
        memory = wt.memory()
        return memory.live, memory.pooled, len(engine.pipelines), javascript_objects()

    early = holdings_after(WARM_UP)
    assert holdings_after(RUNS - WARM_UP) == early
    assert early[0] > 0
    assert namespace["losses"][-1] < namespace["losses"][0] == 1


def test_a_long_training_loop_stays_flat(engine, javascript_objects, pytestconfig):
    points = np.random.default_rng(0).standard_normal((24, 8), np.float32)
    answer = np.arange(8, dtype=np.float32)
    x, y, weights = (wt.asarray(a, device="gpu") for a in (points, points @ answer, 0 * answer))
    optimiser = wt.optim.SGD(weights, lr=0.1)

    @wt.jit
    def step():
        loss, slope = wt.value_and_grad(lambda w: ((x @ w - y) ** 2).mean())(weights)
        optimiser.step(slope)
        return loss

    def holdings_after(reads):
        for _ in range(reads):
            for _ in range(pytestconfig.getoption("--steps") // 100 - 1):
                step()
            float(step())
        gc.collect()
        memory = wt.memory()
        held = memory.live, memory.pooled, len(engine.pipelines), javascript_objects()
        return held, len(gc.get_objects())

    early, objects = holdings_after(5)
    late, later_objects = holdings_after(95)
    assert late == early
    assert early[0] > 0
    assert later_objects - objects < 95  # Fewer than one for each read.
    np.testing.assert_allclose(weights.numpy(), answer, atol=1e-5)
