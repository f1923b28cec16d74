"""where, clip, select, nan_to_num, and the functions that are built on them."""

import numpy as np
import pytest

import webtensor as wt
from tests.checks import assert_close, assert_equal, whole

SPECIAL = np.array([np.nan, np.inf, -np.inf, -0.0, 1.5], np.float32)


def test_where_with_only_a_condition_finds_its_positions(device):
    x, a = whole(3, 4)
    for result, expected in zip(wt.where(x > 0), np.where(a > 0), strict=True):
        assert_equal(result, expected.astype(np.int64))
    with pytest.raises(ValueError, match="both or neither"):
        wt.where(x > 0, x)


def test_each_form_of_clip(device):
    x, a = whole(9)
    for result in (wt.clip(x, -1, 2), wt.clip(x, a_min=-1, a_max=2), wt.clip(x, min=-1, max=2)):
        assert_equal(result, a.clip(-1, 2))
    assert_equal(x.clip(0), a.clip(0))
    assert_equal(x.clip(max=0), a.clip(max=0))
    assert_equal(x.clip(2, -1), a.clip(2, -1))
    assert_equal(x.clip(np.nan, 1), a.clip(np.nan, 1))
    assert_equal(wt.clip(1, x, 3), np.clip(np.float32(1), a, 3))
    with pytest.raises(ValueError, match="each bound once"):
        wt.clip(x, 0, a_min=0)


def test_clip_copies_or_writes_to_out(device):
    x, a = whole(9)
    unlimited = wt.clip(x)
    assert wt.clip(x, 0, 1, x) is x
    assert_equal(x, a.clip(0, 1))
    assert_equal(unlimited, a)


def test_clip_with_bounds_that_the_dtype_cannot_hold(device):
    a = np.array([0, 100, 255], np.uint8)
    assert_equal(wt.clip(a, -5, 1000), np.clip(a, -5, 1000))
    assert_equal(wt.clip(a, -5, 200), np.clip(a, -5, 200))
    assert_equal(wt.clip(a, -5, 100.5), np.clip(a, -5, 100.5).astype(np.float32))


def test_select_takes_the_first_condition_that_holds(device):
    (x, a), (y, b) = whole(3, 4), whole(4, dtype="int32")
    expected = np.select([a > 1, b < 0, False], [b, a, 7], -1).astype(np.float32)
    assert_equal(wt.select([x > 1, y < 0, False], [y, x, 7], -1), expected)
    assert_equal(wt.select([y > 0], [2]), np.select([b > 0], [2]).astype(np.int64))


def test_mistakes_in_select():
    with pytest.raises(ValueError, match="do not match"):
        wt.select([[True]], [1, 2])
    with pytest.raises(ValueError, match="empty"):
        wt.select([], [])
    with pytest.raises(TypeError, match="not bool"):
        wt.select([[1, 0]], [2])


@pytest.mark.parametrize("dtype", ["float32", "float16", "complex64"])
def test_nan_to_num(device, dtype):
    a = SPECIAL.astype(dtype)
    if dtype == "complex64":
        a.imag = SPECIAL[::-1]
    x = wt.asarray(a)
    assert_equal(wt.nan_to_num(x), np.nan_to_num(a))
    assert wt.nan_to_num(x, False, -np.inf, 7, -8) is x
    assert_equal(x, np.nan_to_num(a, False, -np.inf, 7, -8))


def test_nan_to_num_of_dtypes_without_numpy_s_limits(device):
    assert_equal(wt.nan_to_num([1, 2]), np.array([1, 2], np.int64))
    largest = np.array(0x7F7F0000, np.uint32).view(np.float32)
    assert float(wt.nan_to_num(wt.asarray(np.inf, "bfloat16"))) == largest


@pytest.mark.parametrize("name", ["isposinf", "isneginf"])
def test_signed_infinities(device, name):
    for values in (SPECIAL, np.array([-1, 1]), np.array([True])):
        assert_equal(getattr(wt, name)(values), getattr(np, name)(values))
    with pytest.raises(TypeError, match="no sign"):
        getattr(wt, name)([1j])


def test_sinc(device):
    a = np.linspace(-5, 5, 41, dtype=np.float32)
    assert_close(wt.sinc(a), np.sinc(a.astype(float)))
    assert_close(wt.sinc([0, 1]), [1, 0])
    assert_equal(wt.sinc(np.zeros(2, np.float16)), np.ones(2, np.float16))
    np.testing.assert_allclose(wt.sinc(a * 1j).numpy(), np.sinc(a.astype(float) * 1j), 1e-5)
