"""Small host arrays take shortcuts, which must not be told from the general path."""

import warnings

import numpy as np
import pytest

import webtensor as wt
from tests.checks import assert_equal


@pytest.fixture(autouse=True, params=["auto", "cpu"])
def host(request):
    with wt.use(request.param):
        yield request.param


@pytest.mark.parametrize("dtype", ["int8", "uint32", "int64", "float16", "float32", "complex64"])
def test_dtypes_and_values_are_numpys(dtype, host):
    a = np.arange(1, 7).astype(dtype)
    x = wt.asarray(a)
    for result, expected in ((x * x, a * a), (100 + x, 100 + a), (-x, -a), (x[1] - 1, a[1] - 1)):
        assert result.device == host
        assert_equal(result, np.asarray(expected))


def test_integers_still_divide_to_float32_and_still_overflow():
    x = wt.asarray([1, 2], "int8")
    assert [each.dtype for each in (x / 2, x + 0.5)] == [wt.float32] * 2
    with pytest.raises(OverflowError):
        x + 300
    with pytest.raises(OverflowError):
        x[0] = 300


def test_floating_point_warnings_stay_off():
    x = wt.asarray([0.0, 1.0])
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        x[1] = 1e300
        assert_equal(x / 0, np.array([np.nan, np.inf], "float32"))


def test_an_element_is_read_and_written_through_views():
    a = np.arange(12, dtype="float32").reshape(3, 4)
    x = wt.asarray(a)
    for array in (x, a):
        array.T[-1, 0] = 50
        array[::-1, 1][0] = array[1, 2]
        array[1, 1] += 2
    assert_equal(x, a)
    with pytest.raises(IndexError):
        x[3, 0] = 1
    with pytest.raises(ValueError, match="read-only"):
        wt.broadcast_to(x[0], (2, 4))[0, 0] = 1


@pytest.mark.parametrize("size", [4, 1 << 16])
def test_writing_an_element_changes_nothing_made_before(size):
    x = wt.asarray(np.ones(size, "float32"))
    makers = (wt.copy, wt.negative, wt.Array.numpy, lambda x: x.to_device("cpu").copy())
    for make in (*makers, lambda x: x[0:2].copy(), lambda x: x[0]):
        x[0] = 1
        before = make(x)
        x[0] = 7
        assert (abs(np.asarray(before)) == 1).all()
        assert x[0] == 7


def test_a_mask_that_is_written_selects_anew():
    x, mask = wt.arange(4), wt.asarray([True, False, False, False])
    assert_equal(x[mask], [0])
    mask[2] = 1
    assert_equal(x[mask], [0, 2])
