"""ndarray's methods and attributes."""

import numpy as np
import pytest

import webtensor as wt
from tests.checks import assert_equal, assert_like_numpy, whole

EXPRESSIONS = [
    "x.dot(x.T)",
    "(x.cumsum(), i.cumprod(1), x.argsort(0, 'stable'), x.nonzero()[1])",
    "(x.diagonal(1), x.trace(), x.repeat(2, 1), x.compress([1, 0, 1], 0))",
    "(x.real, x.imag, (x * 1j).conj().imag, *divmod(i, 3), *divmod(7.5, x + 9))",
    "(x.reshape(2, 10, order='F'), x.ravel('F'), x.T.ravel('K'), x.T.flatten('A'))",
    "(x.T.flat[3], x.T.flat[2:9:3], x.flat[[0, -1]])",
    "x.T.flat.__setitem__(slice(None, None, 3), 9) or x",
    "setattr(x, 'flat', [1, 2, 3]) or x",
    "setattr(x, 'shape', (2, -1)) or x",
    "(x == None, x != 'a')",
    "x[1:].fill(2.5) or x",
    "x[:, 1:].sort(0) or x",
    "(xp.array(x[0], ndmin=3), xp.ones_like(i, shape=2), xp.zeros(3, 'i4', 'F'))",
    "(xp.hanning(5), xp.hamming(4), xp.blackman(1), xp.bartlett(0), xp.kaiser(6, 2.5))",
    "xp.linspace([0, 1], 5, 4, False, axis=1)",
    "(x.view('int32'), x.T.view('u4')[1], x[1:].view('uint8'), i.view('int16')[:, 3:])",
    "((x * 1j).view('float32'), x[:, :4].copy().view('complex64'), (x > 0).view('int8'))",
]


@pytest.mark.parametrize("expression", EXPRESSIONS)
def test_as_numpy(device, expression):
    assert_like_numpy(expression)


def test_a_view_of_another_dtype_shares_writes_both_ways(device):
    x, a = whole(4, 6)
    views = [array.view("uint16") for array in (x, a)]
    for array, bits in zip((x, a), views, strict=True):
        bits[0, 1::2] ^= 0x8000
        array[1] += 1
    assert_equal(x, a)
    assert_equal(*views)


def test_the_parts_of_complex_numbers_can_be_set(device):
    z, a = whole(5, dtype="complex64")
    for array in (z, a):
        array.imag = 2
        array.real += 1
    assert_equal(z, a)


def test_what_describes_the_memory():
    x, a = whole(4, 6)
    for view in (lambda y: y, lambda y: y.T, lambda y: y[::2, ::-1]):
        restrided = np.lib.stride_tricks.as_strided(view(x), view(x).shape, view(x).strides)
        np.testing.assert_array_equal(restrided, view(a))
        assert view(x).tobytes() == view(a).tobytes()
        assert view(x).flags["C_CONTIGUOUS"] == view(a).flags.c_contiguous
        assert view(x).flags.f_contiguous == view(a).flags.f_contiguous
    x.flags.writeable = False
    with pytest.raises(ValueError, match="read-only"):
        x[0][0] = 1


def test_an_element_can_be_a_key(device):
    labels = wt.asarray([2, 0, 2]) * 1
    assert [{0: "no", 2: "yes"}[label] for label in labels] == ["yes", "no", "yes"]


def test_a_whole_scalar_repeats_a_list(device):
    count = wt.arange(4).max()
    assert ([0] * count, count * (1,)) == ([0, 0, 0], (1, 1, 1))
    assert_equal([1, 2] * wt.asarray(3), [3, 6])


def test_reading_every_element_waits_for_the_gpu_once(gpu):
    x = wt.arange(50) * 2
    with wt.profile() as profile:
        assert [int(each) for each in x] == list(range(0, 100, 2))
    assert len(profile.transfers) == len(profile.dispatches) == 1


def test_a_list_beside_float64_is_not_rounded():
    assert_equal(wt.zeros(1, "float64") + [0.1], np.array([0.1]))  # noqa: RUF005


def test_a_masked_array_keeps_its_mask():
    assert (wt.ones(2) + np.ma.array([1, 2], mask=[0, 1])).tolist() == [2, None]
