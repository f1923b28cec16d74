import numpy as np
import pytest

import webtensor as wt
from tests.checks import assert_close, assert_equal, normal
from tests.transforms.oracles import check_derivatives, check_vmap
from webtensor import nn

ROWS = np.array([[0, 1, -7], [100_003, 131_071, 3_000_000]])


def rotated(x, positions, base=1e4, frequencies=None, width=None, interleaved=False, scale=1):
    """Each pair as a complex number."""
    width = x.shape[-1] if width is None else width
    if frequencies is None:
        frequencies = [base ** (-2 * i / width) for i in range(width // 2)]
    positions = positions + np.arange(x.shape[2]) if np.ndim(positions) == 0 else positions
    angles = np.multiply.outer(np.asarray(positions, float), frequencies)[..., None, :, :]
    first = np.arange(0, width, 2) if interleaved else np.arange(width // 2)
    second = first + (1 if interleaved else width // 2)
    z, result = scale * (x[..., first] + 1j * x[..., second]) * np.exp(1j * angles), x.copy()
    result[..., first], result[..., second] = z.real, z.imag
    return result


@pytest.mark.parametrize("positions", [5, [4, 2, 9], [[4, 2, 9]], ROWS, 0.5, [0.5, 1.0, 7.25]])
def test_rope_in_float64(positions):
    a = normal(2, 3, 3, 8)[1]
    for interleaved in (False, True):
        for options in ({}, {"width": 6, "scale": 1.5}, {"base": 5e5}, {"width": 0},
                        {"width": 4, "frequencies": [7.0, -1e-3]}):  # fmt: skip
            with wt.use("cpu"):
                result = nn.rope(a, positions, interleaved=interleaved, **options)
            expected = rotated(a, positions, interleaved=interleaved, **options)
            np.testing.assert_allclose(result, expected, rtol=0, atol=2e-8)


@pytest.mark.kernels
@pytest.mark.parametrize("options", [{}, {"interleaved": True, "scale": 1.2}, {"width": 6}])
def test_rope_is_one_dispatch_and_as_accurate_far_away_as_near(device, options):
    x, a = normal(2, 3, 4, 16)
    with wt.profile() as p:
        result = nn.rope(x.swapaxes(1, 2), ROWS, **options)
        assert_close(result, rotated(a.swapaxes(1, 2), ROWS, **options), 1e-6)
    assert len(p.dispatches) == (device not in ("cpu", "auto"))


@pytest.mark.kernels
def test_frequencies_in_an_array_give_float32_angles(device):
    x, a = normal(2, 4, 3, 8)
    rates = np.array([1, -0.25, 2**-7, 2**-15], np.float32)  # Their products are exact.
    with wt.profile() as p:
        result = nn.rope(x, ROWS, frequencies=wt.asarray(rates))
        assert_close(result, rotated(a, ROWS, frequencies=rates), 1e-6)
    assert len(p.dispatches) == (device not in ("cpu", "auto"))


def test_what_is_not_turned_is_untouched():
    x = np.array([1, 2, np.inf, np.nan, 5], np.float16).reshape(1, 1, 1, 5)
    assert_equal(nn.rope(x, 0, width=2), x)
    assert nn.rope(wt.zeros((1, 2, 0, 4)), 3).numpy().shape == (1, 2, 0, 4)


@pytest.mark.parametrize("options", [{}, {"interleaved": True, "width": 2}])
def test_rope_transforms(options):
    x = normal(2, 1, 2, 3, 4)[1]
    rates = np.array([0.7, 0.1])[: options.get("width", 4) // 2]
    check_derivatives(lambda x: nn.rope(x, ROWS[1], **options), x[0])
    check_derivatives(
        lambda x, p, f: nn.rope(x, p, frequencies=f, **options), x[0], [0.5, 1, 4], rates
    )
    with wt.use("cpu"):
        check_vmap(lambda x, p: nn.rope(x, p, **options), x, ROWS)


def test_the_gradient_turns_back(gpu):
    (x, _), (g, b) = normal(2, 4, 3, 16), normal(2, 4, 3, 16, seed=1)
    assert_close(wt.vjp(lambda x: nn.rope(x, ROWS), x)[1](g)[0], rotated(b, -ROWS))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"x": np.ones((3, 8))}, "x must be"),
        ({"x": np.ones((1, 1, 3, 7))}, "must be even"),
        ({"width": 10}, "at most 8"),
        ({"positions": [1, 2]}, "positions must be one start"),
        ({"positions": True}, "positions must be real"),
        ({"base": 0}, "base must be positive"),
        ({"frequencies": [1, 2]}, r"frequencies of shape \(4,\)"),
        ({"frequencies": [1, 2, 3, np.nan]}, "finite"),
        ({"frequencies": [1, 2, 3, 4], "base": 5}, "not both"),
        ({"scale": np.inf}, "scale must be"),
    ],
)
def test_rope_refuses(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        nn.rope(**{"x": np.ones((1, 1, 3, 8)), "positions": 0} | options)


def test_alibi_slopes():
    assert_equal(nn.alibi_slopes(5), np.float32([0.25, 0.0625, 0.015625, 0.00390625, 0.5]))
    assert_equal(nn.alibi_slopes(1), np.float32([2**-8]))
    assert_equal(nn.alibi_slopes(0), np.float32([]))
    exponents = [1, 2, 3, 4, 5, 6, 7, 8, 0.5, 1.5, 2.5, 3.5]
    assert_equal(nn.alibi_slopes(12), np.float32([2**-e for e in exponents]))


@pytest.mark.parametrize(("rows", "cols"), [(5, 3), (3, 5), (5, 5), (0, 3)])
def test_alibi_bias(device, rows, cols):
    slopes, (i, j) = np.float32([0.5, 0.125]), np.indices((rows, cols))
    for mode, steps in {
        "vertical": j,
        "top_left": -abs(i - j),
        "bottom_right": -abs(i + cols - rows - j),
    }.items():
        expected = np.multiply.outer(slopes, steps).astype(np.float32)
        assert_equal(nn.alibi_bias(slopes, rows, cols, mode), expected)
    assert_equal(nn.alibi_bias(slopes, rows, cols).mT * 2, expected.swapaxes(1, 2) * 2)


def test_alibi_refuses():
    with pytest.raises(ValueError, match="mode must be"):
        nn.alibi_bias([1.0], 2, 2, "diagonal")
    with pytest.raises(ValueError, match=r"slopes must be \[heads\]"):
        nn.alibi_bias(1.0, 2, 2)
    with pytest.raises(ValueError, match="at least 0"):
        nn.alibi_slopes(-1)
