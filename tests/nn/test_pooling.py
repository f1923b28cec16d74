"""Pooling and its gradients, against a loop over the windows and against torch."""

import numpy as np
import pytest

import webtensor as wt
from tests.checks import assert_close, assert_equal, whole
from tests.nn.windows import pooling
from webtensor.nn import convolutions
from webtensor.nn.convolutions import avg_pool1d, avg_pool2d, max_pool1d, max_pool2d

POOLS = {"max": max_pool2d, "avg": avg_pool2d}

#: The shape of x, then the kernel, the stride and the padding.
WINDOWS = {
    "tiling": ((3, 17, 7, 9), (2, 2), (2, 2), (0, 0)),
    "overlapping": ((2, 3, 8, 7), (3, 3), (2, 2), (1, 1)),
    "dense": ((2, 2, 6, 9), (4, 5), (1, 1), (2, 2)),
    "sparse": ((2, 2, 11, 13), (2, 3), (5, 4), (1, 0)),
    "global": ((2, 2, 20, 30), (20, 30), (20, 30), (0, 0)),
}


def check_pooling(kind, shape, *window):
    """Whole numbers, so that maxima are often tied."""
    x, a = whole(*shape)
    expected, expected_pullback = pooling(kind, a, *window)
    y, pullback = wt.vjp(lambda x: POOLS[kind](x, *window), x)
    g, c = whole(*expected.shape, seed=1)
    assert_close(y, expected)
    assert_close(pullback(g)[0], expected_pullback(c))


@pytest.mark.kernels
@pytest.mark.parametrize("kind", POOLS)
def test_values_and_gradients_from_every_kernel(gpu, kind):
    check_pooling(kind, *WINDOWS["overlapping"])


@pytest.mark.parametrize("kind", POOLS)
@pytest.mark.parametrize("window", WINDOWS)
def test_values_and_gradients(device, kind, window):
    check_pooling(kind, *WINDOWS[window])


def test_windows_too_long_for_one_invocation(gpu):
    a = np.zeros((1, 70_000), "float32")
    a[0, [68_000, 69_000]] = 7
    y, pullback = wt.vjp(lambda x: max_pool1d(x, 70_000), wt.asarray(a))
    assert_equal(y, [[7]])
    assert np.flatnonzero(pullback(y)[0].numpy()).tolist() == [68_000]
    _, pullback = wt.vjp(lambda x: avg_pool1d(x, 256, 1), wt.asarray(a[:, :600]))
    assert_close(pullback(wt.full((1, 345), 256.0))[0], [np.convolve(np.ones(345), np.ones(256))])


def test_nan_wins_and_padding_never_does(device):
    x = wt.asarray([[-np.inf, 1, np.nan, np.inf, 2, -np.inf]])
    y, pullback = wt.vjp(lambda x: max_pool1d(x, 2, padding=1), x)
    assert_equal(y, [[-np.inf, np.nan, np.inf, -np.inf]])
    assert_equal(pullback(wt.asarray([[1, 2, np.inf, 4]]))[0], [[1, 0, 2, np.inf, 0, 4]])
    assert_equal(avg_pool1d(x, 2, padding=1), [[-np.inf, np.nan, np.inf, -np.inf]])


def test_the_tangent_of_a_maximum_is_its_winners(device):
    x, t = wt.asarray([[3.0, 3, 1, 5, 2]]), wt.asarray([[10.0, 20, np.nan, 40, 50]])
    assert_equal(wt.jvp(lambda x: max_pool1d(x, 3, 2, 1), (x,), (t,))[1], [[10, 40, 40]])


@pytest.mark.parametrize("dtype", ["uint8", "int64", "float16", "bool"])
def test_a_maximum_keeps_its_dtype(device, dtype):
    x, a = whole(2, 3, 4, 4, dtype=dtype)
    window = (2, 2), (2, 2), (1, 1)
    assert_equal(max_pool2d(x, *window), pooling("max", a, *window)[0].astype(dtype))


def test_a_mean_is_summed_in_float32(device):
    assert_equal(avg_pool1d(wt.full((1, 4), 60_000, "float16"), 4), np.float16([[60_000]]))
    assert_equal(avg_pool1d([[1, 2, 4, 8]], 2), np.float32([[1.5, 6]]))


