"""Comparing results with NumPy's, and seeded inputs."""

import numpy as np

import webtensor as wt


def assert_equal(result, expected):
    """The same shape and values. If NumPy computed the expected value, the same dtype too."""
    assert isinstance(result, wt.Array)
    actual = result.numpy()
    assert (actual.shape, actual.dtype) == (result.shape, result.dtype)
    assert actual.shape == np.shape(expected)
    if isinstance(expected, np.ndarray | np.generic):
        assert actual.dtype == expected.dtype
    np.testing.assert_array_equal(actual, expected)


def assert_close(result, expected, tolerance=1e-5):
    """A float32 result against float64, within a fraction of each value and of a typical one."""
    expected = np.asarray(expected, np.float64)
    assert (result.shape, result.dtype) == (expected.shape, np.float32)
    finite = expected[np.isfinite(expected)]
    typical = np.sqrt(np.mean(finite**2)) if finite.size else 0
    np.testing.assert_allclose(result.numpy(), expected, rtol=tolerance, atol=tolerance * typical)


def normal(*shape, seed=0):
    """An array on the default device, and the same values in float64."""
    values = np.random.default_rng([seed, *shape]).standard_normal(shape, np.float32)
    return wt.asarray(values), values.astype(np.float64)


def whole(*shape, dtype="float32", seed=0):
    """An array of small whole numbers, whose sums and products are exact, and NumPy's twin."""
    lowest = 0 if np.dtype(dtype).kind in "ub" else -4
    values = np.random.default_rng([seed, *shape]).integers(lowest, 5, shape).astype(dtype)
    return wt.asarray(values), values


def assert_like_numpy(expression):
    """Evaluates with `xp` as each library, for a float32 `x` and an int32 `i` of shape (4, 5)."""
    (x, a), (i, b) = whole(4, 5), whole(4, 5, dtype="int32", seed=1)
    ours = eval(expression, {"xp": wt, "x": x, "i": i})
    theirs = eval(expression, {"xp": np, "x": a, "i": b})
    pairs = zip(ours, theirs, strict=True) if isinstance(theirs, tuple) else [(ours, theirs)]
    for result, expected in pairs:
        assert (result.shape, result.dtype.kind) == (expected.shape, expected.dtype.kind)
        np.testing.assert_allclose(result.numpy(), expected, rtol=1e-6)
