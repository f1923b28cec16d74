"""Matrix products of every rank, layout and size class."""

import numpy as np
import pytest

import webtensor as wt
from tests.checks import assert_close, assert_equal, normal, whole

pytestmark = pytest.mark.kernels


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ((7,), (7,)),
        ((7,), (7, 5)),
        ((5, 7), (7,)),
        ((7,), (2, 7, 5)),
        ((2, 5, 7), (7,)),
        ((1, 260), (260, 72)),
        ((70, 4100), (4100,)),
        ((4100,), (4100, 70)),
        ((2, 3), (3, 2)),
        ((9, 1), (1, 9)),
        ((65, 33), (33, 129)),
        ((128, 64), (64, 128)),
        ((3, 20, 17), (17, 12)),
        ((20, 17), (3, 17, 12)),
        ((2, 1, 9, 8), (3, 8, 12)),
        ((10, 5000), (5000, 12)),
        ((0, 3), (3, 4)),
        ((3, 0), (0, 4)),
    ],
    ids=str,
)
def test_shapes(device, left, right):
    (x, a), (y, b) = normal(*left), normal(*right, seed=1)
    assert_close(x @ y, a @ b)


LAYOUTS = {
    "plain": lambda x, rows, columns: x[:rows, :columns],
    "transposed": lambda x, rows, columns: x[:columns, :rows].T,
    "unaligned": lambda x, rows, columns: x[1 : rows + 1, columns:0:-1],
}


@pytest.mark.parametrize("depth", [32, 37])
@pytest.mark.parametrize(
    ("left", "right"),
    [
        ("plain", "transposed"),
        ("transposed", "plain"),
        ("unaligned", "unaligned"),
    ],
)
def test_views_are_read_where_they_lie(gpu, left, right, depth):
    x, a = whole(80, 80)
    with wt.profile() as profile:
        result = LAYOUTS[left](x, 70, depth) @ LAYOUTS[right](x, depth, 21)
        assert_equal(result, LAYOUTS[left](a, 70, depth) @ LAYOUTS[right](a, depth, 21))
    assert [each.ops for each in profile.dispatches] == [("matmul",)]


@pytest.mark.parametrize("shape", [(128, 32, 128), (130, 19, 127 + 4)], ids=str)
def test_many_large_tiles(gpu, shape):
    rows, depth, columns = shape
    (x, a), (y, b) = whole(128, rows, depth), whole(128, depth, columns, seed=1)
    assert_equal(x @ y, a @ b)


@pytest.mark.parametrize("dtype", ["int32", "int64", "bool"])
def test_integer_and_boolean_products(device, dtype):
    (x, a), (y, b) = whole(9, 11, dtype=dtype), whole(11, 10, dtype=dtype)
    assert_equal(x @ y, a @ b)


@pytest.mark.parametrize("columns", [2, 12])
def test_complex_products(device, columns):
    (x, a), (y, b) = whole(10, 8, 2), whole(8, columns, 2)
    (z, w), (c, d) = ([p[..., 0] + 1j * p[..., 1] for p in pair] for pair in ((x, y), (a, b)))
    assert_equal(z @ w, c @ d)


def test_values_outside_a_view_do_not_leak_into_its_product(device):
    a = np.full((24, 24), np.nan, "float32")
    a[:13, :10] = 1
    a[2, 3] = np.inf
    x, a = wt.asarray(a)[:13, :10], a[:13, :10]
    with np.errstate(invalid="ignore"):
        assert_equal(x @ x.T, a @ a.T)
        assert_equal(x.T @ x, a.T @ a)
