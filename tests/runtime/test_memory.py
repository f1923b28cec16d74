"""Memory is what the job needs, and comes back."""

import gc

import numpy as np
import pytest

import webtensor as wt
from tests.checks import assert_close, assert_equal, normal, whole
from webtensor.graph.node import Node

MIB = 1 << 20


@pytest.fixture
def pool(engine):
    """The GPU as the default device, with the peak starting from what is live now."""
    gc.collect()
    engine.pool.peak = wt.memory().live
    with wt.use("gpu"):
        yield engine.pool


def living_nodes():
    gc.collect()
    return sum(type(each) is Node for each in gc.get_objects())


def test_a_fused_chain_allocates_only_its_output(pool):
    x, a = normal(MIB // 4)
    wt.synchronize(x)
    before = wt.memory().live
    named = x * 2 + 1
    result = wt.tanh(named) * x - named
    wt.synchronize(result)
    assert wt.memory().peak - before == MIB
    assert_close(result, np.tanh(a * 2 + 1) * a - (a * 2 + 1))
    assert_close(named, a * 2 + 1)
    del named, result
    assert wt.memory().live == before


def test_a_deep_program_reuses_its_temporaries(pool):
    x, a = whole(64, 64)
    flip = wt.asarray(np.eye(64, dtype="float32")[::-1])
    wt.synchronize(x, flip)
    before = wt.memory().live
    for _ in range(50):
        x = x @ flip
    assert_equal(x, a)
    assert wt.memory().peak - before <= 3 * x.nbytes


def test_a_loop_stays_flat_over_10000_iterations(pool):
    x, levels = wt.zeros(16), []
    for _ in range(2):
        for _ in range(5000):
            x = x + 1
            wt.eval(x)
        levels.append((wt.memory(), living_nodes()))
    assert levels[0] == levels[1]
    assert_equal(x, np.full(16, 10_000, "float32"))


def test_a_loop_that_reads_only_a_summary_does_not_redo_its_history(pool):
    x = wt.asarray(range(8)) * 1
    with wt.profile() as profile:
        for step in range(1, 60):
            x = x + 1
            assert int(x.max()) == 7 + step
    assert max(len(each.ops) for each in profile.dispatches) <= 4


def test_the_pool_is_bounded_over_1000_random_shapes(pool):
    for rows, columns in np.random.default_rng(0).integers(1, 400, (1000, 2)).tolist():
        x = wt.full((rows, columns), 3.0)
        wt.eval(x)
    assert_equal(x, np.full((rows, columns), 3, "float32"))
    # Whatever an earlier test left in the pool has aged out of it.
    assert wt.memory().pooled <= 128 * MIB


@pytest.mark.large
def test_the_pool_gives_back_what_large_work_left(pool):
    arrays = [wt.full(8 * MIB, float(i)) for i in range(6)]
    for array in arrays:
        wt.synchronize(array)
    del arrays, array
    for _ in range(64):
        wt.eval(wt.ones(2))
    assert wt.memory().pooled <= 128 * MIB


@pytest.mark.parametrize("name", ["cpu", "gpu"])
def test_100000_operations_with_no_read(engine, name):
    before = living_nodes()
    x = wt.zeros(4, "int32", device=name)
    for _ in range(100_000):
        x = x + 1
    assert living_nodes() - before < 1000
    assert_equal(x, np.full(4, 100_000, "int32"))


def test_unread_summaries_do_not_keep_every_step_alive(pool):
    x, totals = wt.zeros(MIB // 16), []
    before = wt.memory().live
    for _ in range(400):
        x = x + 1
        wt.eval(x)
        totals.append(x.max())
    assert wt.memory().peak - before < 70 * x.nbytes
    assert_equal(wt.stack(totals), np.arange(1, 401, dtype="float32"))
