"""Derivatives and batches of the Fourier transforms and of `convolve`."""

import tracemalloc
from functools import partial

import numpy as np
import pytest

import webtensor as wt
from tests.checks import assert_close, normal
from tests.transforms.against_torch import assert_gradients_like_torch
from tests.transforms.oracles import check_derivatives, check_vmap, direction

NAMES = ["fft", "ifft", "rfft", "irfft", "hfft", "ihfft"]
MODES = ["full", "same", "valid"]


def sample(*shape, real=True):
    return direction(np.empty(shape, float if real else complex), 7)


def operand(name, *shape):
    return sample(*shape, real=name.startswith(("rfft", "ihfft")))


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(
    ("n", "axis", "norm"),
    [
        (None, -1, None),
        (1, 0, None),
        (2, 1, None),
        (3, 0, "ortho"),
        (9, 1, "forward"),
        (12, 0, None),
    ],
)
def test_transforms(name, n, axis, norm):
    f = partial(getattr(wt.fft, name), n=n, axis=axis, norm=norm)
    check_derivatives(f, operand(name, 5, 4))
    check_vmap(f, operand(name, 2, 5, 4))


@pytest.mark.desktop
@pytest.mark.parametrize("name", [*NAMES, "fft2", "ifftn", "rfft2", "irfftn"])
def test_transforms_as_in_torch(name):
    import torch

    assert_gradients_like_torch(
        getattr(wt.fft, name), getattr(torch.fft, name), operand(name, 3, 6)
    )


def test_a_filter_on_the_device(device):
    """A circular convolution, whose gradient is a circular correlation."""
    (x, _), (kernel, k), (weights, w) = (normal(16, seed=seed) for seed in range(3))
    gradient = wt.grad(lambda x: wt.fft.irfft(wt.fft.rfft(x) * wt.fft.rfft(kernel)) @ weights)(x)
    assert_close(gradient, [w @ np.roll(k, i) for i in range(16)])


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(("n", "k"), [(7, 3), (7, 4), (4, 4), (5, 4), (2, 6), (5, 1)])
def test_convolve(mode, n, k):
    check_derivatives(partial(wt.convolve, mode=mode), sample(n), sample(k)[::-1])
    check_vmap(partial(wt.convolve, mode=mode), sample(3, n), sample(3, k)[::-1])


@pytest.mark.parametrize("mode", MODES)
def test_complex_correlate(mode):
    check_derivatives(
        partial(wt.correlate, mode=mode), sample(6, real=False), sample(4, real=False)
    )


def test_gradients_of_a_batch_of_convolutions_on_the_device(device):
    (signals, s), (kernel, k) = normal(3, 20), normal(4)
    gradient = wt.grad(lambda k, s: (wt.convolve(s, k) ** 2).sum() / 2)
    expected = [np.correlate(np.convolve(row, k), row) for row in s]
    assert_close(wt.vmap(gradient, (None, 0))(kernel, signals), expected)


@pytest.mark.desktop
@pytest.mark.parametrize("mode", MODES)
def test_convolve_stores_no_table_of_products(mode):
    gradient = wt.grad(lambda s, k: (wt.convolve(s, k, mode) ** 2).sum(), (0, 1))
    signals, kernels = sample(2, 4000), sample(2, 1000)
    tracemalloc.start()
    try:
        with wt.use("cpu"):
            wt.eval(*wt.vmap(gradient)(signals, kernels))
        assert tracemalloc.get_traced_memory()[1] < 4000 * 1000
    finally:
        tracemalloc.stop()
