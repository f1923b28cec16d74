"""The maths library's accuracy on the GPU, against float64, over all of float32's normal range."""

import math

import numpy as np
import pytest

import webtensor as wt

pytestmark = [
    pytest.mark.kernels,
    pytest.mark.filterwarnings("ignore:.* encountered in :RuntimeWarning"),
]

TINY = float(np.finfo(np.float32).tiny)
LARGEST = float(np.finfo(np.float32).max)
COUNT = 8000

#: 4 ULP is at most 4.8e-7, so this is the promise of "4 ULP or 1e-6 relative".
TOLERANCE = 1e-6

ONE_OPERAND = (
    "cbrt exp exp2 expm1 log log2 log10 log1p "
    "sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh"
)


def both_signs(*values):
    positive = np.concatenate(values).astype(np.float32)
    return np.concatenate([positive, -positive])


def edge_cases():
    near_one = [1 - 2**-24, 1, 1 + 2**-23]
    near_overflow = [87.3, 88.72, 88.73, 89.41, 89.42, 127.99, 128, 2**127, LARGEST]
    return both_signs(
        [0, TINY, 1e-30, 0.5, 2, 2.5, 3, 2**24 - 1, np.inf, np.nan], near_one, near_overflow
    )


def samples(seed=0):
    """Edge cases, every binade, and more where the functions bend or cross zero."""
    rng = np.random.default_rng(seed)
    spread = both_signs(
        2 ** rng.uniform(-126, 128, COUNT),
        2 ** rng.uniform(-14, 8, COUNT),
        rng.uniform(0, 2, COUNT),
        1 + rng.uniform(-1, 1, COUNT) * 2 ** rng.uniform(-24, 0, COUNT),
    )
    return np.concatenate([edge_cases(), rng.permutation(spread)])


def pairs():
    edges = edge_cases()
    x = np.concatenate([np.repeat(edges, edges.size), samples(1)])
    y = np.concatenate([np.tile(edges, edges.size), samples(2)])
    return x, y


def assert_accurate(function, reference, *arrays, absolute=0.0):
    """Within the tolerance, with exactly NumPy's infinities, NaNs and signs of zero."""
    actual = function(*map(wt.asarray, arrays)).numpy()
    assert actual.dtype == np.float32
    exact = reference(*(array.astype(np.float64) for array in arrays))
    rounded = exact.astype(np.float32)
    expected = np.where(np.isinf(rounded), rounded, exact)
    flushed = (np.abs(exact) < TINY) & (np.abs(actual) <= TINY)
    np.testing.assert_allclose(actual[~flushed], expected[~flushed], TOLERANCE, absolute)
    np.testing.assert_array_equal(actual[exact == 0], 0)
    np.testing.assert_array_equal(np.signbit(actual[flushed]), np.signbit(exact[flushed]))


def logistic(x):
    return 1 / (1 + np.exp(-x))


def acosh(x):
    """Pyodide's C library returns numbers for some x below -1."""
    return np.where(x < 1, np.nan, np.acosh(x))


def gated(gate):
    return lambda x: np.where(x == -np.inf, -0.0, x * gate(x))


@pytest.mark.parametrize("name", ONE_OPERAND.split())
def test_functions_of_one_operand(gpu, name):
    assert_accurate(getattr(wt, name), acosh if name == "acosh" else getattr(np, name), samples())


@pytest.mark.parametrize("name", ["pow", "atan2", "hypot"])
def test_functions_of_two_operands(gpu, name):
    assert_accurate(getattr(wt, name), getattr(np, name), *pairs())


@pytest.mark.parametrize("name", ["sin", "cos", "tan"])
def test_angles_next_to_multiples_of_a_right_angle(gpu, name):
    multiples = np.concatenate([np.arange(1, 5000), 2.0 ** np.arange(12, 126)]) * (np.pi / 2)
    # Of all float32, this is the closest to such a multiple.
    closest = [16367173 * 2.0**72]
    assert_accurate(getattr(wt, name), getattr(np, name), both_signs(multiples, closest))


