"""The elementwise functions that have one right answer give NumPy's, bit for bit."""

import numpy as np
import pytest

import webtensor as wt

pytestmark = [
    pytest.mark.kernels,
    pytest.mark.filterwarnings("ignore:.* encountered in :RuntimeWarning"),
]

INTEGERS = ["int32", "uint32", "int64", "uint64"]
DTYPES = ["float32", *INTEGERS, "bool"]
TINY = np.finfo(np.float32).tiny
COUNT = 4000


def edge_cases(dtype):
    if dtype == "bool":
        return np.array([False, True])
    if dtype == "float32":
        small = [0, TINY, 1e-30, 0.1, 0.49999997, 0.5, 1, 1 + 2**-23, 1.5, 2, 2.5, 3, 7, 10]
        large = [2**22 + 0.5, 2**23 + 1, 2**24, 2**31, 2**32, 2**63, 1e30, 2**127, 3.4028235e38]
        values = np.array([*small, *large, np.inf, np.nan], dtype)
        return np.concatenate([values, -values])
    near_powers = [2**k + d for k in (0, 2, 5, 6, 16, 24, 31, 32, 33, 63) for d in (-1, 0, 1)]
    # Converting these to float32 in two roundings gives the wrong neighbour.
    near_ties = [2**31 + 129, 2**31 + 383, 2**62 + 2**38 + 1, 2**63 + 2**39 + 1, 2**63 + 2**39]
    values = [sign * value % 2**64 for value in near_powers + near_ties for sign in (1, -1)]
    return np.array(values, np.uint64).astype(dtype)


def random_values(dtype, rng):
    """Values of every magnitude and both signs."""
    if dtype == "bool":
        return rng.random(COUNT) < 0.5
    sign = rng.choice([-1, 1], COUNT)
    if dtype == "float32":
        exponent = rng.uniform(-126, 127.9, COUNT) * rng.choice([1, 0.1], COUNT)
        return (sign * 2.0**exponent).astype(dtype)
    width = np.dtype(dtype).itemsize * 8
    bits = rng.integers(0, 2**width, COUNT, np.uint64) >> rng.integers(0, width, COUNT, np.uint64)
    return (bits * sign.astype(np.uint64)).astype(dtype)


def operands(dtype):
    """Every pair of edge cases, then random pairs."""
    rng = np.random.default_rng(0)
    edges = edge_cases(dtype)
    x = np.concatenate([np.repeat(edges, edges.size), random_values(dtype, rng)])
    y = np.concatenate([np.tile(edges, edges.size), random_values(dtype, rng)])
    return x, y


def assert_identical(result, expected, label):
    """Equal, down to the sign of zero, except that a subnormal may have been flushed."""
    actual = result.numpy()
    assert actual.dtype == expected.dtype, label
    if expected.dtype.kind == "f":
        flushed = (np.abs(expected) < TINY) & (actual == 0)
        expected = np.where(flushed, np.copysign(0, expected), expected)
        signed = ~np.isnan(expected)
        np.testing.assert_array_equal(
            np.signbit(actual[signed]), np.signbit(expected[signed]), f"sign of {label}"
        )
    np.testing.assert_array_equal(actual, expected, label)


def check(names, *arrays):
    """Evaluates the named functions together, which takes few kernels."""
    inputs = [wt.asarray(array) for array in arrays]
    results = {name: getattr(wt, name)(*inputs) for name in names.split()}
    wt.eval(*results.values())
    for name, result in results.items():
        assert_identical(result, getattr(np, name)(*arrays), name)


@pytest.mark.parametrize("dtype", DTYPES)
def test_arithmetic(device, dtype):
    check("add multiply" if dtype == "bool" else "add subtract multiply", *operands(dtype))


@pytest.mark.parametrize("dtype", DTYPES)
def test_maximum_and_minimum(device, dtype):
    x, y = operands(dtype)
    # Which of two zeros NumPy returns depends on the processor.
    keep = (x != 0) | (y != 0) | (dtype != "float32")
    check("maximum minimum fmax fmin", x[keep], y[keep])


@pytest.mark.parametrize("dtype", ["float32", *INTEGERS])
def test_floor_division_and_remainders(device, dtype):
    check("floor_divide remainder fmod", *operands(dtype))


