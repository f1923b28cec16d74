"""Dtypes of 8 and 16 bits: packed in memory, and wrapped or rounded after each operation."""

import numpy as np
import pytest

import webtensor as wt
from tests.checks import assert_equal, whole

pytestmark = [
    pytest.mark.kernels,
    pytest.mark.filterwarnings("ignore:.* encountered in :RuntimeWarning"),
]

INTEGERS = ["int8", "uint8", "int16", "uint16"]
EVERY_PATTERN = np.arange(1 << 16, dtype="uint16")


def to_bfloat16(values):
    """The nearest number with 8 significant bits, halves to even."""
    fraction, exponent = np.frexp(np.asarray(values, "float64"))
    return np.ldexp(np.rint(fraction * 256), exponent - 8).astype("float32")


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integer_arithmetic_wraps_at_each_step(device, dtype):
    a, b = np.random.default_rng(0).integers(0, 1 << 16, (2, 4001)).astype(dtype)
    b[:50] %= 20

    def formulas(x, y):
        return [(x + y) // 3, (x * y) >> 2, abs(x - y) % y, ~x << y, (-x) ** 2 > y, x // y]

    ours = formulas(wt.asarray(a), wt.asarray(b))
    wt.eval(ours)
    for result, expected in zip(ours, formulas(a, b), strict=True):
        assert_equal(result, expected)


def test_every_float16_widens_exactly(device):
    a = EVERY_PATTERN.view("float16")
    assert_equal(wt.asarray(a).astype("float32"), a.astype("float32"))


def test_float16_rounds_to_nearest_even(device):
    exact = EVERY_PATTERN.view("float16").astype("float32")
    halfway = (exact[:-1] + exact[1:]) / 2
    a = np.concatenate([exact, halfway, *(np.nextafter(halfway, np.float32(n)) for n in (0, 1e9))])
    a = np.concatenate([a, np.array([65519.99, 65520, 1e30, 1e-30, -1e-8, 3e-8], "float32")])
    assert_equal(wt.asarray(a).astype("float16"), a.astype("float16"))


def test_float16_arithmetic_rounds_at_each_step(device):
    a, b = np.random.default_rng(0).normal(0, 30, (2, 5000)).astype("float16")
    x, y = wt.asarray(a), wt.asarray(b)
    assert_equal((x * y + x) / y - 0.1, (a * b + a) / b - 0.1)


def test_bfloat16_rounds_to_nearest_even_and_reads_as_float32(device):
    a = (np.random.default_rng(0).integers(1 << 8, 0xFEFF, 5000, "uint32") << 15).view("float32")
    a = np.concatenate([a, -a * np.float32(0.77), np.array([np.inf, np.nan], "float32")])
    a = a[~(np.abs(a) < 1e-37)]
    for x in (wt.asarray(a).astype(wt.bfloat16), wt.asarray(a, "bfloat16")):
        assert x.dtype == wt.bfloat16
        np.testing.assert_array_equal(x.numpy(), to_bfloat16(a), strict=True)


def test_bfloat16_arithmetic(device):
    a, b = to_bfloat16(np.random.default_rng(0).normal(size=(2, 24, 24)))
    x, y = wt.asarray(a, wt.bfloat16), wt.asarray(b, wt.bfloat16)
    x[1, ::2] += 0.3
    a[1, ::2] = to_bfloat16(a[1, ::2] + to_bfloat16(0.3))
    results = [x * y + 2, x.sum(0), x @ y, wt.sort(x), wt.nn.relu(x).max()]
    wide = a.astype("float64")
    expected = [to_bfloat16(a * b) + 2, wide.sum(0), wide @ b, np.sort(a), a.max()]
    for result, values in zip(results, expected, strict=True):
        assert result.dtype == wt.bfloat16
        np.testing.assert_array_equal(result.numpy(), to_bfloat16(values))
    assert (x + wt.ones(1, "float16")).dtype == (x + wt.ones(1, "int32")).dtype == wt.float32


@pytest.mark.parametrize("dtype", ["uint8", "float16"])
def test_a_write_spares_the_neighbours_in_its_word(device, dtype):
    x, a = whole(333, 411, dtype=dtype)
    for array in (x, a):
        array[1::2, 2:-1] += 1
        array[::3, ::3] = 9
        array.reshape(-1)[4:1004] *= 2
    assert_equal(x, a)
    assert_equal(x.T + 1, a.T + 1)


@pytest.mark.parametrize("dtype", ["int8", "uint16", "float16"])
def test_reductions_and_products(device, dtype):
    x, a = whole(30, 30, dtype=dtype)
    assert_equal(x.max(0), a.max(0))
    assert_equal(x.argmin(1), a.argmin(1).astype("int64"))
    assert_equal(x @ x.T, a @ a.T)


def test_they_take_their_own_size_on_the_device(gpu):
    before = wt.memory().live
    arrays = [wt.ones(1 << 16, dtype) for dtype in ("uint8", "float16", "bfloat16")]
    wt.synchronize(arrays)
    assert wt.memory().live - before <= 5 << 16
