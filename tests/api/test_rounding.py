"""Rounding to decimals, the functions with two results, and NumPy's other spellings."""

import numpy as np
import pytest

import webtensor as wt
from tests.checks import assert_equal, whole


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int32", "int64", "uint64"])
def test_integers_round_exactly_and_wrap_around(device, dtype):
    limits = np.iinfo(dtype)
    values = [0, 5, 15, 25, 50, 51, 126, -5, -15, -50, -51, 2**62 + 1, 5 * 10**18]
    values = [n for n in values if limits.min <= n <= limits.max] + [limits.min, limits.max]
    for decimals in (1, 0, -1, -2, -3, -10, -19, -20, -400):
        expected = np.array([round(n, decimals) % 2**64 for n in values], np.uint64).astype(dtype)
        assert_equal(wt.round(np.array(values, dtype), decimals), expected)


@pytest.mark.filterwarnings("ignore:.* encountered in :RuntimeWarning")
@pytest.mark.parametrize("dtype", ["float16", "float32", "complex64"])
def test_floats_round_as_numpy_rounds_them(device, dtype):
    a = np.append(np.arange(-2000, 2000, 5) / 1000, [1250, 6e4, np.inf, np.nan]).astype(dtype)
    if dtype == "complex64":
        a.imag = a.real[::-1]
    for decimals in (0, 2, -2, 12, 400):
        assert_equal(wt.around(a, decimals), np.around(a, decimals))


def test_float64_rounds_to_many_decimals():
    a = np.random.default_rng(0).normal(size=100) * 1e-22
    assert_equal(wt.round(a, 25), np.round(a, 25))


def test_booleans_round_to_floats(device):
    assert_equal(wt.round([True, False]), np.array([1, 0], np.float32))
    with pytest.raises(TypeError, match="booleans"):
        wt.round([True], 1)


def test_two_results_and_their_outputs(device):
    x, a = whole(6, dtype="int32")
    quotient, rest = np.divmod(a, 3)
    for result, expected in zip(wt.divmod(x, 3), (quotient, rest), strict=True):
        assert_equal(result, expected)
    other = wt.zeros(6, "int32")
    assert wt.divmod(x, 3, None, other)[1] is other
    assert wt.divmod(x, 3, out=(x, other))[0] is x
    assert_equal(x, quotient)
    assert_equal(other, rest)
    with pytest.raises(TypeError, match="tuple"):
        wt.divmod(x, 3, out=other)


@pytest.mark.parametrize(("dtype", "floats"), [("int64", "float32"), ("float16", "float16")])
def test_the_dtypes_of_split_numbers(device, dtype, floats):
    x, a = whole(6, dtype=dtype)
    a = a.astype(floats)
    results, expected = [*wt.modf(x), *wt.frexp(x)], [*np.modf(a), *np.frexp(a)]
    for result, values in zip(results, expected, strict=True):
        assert_equal(result, values)
    assert_equal(wt.ldexp(*results[2:]), a)
    assert_equal(wt.ldexp(x, 3), a * 8)


def test_ldexp_takes_any_integer_exponent(device):
    expected = np.array([8, np.inf, 0], np.float32)
    assert_equal(wt.ldexp(1.0, [3, 2**40, -(2**40)]), expected)
    assert_equal(wt.ldexp(1.0, np.array([3, 2**63], np.uint64)), expected[:2])
    assert_equal(wt.ldexp(wt.ones(1), 2**70), expected[1:2])
    with pytest.raises(TypeError, match="must be an integer"):
        wt.ldexp(wt.ones(1), 1.0)


def test_names_that_numpy_equates_are_equal():
    shared = [name for name in wt.__all__ if isinstance(getattr(np, name, None), np.ufunc)]
    for name in shared:
        assert getattr(wt, name) is getattr(wt, getattr(np, name).__name__), name