@pytest.mark.parametrize("dtype", ["int64", "uint64"])
def test_64_bit_division_next_to_exact_multiples(device, dtype):
    rng = np.random.default_rng(1)
    y = random_values(dtype, rng)
    multiple = rng.integers(0, 2**63, COUNT, dtype) // np.where(y == 0, 1, y) * y
    x = np.concatenate([multiple - 1, multiple, multiple + 1])
    check("floor_divide remainder fmod", x, np.tile(y, 3))


def test_division_and_square_roots_are_correctly_rounded(device):
    x, y = operands("float32")
    check("divide copysign", x, y)
    check("sqrt reciprocal", np.concatenate([x, np.arange(4096, dtype=np.float32) ** 2]))


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integer_powers_wrap_around(device, dtype):
    x, y = operands(dtype)
    check("pow", x, y & np.iinfo(dtype).max)


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integer_reciprocals(device, dtype):
    x = edge_cases(dtype)
    check("reciprocal", x[x != 0])


@pytest.mark.parametrize("dtype", ["float32", *INTEGERS])
def test_signs_and_squares(device, dtype):
    check("negative positive abs sign square", operands(dtype)[0])


def test_the_absolute_value_of_a_bool_is_itself(device):
    check("abs", edge_cases("bool"))


@pytest.mark.parametrize("dtype", DTYPES)
def test_comparisons(device, dtype):
    check("equal not_equal less less_equal greater greater_equal", *operands(dtype))


@pytest.mark.parametrize("dtype", ["float32", "int64", "bool"])
def test_logic(device, dtype):
    x, y = operands(dtype)
    check("logical_and logical_or logical_xor", x, y)
    check("logical_not", x)


@pytest.mark.parametrize("dtype", [*INTEGERS, "bool"])
def test_bitwise_operations(device, dtype):
    x, y = operands(dtype)
    check("bitwise_and bitwise_or bitwise_xor", x, y)
    check("bitwise_invert", x)


@pytest.mark.parametrize("dtype", INTEGERS)
def test_shifts_by_any_count(device, dtype):
    x, y = operands(dtype)
    y[-COUNT:] = np.arange(COUNT) % 70
    # Pyodide's NumPy reads only the low 32 bits of a count, so it is asked with the width instead.
    bounded = np.where((y >= 0) & (y < 70), y, 64).astype(dtype)
    counts = bounded if device in ("cpu", "auto") else y
    for name in ("bitwise_left_shift", "bitwise_right_shift"):
        assert_identical(getattr(wt, name)(x, counts), getattr(np, name)(x, bounded), name)


@pytest.mark.parametrize("dtype", DTYPES)
def test_rounding_and_classification(device, dtype):
    check("floor ceil trunc isnan isinf isfinite", operands(dtype)[0])


def test_halves_round_to_even(device):
    halves = np.arange(-20, 20, dtype=np.float32) / 2
    check("round rint fix fabs signbit", np.concatenate([operands("float32")[0], halves]))


@pytest.mark.parametrize("dtype", INTEGERS)
def test_common_divisors_and_multiples(device, dtype):
    x, y = operands(dtype)
    # Neighbouring Fibonacci numbers take Euclid's algorithm longest.
    slowest = [1, 2]
    while sum(slowest[-2:]) <= np.iinfo(dtype).max:
        slowest.append(sum(slowest[-2:]))
    x[-1000:], y[-1000:] = slowest[-2:]
    check("gcd lcm", x, y)


def test_steps_and_angle_units(device):
    x, y = operands("float32")
    check("heaviside", x, y)
    check("deg2rad rad2deg radians degrees", x)


def test_neighbours(device):
    x, y = operands("float32")
    x[-3:], y[-3:] = [1e-45, -1e-45, 1e-40], [-1, 0, 2e-40]
    expected = np.nextafter(x, y)
    assert_identical(wt.nextafter(x, y), expected, "nextafter")
    np.testing.assert_array_equal(wt.nextafter(x, y).numpy(), expected, "subnormals")


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_the_neighbours_of_every_16_bit_float(device, dtype):
    bits = np.arange(2**15, dtype=np.uint32)
    every = bits.astype("uint16").view("float16") if dtype == "float16" else (bits << 16).view("f4")
    ascending = every[~np.isnan(every)]
    line = np.concatenate([-ascending[:0:-1], ascending])
    x = wt.asarray(np.concatenate([line[:-1], line[1:], line, [np.nan, 1]]), dtype)
    infinities = np.full(line.size - 1, np.inf)
    y = wt.asarray(np.concatenate([infinities, -infinities, line, [1, np.nan]]), dtype)
    result = wt.nextafter(x, y)
    assert result.dtype == dtype
    expected = np.concatenate([line[1:], line[:-1], line, [np.nan, np.nan]])
    np.testing.assert_array_equal(result.numpy(), expected)


