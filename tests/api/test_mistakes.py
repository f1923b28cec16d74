"""A mistake raises NumPy's exception type on the line that made it, before anything is read."""

import numpy as np
import pytest

import webtensor as wt

MISTAKES = [
    "x + xp.ones(5)",
    "xp.where(x > 0, x, xp.ones(2))",
    "x @ x",
    "x @ 2",
    "xp.ones((2, 3, 4)) @ xp.ones((3, 4, 2))",
    "x.reshape(5, -1)",
    "x.reshape(-1, -1)",
    "x[:0].reshape(0, -1)",
    "x.transpose(0, 0)",
    "x.transpose(0, 1, 2)",
    "x.squeeze(0)",
    "xp.broadcast_to(x, (4,))",
    "xp.expand_dims(x, 4)",
    "x.sum(axis=2)",
    "x.sum(axis=(0, -2))",
    "x.sum(axis=1.0)",
    "x.argmax(axis=(0, 1))",
    "x[:0].max()",
    "x[:0].argmin(axis=0)",
    "xp.concatenate([x, x.T])",
    "xp.concatenate([x, x[0]])",
    "xp.concatenate([])",
    "xp.concatenate([x, x], axis=2)",
    "xp.stack([x, x.T])",
    "x[3]",
    "x[0, -5]",
    "x[0, 0, 0]",
    "x[..., ...]",
    "x[1.0]",
    "x['a']",
    "x[::0]",
    "x[[0, 3]]",
    "x[xp.ones(2)]",
    "xp.take(x, [4], axis=1)",
    "xp.take(x, [0], axis=2)",
    "x[[0, 1], [0, 1, 2]]",
    "x[xp.ones(4, bool)]",
    "x[[0, 3]] = 1",
    "x[[0, 1]] = xp.ones(3)",
    "x[x > 0] = xp.ones(5)",
    "xp.add.at(x, [5], 1)",
    "xp.take_along_axis(x, i, 0)",
    "xp.copyto(i, 0.5)",
    "x.astype('int8', casting='safe')",
    "x.T.view('uint8')",
    "x.sort(axis=2)",
    "xp.partition(x, 4)",
    "xp.cumsum(x, 2)",
    "xp.searchsorted(x, 1)",
    "xp.nonzero(x[0, 0, ...])",
    "x[0] = xp.ones(3)",
    "x[0] = x",
    "x[0] += x",
    "xp.broadcast_to(x, (2, 3, 4))[0] = 1",
    "i += 0.5",
    "i /= 2",
    "i + 2**40",
    "i[0] = 2**40",
    "i ** -1",
    "x & x",
    "~x",
    "-(x > 0)",
    "(x > 0) - (x > 0)",
    "x + 'a'",
    "x + None",
    "bool(x)",
    "float(x)",
    "len(x.sum())",
    "hash(x)",
    "xp.zeros(-1)",
    "xp.zeros(2.5)",
    "xp.zeros(2, dtype='float33')",
    "xp.asarray([[1, 2], [3]])",
]


def run(statement, xp):
    exec(statement, {"xp": xp, "x": xp.ones((3, 4), "float32"), "i": xp.ones(3, "int32")})


@pytest.mark.parametrize("statement", MISTAKES)
def test_a_mistake_raises_what_numpy_raises(statement):
    with pytest.raises(Exception) as theirs:
        run(statement, np)
    public = next(kind for kind in theirs.type.__mro__ if "._" not in kind.__module__)
    with pytest.raises(public):
        run(statement, wt)


def test_messages_name_the_shapes():
    with pytest.raises(ValueError, match=r"shapes \(3, 4\) and \(5, 6\) do not align \(4 != 5\)"):
        wt.ones((3, 4)) @ wt.ones((5, 6))
    with pytest.raises(ValueError, match=r"add: .* shapes \(3, 4\) \(5,\)"):
        wt.ones((3, 4)) + wt.ones(5)


@pytest.mark.parametrize("data", [["a"], None, [1, None], {"a": 1}, np.array(["2026"], "M8[D]")])
def test_data_that_is_not_numbers_is_refused(data):
    with pytest.raises(TypeError, match="numbers and booleans"):
        wt.asarray(data)


def test_an_integer_past_64_bits_is_refused():
    with pytest.raises(OverflowError):
        wt.asarray([1, 2**70])
