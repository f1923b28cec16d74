"""Runs one expression on webtensor and on NumPy."""

import numpy as np
import pytest

import webtensor as wt
from tests.checks import assert_equal

SHAPES = {"s": (), "u": (3,), "v": (4,), "m": (3, 4), "q": (4, 4), "t": (2, 3, 4), "e": (0, 4)}


def run(source, xp, dtype="float32"):
    """The source's value, where `np` is this library and each of SHAPES holds distinct integers."""
    names = {"np": xp}
    for seed, (name, shape) in enumerate(SHAPES.items()):
        values = np.random.default_rng(seed).permutation(int(np.prod(shape))) + 2
        names[name] = xp.asarray(values.reshape(shape).astype(dtype))
    *statements, expression = source.split("; ")
    exec("\n".join(statements), names)
    return eval(expression, names)


def assert_agree(source, dtype="float32"):
    """Equal values and structure, with webtensor's default dtypes in place of NumPy's."""
    _assert_same(run(source, wt, dtype), run(source, np, dtype), np.dtype(dtype))


def assert_both_refuse(source):
    """webtensor raises NumPy's type of exception, before anything is read."""
    with pytest.raises(Exception) as refusal:
        run(source, np)
    with pytest.raises(refusal.type):
        run(source, wt)


def _assert_same(result, expected, brought):
    if isinstance(expected, list | tuple):
        assert type(result) is type(expected)
        for pair in zip(result, expected, strict=True):
            _assert_same(*pair, brought)
    elif not isinstance(expected, np.ndarray | np.generic):
        assert result == expected
    elif expected.dtype == brought:
        assert_equal(result, expected)
    else:
        defaults = {np.dtype(float): "f4", np.dtype(complex): "c8", np.dtype(np.intp): "i8"}
        assert_equal(result, expected.astype(defaults.get(expected.dtype, expected.dtype)))
