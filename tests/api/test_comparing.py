import subprocess
import sys

import numpy as np
import pytest

import webtensor as wt
from tests.checks import assert_equal

SPECIAL = np.array([0, 1e-9, 1e-7, 1, 1.000001, 1.001, -1, np.inf, -np.inf, np.nan], np.float32)


@pytest.mark.parametrize(
    "options", [{}, {"equal_nan": True}, {"rtol": 0.01, "atol": 0}, {"rtol": 0, "atol": 1.5}]
)
def test_isclose_on_every_pair_of_special_values(device, options):
    x = wt.asarray(SPECIAL)
    assert_equal(
        wt.isclose(x[:, None], x, **options), np.isclose(SPECIAL[:, None], SPECIAL, **options)
    )


def test_the_tolerance_is_relative_to_the_second_operand(device):
    assert wt.allclose(9.0, 10.0, rtol=0.105)
    assert not wt.allclose(10.0, 9.0, rtol=0.105)


def test_integers_are_compared_before_they_are_rounded(device):
    x = wt.asarray([2**40, 2**40 + 2, -(2**63)])
    assert_equal(wt.isclose(x, [2**40 + 1, 2**40, 2**63 - 1], 0, 1), [True, False, False])
    assert_equal(wt.isclose(wt.asarray([44, 255], wt.uint8), 300, atol=50), [False, True])


def test_python_floats_keep_their_digits_beside_float64():
    x = wt.asarray(np.array([0.1, 0.1]), device="cpu")
    assert wt.allclose(x, [0.1, 0.1], 0, 0)
    assert wt.allclose(0.1, x, 0, 0)


def test_whole_array_comparisons_are_python_bools(device):
    x = wt.asarray([[1.0, np.nan], [1.0, np.nan]])
    assert wt.allclose(x, x) is False
    assert wt.allclose(x, x + 1e-7, equal_nan=True) is True
    assert wt.array_equal(x, x) is False
    assert wt.array_equal(x, x, equal_nan=True) is True
    assert wt.array_equal(x[:, 0], [1, 1]) is True
    assert wt.array_equal(x[:, 0], [1]) is False
    assert wt.array_equiv(x[:, 0], [1]) is True
    assert wt.array_equiv(x[:, 0], [1, 1, 1]) is False
    assert wt.allclose([], []) is wt.array_equal([], []) is True


def test_testing_has_numpys_assertions(device):
    assert wt.testing.assert_allclose is np.testing.assert_allclose
    wt.testing.assert_array_equal(wt.arange(3), [0, 1, 2])
    with pytest.raises(AssertionError):
        wt.testing.assert_allclose(wt.ones(2), [1, 2])


@pytest.mark.desktop
def test_numpy_testing_is_not_imported_at_start_up():
    code = "import sys; from webtensor import *; sys.exit('numpy.testing' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
