import numpy as np
import pytest

import webtensor as wt
from tests.checks import assert_equal, whole

nan = np.nan
EVERYTHING = {"return_index": True, "return_inverse": True, "return_counts": True}


def assert_same_parts(ours, theirs):
    """The values, and then indices, which are int64 even where NumPy's are not."""
    assert len(ours) == len(theirs)
    assert_equal(ours[0], theirs[0])
    for result, expected in zip(ours[1:], theirs[1:], strict=True):
        assert_equal(result, expected.astype(np.int64))


@pytest.mark.parametrize("dtype", ["float32", "int64", "bool"])
@pytest.mark.parametrize("shape", [(6, 50), (), (0, 2)], ids=str)
def test_unique(device, shape, dtype):
    x, expected = whole(*shape, dtype=dtype)
    assert_equal(wt.unique(x), np.unique(expected))
    assert_same_parts(wt.unique(x, **EVERYTHING), np.unique(expected, **EVERYTHING))


@pytest.mark.parametrize("equal_nan", [True, False])
def test_unique_with_nan_and_signed_zeros(device, equal_nan):
    x = np.float32([nan, 0.0, 2, -0.0, nan, -np.inf, 2, -nan])
    options = {**EVERYTHING, "equal_nan": equal_nan}
    assert_same_parts(wt.unique(x, **options), np.unique(x, **options))


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_unique_slices(device, axis):
    x = np.random.default_rng(0).integers(-1, 1, (12, 2, 1)).astype(np.float32).repeat(2, 2)
    options = {**EVERYTHING, "axis": axis}
    assert_same_parts(wt.unique(x, **options), np.unique(x, **options))


def test_the_standards_names_keep_each_nan(device):
    x = np.float32([[3, nan, 1], [3, 3, nan]])
    for name in ("unique_all", "unique_counts", "unique_inverse"):
        ours, theirs = getattr(wt, name)(x), getattr(np, name)(x)
        assert ours._fields == theirs._fields
        assert_same_parts(ours, theirs)
    assert_equal(wt.unique_values(x), [1, 3, nan, nan])


def test_isin(device):
    x = np.float32([[1, nan, -0.0], [9, 2.5, -4]])
    for members in ([2.5, 0, nan, 1, 1], [], 9):
        assert_equal(wt.isin(x, members), np.isin(x, members))
    assert_equal(wt.isin(x, [1], invert=True), np.isin(x, [1], invert=True))
    assert_equal(wt.isin(9, x), np.True_)


def test_isin_does_not_round_or_wrap_integers(device):
    x = wt.asarray(np.array([2**60, 2**60 + 1, 2**64 - 1], np.uint64))
    assert_equal(wt.isin(x, [2**60 + 1, -1]), [False, True, False])
    assert_equal(wt.isin([2**60 + 2, 2**60, -1], x), [False, True, False])
    assert_equal(wt.isin(wt.asarray([44, 3], wt.uint8), [300, 3]), [False, True])


@pytest.mark.parametrize("name", ["union1d", "intersect1d", "setdiff1d", "setxor1d"])
def test_set_operations(device, name):
    ours, theirs = getattr(wt, name), getattr(np, name)
    a, b = np.float32([[5, 1, nan], [1, 7, 3]]), np.float32([3, 9, 3, nan, 5])
    for pair in [(a, b), (a, b[:0]), (a[:0], b), (a[:0], b[:0])]:
        assert_equal(ours(*pair), theirs(*pair))
    if name != "union1d":
        a, b = np.float32([7, 3, 5, 1]), np.float32([5, 9, 7])
        assert_equal(ours(a, b, assume_unique=True), theirs(a, b, assume_unique=True))


def test_where_an_intersection_comes_from(device):
    a, b = np.float32([[5, 1, 3], [1, 7, 3]]), np.float32([3, 9, 3, 1, 5])
    assert_same_parts(
        wt.intersect1d(a, b, return_indices=True), np.intersect1d(a, b, return_indices=True)
    )


def test_only_the_size_is_read_back(gpu):
    x = whole(5000)[0] * 2
    with wt.profile() as profile:
        wt.synchronize(wt.unique(x, **EVERYTHING))
    assert sum(t.nbytes for t in profile.transfers if t.direction == "download") <= 16
