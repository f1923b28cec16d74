import numpy as np
import pytest

import webtensor as wt
from tests.checks import assert_close, normal
from tests.transforms.oracles import check_derivatives, check_vmap
from webtensor import nn


def normalised(x, centred, eps=1e-5):
    x = x - x.mean(-1, keepdims=True) if centred else x
    return x / np.sqrt((x * x).mean(-1, keepdims=True) + eps)


def ours(x, centred, weight=None):
    return (nn.layer_norm if centred else nn.rms_norm)(x, weight, eps=1e-5)


@pytest.mark.kernels
@pytest.mark.parametrize(("centred", "length"), [(True, 72), (False, 37)])
def test_a_norm_and_its_neighbours_are_one_dispatch_each_way(gpu, centred, length):
    (x, a), (y, b) = normal(3, 7, length), normal(3, 7, length, seed=1)
    w, c = normal(length)
    with wt.profile() as p:
        assert_close(ours(x + y, centred, w) + w, normalised(a + b, centred) * c + c)
    assert len(p.dispatches) == 1

    # Each row's Jacobian is symmetric, so a difference along the cotangent is the gradient.
    step = 1e-6 * b * c
    expected = (normalised(a + step, centred) - normalised(a - step, centred)) / 2e-6
    with wt.profile() as p:
        assert_close(wt.vjp(lambda x: ours(x, centred, w), x)[1](y)[0], expected)
    assert len(p.dispatches) == 1


def test_a_large_mean_costs_the_variance_no_digits(gpu):
    a = (1e6 + normal(21, 72)[1]).astype(np.float32)
    a[0] = 123456.7
    assert_close(nn.layer_norm(a), normalised(a.astype(float), True))


@pytest.mark.parametrize("centred", [True, False])
def test_nan_and_infinity_spoil_only_their_rows(device, centred):
    a = normal(21, 72)[1]
    a[1, 3], a[2, 70] = np.nan, np.inf
    with np.errstate(invalid="ignore"):
        assert_close(ours(a.astype(np.float32), centred), normalised(a, centred))


@pytest.mark.desktop
@pytest.mark.parametrize("length", [1, 8191, 70_000])
def test_rows_of_any_length_and_layout(gpu, length):
    x, a = normal(length, 3)
    assert_close(nn.layer_norm(x.T), normalised(a.T, True))


@pytest.mark.parametrize("centred", [True, False])
def test_transforms(centred):
    x, w = np.random.default_rng(0).standard_normal((2, 2, 3, 2, 4))
    check_derivatives(lambda x, w: ours(x, centred, w), x[0], w[0, 0])
    with wt.use("cpu"):
        check_vmap(wt.grad(lambda x, w: (ours(x, centred) * w).sum()), x, w)


def test_empty_arrays(device):
    assert nn.layer_norm(wt.zeros((0, 4))).numpy().shape == (0, 4)
    assert nn.rms_norm(wt.zeros((4, 0))).numpy().shape == (4, 0)


def test_swiglu_is_one_dispatch_from_the_halves_of_a_product(device):
    x, a = normal(5, 16)
    with wt.profile() as p:
        assert_close(nn.swiglu(x[:, :8], x[:, 8:]), a[:, :8] / (1 + np.exp(-a[:, :8])) * a[:, 8:])
    assert len(p.dispatches) == (device not in ("cpu", "auto"))
    assert nn.swiglu(x.astype(wt.float16), 2).dtype == wt.float16
    with pytest.raises(ValueError, match="swiglu"):
        nn.swiglu(x, x[:, :8])
