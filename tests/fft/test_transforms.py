"""The transforms against NumPy's in float64."""

import numpy as np
import pytest

import webtensor as wt
from tests.checks import assert_equal, normal

#: At a million points, float32 pocketfft is off by 1.7e-7, or by 3.6e-7 with Bluestein's method.
DIRECT, BLUESTEIN = 2.5e-7, 4e-7


def signal(*shape):
    parts = np.random.default_rng(shape).standard_normal((2, *shape), np.float32)
    values = parts[0] + 1j * parts[1]
    return wt.asarray(values), values.astype(np.complex128)


def assert_near(result, expected, tolerance=DIRECT):
    """Single precision, and a root-mean-square error within this fraction of the values'."""
    dtype = np.complex64 if np.iscomplexobj(expected) else np.float32
    actual = result.numpy()
    assert (result.shape, result.dtype) == (actual.shape, actual.dtype) == (expected.shape, dtype)
    assert np.linalg.norm(actual - expected) <= tolerance * np.linalg.norm(expected)


@pytest.mark.parametrize("n", [1, 2, 3, 4, 7, 12, 17, 64, 105, 121, 1024, 4096])
def test_lengths_with_small_factors(device, n):
    x, values = signal(37, n)
    assert_near(wt.fft.fft(x), np.fft.fft(values))
    assert_near(wt.fft.ifft(x), np.fft.ifft(values))


@pytest.mark.kernels
@pytest.mark.parametrize("shape", [(70, 3), (2, 360, 5)])
def test_an_axis_that_is_not_the_last(device, shape):
    x, values = signal(*shape)
    assert_near(wt.fft.fft(x, axis=-2), np.fft.fft(values, axis=-2))


@pytest.mark.kernels
def test_a_prime_length(device):
    x, values = signal(3, 127)
    assert_near(wt.fft.fft(x), np.fft.fft(values), BLUESTEIN)
    assert_near(wt.fft.ifft(x), np.fft.ifft(values), BLUESTEIN)


@pytest.mark.large
@pytest.mark.parametrize(("n", "tolerance"), [(1 << 20, DIRECT), (1_000_003, BLUESTEIN)])
def test_the_error_stays_small_in_a_long_transform(gpu, n, tolerance):
    x, values = signal(n)
    assert_near(wt.fft.fft(x), np.fft.fft(values), tolerance)


