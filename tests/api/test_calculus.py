import tracemalloc

import numpy as np
import pytest

import webtensor as wt
from tests.checks import assert_close, assert_equal, normal, whole

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

nan, inf = np.nan, np.inf
UNEVEN = [0, 0.5, 2, 2.25, 4]


@pytest.mark.parametrize(
    "options",
    [{}, {"n": 2, "axis": 0}, {"n": 9}, {"prepend": 0}, {"append": [[1], [2], [3]], "prepend": 7}],
    ids=str,
)
def test_diff(device, options):
    x, expected = whole(3, 5, dtype="int64")
    assert_equal(wt.diff(x, **options), np.diff(expected, **options))


def test_diff_keeps_the_dtype(device):
    for dtype in ("bool", "uint8"):
        x, expected = whole(9, dtype=dtype)
        assert_equal(wt.diff(x), np.diff(expected))
    assert wt.diff(x, 0) is x
    totals = np.array([2**40, 2**40 - 1], np.uint64)
    assert_equal(wt.diff(totals, prepend=0), np.array([2**40, -1], np.int64))


def test_ediff1d(device):
    x, expected = whole(2, 3)
    assert_equal(wt.ediff1d(x), np.ediff1d(expected))
    assert_equal(wt.ediff1d(x, [7, 8], -1), np.ediff1d(expected, [7, 8], -1))
    assert_equal(wt.ediff1d(x[:0], to_begin=1), np.ediff1d(expected[:0], to_begin=1))


@pytest.mark.parametrize("edge_order", [1, 2])
@pytest.mark.parametrize("spacing", [(), (0.5,), (2, UNEVEN)], ids=str)
def test_gradient(device, spacing, edge_order):
    x, expected = normal(3, 5)
    ours = wt.gradient(x, *spacing, edge_order=edge_order)
    theirs = np.gradient(expected, *spacing, edge_order=edge_order)
    for result, wanted in zip(ours, theirs, strict=True):
        assert_close(result, wanted)


def test_gradient_loses_nothing_to_large_coordinates_or_integers(device):
    times = 1_700_000_000 + np.array([0, 1, 3, 4, 9], np.int64)
    counter = 2**40 + np.array([5, 3, 8, 8, 1], np.int64)
    expected = np.gradient(counter - 2**40, times)
    assert_close(wt.gradient(counter, wt.asarray(times)), expected)
    assert_close(wt.gradient(counter, times.astype(float)), expected)


def test_gradient_on_even_coordinates_steps_over_a_nan(device):
    y = [1, 2, nan, 8, 16]
    assert_close(wt.gradient(y, [0, 2, 4, 6, 8]), np.gradient(y, [0, 2, 4, 6, 8]))


@pytest.mark.parametrize(
    "options",
    [{}, {"dx": 0.25, "axis": 0}, {"x": UNEVEN}, {"x": [[0], [1], [5]], "axis": 0}],
    ids=str,
)
def test_trapezoid(device, options):
    y, expected = normal(3, 5)
    assert_close(wt.trapezoid(y, **options), np.trapezoid(expected, **options))


@pytest.mark.parametrize("options", [{}, {"left": -7, "right": nan}, {"period": -3}], ids=str)
def test_interp(device, options):
    x = [[-1, 0, 0.125, 0.5], [1.5, 2.125, 4, 5.75]]
    fp = [3, -1, 2, 8, 5]
    assert_close(wt.interp(x, UNEVEN, fp, **options), np.interp(x, UNEVEN, fp, **options))


@pytest.mark.parametrize(
    ("xp", "fp"),
    [
        ([0, 1, 1, 2], [0, 1, 5, 6]),
        ([0, 1, 2, 3], [inf, inf, 1, nan]),
        ([-inf, 1, 2, inf], [1, 2, 3, 4]),
        ([1], [7]),
    ],
    ids=["jump", "infinite values", "infinite points", "one point"],
)
def test_interp_at_awkward_points(device, xp, fp):
    x = [-inf, -1, 0, 0.5, 1, 1.5, 2, 2.5, 3, inf, nan]
    assert_close(wt.interp(x, xp, fp), np.interp(x, xp, fp))


def test_interp_between_timestamps(device):
    times = 1_700_000_000 + np.array([0, 10, 30], np.int64)
    assert_close(wt.interp(times[:2] + 5, times, [0.0, 1, 2]), [0.5, 1.25])


