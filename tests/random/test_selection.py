"""Integers, choices and permutations."""

import numpy as np
import pytest

import webtensor as wt
from tests.checks import assert_equal


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint16", "int32", "int64", "uint64"])
def test_integers_span_their_dtype(device, dtype):
    low, high = (0, 1) if dtype == "bool" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    drawn = wt.random.default_rng(0).integers(low, high, 4000, dtype, endpoint=True).numpy()
    assert drawn.dtype == dtype
    assert abs(np.mean(drawn > (low + high) // 2) - 0.5) < 0.04


def test_a_huge_range_has_no_bias(device):
    # Without rejection, every third value would be twice as likely as the others.
    drawn = wt.random.default_rng(1).integers(3 << 62, size=9000, dtype=wt.uint64).numpy()
    assert abs(np.mean(drawn % 3 == 0) - 1 / 3) < 0.025


@pytest.mark.parametrize("kind", [list, np.array, lambda x: wt.asarray(x) + 0])
def test_bounds_broadcast(device, kind):
    drawn = wt.random.default_rng(2).integers(kind([-5, 0, 9]), 11, (400, 3)).numpy()
    assert drawn.dtype == np.int64
    assert (drawn.min(0).tolist(), drawn.max(0).tolist()) == ([-5, 0, 9], [10, 10, 10])


def test_computed_bounds_and_probabilities_are_checked_by_the_time_of_the_read(device):
    with pytest.raises(ValueError, match="low >= high"):
        wt.random.randint(wt.arange(3) + 1, 3).numpy()
    with pytest.raises(ValueError, match="sum to 1"):
        wt.random.choice(3, 5, p=wt.ones(3) / 2).numpy()


def test_choice_follows_its_probabilities(device):
    p = np.array([0.1, 0, 0.6, 0.3, 0])
    drawn = wt.random.default_rng(3).choice([5, 6, 7, 8, 9], (200, 100), p=p).numpy()
    shares = np.array([np.mean(drawn == value) for value in range(5, 10)])
    assert (abs(shares - p) <= 5 * np.sqrt(p * (1 - p) / drawn.size)).all()


def test_weighted_choice_without_replacement_draws_in_turn():
    p, rng = np.array([0.1, 0.2, 0.7]), wt.random.default_rng(4)
    with wt.use("cpu"):
        pairs = np.array([rng.choice(3, 2, False, p).numpy() for _ in range(800)])
    for first, second in np.argwhere(~np.eye(3, dtype=bool)):
        chance = p[first] * p[second] / (1 - p[first])
        assert abs(np.mean((pairs == [first, second]).all(1)) - chance) < 4 * np.sqrt(chance / 800)


def test_a_small_sample_of_a_vast_range(device):
    drawn = wt.random.default_rng(5).choice(10**15, (10, 15), replace=False).numpy()
    assert len(np.unique(drawn)) == 150 and abs(drawn.mean() / 1e15 - 0.5) < 0.1


@pytest.mark.parametrize("axis", [0, -1])
def test_whole_slices_are_chosen_and_reordered(device, axis):
    values = np.arange(36, dtype=np.float32).reshape(6, 6)
    order = wt.random.default_rng(6).permutation(6).numpy().astype(np.intp)
    expected = np.take(values, order, axis)
    assert_equal(wt.random.default_rng(6).permutation(values, axis), expected)
    sample = wt.random.default_rng(6).choice(values, (2, 2), False, axis=axis)
    assert_equal(sample, np.take(values, order[:4].reshape(2, 2), axis))
    base = wt.asarray(values.ravel())
    wt.random.default_rng(6).shuffle(base.reshape(6, 6), axis)
    assert_equal(base, expected.ravel())
    wt.random.default_rng(6).shuffle(values, axis)
    np.testing.assert_array_equal(values, expected)


def test_lists_and_strings(device):
    names, order = list("abcdef"), wt.random.default_rng(6).permutation(6).tolist()
    expected = [names[i] for i in order]
    assert wt.random.default_rng(6).permutation(names).tolist() == expected
    assert wt.random.choice(names, p=[0, 0, 1, 0, 0, 0]) == "c"
    wt.random.default_rng(6).shuffle(names)
    assert names == expected


@pytest.mark.parametrize("axis", [None, 1])
def test_permuted_orders_each_line_by_itself(device, axis):
    values = np.tile(np.arange(4, dtype=np.int32), (6000, 1))
    drawn = wt.random.default_rng(7).permuted(values, axis=axis).numpy()
    np.testing.assert_array_equal(np.sort(drawn, axis), np.sort(values, axis))
    _, counts = np.unique(drawn, axis=0, return_counts=True)
    assert len(counts) == (24 if axis else 256)
    assert (abs(counts - counts.mean()) < 5 * np.sqrt(counts.mean())).all()


def test_single_and_empty_draws(device):
    rng = wt.random.default_rng(8)
    assert ["a", "b"][rng.integers(1, 2)] == "b"
    assert_equal(rng.choice([7.0]), np.float32(7))
    assert_equal(rng.choice(1, replace=False), np.int64(0))
    assert_equal(rng.integers(0, 0, (0, 2)), np.zeros((0, 2), np.int64))
    assert_equal(rng.choice([], 0), np.zeros(0, np.float32))
    assert_equal(rng.permutation(0), np.zeros(0, np.int64))
    assert_equal(rng.normal(size=(2, 0)), np.zeros((2, 0), np.float32))
    assert wt.random.randn().shape == () and wt.random.rand(2, 3).shape == (2, 3)


@pytest.mark.parametrize(
    ("error", "name", "args"),
    [
        (ValueError, "integers", (0,)),
        (ValueError, "integers", ([1, 5], 5)),
        (ValueError, "integers", (0, 257, None, "uint8")),
        (ValueError, "integers", (-1, 5, None, "uint32")),
        (TypeError, "integers", (0, 5, None, "float32")),
        (ValueError, "choice", (0,)),
        (ValueError, "choice", (2.5,)),
        (ValueError, "choice", ([],)),
        (ValueError, "choice", (3, 4, False)),
        (ValueError, "choice", (3, 2, False, [1, 0, 0])),
        (ValueError, "choice", (3, 1, True, [0.5, 0.5])),
        (ValueError, "choice", (2, 1, True, [0.5, 0.6])),
        (ValueError, "choice", (2, 1, True, [1.5, -0.5])),
        (ValueError, "choice", (2, 1, True, [np.nan, 1])),
        (np.exceptions.AxisError, "permutation", ([1, 2], 1)),
        (TypeError, "shuffle", ((1, 2, 3, 4, 5, 6),)),
        (TypeError, "shuffle", (np.array(3),)),
    ],
)
def test_mistakes_raise_what_numpy_raises(error, name, args):
    for xp in (np, wt):
        with pytest.raises(error):
            getattr(xp.random.default_rng(0), name)(*args)
