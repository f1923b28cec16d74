"""Convolution and its gradients, against a loop over the windows and against torch."""

import tracemalloc

import numpy as np
import pytest

import webtensor as wt
from tests.checks import assert_close, assert_equal, normal, whole
from tests.nn.windows import convolution
from webtensor.nn.convolutions import conv1d, conv2d

#: The shapes of x and the weight, and the other arguments.
LAYERS = {
    "ragged tiles": ((3, 10, 7, 9), (18, 10, 2, 2), {"padding": (1, 0)}),
    "depthwise": ((2, 3, 6, 8), (6, 1, 3, 3), {"padding": (1, 1), "groups": 3}),
    "strided": ((2, 16, 9, 11), (16, 8, 3, 2), {"stride": (2, 3), "padding": (2, 1), "groups": 2}),
    "dilated": ((2, 2, 13, 19), (3, 2, 3, 4), {"stride": (4, 3), "dilation": (2, 5)}),
    "pointwise": ((2, 5, 3, 4), (7, 5, 1, 1), {}),
    "one stop": ((1, 2, 4, 11), (3, 2, 4, 11), {"stride": (9, 20)}),
    "mostly padding": ((2, 2, 1, 2), (2, 2, 3, 3), {"padding": (4, 3), "dilation": (2, 1)}),
}


def check_layer(x_shape, w_shape, options, dtype="float32"):
    """Whole numbers, so every order of summing gives exactly the same."""
    (x, a), (w, b) = whole(*x_shape, dtype=dtype), whole(*w_shape, dtype=dtype, seed=1)
    expected, expected_pullback = convolution(a, b, **options)
    y, pullback = wt.vjp(lambda x, w: conv2d(x, w, **options), x, w)
    g, c = whole(*expected.shape, dtype=dtype, seed=2)
    for ours, theirs in zip((y, *pullback(g)), (expected, *expected_pullback(c)), strict=True):
        assert_equal(ours, theirs.astype(dtype))


@pytest.mark.parametrize("layer", LAYERS)
def test_values_and_gradients_on_the_cpu(layer):
    with wt.use("cpu"):
        check_layer(*LAYERS[layer], dtype="float64")


@pytest.mark.kernels
@pytest.mark.parametrize("layer", ["ragged tiles", "depthwise"])
def test_values_and_gradients_from_every_kernel(gpu, layer):
    check_layer(*LAYERS[layer])


@pytest.mark.parametrize("layer", ["strided", "dilated"])
def test_strides_and_dilation(gpu, layer):
    check_layer(*LAYERS[layer])


def test_numpy_works_through_a_large_layer_in_bounded_chunks():
    rng = np.random.default_rng(0)
    a, b = rng.standard_normal((2, 20_000)), rng.standard_normal((1, 2, 101))
    with wt.use("cpu"):
        tracemalloc.start()
        y, pullback = wt.vjp(conv1d, wt.asarray(a), wt.asarray(b))
        y, dx, dw = (each.numpy() for each in (y, *pullback(y)))
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < a.nbytes * 101 / 2
    np.testing.assert_allclose(y[0], sum(map(np.correlate, a, b[0])), atol=1e-9)
    np.testing.assert_allclose(dx, [np.convolve(y[0], taps) for taps in b[0]], atol=1e-9)
    np.testing.assert_allclose(dw[0], [np.correlate(row, y[0]) for row in a], atol=1e-7)


@pytest.mark.parametrize("outputs", [1, 8])
def test_sums_too_long_for_one_invocation(gpu, outputs):
    (x, a), (w, b) = whole(1, 70_001, 1), whole(outputs, 70_001, 1, seed=1)
    assert_equal(conv1d(x, w), (b[..., 0] @ a[0])[None])
    _, pullback = wt.vjp(lambda w: conv1d(x.mT, w), wt.ones((outputs, 1, 1)))
    assert_equal(pullback(w.transpose(2, 0, 1))[0], (b[..., 0] @ a[0])[..., None])


def test_operands_may_be_views_and_the_result_may_be_written_in_place(device):
    (x, a), (w, b), (out, c) = whole(4, 6, 9, 3), whole(2, 2, 3, 5), whole(3, 2, 5, 3)
    out += conv2d(x[1:, :, ::-2].transpose(0, 3, 1, 2), w.T[1:3, :, :, ::-1])[..., :3]
    expected, _ = convolution(a[1:, :, ::-2].transpose(0, 3, 1, 2), b.T[1:3, :, :, ::-1])
    assert_equal(out, (c + expected[..., :3]).astype("float32"))
    x[...] = conv2d(x, x[:1, :, :1, :1] * wt.ones((6, 1, 1, 1)))
    assert_equal(x, convolution(a, np.repeat(a[:1, :, :1, :1], 6, 0))[0].astype("float32"))


