"""What fuses into one dispatch, and that values with several consumers stay right."""

import numpy as np
import pytest

import webtensor as wt
from tests.checks import assert_close, assert_equal, normal, whole
from webtensor.api.array import value_of, wrap
from webtensor.graph.elementwise import where
from webtensor.graph.movement import concatenate, reshaped
from webtensor.graph.node import apply
from webtensor.graph.primitive import Composite
from webtensor.graph.reduction import reduce

pytestmark = pytest.mark.kernels


def softmax(xp, x):
    return wt.nn.softmax(x) if xp is wt else np.exp(x) / np.exp(x).sum(-1, keepdims=True)


FORMULAS = {
    "a chain": (1, lambda xp, x, y: xp.tanh(x * y + 1) * xp.exp(-x)),
    "views in loads": (1, lambda xp, x, y: x.T[::-1] * y[0] + y[:, :1]),
    "a view of a chain": (1, lambda xp, x, y: xp.tanh(x + y).T[1:] * 2),
    "into a reduction": (1, lambda xp, x, y: ((x - y) ** 2).sum(1)),
    "out of a reduction": (1, lambda xp, x, y: xp.tanh(x.max(0) + y[0])),
    "pairwise distances": (1, lambda xp, x, y: xp.sqrt(((x[:, None] - y[None]) ** 2).sum(-1))),
    "out of a matmul": (1, lambda xp, x, y: xp.tanh(x @ y.T + y[0])),
    "around a softmax": (1, lambda xp, x, y: softmax(xp, x / 4 + y) * y),
    "a gather": (1, lambda xp, x, y: x[[3, 1]] * 2 + y[0]),
    "a variance": (2, lambda xp, x, y: x.var(1)),
}


@pytest.mark.parametrize("name", FORMULAS)
def test_dispatches(gpu, name):
    count, formula = FORMULAS[name]
    (x, a), (y, b) = normal(24, 24), normal(24, 24, seed=1)
    with wt.profile() as profile:
        assert_close(formula(wt, x, y), formula(np, a, b))
    assert len(profile.dispatches) == count, profile


def test_nothing_runs_until_a_value_is_needed(gpu):
    with wt.profile() as profile:
        result = (wt.asarray(range(5)) * 2).sum()
        assert (result.shape, result.dtype, profile.dispatches) == ((), np.int64, [])
        assert int(result) == int(result) == 20
    assert [each.ops for each in profile.dispatches] == [("multiply", "sum")]


def test_a_value_with_several_consumers(device):
    x, a = normal(12, 12)

    def results(xp, x):
        shared = xp.tanh(x @ x)
        return shared + shared.T, shared.sum(0), shared @ shared, shared * shared.max()

    ours = results(wt, x)
    wt.eval(ours)
    for result, expected in zip(ours, results(np, a), strict=True):
        assert_close(result, expected)


def test_one_buffer_used_twice(device):
    x, a = whole(16, 16)
    assert_equal(x * x + x.T, a * a + a.T)
    assert_equal(x @ x + x, a @ a + a)


def test_more_inputs_and_outputs_than_storage_buffers(device):
    ours, theirs = zip(*(whole(10, seed=seed) for seed in range(70)), strict=True)
    assert_equal(sum(ours).max(), sum(theirs).max())
    doubled = ours[0] * 2
    results = [doubled + i for i in range(40)]
    wt.eval(results)
    assert_equal(wt.stack(results), np.stack([theirs[0] * 2 + i for i in range(40)]))


def test_lengths_and_scalars_do_not_make_new_pipelines(gpu):
    with wt.profile() as profile:
        for length in range(1, 101):
            x, a = whole(length)
            assert_equal(x * length + 1, a * length + 1)
            assert_equal(x.sum(), a.sum())
    assert len({each.source for each in profile.dispatches}) <= 6


def test_a_loop_over_rows_is_planned_once(gpu, engine):
    x, a = whole(50, 8)
    wt.eval(x)
    before = engine.plan.cache_info().misses
    for i in range(1, 50):
        assert_equal(x[i] * i, a[i] * i)
    assert engine.plan.cache_info().misses - before <= 1


def test_a_decomposition_may_hold_constants_and_other_composites(gpu):
    class Sharpened(Composite):
        name = "sharpened"

        def infer(self, x):
            return x.shape, x.dtype

        def decompose(self, x):
            rows = concatenate([x * 2, where(x > 0, x, -1.5)], 0)
            return reduce("sum", reshaped(rows, (2, *x.shape)), (0,))

    x = wt.asarray([-1.0, 2.0])
    assert_equal(wrap(apply(Sharpened(), value_of(x))), [-3.5, 6])
