"""Reading and writing at index arrays and masks."""

import numpy as np
import pytest

import webtensor as wt
from tests.checks import assert_close, assert_equal, normal, whole

pytestmark = pytest.mark.kernels

INDICES = np.array([[2, -1], [0, 2]])

KEYS = [
    "i",
    ":, i",
    "..., i",
    "1, i, ::-1",
    "1, :, i",
    "None, i, None, 0",
    "i[0, 1]",
    "1:, i[0, 0]",
    "i, i[0]",
    "i, :, i.T",
    ":, i, [1, 4]",
    "range(3), 1:3, [-1]",
    "x > 0",
    "x[..., 0] > 0",
    ":, x[0] > 0",
    "x[:, 0, 0] > -9, ::2, [0, 1, 1]",
    "0, :, [True, False, True, True, False]",
    "x > 9",
    "[]",
    "x[:0, :0, 0] > 0",
    "True",
    "1, False, ..., 2",
]


class Subscript:
    def __getitem__(self, key):
        return key


def key_for(text, x, indices):
    return eval(f"s[{text}]", {"s": Subscript(), "x": x, "i": indices})


@pytest.mark.parametrize("text", KEYS)
def test_reading_and_writing(device, text):
    a = np.arange(-30, 30, dtype="int32")[np.random.default_rng(0).permutation(60)] % 9 - 4
    a = a.reshape(3, 4, 5)
    x = wt.asarray(a)
    ours, theirs = key_for(text, x, wt.asarray(INDICES + 1) - 1), key_for(text, a, INDICES)
    assert_equal(x[ours], a[theirs])
    assert_equal(x[theirs], a[theirs])
    values = np.arange(a[theirs].size, dtype="int32").reshape(a[theirs].shape)
    x[ours], a[theirs] = values, values
    assert_equal(x, a)
    x[ours], a[theirs] = 77, 77
    assert_equal(x, a)


@pytest.mark.parametrize("dtype", ["float32", "int64", "bool", "uint8", "float16", "complex64"])
def test_every_width_of_element(device, dtype):
    x, a = whole(9, 7, dtype=dtype)
    for array in (x, a):
        array[[1, 5, 1]] = array[[8, 0, 3]]
    assert_equal(x, a)


def test_gathering_many_long_rows(device):
    (x, a), rows = whole(50, 301), np.random.default_rng(0).integers(-50, 50, 1003)
    assert_equal(x[rows] + 1, a[rows] + 1)
    assert_equal(x[1:, rows], a[1:, rows])


def test_through_views(device):
    x, a = whole(6, 8)
    for array in (x, a):
        view = array.T[::-2, 1:]
        view[[0, 3], [1, -1]] += 10
        view[view < 0] *= 3
        view[[2, 1]] = view[1:3]
    assert_equal(x, a)
    assert_equal(x.T.reshape(-1)[[5, 2, 7]], a.T.reshape(-1)[[5, 2, 7]])


def test_the_last_of_many_equal_indices_wins(device):
    indices = np.random.default_rng(0).integers(0, 7, 20_000)
    x, a = wt.zeros(7, "int64"), np.zeros(7, "int64")
    x[indices] = a[indices] = np.arange(20_000) << 20
    assert_equal(x, a)


@pytest.mark.parametrize(
    ("name", "dtype"),
    [
        *(("add", dtype) for dtype in ("float32", "int32", "int64", "uint8", "complex64")),
        ("subtract", "uint64"),
        ("multiply", "int16"),
        ("maximum", "float32"),
        ("minimum", "int64"),
        ("logical_or", "bool"),
    ],
)
def test_ufunc_at_counts_every_occurrence(device, name, dtype):
    indices = np.random.default_rng(0).integers(-11, 11, 500)
    (x, a), (y, b) = whole(11, 3, dtype=dtype), whole(500, 3, dtype=dtype)
    getattr(wt, name).at(x, indices, y)
    getattr(np, name).at(a, indices, b)
    assert_equal(x, a)


def test_a_float_scatter_add_is_close(device):
    (y, b), indices = normal(3000), np.arange(3000) % 5
    x, a = wt.zeros(5), np.zeros(5)
    wt.add.at(x, indices, y)
    np.add.at(a, indices, b)
    assert_close(x, a)


def test_an_element_is_a_value_and_not_a_view(device):
    x = wt.arange(3) + 1
    x[0], x[2] = x[2], x[0]
    assert_equal(x, [3, 2, 1])


@pytest.mark.parametrize("wrong", [3, -4, 2**32])
def test_a_computed_index_out_of_range_raises_on_reading_what_came_of_it(gpu, wrong):
    x, a = whole(3)
    taken, innocent = x[wt.asarray([0, wrong]) * 1], x + 1
    wt.eval(innocent, taken)
    with pytest.raises(IndexError, match="out of bounds for axis 0 with size 3"):
        (taken * 2).sum().numpy()
    assert_equal(innocent, a + 1)
    with pytest.raises(IndexError):
        taken.numpy()


def test_a_write_at_a_bad_index_raises_once_and_changes_nothing(device):
    x, a = whole(3, 2)
    with pytest.raises(IndexError, match="axis 0 with size 3"):
        x[wt.asarray([0, 3]) * 1] = [[7, 8], [9, 10]]
        x.numpy()
    assert_equal(x, a)


def test_a_bad_index_is_not_forgotten_in_a_long_loop(gpu):
    table, position = wt.asarray([1, 2, 0]), wt.asarray([5]) * 1
    for _ in range(200):
        position = table[position]
        wt.eval(position)
    with pytest.raises(IndexError):
        position.numpy()


def test_a_mask_is_counted_once_and_not_at_all_for_one_value(gpu):
    x, a = whole(40)
    with wt.profile() as profile:
        x[x < 0] = 0
        mask = x > 1
        x[mask] = x[mask] ** 2 + x[mask]
        wt.eval(x)
    assert [each.direction for each in profile.transfers].count("download") == 1
    assert_equal(x, np.where(a > 1, a * a + a, np.maximum(a, 0)))


def test_small_writes_cost_their_own_size(gpu):
    x, a = whole(300, 300)
    wt.eval(x)
    kept = []
    with wt.profile() as profile:
        for array in (x, a):
            for i in range(4):
                kept += [array[i, 0], array[i, :3] * 2, array[[i, 7], 1]]
                array[i, i] = array[i + 1, i] + 1
                array[[5, i], 2:4] += 1
                wt.eval(array)
    assert max(np.prod(each.shape) for each in profile.dispatches) <= 4, profile
    assert_equal(x, a)
    for ours, theirs in zip(kept[:12], kept[12:], strict=True):
        assert_equal(ours, theirs)
