import numpy as np
import pytest

import webtensor as wt
from tests.checks import assert_close, assert_equal, normal, whole


def test_ptp_and_the_older_names_of_the_extremes(device):
    x, expected = whole(3, 4, dtype="int32")
    assert_equal(wt.ptp(x), np.ptp(expected))
    assert_equal(wt.ptp(x, 1, keepdims=True), np.ptp(expected, 1, keepdims=True))
    assert_equal(wt.amax(x, 1) - wt.amin(x, 1), np.ptp(expected, 1))


@pytest.mark.parametrize(
    ("axis", "shape"), [(None, (2, 3, 4)), (1, (3,)), ((2, 0), (4, 2)), (0, None)]
)
def test_average(device, axis, shape):
    x, expected = normal(2, 3, 4)
    weights = None if shape is None else np.abs(normal(*shape, seed=1)[0].numpy())
    ours = wt.average(x, axis, weights, returned=True, keepdims=axis == 1)
    theirs = np.average(expected, axis, weights, returned=True, keepdims=axis == 1)
    for result, wanted in zip(ours, theirs, strict=True):
        assert_close(result, wanted)


def test_the_average_of_integers_is_a_float(device):
    assert_close(wt.average([1, 2, 4], weights=[3, 1, 0]), 1.25)


def test_weights_that_cannot_average(device):
    x = wt.ones((2, 3))
    with pytest.raises(TypeError, match="Axis must be specified"):
        wt.average(x, weights=[1, 2, 3])
    with pytest.raises(ValueError, match="consistent with shape"):
        wt.average(x, 0, [1, 2, 3])
    with pytest.raises(ZeroDivisionError):
        wt.average(x, 0, [1, -1])
    with pytest.raises(ZeroDivisionError):
        wt.average(x, 0, x - 1).numpy()


REPEATS = [1, 2, 0, 3, 1, 1, 4]
TRUST = [0.5, 1, 2, 0.25, 1, 3, 1]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"bias": True},
        {"ddof": 2},
        {"rowvar": False},
        {"fweights": REPEATS},
        {"aweights": TRUST},
        {"fweights": REPEATS, "aweights": TRUST, "ddof": 0},
    ],
    ids=str,
)
def test_cov(device, options):
    x, expected = normal(3, 7)
    assert_close(wt.cov(x, **options), np.cov(expected, **options))


def test_cov_and_corrcoef_of_vectors_and_of_two_arrays(device):
    x, e = normal(3, 7)
    for ours, theirs in [(wt.cov, np.cov), (wt.corrcoef, np.corrcoef)]:
        assert_close(ours(x[0]), theirs(e[0]))
        assert_close(ours(x[:2], x[2]), theirs(e[:2], e[2]))
        assert_close(ours(x[:2].T, x[2], rowvar=False), theirs(e[:2].T, e[2], rowvar=False))
    assert abs(wt.corrcoef(x, -3 * x).numpy()).max() <= 1


def test_cov_of_timestamps(device):
    times = 1_700_000_000 + np.array([[0, 1, 5, 7], [3, 1, 4, 1]], np.int64)
    assert_close(wt.cov(times), np.cov(times))


def test_complex_covariance(device):
    z = normal(3, 7)[1] + 1j * normal(3, 7, seed=1)[1]
    for ours, theirs in [(wt.cov, np.cov), (wt.corrcoef, np.corrcoef)]:
        result = ours(z.astype(np.complex64))
        assert result.dtype == np.complex64
        np.testing.assert_allclose(result.numpy(), theirs(z), atol=1e-5)


@pytest.mark.parametrize(
    "options",
    [
        {"ddof": 0.5},
        {"y": np.ones((1, 1, 3))},
        {"fweights": [1, 1.5, 1]},
        {"fweights": [1, -1, 1]},
        {"fweights": [1, 1]},
        {"aweights": [[1, 1, 1]]},
        {"aweights": [1, -1, 1]},
        {"aweights": [0, 0, 0]},
    ],
    ids=str,
)
def test_cov_raises_what_numpy_raises(options):
    errors = (TypeError, ValueError, RuntimeError, ZeroDivisionError)
    with pytest.raises(errors) as theirs:
        np.cov(np.eye(3), **options)
    with pytest.raises(theirs.type):
        wt.cov(np.eye(3), **options)


@pytest.mark.parametrize(
    "function", [lambda v: v.max(), lambda v: v[::-1], lambda v: v[:2, None] * v], ids=range(3)
)
def test_apply_along_axis(device, function):
    x, expected = whole(2, 3, 2)
    assert_equal(wt.apply_along_axis(function, 1, x), np.apply_along_axis(function, 1, expected))
