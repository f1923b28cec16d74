import numpy as np
import pytest

import webtensor as wt
from tests.checks import assert_close, assert_equal, normal
from tests.transforms.oracles import check_derivatives


def advance(u, steps):
    for _ in range(steps):
        u[1:-1] += 0.1 * wt.sin(u[2:] - 2 * u[1:-1] + u[:-2])
    return u


def test_closures_writes_branches_and_nesting_are_all_differentiated():
    def f(u, w):
        u = u.copy()

        @wt.checkpoint
        def inner(x):
            return wt.tanh(x * w) if x.sum() > 0 else wt.cos(x + w)

        @wt.checkpoint
        def outer(x):
            advance(u, 2)
            return inner(inner(x) * u) * x

        return outer(outer(u * w)) + u

    check_derivatives(f, normal(5)[1], normal(5, seed=1)[1])


def test_the_function_runs_once_and_its_random_numbers_are_repeated(device):
    calls = wt.zeros(())

    @wt.checkpoint
    def noisy(x):
        calls[...] += 1
        return (x * x * wt.random.normal(size=4)).sum()

    wt.random.seed(3)
    gradient = wt.grad(noisy)(wt.ones(4))
    assert_close(gradient, 2 * wt.random.default_rng(3).normal(size=4).numpy())
    assert_equal(calls, 1)


def test_a_later_write_does_not_change_what_is_computed_again(device):
    scale = wt.asarray(2.0)

    def f(x):
        y = wt.checkpoint(lambda x: wt.sin(x * scale))(x)
        scale[...] = 5
        return y

    assert_close(wt.grad(f)(1.0), 2 * np.cos(2))


@pytest.mark.parametrize("compiled", [wt.jit, lambda f: f], ids=["jit", "plain"])
def test_memory_follows_the_square_root_of_the_steps(gpu, engine, compiled):
    u = normal(4096)[0]

    def peak(side):
        def loss(u):
            for _ in range(side):
                u = wt.checkpoint(advance)(u, side)
            return (u * u).sum()

        wt.eval(u)
        before = engine.pool.peak = wt.memory().live
        wt.eval(compiled(wt.grad(loss))(u))
        return (wt.memory().peak - before) / u.nbytes

    assert peak(4) < 4 * 4 + 4
    assert peak(12) < 4 * 12 + 4


def test_one_segment_at_a_time_is_held_again(gpu, engine):
    @wt.checkpoint
    def segment(u):
        u = u.copy()
        for _ in range(10):
            c = u[1:-1]
            u[1:-1] = 0.3 * (c + u[2:] + u[:-2]) - 0.01 * c * c * c
        return u

    def loss(u):
        for _ in range(10):
            u = segment(u)
        return (u * u).sum()

    u = normal(4096)[0]
    wt.eval(u)
    before = engine.pool.peak = wt.memory().live
    wt.eval(wt.grad(loss)(u))
    # The ten starts, and the three values that each step of one segment saves.
    assert wt.memory().peak - before < (10 + 3 * 10) * u.nbytes
