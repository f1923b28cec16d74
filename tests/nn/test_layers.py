"""Layers against torch's, and their behaviour on bad input."""

import numpy as np
import pytest

import webtensor as wt
from tests.checks import assert_close, assert_equal, normal
from tests.torch_twins import assert_like, assert_same_state, both, sample
from webtensor import nn

LAYERS = [
    ("nn.Linear(4, 3, **to)", (5, 4)),
    ("nn.Linear(4, 3, False, **to)", (2, 5, 4)),
    ("nn.Linear(4, 3, **to)", (4,)),
    ("nn.Linear(4, 3, **to)", (2, 0, 4)),
    ("nn.Conv1d(4, 6, 3, 2, 1, 2, 2, **to)", (2, 4, 11)),
    ("nn.Conv1d(2, 3, 3, padding='same', bias=False, **to)", (2, 7)),
    ("nn.Conv2d(4, 6, (3, 2), (2, 1), (1, 0), (1, 2), 2, **to)", (2, 4, 7, 6)),
    ("nn.MaxPool1d(3, 2, 1)", (2, 3, 9)),
    ("nn.MaxPool2d(2)", (2, 3, 5, 6)),
    ("nn.AvgPool1d(2)", (2, 3, 9)),
    ("nn.AvgPool2d((3, 2), 2, 1)", (2, 3, 5, 6)),
    ("nn.LayerNorm(4, **to)", (3, 4)),
    ("nn.LayerNorm((3, 4), 0.1, bias=False, **to)", (2, 3, 4)),
    ("nn.LayerNorm((3, 4), elementwise_affine=False)", (2, 3, 4)),
    ("nn.RMSNorm(4, **to)", (3, 4)),
    ("nn.RMSNorm((3, 4), 0.1, **to)", (2, 3, 4)),
    ("nn.RMSNorm((3, 4), 0.1, False)", (2, 3, 4)),
    ("nn.BatchNorm1d(3, **to)", (5, 3)),
    ("nn.BatchNorm1d(3, 0.1, affine=False, **to)", (5, 3, 2)),
    ("nn.BatchNorm2d(3, **to)", (2, 3, 4, 2)),
    ("nn.BatchNorm2d(3, **to).eval()", (2, 3, 4, 2)),
    ("nn.BatchNorm2d(3, track_running_stats=False, **to).eval()", (2, 3, 4, 2)),
    ("nn.Dropout().eval()", (3, 4)),
    ("nn.Dropout(1.0)", (3, 4)),
    ("nn.Flatten()", (2, 3, 4)),
    ("nn.Flatten(0, -2)", (2, 3, 4)),
    ("nn.Flatten()", (0, 3, 4)),
    *((f"nn.{name}()", (3, 4)) for name in ("ReLU", "GELU", "SiLU", "Tanh", "Sigmoid")),
    ("nn.GELU('tanh')", (3, 4)),
]
NETWORK = """nn.Sequential(
    nn.Conv2d(2, 4, 3, bias=False, **to), nn.BatchNorm2d(4, **to), nn.ReLU(), nn.MaxPool2d(2),
    nn.Flatten(), nn.LayerNorm(16, **to), nn.Linear(16, 5, **to), nn.RMSNorm(5, 1e-6, **to),
)"""


def compare(source, shape, dtype):
    import torch

    ours, theirs = both(source, dtype)
    x = torch.tensor(sample(*shape), requires_grad=True)
    expected = theirs(x)
    cotangent = sample(*expected.shape, seed=1)
    expected.backward(torch.tensor(cotangent))

    def weighed(layer, x):
        result = layer(x)
        return (result * cotangent.astype(dtype)).sum(), result

    gradients = wt.grad(weighed, argnums=(0, 1), has_aux=True)
    (of_layer, of_x), result = gradients(ours, wt.asarray(sample(*shape), dtype))
    assert_like(result, expected)
    assert_like(of_x, x.grad)
    pairs = zip(of_layer.named_parameters(), theirs.named_parameters(), strict=True)
    for (name, gradient), (expected_name, parameter) in pairs:
        assert name == expected_name
        assert_like(gradient, parameter.grad)
    assert_same_state(ours, theirs)


@pytest.mark.desktop
@pytest.mark.parametrize(("source", "shape"), LAYERS)
def test_a_layer_and_its_gradients_match_torch(source, shape):
    with wt.use("cpu"):
        compare(source, shape, np.float64)


@pytest.mark.desktop
def test_a_network_and_its_gradients_match_torch_on_the_gpu(engine):
    with wt.use("gpu"):
        compare(NETWORK, (3, 2, 6, 6), np.float32)


@pytest.mark.desktop
@pytest.mark.parametrize("transform", [lambda f: f, lambda f: wt.jit(f)], ids=["plain", "jit"])
@pytest.mark.parametrize("momentum", [0.3, None])
def test_batch_norm_tracks_statistics_only_while_training(momentum, transform):
    import torch

    with wt.use("cpu"):
        ours, theirs = both(f"nn.BatchNorm1d(3, momentum={momentum}, **to)", np.float64)
        call = transform(lambda x: wt.vjp(lambda layer: layer(x), ours)[0])
        for seed, mode in enumerate([True, True, False, True, False]):
            x = 3 * sample(4, 3, 2, seed=seed) + seed
            ours.train(mode)
            assert_like(call(wt.asarray(x)), theirs.train(mode)(torch.tensor(x)))
            assert_same_state(ours, theirs)


