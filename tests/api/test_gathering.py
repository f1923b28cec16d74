"""take, put and their relatives; finding positions; the ufunc methods."""

import numpy as np
import pytest

import webtensor as wt
from tests.checks import assert_like_numpy

EXPRESSIONS = [
    "xp.take(x, [[2, -1], [0, 2]])",
    "xp.take(x, 1, axis=1)",
    "xp.take(x, [7, -9], axis=0, mode='wrap')",
    "xp.take(x, [7, -9], axis=1, mode='clip')",
    "xp.take(x[:0], [], axis=0)",
    "xp.take_along_axis(x, xp.argsort(x, axis=0, stable=True)[:2], 0)",
    "xp.take_along_axis(x, xp.asarray([[0, -1]]), 1)",
    "xp.compress([0, 1, 1], x, axis=1)",
    "xp.extract(x > 0, x)",
    "xp.choose(i % 3, [x, -x, x * 0])",
    "xp.nonzero(x)",
    "xp.nonzero(x * 0)",
    "xp.nonzero(x[:, :0])",
    "xp.flatnonzero(x.T > 0)",
    "xp.argwhere(x > 1)",
    "xp.argwhere(x[0, 0])",
    "xp.where(x > 1)",
    "xp.count_nonzero(x, axis=0)",
    "xp.digitize(x, [-2, 0, 3])",
    "xp.digitize(x, [3, 0, -2], right=True)",
    "xp.subtract.outer(x[0], x)",
    "xp.add.reduce(x)",
    "xp.minimum.reduce(i, axis=None, initial=-9)",
    "xp.logical_or.reduce(x, 1)",
    "xp.bitwise_xor.reduce(i, 1, keepdims=True)",
    "xp.multiply.accumulate(x, 1)",
    "xp.maximum.accumulate(i)",
    "xp.bitwise_or.accumulate(i, -1)",
    "xp.divide(x, x, out=xp.ones_like(x), where=x != 0)",
    "xp.sum(x, 0, where=x > 0, initial=3)",
    "xp.max(x, 1, where=x < 0, initial=-9)",
    "xp.max(x[:0], 0, initial=1)",
    "xp.all(x, where=x > 0)",
    "xp.mean(x, where=[True, False, True, True, True])",
    "xp.var(x, 0, where=x > -4)",
    "xp.put(x, [0, -1, 7], [8, 9]) or x",
    "xp.put(x.T, [21], 5, mode='wrap') or x",
    "xp.put_along_axis(x, x.argmax(1, keepdims=True), 9, 1) or x",
    "xp.putmask(x, x > 0, [10, 20, 30]) or x",
    "xp.place(x, x > 0, [10, 20, 30]) or x",
    "xp.copyto(x, i, where=i > 0) or x",
    "xp.add.at(x, (slice(None), [0, 0]), 1) or x",
    "xp.add.at(x, 1, 1) or x",
]


@pytest.mark.parametrize("expression", EXPRESSIONS)
def test_as_numpy(device, expression):
    assert_like_numpy(expression)


def test_a_fold_whose_order_matters_is_a_counted_fallback(gpu):
    a = np.array([9, 2, 3], "int32")
    x = wt.asarray(a)
    with wt.profile() as profile, pytest.warns(wt.FallbackWarning, match="the one before"):
        assert wt.subtract.accumulate(x).tolist() == [9, 7, 4]
        wt.negative.at(x, [0, 1, 1])
    assert x.tolist() == [-9, 2, 3]
    assert len(profile.fallbacks) == 2
