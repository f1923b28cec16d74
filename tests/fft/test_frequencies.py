import numpy as np
import pytest

import webtensor as wt
from tests.checks import assert_close, assert_equal, whole


@pytest.mark.parametrize("name", ["fftfreq", "rfftfreq"])
@pytest.mark.parametrize("n", [1, 8, 9])
def test_frequencies(device, name, n):
    ours, expected = getattr(wt.fft, name), getattr(np.fft, name)(n, 0.1)
    assert_close(ours(n, 0.1), expected, 1e-7)
    assert_close(ours(n, d=wt.asarray(0.1)), expected, 2e-7)
    assert ours(n, dtype=wt.float64, device="cpu").dtype == np.float64


def test_bad_frequencies():
    with pytest.raises(ValueError, match="integer"):
        wt.fft.fftfreq(4.0)
    with pytest.raises(ValueError, match="floating"):
        wt.fft.fftfreq(4, dtype=wt.int32)


@pytest.mark.parametrize("name", ["fftshift", "ifftshift"])
@pytest.mark.parametrize("axes", [None, 0, -1, (0, 2), [1], (2, 2)])
def test_shifts(device, name, axes):
    x, values = whole(4, 1, 5)
    assert_equal(getattr(wt.fft, name)(x + 1, axes), getattr(np.fft, name)(values + 1, axes))


def test_a_shift_is_a_copy(device):
    x = wt.zeros(1)
    wt.fft.fftshift(x, ())[0] = 1
    assert_equal(x, [0])