def test_views_and_elementwise_work_on_both_sides_fuse(gpu):
    (x, a), (bias, b) = whole(2, 6, 8, 3), whole(3, 1, 1)
    with wt.profile() as profile:
        y = 2 * max_pool2d(x[:, ::-1].transpose(0, 3, 1, 2) + bias, 2)
        assert_close(y, 2 * pooling("max", a[:, ::-1].transpose(0, 3, 1, 2) + b, (2, 2), (2, 2))[0])
    assert len(profile.dispatches) == 1


def test_work_before_windows_that_overlap_heavily_is_done_once(gpu):
    shape, *window = WINDOWS["dense"]
    x, a = whole(*shape)
    with wt.profile() as profile:
        assert_close(max_pool2d(wt.exp(x), *window), pooling("max", np.exp(a), *window)[0])
    assert [each.ops for each in profile.dispatches] == [("exp",), ("max_pool",)]


def test_a_batch_past_the_binding_limit_stays_on_the_gpu(gpu, engine):
    engine.target = engine.target._replace(max_bytes=4096)
    check_pooling("max", (11, 3, 8, 7), *WINDOWS["overlapping"][1:])


@pytest.mark.parametrize("kind", POOLS)
def test_an_empty_batch(device, kind):
    y, pullback = wt.vjp(lambda x: POOLS[kind](x, 2), wt.ones((0, 3, 4, 6)))
    assert (y.shape, pullback(y)[0].shape) == ((0, 3, 2, 3), (0, 3, 4, 6))


@pytest.mark.parametrize("kind", POOLS)
@pytest.mark.parametrize("axes", [(0, 0), (0, None), (None, 0)])
def test_vmap_of_pooling_and_its_gradient(kind, axes):
    shape, *window = WINDOWS["overlapping"]
    stacks = whole(3, *shape)[1], whole(3, 2, 3, 4, 4)[1]

    def both(x, g):
        y, pullback = wt.vjp(lambda x: POOLS[kind](x, *window), x)
        return y, pullback(g)[0]

    with wt.use("cpu"):
        given = [wt.asarray(x[0] if i is None else x) for x, i in zip(stacks, axes, strict=True)]
        y, dx = wt.vmap(both, axes)(*given)
    for call in range(3):
        a, c = (x[0 if i is None else call] for x, i in zip(stacks, axes, strict=True))
        expected, pullback = pooling(kind, a, *window)
        assert_close(y[call], expected)
        assert_close(dx[call], pullback(c))


@pytest.mark.desktop
@pytest.mark.filterwarnings("ignore:`torch.jit.script`")
@pytest.mark.parametrize("kind", POOLS)
@pytest.mark.parametrize(
    ("rank", "shape", "window"),
    [
        *((2, shape, window) for shape, *window in WINDOWS.values()),
        (2, (3, 7, 8), [3]),
        (1, (2, 3, 11), [3, 2, 1]),
        (1, (3, 11), [(4,)]),
    ],
)
def test_two_derivatives_agree_with_torch(kind, rank, shape, window):
    import torch

    point, direction = (whole(*shape, seed=seed)[1].astype("float64") for seed in (0, 1))

    def derivatives(transforms, module, as_array):
        pool, x, t = getattr(module, f"{kind}_pool{rank}d"), as_array(point), as_array(direction)
        gradient = transforms.grad(lambda x: (pool(x, *window) ** 3).sum())
        again = transforms.grad(lambda x: (gradient(x) * t).sum())(x)
        return pool(x, *window), *transforms.jvp(gradient, (x,), (t,)), again

    with wt.use("cpu"):
        ours = derivatives(wt, convolutions, wt.asarray)
    theirs = derivatives(torch.func, torch.nn.functional, torch.asarray)
    for result, expected in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(result.numpy(), expected.numpy(), atol=1e-10, strict=True)


@pytest.mark.parametrize("kind", POOLS)
@pytest.mark.parametrize(
    ("shape", "window", "error", "message"),
    [
        ((4, 4), [2], ValueError, "x must have shape"),
        ((1, 4, 4), [5], ValueError, "spans 5 elements, .* only 4"),
        ((1, 4, 4), [0], ValueError, "kernel_size must be from 1"),
        ((1, 4, 4), [2, 0], ValueError, "stride must be from 1"),
        ((1, 4, 4), [3, 1, 2], ValueError, "more than half of kernel_size"),
        ((1, 4, 4), [2, 2, "same"], TypeError, "padding takes integers"),
    ],
)
def test_mistakes_are_named(kind, shape, window, error, message):
    with pytest.raises(error, match=f"{kind}_pool2d: .*{message}"):
        POOLS[kind](wt.ones(shape), *window)