def test_nan_reaches_only_the_windows_that_hold_it(device):
    _, a = normal(2, 3, 6, 8)
    (w, b), (_, c) = normal(6, 1, 3, 3), normal(2, 6, 6, 8)
    a[0, 0, 0, 7] = c[1, 5, 2, 3] = np.nan
    options = LAYERS["depthwise"][2]
    expected, expected_pullback = convolution(a, b, **options)
    y, pullback = wt.vjp(lambda x, w: conv2d(x, w, **options), wt.asarray(a, "float32"), w)
    results = (y, *pullback(wt.asarray(c, "float32")))
    for ours, theirs in zip(results, (expected, *expected_pullback(c)), strict=True):
        assert_close(ours, theirs)


def test_a_layer_is_one_dispatch_that_allocates_only_its_result(gpu, engine):
    (x, a), (w, b), (bias, c) = whole(4, 8, 16, 16), whole(8, 8, 3, 3), whole(8)
    wt.eval(x, w, bias, x + w.sum() + bias.sum())
    before = engine.pool.peak = wt.memory().live
    with wt.profile() as profile:
        wt.eval(y := wt.nn.relu(conv2d(x, w, bias, padding="same")))
    assert [each.ops[:2] for each in profile.dispatches] == [("conv", "add")]
    assert wt.memory().peak - before == y.nbytes
    expected = convolution(a, b, padding=(1, 1))[0] + c[:, None, None]
    assert_equal(y, np.maximum(expected, 0).astype("float32"))


@pytest.mark.parametrize("active", [0, 1])
def test_only_an_active_operand_gets_a_gradient_and_no_patches_are_stored(gpu, engine, active):
    operands = [whole(2, 3, 40, 8)[0], whole(6, 1, 3, 3)[0]]
    g, _ = whole(2, 6, 40, 8)
    wt.eval(*operands, g)

    def layer(x):
        return conv2d(*operands[:active], x, *operands[active + 1 :], padding=1, groups=3)

    before = engine.pool.peak = wt.memory().live
    with wt.profile() as profile:
        wt.eval(wt.vjp(layer, operands[active])[1](g))
    ran = [op for each in profile.dispatches for op in each.ops if op.startswith("conv")]
    assert ran == [("conv_input_gradient", "conv_weight_gradient")[active]]
    assert wt.memory().peak - before < 9 * operands[0].nbytes


def test_new_batch_and_image_sizes_compile_nothing(gpu):
    w, b = whole(2, 2, 2, 2)
    wt.eval(conv2d(wt.asarray(whole(2, 2, 5, 9)[1]), w))
    with wt.profile() as profile:
        for shape in [(3, 2, 4, 17), (7, 2, 11, 16), (2, 2, 9, 33)]:
            x, a = whole(*shape)
            assert_equal(conv2d(x, w), convolution(a, b)[0].astype("float32"))
    assert not profile.compiles


def test_a_batch_past_the_binding_limit_stays_on_the_gpu(gpu, engine):
    engine.target = engine.target._replace(max_bytes=16384)
    check_layer((35, 3, 6, 8), *LAYERS["depthwise"][1:])


def test_one_sample_past_the_binding_limit_is_a_counted_fallback(gpu, engine):
    engine.target = engine.target._replace(max_bytes=2048)
    (x, a), (w, b) = whole(1, 1, 30, 30), whole(1, 1, 2, 2)
    with pytest.warns(wt.FallbackWarning, match="2,048 bytes"):
        assert_equal(conv2d(x, w), convolution(a, b)[0].astype("float32"))


@pytest.mark.parametrize("dtype", [wt.float16, wt.bfloat16])
def test_sixteen_bits_accumulate_in_float32_and_round_once(device, dtype):
    x, w = wt.ones((1, 4097, 2), dtype), wt.ones((1, 4097, 1), dtype)
    y = conv1d(x, w, wt.asarray([-4096], dtype))
    assert y.dtype == dtype and y.tolist() == [[[1, 1]]]


def test_lists_and_integers_give_float32_and_float64_is_kept():
    assert_equal(conv1d([[1, 2, 3]], [[[1, 10]]], [100]), np.float32([[121, 132]]))
    assert_equal(conv1d(np.array([[1, 1e-12]]), [[[1, 1]]]), np.array([[1 + 1e-12]]))


@pytest.mark.parametrize(("samples", "inputs", "outputs"), [(0, 2, 3), (2, 0, 3), (2, 2, 0)])
def test_empty_operands(device, samples, inputs, outputs):
    x, w = wt.ones((samples, inputs, 4, 4)), wt.ones((outputs, inputs, 3, 3))
    y, pullback = wt.vjp(conv2d, x, w, wt.ones(outputs))
    assert_equal(y, np.ones((samples, outputs, 2, 2), "float32"))
    dx, dw, db = pullback(y)
    assert_equal(dx, np.zeros(x.shape, "float32"))
    assert_equal(dw, np.zeros(w.shape, "float32"))
    assert_equal(db, np.full(outputs, 4 * samples, "float32"))


