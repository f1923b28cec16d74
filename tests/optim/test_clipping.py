import numpy as np
import pytest

import webtensor as wt
from tests.checks import assert_close, assert_equal, normal
from webtensor import nn, optim


@pytest.mark.parametrize("order", [1, 2, np.inf])
def test_clipping_scales_in_place_and_reads_nothing(device, order):
    (a, x), (b, y) = normal(3, 4), normal(5)
    norm = np.linalg.norm([*x.flat, *y], order)
    grads = {"a": a, "rest": [b, None, wt.zeros(0)]}
    with wt.profile() as profile:
        before = optim.grad_norm(grads, order)
        assert optim.clip_grad_norm(grads, 0.5, order) is grads
    assert not profile.transfers
    assert_close(before, norm)
    assert_close(a, x * 0.5 / norm)
    assert_close(b, y * 0.5 / norm)


def test_small_gradients_stay_as_they_are():
    assert_equal(optim.clip_grad_norm(wt.asarray([3.0, 4]), 5.1), [3, 4])


def test_a_tied_gradient_is_counted_and_scaled_once():
    model = nn.Module()
    model.a = model.b = wt.zeros(2)
    grads = wt.grad(lambda model: 3 * model.a[0] + 4 * model.b[1])(model)
    assert_close(optim.clip_grad_norm(grads, 1).b, [0.6, 0.8])


def test_a_sixteen_bit_norm_does_not_overflow():
    grads = wt.asarray([3000, 4000], wt.float16)
    assert_equal(optim.clip_grad_norm(grads, 5), np.float16([3, 4]))


def test_clipping_by_value(device):
    grads = [wt.asarray([-3, 0.5, np.nan]), wt.asarray(2.0)]
    assert optim.clip_grad_value(grads, 1) is grads
    assert_equal(grads[0], [-1, 0.5, np.nan])
    assert_equal(grads[1], 1)


@pytest.mark.parametrize("clip", [optim.clip_grad_norm, optim.clip_grad_value])
def test_a_mistake_is_named(clip):
    with pytest.raises(ValueError, match="at least 0"):
        clip(wt.ones(2), -1)
    with pytest.raises(TypeError, match="in place"):
        clip([np.ones(2)], 1)
