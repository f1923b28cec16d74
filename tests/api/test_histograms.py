import numpy as np
import pytest

import webtensor as wt
from tests.checks import assert_close, assert_equal, normal, whole

nan, inf = np.nan, np.inf


def counted(values, edges):
    """NumPy's counts for these edges, with no rounding on either side."""
    edges = np.asarray(edges).astype(np.float64)
    return np.histogram(np.asarray(values, np.float64), edges)[0].astype(np.int64)


def test_bincount(device):
    x, expected = whole(500, dtype="uint32")
    weights, exact = normal(500)
    expected = expected.astype(np.intp)
    assert_equal(wt.bincount(x), np.bincount(expected).astype(np.int64))
    assert_close(wt.bincount(x, weights, 8), np.bincount(expected, exact, 8))
    assert_equal(wt.bincount([], minlength=2), np.zeros(2, np.int64))
    assert_equal(wt.bincount([], []), np.zeros(0, np.float32))


def test_many_weights_in_one_bin_keep_their_digits(device):
    n = 200_000
    sums = wt.bincount(wt.zeros(n, wt.int64), wt.full(n, 0.1))
    assert_close(sums, [n * 0.1])


@pytest.mark.parametrize(
    "options", [{}, {"bins": 1}, {"bins": 7, "range": (-1, 0.7)}, {"bins": 33}], ids=str
)
def test_equal_bins_are_numpys(device, options):
    x, _ = normal(20, 30)
    counts, edges = wt.histogram(x, **options)
    expected, expected_edges = np.histogram(x.numpy(), **options)
    assert_equal(edges, expected_edges)
    assert_equal(counts, expected.astype(np.int64))
    assert_equal(wt.histogram_bin_edges(x, **options), expected_edges)


@pytest.mark.parametrize(
    "bins", [10, np.linspace(-0.3, 0.7, 11), [-0.3, 0, 0, 0.1, 0.7]], ids=range(3)
)
def test_values_on_and_beside_the_edges(device, bins):
    near = np.linspace(-0.3, 0.7, 11).astype(np.float32)
    near[3] = 0
    away = np.delete(near, 3)  # The neighbours of zero are subnormal.
    x = np.concatenate(
        [near, np.nextafter(away, 1), np.nextafter(away, -1), np.float32([-0.0, nan, inf, -inf])]
    )
    counts, edges = wt.histogram(x, bins, (-0.3, 0.7))
    assert_equal(counts, counted(x, edges))


def test_infinite_edges(device):
    x = np.float32([-inf, -1, 0, 1, inf, nan])
    assert_equal(wt.histogram(x, [-inf, 0, inf])[0], [2, 3])


@pytest.mark.parametrize(
    "bins", [7, [-inf, -2.5, 0, 3, 1e30], np.arange(-200, 400, 100)], ids=range(3)
)
@pytest.mark.parametrize("dtype", ["int64", "uint8"])
def test_integer_data(device, dtype, bins):
    x, expected = whole(200, dtype=dtype)
    counts, edges = wt.histogram(x, bins)
    assert_equal(counts, counted(expected, edges))
    assert int(counts.sum()) == 200


def test_timestamps_get_edges_that_tell_them_apart(device):
    times = 1_700_000_000 + np.arange(0, 100, 3, dtype=np.int64)
    counts, edges = wt.histogram(times)
    assert_equal(edges, np.histogram_bin_edges(times))
    assert_equal(counts, counted(times, edges))
    assert int(wt.histogram(np.array([1, 2**62 + 1], np.int64))[0].sum()) == 2


@pytest.mark.parametrize(
    "rule", ["auto", "doane", "fd", "rice", "scott", "sqrt", "stone", "sturges"]
)
@pytest.mark.filterwarnings("ignore:The number of bins estimated")
def test_named_rules(device, rule):
    if rule == "auto" and np.lib.NumpyVersion(np.__version__) < "2.3.0":
        pytest.skip("NumPy changed this rule in 2.3")
    skewed = np.exp(normal(1000)[0].numpy() / 2)
    for limits in (None, (0.5, 2.0)):
        expected = np.histogram_bin_edges(skewed, rule, limits)
        assert_equal(wt.histogram_bin_edges(skewed, rule, limits), expected)
    dice = np.round(skewed * 3).astype(np.int32)
    assert_close(wt.histogram_bin_edges(dice, rule), np.histogram_bin_edges(dice, rule))


