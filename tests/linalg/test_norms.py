"""Norms of vectors and matrices."""

import numpy as np
import pytest

import webtensor as wt
from tests.checks import assert_close, assert_equal, normal, whole
from tests.twins import assert_agree, assert_both_refuse

VECTOR_ORDERS = [None, 0, 1, 2, 3, 0.5, -1, np.inf, -np.inf]
MATRIX_ORDERS = [None, "fro", 1, -1, np.inf, -np.inf]


@pytest.mark.parametrize("order", VECTOR_ORDERS)
def test_vector_norms(device, order):
    x, a = normal(5, 7)
    assert_close(wt.linalg.norm(x, order, 1), np.linalg.norm(a, order, 1))


@pytest.mark.parametrize("order", MATRIX_ORDERS)
def test_matrix_norms(device, order):
    x, a = normal(3, 5, 7)
    assert_close(wt.linalg.matrix_norm(x, ord=order), np.linalg.matrix_norm(a, ord=order))


@pytest.mark.parametrize("keepdims", [False, True])
@pytest.mark.parametrize("dtype", ["int64", "float32", "complex64"])
def test_axes_and_dtypes(dtype, keepdims):
    a = whole(3, 4, 5, dtype=dtype)[1] + 5
    a = a + 1j * a[::-1] if dtype == "complex64" else a
    exact = a.astype(np.result_type(a, np.float64))
    for order in [*MATRIX_ORDERS, 2, -2, "nuc"]:
        for axes in [(0, 1), (2, 0), (-1, -2)]:
            expected = np.linalg.norm(exact, order, axes, keepdims)
            assert_close(wt.linalg.norm(a, order, axes, keepdims), expected)
    for order in VECTOR_ORDERS[1:]:
        for axes in [None, 1, (2, 0), ()]:
            options = {"axis": axes, "keepdims": keepdims, "ord": order}
            expected = np.linalg.vector_norm(exact, **options)
            assert_close(wt.linalg.vector_norm(a, **options), expected)
    assert_close(wt.linalg.norm(a, keepdims=keepdims), np.linalg.norm(exact, keepdims=keepdims))


def test_scalars_and_empty_arrays(device):
    assert_agree("np.linalg.norm(-s), np.linalg.norm(e), np.linalg.norm(e, 1, 0)")
    assert_equal(wt.linalg.vector_norm(wt.ones(0), ord=np.inf), np.float32(0))


def test_the_squares_of_narrow_numbers_do_not_overflow(device):
    assert_equal(wt.linalg.norm(wt.asarray([300, 400], "float16")), np.float16(500))
    assert_close(wt.linalg.norm(wt.asarray([-128, 0], "int8")), 128)


@pytest.mark.parametrize(
    "arguments", ["t, 2", "u, 'fro'", "m, 3", "m, 'max'", "m, 1, (0, 0)", "m, 1, 2", "s, 1"]
)
def test_mistakes_raise_what_numpy_raises(arguments):
    assert_both_refuse(f"np.linalg.norm({arguments})")
