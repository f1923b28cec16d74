"""The parts of complex arrays, which are views."""

import numpy as np
import pytest

import webtensor as wt
from tests.checks import assert_close, assert_equal

VALUES = np.array([[1 + 2j, -3j, 4], [0, -5 + 0.5j, 6 - 7j]], np.complex64)


def test_writes_pass_between_an_array_and_its_parts(device):
    def program(xp):
        z = xp.asarray(VALUES.copy())
        real, imag = xp.real(z), xp.imag(z[:, ::-1])
        before = real + imag
        real[0] += 10
        imag[1, 0] = np.inf
        z[0, 1] = 8 + 9j
        return z, real, imag, before

    for result, expected in zip(program(wt), program(np), strict=True):
        assert_equal(result, expected)


def test_a_part_of_an_element_is_a_scalar(device):
    element = wt.asarray(VALUES)[0, 0]
    part = wt.real(element)
    part += 1
    assert (complex(element), float(part)) == (1 + 2j, 2)


def test_the_parts_of_a_real_array(device):
    x = wt.arange(3)
    assert wt.real(x) is x
    assert_equal(wt.imag(x), np.zeros(3, np.int64))
    with pytest.raises(ValueError, match="read-only"):
        wt.imag(x)[0] = 1


def test_complex128_has_float64_parts():
    z = VALUES.astype(complex)
    for name in ("real", "imag", "angle", "conjugate", "nan_to_num"):
        assert_equal(getattr(wt, name)(z), getattr(np, name)(z))


@pytest.mark.parametrize("values", [VALUES, VALUES[:0], np.array([-2, 0, 3]), 1j], ids=repr)
def test_angles_and_realness(device, values):
    assert_close(wt.angle(values), np.angle(values))
    assert_close(wt.angle(values, deg=True), np.angle(values, deg=True))
    assert_equal(wt.isreal(values), np.isreal(values))
    assert_equal(wt.iscomplex(values), np.iscomplex(values))
