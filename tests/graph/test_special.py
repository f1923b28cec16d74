"""erf and the activations on the CPU, in every float dtype."""

import math
from decimal import Decimal

import numpy as np
import pytest

import webtensor as wt

ROOT_TWO = Decimal(2).sqrt()


def normal_cdf(x):
    # erfc magnifies the rounding of its argument in the tail, so its slope makes up for that.
    exact = -Decimal(x) / ROOT_TWO
    z = float(exact)
    return math.erfc(z) / 2 - float(exact - Decimal(z)) * math.exp(-z * z) / math.sqrt(math.pi)


def logistic(x):
    return float(1 / (1 + (-Decimal(x)).exp()))


def tanh_gate(x):
    return logistic(2 * math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))


# The function, its definition, and the least x at which that is well conditioned in float64.
CASES = {
    "erf": (wt.erf, math.erf, -37),
    "sigmoid": (wt.nn.sigmoid, logistic, -37),
    "silu": (wt.nn.silu, lambda x: x * logistic(x), -37),
    "gelu": (wt.nn.gelu, lambda x: x * normal_cdf(x), -37),
    "gelu_tanh": (lambda x: wt.nn.gelu(x, approximate="tanh"), lambda x: x * tanh_gate(x), -1),
}


@pytest.fixture(autouse=True)
def on_the_cpu():
    with wt.use("cpu"):
        yield


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize("name", CASES)
def test_results_are_accurate_in_the_dtype_of_the_input(name, dtype):
    function, definition, lowest = CASES[name]
    rng = np.random.default_rng(0)
    small = rng.choice([-1, 1], 300) * 10 ** rng.uniform(-30, 0, 300)
    x = np.concatenate([rng.uniform(lowest, 12, 1000), rng.uniform(-1, 3, 300), small]).astype(
        dtype
    )
    result = function(wt.asarray(x)).numpy()
    assert result.dtype == dtype
    limits = np.finfo(dtype)
    np.testing.assert_allclose(
        result.astype(np.float64),
        [definition(value) for value in x.tolist()],
        rtol=float(limits.eps) * (8 if dtype == "float64" else 1),
        atol=float(limits.smallest_subnormal),
    )


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("name", CASES)
def test_limits_and_signed_zeros(name, dtype):
    largest = np.finfo(dtype).max
    x = np.array([-np.inf, -largest, -0.0, 0.0, largest, np.inf, np.nan], dtype)
    expected = {
        "erf": [-1, -1, -0.0, 0.0, 1, 1, np.nan],
        "sigmoid": [0, 0, 0.5, 0.5, 1, 1, np.nan],
    }.get(name, [-0.0, -0.0, -0.0, 0.0, largest, np.inf, np.nan])
    result = CASES[name][0](wt.asarray(x)).numpy()
    np.testing.assert_array_equal(result, expected)
    np.testing.assert_array_equal(np.signbit(result[:-1]), np.signbit(expected[:-1]))


@pytest.mark.parametrize("shape", [(), (0,), (3, 0), (2, 3)])
@pytest.mark.parametrize("name", CASES)
def test_any_shape_is_kept(name, shape):
    function, definition, _ = CASES[name]
    result = function(wt.asarray(np.full(shape, 0.75))).numpy()
    np.testing.assert_allclose(result, np.full(shape, definition(0.75)), rtol=1e-14, strict=True)


def test_a_large_transposed_array_keeps_its_order():
    x = np.linspace(-3, 3, 150 * 130).reshape(150, 130)
    np.testing.assert_allclose(
        wt.erf(wt.asarray(x).T).numpy(), np.vectorize(math.erf)(x.T), rtol=1e-14
    )


def test_erf_of_integers_is_float32():
    result = wt.erf(wt.asarray([-1, 0, 2])).numpy()
    expected = np.array([math.erf(-1), 0, math.erf(2)], np.float32)
    np.testing.assert_array_equal(result, expected, strict=True)


def test_erf_rejects_complex_numbers():
    with pytest.raises(TypeError):
        wt.erf(wt.asarray(np.array([1j])))


@pytest.mark.parametrize("name", ["gelu", "gelu_tanh"])
def test_float32_gelu_is_accurate_all_along_its_tail(name):
    function, definition, _ = CASES[name]
    x = np.random.default_rng(0).uniform(-16, 7, 4000).astype(np.float32)
    limits = np.finfo(np.float32)
    np.testing.assert_allclose(
        function(wt.asarray(x)).numpy().astype(np.float64),
        [definition(value) for value in x.tolist()],
        rtol=0.6 * float(limits.eps),
        atol=float(limits.smallest_subnormal),
    )


@pytest.mark.parametrize("shape", [(), (0,), (3, 0), (2, 70_000), (700, 500)])
@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_narrow_gelu_takes_any_shape_and_order(shape, dtype):
    x = np.linspace(-4, 4, math.prod(shape)).astype(dtype).reshape(shape)
    result = wt.nn.gelu(wt.asarray(x).T * 2, approximate="tanh").numpy()
    y = x.T.astype(np.float64) * 2
    expected = y / (1 + np.exp(-2 * math.sqrt(2 / math.pi) * (y + 0.044715 * y**3)))
    limits = np.finfo(dtype)
    assert (result.shape, result.dtype) == (y.shape, dtype)
    np.testing.assert_allclose(
        result, expected, float(limits.eps), float(limits.smallest_subnormal)
    )