@pytest.mark.parametrize("density", [False, True])
def test_weights_and_density(device, density):
    (x, values), (w, weights) = normal(300), normal(300, seed=1)
    bins = [-2, -0.5, 0, 3]
    result = wt.histogram(x, bins, density=density, weights=w * w)[0]
    assert_close(result, np.histogram(values, bins, density=density, weights=weights**2)[0])


@pytest.mark.parametrize("dtype", ["int64", "int8", "complex64"])
def test_weights_keep_their_dtype(device, dtype):
    (x, values), (w, weights) = normal(40), whole(40, dtype=dtype)
    assert_equal(wt.histogram(x, 3, weights=w)[0], np.histogram(values, 3, weights=weights)[0])


@pytest.mark.parametrize("values", [[], [2.0, 2.0], 5.0], ids=str)
def test_data_with_no_spread(device, values):
    for bins in (4, "auto"):
        counts, edges = wt.histogram(values, bins)
        expected, expected_edges = np.histogram(values, bins)
        assert_equal(counts, expected.astype(np.int64))
        assert_close(edges, expected_edges)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"bins": [3, [-1, 0, 2]]},
        {"bins": [-1, 0, 0.5, 2], "density": True},
        {"bins": 4, "range": [(-1, 1), None]},
    ],
    ids=str,
)
def test_histogram2d(device, options):
    (x, first), (y, second) = normal(300), normal(300, seed=1)
    ours, theirs = wt.histogram2d(x, y, **options), np.histogram2d(first, second, **options)
    assert_close(ours[0], theirs[0])
    for edges, expected in zip(ours[1:], theirs[1:], strict=True):
        np.testing.assert_allclose(edges.numpy(), expected, atol=1e-6)


def test_histogramdd(device):
    (x, points), (w, weights) = normal(300, 3), normal(300)
    counts, edges = wt.histogramdd(x, (2, 3, 4), weights=w)
    assert_close(counts, np.histogramdd(points, [e.numpy() for e in edges], weights=weights)[0])
    assert_close(wt.histogramdd(x[:, 0], 3)[0], np.histogramdd(points[:, 0], 3)[0])


def test_only_the_range_is_read_back(gpu):
    x = normal(5000)[0] * 2
    with wt.profile() as profile:
        wt.synchronize(wt.histogram(x, 50))
    assert sum(t.nbytes for t in profile.transfers if t.direction == "download") <= 16


@pytest.mark.parametrize(
    "mistake",
    [
        lambda xp: xp.bincount([-1]),
        lambda xp: xp.bincount(xp.asarray([0.5])),
        lambda xp: xp.bincount([[1]]),
        lambda xp: xp.bincount([1], [1, 2]),
        lambda xp: xp.bincount([1], minlength=-1),
        lambda xp: xp.histogram([1.0], 0),
        lambda xp: xp.histogram([1.0], 2.5),
        lambda xp: xp.histogram([1.0], [2, 1]),
        lambda xp: xp.histogram([1.0], [[1, 2]]),
        lambda xp: xp.histogram([1.0], "best"),
        lambda xp: xp.histogram([1.0], "auto", weights=[1]),
        lambda xp: xp.histogram([1.0], weights=[1, 2]),
        lambda xp: xp.histogram([1.0], range=(2, 1)),
        lambda xp: xp.histogram([1.0], range=(0, inf)),
        lambda xp: xp.histogram([1.0, nan]),
        lambda xp: xp.histogram(np.float32([1, 1.0000001]), 100),
        lambda xp: xp.histogram2d([1.0], [1.0, 2.0]),
        lambda xp: xp.histogramdd(np.ones((2, 3)), [2, 2]),
    ],
)
def test_a_mistake_raises_what_numpy_raises(mistake):
    with pytest.raises((TypeError, ValueError)) as theirs:
        mistake(np)
    with pytest.raises(theirs.type):
        mistake(wt)
