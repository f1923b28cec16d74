"""Reductions over any axes, in every way that the kernels split them."""

import itertools

import numpy as np
import pytest

import webtensor as wt
from tests.checks import assert_close, assert_equal, normal, whole

pytestmark = pytest.mark.kernels

DTYPES = ["float32", "int32", "uint32", "int64", "uint64", "bool"]
#: Kernels unroll their loops for these.
LARGE_SHAPES = [(300, 1028), (67, 4099)]


def reduced(name, values, axis=None, **options):
    """NumPy's answer, with the 64-bit integers that it would choose on the desktop."""
    if name in ("sum", "prod") and values.dtype.kind != "f":
        options["dtype"] = "uint64" if values.dtype.kind == "u" else "int64"
    result = getattr(np, name)(values, axis, **options)
    return result.astype("int64") if name.startswith("arg") else result


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", ["sum", "prod", "max", "min", "argmax", "argmin", "any", "all"])
def test_each_reduction_of_each_dtype(device, name, dtype):
    x, a = whole(5, 8, dtype=dtype)
    assert_equal(getattr(x, name)(1), reduced(name, a, 1))


@pytest.mark.parametrize("keepdims", [False, True])
def test_every_set_of_axes(device, keepdims):
    x, a = whole(3, 4, 5)
    for count in range(4):
        for axes in itertools.combinations((0, 1, -1), count):
            assert_equal(x.sum(axes, keepdims=keepdims), a.sum(axes, keepdims=keepdims))


@pytest.mark.parametrize("shape", [(1, 1), (7, 3), (33, 130), (3, 5001), (5001, 3), *LARGE_SHAPES])
@pytest.mark.parametrize("axis", [0, 1, None])
@pytest.mark.parametrize("name", ["sum", "argmax"])
def test_short_long_and_ragged_rows(device, name, axis, shape):
    x, a = whole(*shape)
    assert_equal(getattr(x, name)(axis), reduced(name, a, axis))


@pytest.mark.parametrize("name", ["max", "argmin"])
def test_views_are_reduced_in_their_own_order(device, name):
    x, a = whole(6, 40, 9, dtype="int32")
    for axis in (None, 1):
        assert_equal(getattr(x.T[1:, ::-1], name)(axis), reduced(name, a.T[1:, ::-1], axis))


@pytest.mark.parametrize("name", ["sum", "max", "min", "argmax", "argmin", "all"])
def test_nan_and_infinities(device, name):
    a = np.zeros((6, 3000), "float32")
    a[0, [1500, 2900]], a[1, 7], a[2], a[3], a[4, 5] = np.nan, np.inf, -np.inf, np.inf, -0.0
    a[5, :2] = np.inf, -np.inf
    with np.errstate(invalid="ignore"):
        assert_equal(getattr(wt, name)(a, 1), reduced(name, a, 1))


def test_integer_sums_are_exact_past_32_bits(device):
    a = np.full(5000, 2**31 - 1, "int32")
    assert_equal(wt.sum(a), np.int64(5000 * (2**31 - 1)))
    assert_equal(wt.sum(a, dtype=wt.int32), a.sum(dtype="int32"))


@pytest.mark.parametrize("axis", [None, 0, (0, 2)])
def test_mean_variance_and_deviation(device, axis):
    x, a = normal(30, 4, 50)
    assert_close(x.mean(axis), a.mean(axis))
    assert_close(x.var(axis, ddof=1), a.var(axis, ddof=1))
    assert_close(wt.std(x, axis, keepdims=True), a.std(axis, keepdims=True))


def test_the_variance_survives_a_large_mean(device):
    floats = np.float32(1000) + np.linspace(-1, 1, 999, dtype="float32")
    assert_close(wt.var(floats), floats.var(dtype="float64"))
    stamps = 1_700_000_000_000 + np.arange(5, dtype="int64")
    assert_close(wt.var(stamps), 2)
    assert_close(wt.mean(stamps), stamps.mean())


def test_empty_and_rank_0_arrays(device):
    empty, one = wt.zeros((0, 3)), wt.asarray(2.0)
    assert_equal(empty.sum(0), np.zeros(3, "float32"))
    assert_equal(empty.max(1), np.zeros(0, "float32"))
    assert_equal(wt.stack([empty.prod(), empty.all(), empty.any()]), [1, 1, 0])
    assert_equal(wt.stack([empty.mean(), empty.var()]), [np.nan, np.nan])
    assert_equal(wt.stack([one.sum(), one.max(), one.argmax(), one.var()]), [2, 2, 0, 0])


def test_a_constant_is_reduced_without_being_stored(device):
    assert_equal(wt.ones((3000, 5)).sum(0), np.full(5, 3000, "float32"))


def test_float16_accumulates_in_float32():
    x = wt.ones((5000, 2), "float16", device="cpu")
    assert_equal(x.sum(0), np.full(2, 5000, "float16"))
    assert_equal((x * 100).mean(), np.float16(100))
