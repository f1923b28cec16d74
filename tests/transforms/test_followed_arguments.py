"""Functions that take another path when a transform follows an argument they would have read."""

import numpy as np
import pytest

import webtensor as wt
from tests.checks import assert_close, assert_equal
from tests.transforms.oracles import check_derivatives

VALUES = np.array([4, 1, 8, 2, 16, 32, 64, 0, 128, 256, 512], np.float32)


def test_interp_has_a_slope_at_its_points_and_none_beyond_them(device):
    def total(x, fp):
        return wt.interp(x, [0.0, 1.0, 3.0], fp).sum()

    x, fp = wt.array([-np.inf, 0.0, 1.0, 2.0, 9.0]), wt.array([0.0, 2.0, 3.0])
    for function in (total, wt.jit(total)):
        by_x, by_fp = wt.grad(function, (0, 1))(x, fp)
        assert_equal(by_x, [0, 2, 0.5, 0.5, 0])
        assert_equal(by_fp, [2, 1.5, 1.5])


def test_evenly_spaced_coordinates_have_the_derivative_of_uneven_ones():
    check_derivatives(lambda x: wt.gradient(VALUES[:4].astype(float), x), np.arange(4.0))


def test_an_element_that_where_leaves_out_gets_no_nan(device):
    gradient = wt.grad(lambda x: wt.divide(1, x, where=x != 0).sum())(wt.array([0.0, 2.0]))
    assert_equal(gradient, [0, -0.25])


@pytest.mark.parametrize("std", [wt.std, wt.nanstd])
def test_the_deviation_of_equal_elements_has_no_nan_in_its_derivative(device, std):
    x = wt.array([[2.0, 2.0], [1.0, 3.0]])
    assert_equal(wt.grad(lambda x: std(x, 1).sum())(x), [[0, 0], [-0.5, 0.5]])
    assert_equal(wt.jvp(lambda x: std(x, 1), [x], [x])[1], [0, 1])


def test_sinc_has_accurate_derivatives_near_zero(device):
    x, curvature = np.array([0, 1e-5, 1e-3], np.float32), -(np.pi**2) / 3
    np.testing.assert_allclose(wt.vmap(wt.grad(wt.sinc))(x).numpy(), curvature * x, rtol=1e-5)
    np.testing.assert_allclose(wt.grad(wt.grad(wt.sinc))(0.0).numpy(), curvature, rtol=1e-5)


@pytest.mark.parametrize("method", ["linear", "lower", "higher", "inverted_cdf"])
def test_a_traced_q_lands_on_the_element_that_its_decimals_name(device, method):
    q = np.arange(11) / 10
    found = wt.jit(lambda x, q: wt.quantile(x, q, method=method))(VALUES, q.astype(np.float32))
    assert_close(found, np.quantile(VALUES, q, method=method))


def test_nanquantile_of_a_long_row_is_traced(device):
    x = np.where(np.arange(70_000) % 7, np.arange(70_000), np.nan).astype(np.float32)
    assert_close(wt.jit(lambda x: wt.nanquantile(x, 0.3))(x), np.nanquantile(x, 0.3))


@pytest.mark.parametrize("name", ["linspace", "logspace", "geomspace"])
def test_traced_ends_give_float32_on_the_device(device, name):
    values = wt.jit(lambda start: getattr(wt, name)(start, 3, 5))(wt.array(0.5))
    assert (values.dtype, values.device) == (wt.float32, device)
    assert_close(values, getattr(np, name)(0.5, 3, 5))


@pytest.mark.parametrize(
    ("function", "bad", "message"),
    [
        (lambda q: wt.quantile(VALUES, q), 1.5, "range"),
        (lambda start: wt.geomspace(start, 2), 0.0, "zero"),
        (lambda period: wt.interp(1.0, [0, 1], [0, 1], period=period), 0.0, "non-zero"),
        (lambda bins: wt.digitize(VALUES, bins), [0.0, 2.0, 1.0], "monotonically"),
        (lambda index: wt.choose(index, [1.0, 2.0]), [0, -1], "not the index"),
        (lambda x: wt.subtract.reduce(x, None), [[1.0, 2.0]], "reorderable"),
        (lambda x: wt.fmax.reduce(x, where=x > 1), [1.0, 2.0], "initial"),
        (lambda x: wt.array([x, 1.0]), [1.0, 2.0], "different shapes"),
        (lambda scale: wt.random.normal(0, [scale, 1]), -1.0, "scale < 0"),
    ],
)
def test_a_bad_traced_argument_is_still_reported(device, function, bad, message):
    with pytest.raises(ValueError, match=message):
        wt.jit(function)(wt.array(bad)).numpy()


def test_traced_bins_may_fall(device):
    bins = np.array([64, 8, 2], np.float32)
    assert_equal(wt.jit(wt.digitize)(VALUES, bins), np.digitize(VALUES, bins).astype(np.int64))


def test_a_list_of_followed_arrays_goes_to_the_device_asked_for(gpu):
    def listed(t):
        return wt.array([[t, 1], [2 * t, t * t]], device="cpu")

    values, slopes = wt.jvp(listed, [wt.array(3.0)], [wt.array(1.0)])
    assert (values.device, values.dtype) == ("cpu", wt.float32)
    assert_equal(slopes, [[1, 0], [2, 6]])
    assert_equal(wt.grad(lambda t: listed(t).sum())(wt.array(3.0)), 9)


@pytest.mark.parametrize("dtype", [wt.float16, wt.bfloat16])
def test_half_precision_gradients_keep_their_dtype_and_add_up_in_float32(device, dtype):
    x = wt.ones(4096, dtype)
    gradient = wt.grad(lambda t: (x * t).sum() + wt.pad(x, 8, constant_values=(t, 0))[:8].sum() * 4)
    slope = gradient(wt.array(0.5, dtype))
    assert slope.dtype == dtype
    assert_equal(slope.astype(wt.float32), 4128)


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng, x: rng.normal(x, 2),
        lambda rng, x: rng.choice(x, 3, replace=False),
        lambda rng, x: rng.permutation(x),
        lambda rng, x: (rng.shuffle(x), x)[1],
    ],
)
def test_draws_under_jit_advance_as_plain_ones_do(device, draw):
    plain, traced = wt.random.default_rng(5), wt.random.default_rng(5)
    compiled = wt.jit(lambda x: draw(traced, x))
    for _ in range(3):
        assert_close(compiled(wt.array(VALUES)), draw(plain, wt.array(VALUES)).numpy())


def test_a_fold_on_numpy_takes_arrays_as_its_options():
    x = wt.array(VALUES, device="cpu")
    found = wt.subtract.reduce(x, initial=x[0], where=x > 8)
    assert_equal(found, np.subtract.reduce(VALUES, initial=4, where=VALUES > 8))
