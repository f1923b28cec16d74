"""complex64 on the GPU, against NumPy's complex128 and the special values of C's Annex G."""

import cmath

import numpy as np
import pytest

import webtensor as wt

pytestmark = [
    pytest.mark.kernels,
    pytest.mark.filterwarnings("ignore:.* encountered in :RuntimeWarning"),
]

TINY = float(np.finfo(np.float32).tiny)
LARGEST = float(np.finfo(np.float32).max)
COUNT = 3000
TOLERANCE = 1e-6

#: Python's cmath has these, with Annex G's special values on every host.
STANDARD = "sqrt exp log log10 sin cos tan sinh cosh tanh asin acos atan asinh acosh atanh"


def from_parts(x, y):
    z = np.empty(np.broadcast_shapes(np.shape(x), np.shape(y)), np.complex64)
    z.real, z.imag = x, y
    return z.ravel()


def grid(*values):
    """Every complex number whose parts are these, with either sign."""
    parts = np.concatenate([values, np.negative(values)])
    return from_parts(parts[:, None], parts)


def samples(seed=0):
    """The axes and their cuts, the ends of the range, every binade, and the unit circle."""
    rng = np.random.default_rng(seed)

    def parts(low, high):
        return 2 ** rng.uniform(low, high, (2, COUNT)) * rng.choice([-1, 1], (2, COUNT))

    edges = grid(0, TINY, 1e-20, 0.5, 1 - 2**-24, 1, 1 + 2**-23, np.pi / 2, 2, 89, 170, LARGEST)
    spread = [from_parts(*parts(*span)) for span in ((-126, 127.99), (-14, 8), (-2, 2))]
    circle = np.exp(1j * rng.uniform(-np.pi, np.pi, COUNT))
    beside_branch_points = rng.choice([1, -1, 1j, -1j], COUNT) + from_parts(*parts(-30, 0))
    return np.concatenate([edges, *spread, circle, beside_branch_points]).astype(np.complex64)


def assert_accurate(result, exact, tolerance=TOLERANCE):
    """Each part within the tolerance of the modulus, with the right infinities and signs."""
    actual = result.numpy()
    assert actual.dtype == np.complex64
    bound = tolerance * np.abs(exact) + TINY
    for got, wanted in ((actual.real, exact.real), (actual.imag, exact.imag)):
        rounded = wanted.astype(np.float32)
        right = (got == rounded) | (np.isfinite(rounded) & (np.abs(got - wanted) <= bound))
        right |= np.isnan(got) & np.isnan(wanted)
        assert right.all(), f"{np.flatnonzero(~right)}: {actual[~right]} != {exact[~right]}"


def assert_identical(result, expected, signs=True):
    actual = result.numpy()
    assert actual.dtype == expected.dtype
    for got, wanted in ((actual.real, expected.real), (actual.imag, expected.imag)):
        np.testing.assert_array_equal(got, wanted)
        if signs:
            signed = ~np.isnan(wanted)
            np.testing.assert_array_equal(np.signbit(got[signed]), np.signbit(wanted[signed]))


def by_cmath(name, z):
    """cmath's result, or NumPy's where cmath raises for an overflow, a pole or a NaN."""

    def one(value):
        try:
            return getattr(cmath, name)(value)
        except (OverflowError, ValueError):
            return getattr(np, name)(value)

    return np.array([one(value) for value in z.tolist()])


def pairs(z):
    return np.repeat(z, z.size), np.tile(z, z.size)