def test_splitting_a_float(device):
    x = np.concatenate([operands("float32")[0], np.array([1e-45, -3e-40], np.float32)])
    expected = [*np.modf(x), *np.frexp(x)]
    expected[-1][~np.isfinite(x)] = 0  # Pyodide's NumPy leaves these exponents uninitialised.
    for i, result in enumerate([*wt.modf(x), *wt.frexp(x)]):
        assert_identical(result, expected[i], f"part {i}")


def test_scaling_by_any_power_of_two(device):
    x = operands("float32")[0]
    n = np.random.default_rng(3).integers(-300, 300, x.size, np.int32)
    x[-3:], n[-3:] = [1e-45, 1, 1], [270, 2**31 - 1, -(2**31)]
    check("ldexp", x, n)


@pytest.mark.parametrize("signed", ["int8", "int64"])
def test_signed_integers_compare_exactly_with_uint64(device, signed):
    x, y = operands("int64")[0].astype(signed), operands("uint64")[1]
    for arrays in ((x, y), (y, x)):
        check("equal not_equal less less_equal greater greater_equal", *arrays)


@pytest.mark.parametrize("source", DTYPES)
def test_conversions(device, source):
    x = operands(source)[0]
    inputs = dict.fromkeys(DTYPES, x)
    if source == "float32":
        # NumPy leaves a float that does not fit in the integer undefined.
        whole = np.trunc(x.astype(np.float64))
        for target in INTEGERS:
            limits = np.iinfo(target)
            fits = (whole >= float(limits.min)) & (whole < float(limits.max + 1))
            inputs[target] = np.where(fits, x, 0)
    results = {target: wt.asarray(array).astype(target) for target, array in inputs.items()}
    wt.eval(*results.values())
    for target, result in results.items():
        assert_identical(result, inputs[target].astype(target), target)


IDENTITIES = {
    "x - x": lambda x, y: x - x,
    "x + -x": lambda x, y: x + -x,
    "x / x": lambda x, y: x / x,
    "x != x": lambda x, y: x != x,
    "(x + y) - y": lambda x, y: (x + y) - y,
    "(x + y) - (x + y)": lambda x, y: (total := x + y) - total,
    "x - (x - y)": lambda x, y: x - (x - y),
    "x * 0": lambda x, y: x * 0,
    "x + 0": lambda x, y: x + 0,
    "x * (y > 0)": lambda x, y: x * (y > 0),
    "~(x < y)": lambda x, y: ~(x < y),
}


def test_fusion_applies_no_identity_that_floats_lack(device):
    x, y = operands("float32")
    # Differences of the smallest values are subnormal, and those would be operands here.
    x, y = (np.where(np.abs(v) < 1e-25, v * 0, v) for v in (x, y))
    a, b = wt.asarray(x), wt.asarray(y)
    results = {label: formula(a, b) for label, formula in IDENTITIES.items()}
    wt.eval(*results.values())
    for label, result in results.items():
        assert_identical(result, IDENTITIES[label](x, y), label)


def test_a_product_is_rounded_before_it_is_added(device):
    x, y = np.random.default_rng(2).normal(size=(2, COUNT)).astype(np.float32)
    assert_identical(wt.asarray(x) * wt.asarray(y) - wt.asarray(x * y), np.zeros_like(x), "x * y")


def test_compensated_summation_survives_fusion(device):
    def kahan(total, term):
        lost = total * 0
        for _ in range(12):
            corrected = term - lost
            larger = total + corrected
            total, lost = larger, (larger - total) - corrected
        return total

    start, term = np.full(8, 2**24, np.float32), np.full(8, 0.5, np.float32)
    assert_identical(kahan(wt.asarray(start), wt.asarray(term)), start + 6, "sum")