def test_interp_of_a_python_float_in_float64():
    with wt.use("cpu"):
        assert wt.interp(0.1, np.array([0.0, 1]), [0, 0.3]).item() == np.interp(
            0.1, [0, 1], [0, 0.3]
        )


@pytest.mark.parametrize("mode", ["full", "same", "valid"])
@pytest.mark.parametrize("lengths", [(9, 4), (4, 9), (3, 8), (4, 4), (5, 1), (1, 1)], ids=str)
def test_convolve_and_correlate(device, lengths, mode):
    (a, first), (v, second) = whole(lengths[0]), whole(lengths[1], seed=1)
    assert_equal(wt.convolve(a, v, mode), np.convolve(first, second, mode))
    assert_equal(wt.correlate(a, v, mode), np.correlate(first, second, mode))


@pytest.mark.parametrize("dtype", ["bool", "int8", "int64", "float16", "complex64"])
def test_correlate_keeps_the_dtype(device, dtype):
    scale = 1 + 2j if dtype == "complex64" else 9
    a, v = ((whole(n)[1] * scale).astype(dtype) for n in (4, 7))
    assert_equal(wt.correlate(a, v, "full"), np.correlate(a, v, "full"))


def test_an_infinite_tap_spoils_only_the_results_that_it_reaches(device):
    a, v = np.float32([1, 2, 3, 4]), np.float32([inf, 1, 2])
    assert_equal(wt.convolve(a, v), np.convolve(a, v))


def test_convolve_stores_no_products(device):
    (a, first), (v, second) = normal(20_000), normal(500)
    wt.convolve(a, v).numpy()
    products = a.size * v.size * 4
    tracemalloc.start()
    with wt.profile() as profile:
        result = wt.convolve(a, v)
        wt.synchronize(result)
    host_peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert host_peak < products / 10
    assert all(np.prod(each.shape) * 4 < products / 10 for each in profile.dispatches)
    assert_close(result, np.convolve(first, second))


def test_polyval(device):
    x, expected = normal(2, 3)
    assert_close(wt.polyval([2, -1, 0.5], x), np.polyval([2, -1, 0.5], expected))
    assert_equal(wt.polyval([3, 0, 1], 5), np.int64(76))
    assert_equal(wt.polyval([], x), np.zeros((2, 3), np.float32))


def test_unwrap_does_not_drift(device):
    wrapped = (np.arange(20_000) * 2.5 % (2 * np.pi)).astype(np.float32)
    assert_close(wt.unwrap(wrapped), np.unwrap(wrapped.astype(float)), 2e-7)


@pytest.mark.parametrize(
    "options", [{"period": 4}, {"period": 5}, {"period": 4, "discont": 3.5}], ids=str
)
def test_unwrap_of_integers_and_of_half_periods(device, options):
    p = np.array([[0, 2, 0, 3, 9, 3, 1, -2], [1, 2, -1, 0, 4, 4, 11, 5]], np.int64)
    assert_equal(wt.unwrap(p, **options), np.unwrap(p, **options))
    assert_close(
        wt.unwrap(p.T.astype(np.float32), axis=0, **options), np.unwrap(p * 1.0, **options).T
    )


@pytest.mark.parametrize(
    "mistake",
    [
        lambda xp: xp.diff(3),
        lambda xp: xp.diff([1, 2], -1),
        lambda xp: xp.diff([1, 2], axis=1),
        lambda xp: xp.ediff1d([1, 2], to_end=0.5),
        lambda xp: xp.gradient([1]),
        lambda xp: xp.gradient([1, 2], edge_order=2),
        lambda xp: xp.gradient([1, 2, 3, 4, 5], edge_order=3),
        lambda xp: xp.gradient([1, 2], 1, 1),
        lambda xp: xp.gradient([1, 2], [1, 2, 3]),
        lambda xp: xp.interp(1, [], []),
        lambda xp: xp.interp(1, [1, 2], [1]),
        lambda xp: xp.interp(1, [[1, 2]], [[1, 2]]),
        lambda xp: xp.interp(1, [1, 2], [1, 2], period=0),
        lambda xp: xp.convolve([], [1]),
        lambda xp: xp.convolve([[1]], [1]),
        lambda xp: xp.correlate([1], [1], "wrap"),
    ],
)
def test_a_mistake_raises_what_numpy_raises(mistake):
    with pytest.raises((TypeError, ValueError)) as theirs:
        mistake(np)
    with pytest.raises(theirs.type):
        mistake(wt)