@pytest.mark.parametrize("name", STANDARD.split())
def test_each_part_is_accurate_and_on_the_right_side_of_a_cut(gpu, name):
    z = samples()
    if name in ("exp", "sin", "cos", "sinh", "cosh"):
        z = z[np.abs(z.imag if name in ("sin", "cos") else z.real) < 700]  # Within complex128.
    actual, exact = getattr(wt, name)(z).numpy(), by_cmath(name, z)
    assert_accurate(wt.asarray(actual), exact)
    for got, wanted in ((actual.real, exact.real), (actual.imag, exact.imag)):
        np.testing.assert_array_equal(np.signbit(got), np.signbit(wanted))
        # A part that is small beside the other has its own digits too.
        normal = (np.abs(wanted) > 1e-18) & (np.abs(wanted) < LARGEST) & (np.abs(z) < 1e18)
        normal &= (np.abs(wanted) > 1e-7) | (name not in ("log", "log10"))
        np.testing.assert_allclose(got[normal], wanted[normal], TOLERANCE)


@pytest.mark.parametrize("name", STANDARD.split())
def test_special_values(gpu, name):
    z = grid(0, 0.5, 1, 2, 4, np.inf, np.nan)
    actual, exact = getattr(wt, name)(z).numpy(), by_cmath(name, z)
    # Since C11's corrections these keep an exact part, which older libraries give as NaN.
    if name == "tanh":
        exact.real[z.real == 0] = z.real[z.real == 0]
    elif name == "tan":
        exact.imag[z.imag == 0] = z.imag[z.imag == 0]
    elif name == "acosh":
        exact.imag[(z.real == 0) & np.isnan(z.imag)] = np.pi / 2
    # The standard leaves some signs open when there is a NaN in the operand or the result.
    unsigned = np.isnan(z) | np.isnan(exact)
    unsigned |= np.isinf(z.real) & np.isinf(z.imag) & (name in ("exp", "tan", "tanh"))
    for got, wanted in ((actual.real, exact.real), (actual.imag, exact.imag)):
        np.testing.assert_allclose(np.abs(got), np.abs(wanted), TOLERANCE)
        np.testing.assert_array_equal(np.signbit(got[~unsigned]), np.signbit(wanted[~unsigned]))


def test_other_bases(gpu):
    z = samples()
    assert_accurate(wt.log2(z), np.log2(z.astype(complex)))
    z = np.concatenate([z[(np.abs(z.imag) < 2**22) & (np.abs(z.real) < 700)], grid(0, 128.25, 200)])
    assert_accurate(wt.exp2(z), np.exp2(z.astype(complex)))


def test_expm1_and_log1p_keep_their_digits_near_zero(device):
    z = samples()
    z = z[np.abs(z) < LARGEST]  # Beyond, NumPy's complex64 overflows.
    wide = z.astype(complex)
    series = wide - wide**2 / 2 + wide**3 / 3
    assert_accurate(wt.log1p(z), np.where(np.abs(z) < 1e-4, series, np.log1p(wide)))
    assert_accurate(wt.expm1(z[z.real < 700]), np.expm1(wide[z.real < 700]))


def test_special_values_of_expm1_and_log1p(device):
    z = grid(0, 1, np.inf, np.nan)
    for result, exact in (
        (wt.expm1(z), by_cmath("exp", z) - 1),
        (wt.log1p(z), by_cmath("log", from_parts(z.real + 1, z.imag))),
    ):
        np.testing.assert_allclose(result.numpy().view("f4"), exact.view("f8"), TOLERANCE)
    assert_identical(wt.expm1(grid(0)), from_parts(0, grid(0).imag))


def test_products_round_each_term(gpu):
    z, w = pairs(grid(0, 0.1, 3, 1e30, np.inf, np.nan))
    (a, b), (c, d) = (z.real, z.imag), (w.real, w.imag)
    x, y = wt.asarray(z), wt.asarray(w)
    assert_identical(x * y, from_parts(a * c - b * d, a * d + b * c))
    assert_identical(wt.square(x), from_parts(a * a - b * b, a * b + b * a))
    assert_identical(wt.imag(x * wt.conj(x)), b * a - a * b)


