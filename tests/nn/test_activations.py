"""Softmax and relu. The other activations' values are tested in graph/ and wgsl/."""

import numpy as np
import pytest

import webtensor as wt
from tests.checks import assert_close, assert_equal, normal

pytestmark = pytest.mark.kernels


def log_softmax(a, axis=-1):
    with np.errstate(invalid="ignore"):
        shifted = a - a.max(axis, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis, keepdims=True))


@pytest.mark.parametrize(
    ("shape", "axis"),
    [
        ((1,), -1),
        ((5, 10), -1),
        ((37, 1024), -1),
        ((9, 333), -1),
        ((259, 1028), -1),
        ((1027, 259), 0),
        ((50, 12), 0),
        ((3, 20, 8), 1),
        ((3, 5, 8), (0, 2)),
        ((4, 6), None),
        ((2, 70_000), -1),
    ],
    ids=str,
)
def test_softmax_and_its_logarithm(device, shape, axis):
    x, a = normal(*shape)
    expected = log_softmax(a * 4, axis)
    assert_close(wt.nn.log_softmax(x * 4, axis), expected)
    np.testing.assert_allclose(wt.nn.softmax(x * 4, axis).numpy(), np.exp(expected), rtol=1e-5)


@pytest.mark.parametrize("length", [3, 64])
def test_huge_masked_and_undefined_rows(device, length):
    inf = np.inf
    rows = [[1e30, 1e30, 0], [-1e30, -2e30, -1e30], [-inf, 1, 2], [-inf] * 3, [inf, 0, 0]]
    rows += [[0, np.nan, 1], [-3e38, 3e38, 0], [1000, 1001, 800]]
    a = np.full((len(rows), length), -inf, "float32")
    a[:, -3:] = rows
    with np.errstate(over="ignore"):
        expected = log_softmax(a.astype("float64")).astype("float32")
    np.testing.assert_allclose(wt.nn.softmax(a).numpy(), np.exp(expected), rtol=1e-5)
    np.testing.assert_allclose(wt.nn.log_softmax(a).numpy(), expected, rtol=1e-5)


def test_softmax_of_integers_and_of_nothing(device):
    assert_close(wt.nn.softmax(wt.arange(4)), np.exp(log_softmax(np.arange(4.0))))
    assert wt.nn.softmax(wt.zeros((0, 3))).numpy().shape == (0, 3)
    assert_equal(wt.nn.softmax(wt.asarray(5.0)), np.float32(1))


def test_relu_keeps_nan_and_the_dtype(device):
    assert_equal(wt.nn.relu([-1, 2, np.nan]), np.array([0, 2, np.nan], "float32"))
    assert_equal(wt.nn.relu([-1, 2]), np.array([0, 2], "int64"))


def test_gelu_names_its_forms():
    with pytest.raises(ValueError, match="'none' or 'tanh'"):
        wt.nn.gelu(wt.ones(2), approximate="fast")