@pytest.mark.parametrize("n", [1, 2, 9, 48, 113, 122])
def test_real_transforms(device, n):
    x, values = normal(5, n)
    spectrum = wt.fft.rfft(x)
    assert_near(spectrum, np.fft.rfft(values), BLUESTEIN)
    assert not spectrum.numpy()[:, [0] if n % 2 else [0, -1]].imag.any()
    _, half = signal(5, n // 2 + 1)
    spoilt = half.astype(np.complex64)
    spoilt.imag[:, [0] if n % 2 else [0, -1]] = np.nan  # NumPy ignores these.
    assert_near(wt.fft.irfft(spoilt, n), np.fft.irfft(half, n), BLUESTEIN)


@pytest.mark.parametrize("name", ["fft", "ifft", "rfft", "irfft", "hfft", "ihfft"])
def test_lengths_and_norms(device, name):
    x, values = normal(6, 5) if name in ("rfft", "ihfft") else signal(6, 5)
    for n in (None, 4, 12) if name != "fft" else (1, 4, 12, 127):
        for norm in (None, "backward", "ortho", "forward"):
            expected = getattr(np.fft, name)(values, n, 0, norm)
            assert_near(getattr(wt.fft, name)(x, n, 0, norm), expected, BLUESTEIN)


@pytest.mark.parametrize("name", ["fft", "ifft", "rfft", "irfft"])
def test_several_axes(device, name):
    x, values = normal(4, 6, 5) if name == "rfft" else signal(4, 6, 5)
    for suffix, options in [
        ("2", {}),
        ("n", {"norm": "ortho"}),
        ("n", {"axes": (2, 0)}),
        ("n", {"s": (4, -1), "axes": (1, 2)}),
        ("2", {"s": [6, 4], "axes": [0, 0]}),
    ]:
        expected = getattr(np.fft, name + suffix)(values, **options)
        assert_near(getattr(wt.fft, name + suffix)(x, **options), expected)


def test_lengths_without_axes_are_those_of_the_last_axes(device):
    x, values = signal(4, 6, 5)
    assert_near(wt.fft.fftn(x, (4, 4)), np.fft.fftn(values, (4, 4), (1, 2)))


def test_views_casts_and_arithmetic_fuse_into_the_passes(gpu):
    x, values = normal(12, 8)
    with wt.profile() as p:
        result = wt.fft.fft(x.T[::-1] * 2) + 1
        assert_near(result, np.fft.fft(values.T[::-1] * 2) + 1)
    assert len(p.dispatches) == 1


def test_long_fused_code_on_both_sides(device):
    x, values = normal(3, 64)
    result = wt.tanh(wt.real(wt.fft.fft(wt.exp(x), norm="ortho")))
    assert_near(result, np.tanh(np.fft.fft(np.exp(values), norm="ortho").real), 1e-6)


@pytest.mark.large
def test_a_square_of_1024_takes_few_passes(gpu):
    x, values = signal(1024, 1024)
    with wt.profile() as p:
        assert_near(wt.fft.fft2(x), np.fft.fft2(values))
    assert len(p.dispatches) <= 5


def test_an_array_can_take_its_own_transform(device):
    for n in (4, 64):
        x, values = signal(3, n)
        assert wt.fft.fft(x, out=x) is x
        assert_near(x, np.fft.fft(values))


def test_lists_integers_constants_and_halves_give_single_precision(device):
    expected = np.fft.fft([1, 2, 3, 5])
    for given in ([1, 2, 3, 5], np.int8([1, 2, 3, 5]), np.float16([1, 2, 3, 5])):
        assert_near(wt.fft.fft(given), expected)
    assert_equal(wt.fft.fft(wt.ones(4)), np.complex64([4, 0, 0, 0]))


def test_double_precision_is_kept():
    values = np.random.default_rng(0).standard_normal((6, 37))
    with wt.use("cpu"):
        spectrum = wt.fft.rfft2(values)
        back = wt.fft.irfft2(spectrum, values.shape)
    assert (spectrum.dtype, back.dtype) == (np.complex128, np.float64)
    np.testing.assert_allclose(spectrum.numpy(), np.fft.rfft2(values), atol=1e-12)
    np.testing.assert_allclose(back.numpy(), values, atol=1e-13)


def test_a_nan_spoils_only_its_own_transform(device):
    values = np.ones((2, 64), np.complex64)
    values[0, 5] = np.nan
    spoilt = np.isnan(wt.fft.fft(values).numpy())
    assert spoilt[0].all() and not spoilt[1].any()


def test_empty_arrays(device):
    assert_equal(wt.fft.rfft(wt.zeros((0, 6))), np.zeros((0, 4), np.complex64))
    assert_equal(wt.fft.fft(wt.zeros((2, 0)), 4), np.zeros((2, 4), np.complex64))


@pytest.mark.parametrize(
    ("error", "call"),
    [
        (ValueError, lambda xp: xp.fft.fft(xp.zeros(0))),
        (ValueError, lambda xp: xp.fft.fft(xp.ones(4), -1)),
        (ValueError, lambda xp: xp.fft.irfft(xp.ones(1))),
        (ValueError, lambda xp: xp.fft.hfft(xp.ones(4), norm="unit")),
        (ValueError, lambda xp: xp.fft.fftn(xp.ones((4, 4)), (4,), (0, 1))),
        (ValueError, lambda xp: xp.fft.fft(xp.ones(4), out=xp.zeros(5, "complex64"))),
        (TypeError, lambda xp: xp.fft.fft(xp.ones(4), out=xp.zeros(4))),
        (TypeError, lambda xp: xp.fft.fft(xp.ones(4), 4.0)),
        (TypeError, lambda xp: xp.fft.rfft(xp.ones(4, "complex64"))),
        (IndexError, lambda xp: xp.fft.fft(xp.ones(()))),
        (IndexError, lambda xp: xp.fft.fft2(xp.ones(4))),
        (IndexError, lambda xp: xp.fft.irfftn(xp.ones(4), axes=())),
    ],
)
def test_mistakes_raise_what_numpy_raises(error, call):
    for xp in (np, wt):
        with pytest.raises(error):
            call(xp)