@pytest.mark.parametrize("mapped", [(0,), (1,), (2,), (0, 1), (0, 2), (1, 2), (0, 1, 2)])
def test_vmap_of_the_convolution_and_both_gradients(mapped):
    options = {"stride": (2, 1), "padding": (1, 0), "groups": 2}
    rng = np.random.default_rng(0)
    stacks = [rng.standard_normal((3, *s)) for s in [(2, 4, 5, 4), (6, 2, 3, 2), (2, 6, 3, 3)]]

    def everything(x, w, g):
        y, pullback = wt.vjp(lambda x, w: conv2d(x, w, **options), x, w)
        return y, *pullback(g)

    with wt.use("cpu"):
        given = [wt.asarray(x if i in mapped else x[0]) for i, x in enumerate(stacks)]
        results = wt.vmap(everything, tuple(0 if i in mapped else None for i in range(3)))(*given)
    for call in range(3):
        a, b, c = (x[call if i in mapped else 0] for i, x in enumerate(stacks))
        y, pullback = convolution(a, b, **options)
        for ours, theirs in zip(results, (y, *pullback(c)), strict=True):
            np.testing.assert_allclose(ours[call].numpy(), theirs, atol=1e-12)


@pytest.mark.desktop
@pytest.mark.filterwarnings("ignore:Using padding=", "ignore:`torch.jit.script`")
@pytest.mark.parametrize(
    ("x_shape", "w_shape", "options"),
    [
        *LAYERS.values(),
        ((3, 6, 7), (4, 3, 2, 4), {"padding": "same", "dilation": (3, 1)}),
        ((2, 3, 6, 7), (4, 3, 3, 3), {"padding": "valid", "stride": [2]}),
        ((2, 4, 11), (6, 2, 3), {"stride": 2, "padding": 3, "dilation": (2,), "groups": 2}),
        ((4, 11), (5, 4, 4), {"padding": "same"}),
    ],
)
def test_two_derivatives_agree_with_torch(x_shape, w_shape, options):
    import torch

    rng = np.random.default_rng(0)
    point, direction = ([rng.normal(size=s) for s in (x_shape, w_shape, w_shape[0])] for _ in "ab")
    name = f"conv{len(w_shape) - 2}d"

    def derivatives(transforms, convolve, as_array):
        def loss(*operands):
            return (convolve(*operands, **options) ** 3).mean()

        def along(*operands):
            return sum((g * t).sum() for g, t in zip(gradient(*operands), tangents, strict=True))

        operands, tangents = tuple(map(as_array, point)), tuple(map(as_array, direction))
        gradient = transforms.grad(loss, (0, 1, 2))
        first, second = transforms.jvp(gradient, operands, tangents)
        again = transforms.grad(along, (0, 1, 2))(*operands)
        return convolve(*operands, **options), *first, *second, *again

    with wt.use("cpu"):
        ours = derivatives(wt, {"conv1d": conv1d, "conv2d": conv2d}[name], wt.asarray)
    theirs = derivatives(torch.func, getattr(torch.nn.functional, name), torch.asarray)
    for result, expected in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(result.numpy(), expected.numpy(), atol=1e-10, strict=True)


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"x": np.ones((5, 5))}, ValueError, r"x must have shape .* not \(5, 5\)"),
        ({"x": np.ones((1, 3, 5, 5))}, ValueError, "has 3 channels, .* expects 4"),
        ({"x": np.ones((1, 4, 0, 5))}, ValueError, "empty spatial axis"),
        ({"x": np.ones((4, 5, 5), complex)}, TypeError, "real numbers"),
        ({"weight": np.ones((6, 4, 3))}, ValueError, "weight must have shape"),
        ({"weight": np.ones((6, 4, 0, 3))}, ValueError, "not empty"),
        ({"bias": np.ones((6, 1))}, ValueError, r"bias must have shape \(6,\)"),
        ({"groups": 4}, ValueError, "groups=4 does not divide the 6"),
        ({"groups": 0}, ValueError, "groups must be from 1"),
        ({"stride": 0}, ValueError, "stride must be from 1"),
        ({"stride": 10**6}, ValueError, r"stride must be from 1 to 2\*\*16"),
        ({"stride": 1.5}, TypeError, "stride takes integers"),
        ({"stride": (1, 1, 1)}, ValueError, "one integer or two"),
        ({"padding": -1}, ValueError, "padding must be from 0"),
        ({"padding": 10**10}, ValueError, r"2\*\*27"),
        ({"padding": "full"}, ValueError, "'same' or 'valid'"),
        ({"padding": "same", "stride": 2}, ValueError, "needs a stride of 1"),
        ({"dilation": 3}, ValueError, "spans 7 elements, .* only 5"),
    ],
)
def test_mistakes_are_named(changes, error, message):
    with pytest.raises(error, match=f"conv2d: .*{message}"):
        conv2d(**{"x": np.ones((1, 4, 5, 5)), "weight": np.ones((6, 4, 3, 3))} | changes)
