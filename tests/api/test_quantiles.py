import numpy as np
import pytest

import webtensor as wt
from tests.checks import assert_close, assert_equal, normal, whole

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

METHODS = [
    "linear", "lower", "higher", "nearest", "midpoint", "inverted_cdf", "averaged_inverted_cdf",
    "closest_observation", "interpolated_inverted_cdf", "hazen", "weibull", "median_unbiased",
    "normal_unbiased",
]  # fmt: skip
FRACTIONS = np.arange(41) / 40


def staircase(length):
    """Row `i` has `i` numbers, scattered among NaNs."""
    values = normal(length + 1, length)[1]
    values[np.triu_indices(length + 1, m=length)] = np.nan
    return np.random.default_rng(0).permuted(values, axis=1)


@pytest.mark.parametrize("method", METHODS)
def test_every_method_at_every_count(device, method):
    values = staircase(21)
    for name in ("quantile", "nanquantile"):
        result = getattr(wt, name)(values.astype(np.float32), FRACTIONS, 1, method=method)
        assert_close(result, getattr(np, name)(values, FRACTIONS, 1, method=method))


@pytest.mark.parametrize(
    ("axis", "keepdims"), [(None, False), (1, True), ((2, 0), False), ((), False)]
)
def test_axes(device, axis, keepdims):
    x, expected = normal(3, 4, 5)
    options = {"axis": axis, "keepdims": keepdims}
    for q in (30, [[10, 50], [75, 100]]):
        assert_close(wt.percentile(x, q, **options), np.percentile(expected, q, **options))
    assert_close(
        wt.nanpercentile(x, [5, 60], **options), np.percentile(expected, [5, 60], **options)
    )
    assert_close(wt.median(x, **options), np.median(expected, **options))
    assert_close(wt.nanmedian(x, **options), np.median(expected, **options))


def test_medians_with_nan_and_infinity(device):
    values = staircase(6)
    values[-1, :2] = np.inf
    x = wt.asarray(values, wt.float32)
    assert_close(wt.median(x, 1), np.median(values, 1))
    assert_close(wt.nanmedian(x, 1), np.nanmedian(values, 1))
    assert_equal(wt.median([1, 2, np.inf]), 2)


def test_a_long_row_with_gaps(device):
    values = normal(2, 3000)[1]
    values[0, ::3] = np.nan
    result = wt.nanquantile(values.astype(np.float32), FRACTIONS, 1)
    assert_close(result, np.nanquantile(values, FRACTIONS, 1))


def test_integers_give_floats_unless_the_method_picks_one(device):
    x, expected = whole(10, dtype="int64")
    assert_close(wt.median(x), np.median(expected))
    assert_close(wt.quantile(x, 0.35), np.quantile(expected, 0.35))
    large = expected + 2**60
    assert_equal(wt.quantile(large, 0.35, method="lower"), np.quantile(large, 0.35, method="lower"))


def test_a_float32_tenth_is_a_tenth(device):
    assert_equal(wt.quantile(wt.arange(11), wt.asarray([0.1, 0.7]), method="higher"), [1, 7])
    assert_equal(wt.quantile(wt.arange(11), wt.asarray([0.1, 0.7]), method="lower"), [1, 7])


@pytest.mark.large
def test_positions_past_the_reach_of_float32():
    x = wt.arange(2**24 + 4, dtype=wt.int32, device="cpu")
    assert_equal(wt.quantile(x, [1 - 2 / x.size, 1], method="higher"), [2**24 + 2, 2**24 + 3])


def test_out_and_empty_input(device):
    out = wt.zeros(2)
    assert wt.median(wt.zeros((0, 2)), 0, out) is out
    assert_equal(out, [np.nan, np.nan])
    assert_equal(wt.nanquantile([], 0.5), np.nan)
    assert wt.quantile(wt.zeros((0, 2)), [0.1, 0.2, 0.3], 1).shape == (3, 0)
    assert_equal(wt.median(3.0), 3)


@pytest.mark.parametrize(
    "mistake",
    [
        lambda xp: xp.quantile([1.0], 1.5),
        lambda xp: xp.quantile([1.0], np.nan),
        lambda xp: xp.percentile([1.0], [5, -1]),
        lambda xp: xp.quantile([1.0], 0.5, method="cubic"),
        lambda xp: xp.quantile([1j], 0.5),
        lambda xp: xp.median([1.0], 1),
        lambda xp: xp.median([[1.0]], (0, 0)),
    ],
)
def test_a_mistake_raises_what_numpy_raises(mistake):
    with pytest.raises((TypeError, ValueError)) as theirs:
        mistake(np)
    with pytest.raises(theirs.type):
        mistake(wt)