def test_exact_functions(gpu):
    z, w = pairs(grid(0, 0.5, 1.5, LARGEST, np.inf, np.nan))
    x, y = wt.asarray(z), wt.asarray(w)
    unary = ["negative", "positive", "conj", "real", "imag", "rint", "isnan", "isinf", "isfinite"]
    binary = ["add", "subtract", "maximum", "minimum", "fmax", "fmin", "equal", "not_equal"]
    binary += ["less", "less_equal", "greater", "greater_equal", "logical_and"]
    results = {name: getattr(wt, name)(x) for name in unary}
    results |= {name: getattr(wt, name)(x, y) for name in binary}
    wt.eval(results)
    for name, result in results.items():
        assert_identical(result, getattr(np, name)(*((z,) if name in unary else (z, w))))


def test_division_overflows_only_when_its_result_does(gpu):
    extremes = pairs(grid(TINY, 3 * TINY, 1, 2**127, LARGEST))
    z = np.concatenate([extremes[0], samples(1)])
    w = np.concatenate([extremes[1], samples(2)[::-1]])
    exact = z.astype(complex) / w.astype(complex)
    # Where the modulus is far past overflow, so is the rounding error of the smaller part.
    kept = np.abs(exact) < LARGEST
    assert_accurate(wt.divide(z[kept], w[kept]), exact[kept])


def test_division_of_special_values(gpu):
    z, w = pairs(grid(0, 1, 2, np.inf, np.nan))
    assert_accurate(wt.divide(z, w), z.astype(complex) / w.astype(complex))
    whole = np.arange(1, 1000).astype(np.complex64)
    assert_identical(wt.divide(whole * (3 + 5j), whole), np.full(999, 3 + 5j, np.complex64))


@pytest.mark.parametrize("name", ["reciprocal", "sign"])
def test_reciprocal_and_sign(gpu, name):
    z = np.concatenate([samples(), grid(0, 1, np.inf, np.nan)])
    exact = getattr(np, name)(z.astype(complex))
    if name == "reciprocal":
        exact[z == 0] = complex(np.inf, np.nan)  # As 1 / z. Older NumPy gives NaN for both parts.
    assert_accurate(getattr(wt, name)(z), exact)
    axes = np.array([2, -2, 2j, -2j], np.complex64)
    axes = np.concatenate([axes, -axes])
    assert_identical(getattr(wt, name)(axes), getattr(np, name)(axes))


@pytest.mark.parametrize("name", ["abs", "angle"])
def test_modulus_and_angle(gpu, name):
    z = np.concatenate([samples(), grid(0, 1, np.inf, np.nan)])
    exact = getattr(np, name)(z.astype(complex)).astype(np.float32)
    np.testing.assert_allclose(getattr(wt, name)(z).numpy(), exact, TOLERANCE, TINY, strict=True)


def test_powers_are_as_accurate_as_their_exponent_allows(gpu):
    rng = np.random.default_rng(4)
    z = samples()
    z = np.tile(z[z != 0], 2)
    w = from_parts(*rng.normal(0, 2, (2, z.size)))
    w[::2] = rng.integers(-110, 110, w[::2].size) // rng.choice([1, 30], w[::2].size)
    exponent = w * np.log(z.astype(complex))
    kept = exponent.real < 88
    z, w, exponent = z[kept], w[kept], exponent[kept]
    assert_accurate(wt.pow(z, w), np.exp(exponent), 3e-7 * (3 + np.abs(exponent) + np.abs(w)))


def test_whole_powers_and_powers_of_zero(gpu):
    z, w = pairs(np.array([0, 1, -1, 2, 3, 5, 1j, -1j, 2 + 1j, -1 + 1j], np.complex64))
    exact = (z == 0) | ((w.imag == 0) & (w.real >= 0))
    assert_identical(wt.pow(z[exact], w[exact]), z[exact] ** w[exact], signs=False)
    overflowing = wt.pow(np.array([1e30, 1e30], np.complex64), np.array([3, -3], np.complex64))
    assert_identical(overflowing, np.array([np.inf, 0], np.complex64), signs=False)