def test_batch_norm_takes_any_rank_and_a_large_mean():
    values = (1000 + sample(2, 3, 2, 2, 2)).astype(np.float32).astype(float)
    centred = values - values.mean((0, 2, 3, 4), keepdims=True)
    expected = centred / np.sqrt(values.var((0, 2, 3, 4), keepdims=True) + 1e-5)
    assert_close(nn.BatchNorm(3)(values.astype(np.float32)), expected, 1e-3)


def test_sixteen_bit_norms_keep_their_statistics_in_32_bits():
    values = (300 * sample(2, 64)).astype(np.float16)  # Their squares overflow float16.
    x = values.astype(float)
    centred = x - x.mean(1, keepdims=True)
    for function, scaled in ((nn.layer_norm, centred), (nn.rms_norm, x)):
        result = function(values, np.ones(64, np.float16))
        assert result.dtype == np.float16
        expected = scaled / np.sqrt((scaled**2).mean(1, keepdims=True))
        np.testing.assert_allclose(result.numpy(), expected, rtol=1e-3, atol=1e-6)


def test_an_embedding_sums_repeated_rows_and_spares_its_padding(device):
    layer = nn.Embedding(5, 3, padding_idx=-1)
    table, indices = layer.weight.numpy(), np.array([[0, 4, 2], [2, 2, 1]])
    assert not table[4].any()
    assert_equal(layer(indices), table[indices])
    gradient = wt.grad(lambda layer: layer(indices).sum())(layer)
    assert_equal(gradient.weight, np.outer([1, 1, 3, 0, 0], [1, 1, 1]).astype(np.float32))
    assert layer([]).shape == (0, 3)


@pytest.mark.parametrize("bad", [-1, 5])
def test_an_embedding_refuses_an_index_out_of_range(device, bad):
    with pytest.raises(IndexError, match="from 0 to 4"):
        nn.Embedding(5, 3)([0, bad])
    with pytest.raises(IndexError, match="from 0 to 4"):
        nn.Embedding(5, 3)(wt.asarray([0, 1]) * bad).numpy()


def test_dropout_keeps_the_mean_and_its_gradient_has_the_same_mask(device):
    wt.random.seed(0)
    result, pullback = wt.vjp(nn.Dropout(0.75), wt.ones(4000))
    assert set(result.tolist()) == {0, 4}
    assert abs(result.numpy().mean() - 1) < 4 * (3 / 4000) ** 0.5
    assert_equal(pullback(wt.ones(4000))[0], result.numpy())


def test_dropout_under_jit_draws_what_plain_calls_draw():
    layer, x = nn.Dropout(), normal(50)[0]

    def run(call):
        wt.random.seed(1)
        results = []
        for mode in (True, True, False, True):
            layer.train(mode)
            results.append(call(x).tolist())
        return results

    first, second, third, _ = results = run(wt.jit(lambda x: layer(x)))
    assert results == run(layer)
    assert first != second
    assert third == x.tolist()


def test_initial_values_have_torchs_distributions_and_follow_the_seed():
    wt.random.seed(0)
    linear = nn.Linear(100, 400)
    for layer, fan_in in ((linear, 100), (nn.Conv2d(8, 400, (2, 3), groups=2), 24)):
        for values in (layer.weight.numpy(), layer.bias.numpy()):
            assert 0.95 < -values.min() * fan_in**0.5 <= 1.000001
            assert 0.95 < values.max() * fan_in**0.5 <= 1.000001
    assert nn.Embedding(100, 100).weight.numpy().std() == pytest.approx(1, abs=0.03)
    wt.random.seed(0)
    assert_equal(nn.Linear(100, 400).weight, linear.weight.numpy())


def test_layers_follow_their_own_device_and_dtype(gpu):
    to = {"device": "cpu", "dtype": wt.bfloat16}
    model = nn.Sequential(nn.Linear(2, 3, **to), nn.BatchNorm(3, **to), nn.Dropout())
    result = model(wt.ones((4, 2), **to))
    assert (result.device, result.dtype) == ("cpu", wt.bfloat16)
    assert model[0]([1.0, 2.0]).device == "cpu"
    assert model[1].running_var.dtype == np.float32


@pytest.mark.parametrize(
    ("source", "error", "message"),
    [
        ("nn.Linear(3, 2)(x)", ValueError, r"expected 3 features.*\(2, 4\)"),
        ("nn.Linear(2.5, 2)", TypeError, "in_features must be an integer"),
        ("nn.Linear(2, 2, dtype=int)", TypeError, "real float"),
        ("nn.Embedding(3, 2)(x)", TypeError, "must be integers"),
        ("nn.Embedding(3, 2, 3)", ValueError, "padding_idx"),
        ("nn.Conv2d(3, 4, 3, groups=2)", ValueError, "must divide"),
        ("nn.Conv2d(3, 4, (3, 3, 3))", ValueError, "one for each axis"),
        ("nn.LayerNorm(3)(x)", ValueError, r"ends in \(3,\)"),
        ("nn.layer_norm(x, [1.0, 1.0])", ValueError, "does not match"),
        ("nn.layer_norm(x, 4)", ValueError, "does not match"),
        ("nn.rms_norm(x * 1j)", TypeError, "real numbers"),
        ("nn.BatchNorm(2)(x)", ValueError, "2 channels on axis 1"),
        ("nn.BatchNorm(4)(x[:1])", ValueError, "no variance"),
        ("nn.BatchNorm2d(4)(x)", ValueError, "4 axes"),
        ("nn.Dropout(1.5)", ValueError, "from 0 to 1"),
        ("nn.Flatten(1, 0)(x)", ValueError, "comes after"),
    ],
)
def test_a_mistake_is_named(source, error, message):
    with pytest.raises(error, match=message):
        eval(source, {"nn": nn, "x": wt.ones((2, 4))})
