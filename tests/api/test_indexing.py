"""Integer-array indices and `take`, and the indices that still go through NumPy."""

import numpy as np
import pytest

import webtensor as wt
from tests.checks import assert_equal, whole

pytestmark = pytest.mark.kernels

INDICES = np.array([[2, -1], [0, 2]])


@pytest.mark.parametrize("axis", [0, 1, 2, None])
@pytest.mark.parametrize("dtype", ["float32", "int64", "bool"])
def test_take(device, dtype, axis):
    x, a = whole(3, 4, 8, dtype=dtype)
    assert_equal(wt.take(x, INDICES, axis), a.take(INDICES, axis))


@pytest.mark.parametrize(
    "key",
    [
        lambda i: i,
        lambda i: (slice(None), i),
        lambda i: (..., i),
        lambda i: (1, i, slice(None, None, -1)),
        lambda i: (1, slice(None), i),
        lambda i: (None, i, None, 0),
        lambda i: i[0, 1],
        lambda i: (slice(1, None), i[0, 0]),
    ],
)
def test_an_index_array_among_basic_indices(device, key):
    x, a = whole(3, 4, 5)
    assert_equal(x[key(INDICES)], a[key(INDICES)])
    assert_equal(x[key(wt.asarray(INDICES + 1, "int32") - 1)], a[key(INDICES)])


def test_take_from_a_reshape_that_copied(device):
    x, a = whole(4, 6)
    assert_equal(x.T.reshape(-1)[[5, 2, 7]], a.T.reshape(-1)[[5, 2, 7]])


def test_lists_and_empty_indices(device):
    x, a = whole(3, 4)
    assert_equal(x[[2, 0]], a[[2, 0]])
    assert_equal(x[[]], a[[]])
    assert_equal(x[:0][:, [1]], a[:0][:, [1]])


def test_an_element_is_a_value_and_not_a_view(device):
    x = wt.arange(3) + 1
    x[0], x[2] = x[2], x[0]
    assert_equal(x, [3, 2, 1])


@pytest.mark.parametrize("wrong", [3, -4, 2**32])
def test_a_computed_index_out_of_range_raises_on_reading_what_came_of_it(device, wrong):
    x, a = whole(3)
    taken, innocent = x[wt.asarray([0, wrong]) * 1], x + 1
    with pytest.raises(IndexError, match="out of bounds for axis 0 with size 3"):
        wt.eval(innocent, taken)
        (taken * 2).sum().numpy()
    assert_equal(innocent, a + 1)
    with pytest.raises(IndexError):
        taken.numpy()


def test_a_bad_index_is_not_forgotten_in_a_long_loop(gpu):
    table, position = wt.asarray([1, 2, 0]), wt.asarray([5]) * 1
    for _ in range(200):
        position = table[position]
        wt.eval(position)
    with pytest.raises(IndexError):
        position.numpy()


def test_masks_and_several_index_arrays_are_a_counted_fallback(gpu):
    x, a = whole(3, 4)
    with wt.profile() as profile, pytest.warns(wt.FallbackWarning, match="masks"):
        assert_equal(x[x > 0], a[a > 0])
        assert_equal(x[[0, 2], wt.asarray([1, 3])], a[[0, 2], [1, 3]])
        x[1:][x[1:] < 0] = 7
    a[1:][a[1:] < 0] = 7
    assert_equal(x, a)
    assert [each.op for each in profile.fallbacks] == ["indexing", "indexing", "assignment"]
