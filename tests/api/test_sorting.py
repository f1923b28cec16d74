"""Sorting, searching and running totals, in every way that their kernels split a row."""

import numpy as np
import pytest

import webtensor as wt
from tests.checks import assert_close, assert_equal, normal, whole

pytestmark = pytest.mark.kernels

DTYPES = ["float32", "int32", "uint8", "int64", "bool", "complex64"]


def awkward(dtype, count):
    """Values with many ties, and the extremes of their dtype."""
    rng = np.random.default_rng(count)
    if dtype == "bool":
        return rng.random(count) < 0.5
    if np.dtype(dtype).kind in "iu":
        limits = np.iinfo(dtype)
        pool = [limits.min, limits.max, 0, *rng.integers(limits.min, limits.max, 40, dtype)]
        return rng.choice(np.array(pool, dtype), count)
    pool = np.array([0, -0.0, np.inf, -np.inf, np.nan, -np.nan, *rng.normal(size=20)], "float32")
    return rng.choice(pool, 2 * count).view(dtype)[:count]


@pytest.mark.parametrize("dtype", DTYPES)
def test_each_dtype_sorts_stably_with_nan_last(device, dtype):
    a = awkward(dtype, 1300)
    assert_equal(wt.argsort(a), np.argsort(a, stable=True).astype("int64"))
    assert_equal(wt.sort(a), np.sort(a))


@pytest.mark.parametrize(
    ("shape", "axis"),
    [((1,), 0), ((700, 3), 1), ((5, 17), -1), ((513, 2), 0), ((2, 1024, 3), 1), ((9, 4), None)],
)
def test_rows_of_any_length(device, shape, axis):
    x, a = whole(*shape)
    assert_equal(wt.sort(x, axis), np.sort(a, axis))
    assert_equal(wt.argsort(x, axis), np.argsort(a, axis, stable=True).astype("int64"))


@pytest.mark.large
def test_a_million_values(device):
    x, a = normal(1_000_003)
    assert_equal(wt.sort(x), np.sort(a).astype("float32"))


def test_the_sign_of_zero_survives(device):
    assert np.signbit(wt.sort([0.0, -0.0, 1.0, -0.0]).numpy()).sum() == 2


def test_descending_top_k_and_partitions(device):
    x, a = whole(3, 600, dtype="int32")
    order = np.argsort(-a, stable=True).astype("int64")
    assert_equal(wt.argsort(x, descending=True), order)
    assert_equal(wt.sort(x + 1, descending=True) * 2, -np.sort(-a - 1) * 2)
    values, indices = wt.top_k(x, 5)
    assert_equal(indices, order[:, :5])
    assert_equal(values, np.take_along_axis(a, order[:, :5], 1))
    assert_equal(wt.partition(x, 77)[:, 77], np.partition(a, 77)[:, 77])
    assert_equal(wt.lexsort(x), np.lexsort(a).astype("int64"))
    assert wt.sort(x[:0]).numpy().shape == wt.argpartition(x[:0], 1).shape == (0, 600)


@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize("dtype", ["float32", "uint8", "int64", "complex64"])
def test_searchsorted(device, dtype, side):
    values = awkward(dtype, 300).reshape(3, 100)
    for length in (0, 1, 64, 77):
        ordered = np.sort(awkward(dtype, 2 * length))
        found = wt.searchsorted(wt.asarray(ordered)[::2], values, side)
        assert_equal(found, np.searchsorted(ordered[::2], values, side).astype("int64"))


@pytest.mark.parametrize(
    ("shape", "axis"),
    [
        ((1,), 0),
        ((7, 5), 1),
        ((7, 5), None),
        ((3, 5000), 1),
        ((5001, 3), 0),
        ((4, 300, 6), 1),
        ((600, 520), 0),
        ((1_300_000,), 0),
    ],
)
def test_running_sums(device, shape, axis):
    x, a = whole(*shape)
    assert_equal(wt.cumsum(x, axis), a.cumsum(axis))


@pytest.mark.parametrize("dtype", ["int8", "uint64", "bool", "float16", "complex64"])
def test_running_totals_of_each_dtype(device, dtype):
    x, a = whole(3, 40, dtype=dtype)
    wide = {"b": "int64", "i": "int64"}.get(a.dtype.kind, dtype)
    assert_equal(wt.cumsum(x[:, ::-1], 1), a[:, ::-1].cumsum(1, wide))
    with_ones = np.cumulative_prod(a, axis=0, dtype=wide, include_initial=True)
    assert_equal(wt.cumulative_prod(x, axis=0, include_initial=True), with_ones)


def test_a_long_running_sum_keeps_its_digits(device):
    a = np.random.default_rng(0).random(1_300_000, np.float32)
    assert_close(wt.cumsum(a), a.cumsum(dtype="float64"), 2e-6)


def test_a_running_maximum_carries_nan(device):
    a = np.arange(3000, dtype="float32") % 700
    a[2000] = np.nan
    assert_equal(wt.maximum.accumulate(a), np.maximum.accumulate(a))