def test_powers_up_to_overflow_and_down_to_underflow(gpu):
    x = np.abs(samples())
    x = x[np.isfinite(x) & (x != 0) & (x != 1)]
    y = np.random.default_rng(3).uniform(-125, 127, x.size) / np.log2(x)
    assert_accurate(wt.pow, np.pow, x, y.astype(np.float32))


def test_whole_powers_that_fit_are_exact(gpu):
    cases = [(b, n, b**n) for b in range(-300, 301) for n in range(25) if abs(b**n) <= 2**24]
    cases += [(b * b, 0.5, b) for b in range(1, 2000)]
    cases += [(2, n, 2.0**n) for n in range(-126, 128)]
    cases += [(10, n, 10**n) for n in range(11)]
    x, y, expected = np.array(cases, np.float32).T.copy()
    np.testing.assert_array_equal(wt.pow(wt.asarray(x), wt.asarray(y)).numpy(), expected)


def test_powers_of_the_base_are_exact(gpu):
    n = np.arange(-126, 128, dtype=np.float32)
    powers = (2.0 ** n.astype(np.float64)).astype(np.float32)
    np.testing.assert_array_equal(wt.exp2(wt.asarray(n)).numpy(), powers)
    np.testing.assert_array_equal(wt.log2(wt.asarray(powers)).numpy(), n)
    tens = np.array([10.0**k for k in range(-37, 39)], np.float32)
    np.testing.assert_array_equal(wt.log10(wt.asarray(tens)).numpy(), np.arange(-37, 39))


def test_roots_of_cubes_are_exact(gpu):
    roots = np.arange(-256, 257, dtype=np.float32)
    np.testing.assert_array_equal(wt.cbrt(roots * roots * roots).numpy(), roots)


@pytest.mark.parametrize("name", ["logaddexp", "logaddexp2"])
def test_logaddexp(gpu, name):
    function, reference = getattr(wt, name), getattr(np, name)
    x, y = pairs()
    # The result crosses zero when the larger operand is a little below it.
    cancels = (np.maximum(x, y) > -2) & (np.maximum(x, y) < 1e-30)
    assert_accurate(function, reference, x[~cancels], y[~cancels])
    result = function(wt.asarray(x[cancels]), wt.asarray(y[cancels])).numpy()
    expected = reference(x[cancels], y[cancels], dtype=np.float64)
    np.testing.assert_allclose(result, expected, rtol=0, atol=2e-7)


def test_erf(gpu):
    assert_accurate(wt.erf, np.vectorize(math.erf), samples())


def test_sigmoid_and_silu(gpu):
    x = np.concatenate([samples(), np.linspace(-105, -80, 1000, dtype=np.float32)])
    assert_accurate(wt.nn.sigmoid, logistic, x)
    assert_accurate(wt.nn.silu, gated(logistic), x)


def test_gelu_keeps_its_relative_accuracy_in_the_tail(gpu):
    x = np.concatenate([samples(), np.linspace(-15, -2, 4000, dtype=np.float32)])
    erfc = np.vectorize(math.erfc)
    assert_accurate(wt.nn.gelu, gated(lambda v: erfc(-v / math.sqrt(2)) / 2), x)


def test_the_tanh_form_of_gelu(gpu):
    def function(x):
        return wt.nn.gelu(x, approximate="tanh")

    reference = gated(lambda v: logistic(2 * math.sqrt(2 / math.pi) * (v + 0.044715 * v**3)))
    x = samples()
    tail = x < -2
    assert_accurate(function, reference, x[~tail])
    result = function(wt.asarray(x[tail])).numpy()
    np.testing.assert_allclose(result, reference(x[tail].astype(np.float64)), rtol=0, atol=5e-8)
