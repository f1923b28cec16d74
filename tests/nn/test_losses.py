import numpy as np
import pytest

import webtensor as wt
from tests.checks import assert_close, assert_equal, normal
from tests.torch_twins import assert_like, sample
from webtensor import nn

DATA = {
    "x": 2 * sample(4, 3, 2),
    "y": sample(4, 3, 2, seed=1),
    "shares": np.random.default_rng(0).dirichlet([1, 1, 1], (4, 2)).swapaxes(1, 2),
    "labels": np.array([[0, 2], [1, 1], [2, 0], [1, 2]]),
    "gaps": np.array([[0, -100], [1, 1], [-100, -100], [1, 2]]),
    "w": np.array([0.5, 2, 1.25]),
}
LOSSES = [
    "cross_entropy(x, labels, **r)",
    "cross_entropy(x[..., 0], labels[:, 0], w, **r)",
    "cross_entropy(x[0, :, 0], labels[0, 1], **r)",
    "cross_entropy(1000 * x, gaps, **r)",
    "cross_entropy(x, gaps, label_smoothing=0.2, **r)",
    "cross_entropy(x, labels, w, ignore_index=1, label_smoothing=0.2, **r)",
    "cross_entropy(x, labels * 0, ignore_index=0, **r)",
    "cross_entropy(x[:0], labels[:0], **r)",
    "cross_entropy(x, shares, **r)",
    "cross_entropy(x, shares, w, label_smoothing=0.2, **r)",
    "cross_entropy(x[0, :, 0], shares[0, :, 0], **r)",
    "nll_loss(x, gaps, w, **r)",
    "mse_loss(x, y, **r)",
    "l1_loss(x, y, **r)",
    "l1_loss(x, x * 1, **r)",
    "huber_loss(x, y, delta=1.5, **r)",
    "binary_cross_entropy(F.sigmoid(x), shares, w[:, None], **r)",
    "binary_cross_entropy_with_logits(x, shares, w[:, None], pos_weight=w[:2], **r)",
    "binary_cross_entropy_with_logits(1000 * x, shares, **r)",
    "binary_cross_entropy_with_logits(x - x[0, 0, 0], shares, **r)",
    "kl_div(x, shares * (y > 0), **r)",
    "kl_div(x, y, log_target=True, **r)",
    "kl_div(x, shares, reduction='batchmean')",
]


def compare(source, reduction, dtype):
    import torch

    def loss(library, data, x):
        return eval(f"F.{source}", {**data, "F": library, "x": x, "r": {"reduction": reduction}})

    theirs = {name: torch.tensor(value) for name, value in DATA.items()}
    ours = {k: wt.asarray(x, dtype if x.dtype.kind == "f" else None) for k, x in DATA.items()}
    expected = loss(torch.nn.functional, theirs, theirs["x"].requires_grad_())
    cotangent = sample(*expected.shape, seed=2)
    expected.backward(torch.tensor(cotangent))
    result, pullback = wt.vjp(lambda x: loss(nn, ours, x), ours["x"])
    assert_like(result, expected)
    assert_like(pullback(wt.asarray(cotangent, dtype))[0], theirs["x"].grad)


@pytest.mark.desktop
@pytest.mark.filterwarnings("ignore:reduction. 'mean' divides")
@pytest.mark.parametrize("source", LOSSES)
def test_a_loss_and_its_gradient_match_torch(source):
    with wt.use("cpu"):
        for reduction in ("mean", "sum", "none"):
            compare(source, reduction, np.float64)


@pytest.mark.desktop
@pytest.mark.parametrize("source", [LOSSES[5], LOSSES[16], LOSSES[17]])
def test_a_loss_and_its_gradient_match_torch_on_the_gpu(engine, source):
    with wt.use("gpu"):
        compare(source, "mean", np.float32)


@pytest.mark.parametrize("dtype", ["uint8", "int64"])
def test_cross_entropy_takes_few_dispatches_and_no_scatter(gpu, dtype):
    (logits, x), labels = normal(8, 5), np.arange(8, dtype=dtype) % 5
    step = wt.jit(wt.value_and_grad(nn.cross_entropy))
    with wt.profile() as profile:
        loss, gradient = step(logits, wt.asarray(labels))
        wt.eval(loss, gradient)
    shares = np.exp(x) / np.exp(x).sum(1, keepdims=True)
    assert_close(loss, -np.log(shares[range(8), labels]).mean())
    assert_close(gradient, (shares - np.eye(5)[labels]) / 8)
    assert len(profile.dispatches) <= 6
    assert not any("scatter" in str(dispatch) for dispatch in profile.dispatches)


@pytest.mark.desktop
@pytest.mark.filterwarnings("ignore:`torch.jit.script` is deprecated")
def test_cross_entropy_composes_with_every_transform():
    import torch

    def results(transforms, functional, convert):
        x, gaps = convert(DATA["x"]), convert(DATA["gaps"][:, ::-1].copy())

        def loss(x, labels=gaps):
            return functional.cross_entropy(x, labels, reduction="sum")

        each = transforms.vmap(lambda x, labels: loss(x[None], labels[None]))
        return (
            transforms.jacfwd(loss)(x),
            transforms.hessian(loss)(x),
            transforms.jacrev(transforms.grad(loss))(x),
            transforms.grad(lambda x: each(x, gaps).sum())(x),
            transforms.vmap(transforms.grad(loss))(x[:, None], gaps[:, None]),
        )

    with wt.use("cpu"):
        ours = results(wt, nn, wt.asarray)
    theirs = results(torch.func, torch.nn.functional, torch.tensor)
    for result, expected in zip(ours, theirs, strict=True):
        assert_like(result, expected)


@pytest.mark.parametrize("bad", [-1, 3, 2**32])
def test_a_label_out_of_range_raises(device, bad):
    logits = wt.zeros((2, 3))
    with pytest.raises(IndexError, match="labels must be from 0 to 2"):
        nn.cross_entropy(logits, [0, bad])
    step = wt.jit(wt.grad(nn.cross_entropy))
    step(logits, wt.asarray([0, 1])).numpy()
    with pytest.raises(IndexError, match="labels must be from 0 to 2"):
        step(logits, wt.asarray([0, bad])).numpy()


def test_a_masked_class_costs_nothing(device):
    logits = wt.asarray([[0, -np.inf, 0]])
    loss, gradient = wt.value_and_grad(nn.cross_entropy)(logits, [2])
    assert_close(loss, np.log(2))
    assert_close(gradient, [[0.5, 0, -0.5]])


def test_certain_probabilities_give_finite_losses_and_gradients():
    p, y = wt.asarray([0.0, 1, 0, 1]), [1, 0, 0, 1]
    assert_close(nn.binary_cross_entropy(p, y, reduction="none"), [100, 100, 0, 0])
    gradient = wt.grad(nn.binary_cross_entropy)(p, y, reduction="sum")
    np.testing.assert_allclose(gradient.numpy(), [-1e12, 1e12, 1, -1], rtol=1e-6)


def test_a_sixteen_bit_loss_is_accumulated_in_32_bits():
    x = wt.zeros(1000, wt.float16)
    x[0] = 1000
    assert_equal(nn.mse_loss(x, 0), np.float16(1000))


def test_one_hot(device):
    assert_equal(nn.one_hot([[2], [0]]), np.array([[[0, 0, 1]], [[1, 0, 0]]], np.int64))
    assert_equal(nn.one_hot(np.uint8(1), 3), [0, 1, 0])


@pytest.mark.parametrize(
    ("source", "error", "message"),
    [
        ("cross_entropy(x, [0, 1, 2])", ValueError, r"must have shape \(2,\), not \(3,\)"),
        ("cross_entropy(x, [0.0, 1.0])", TypeError, "labels must be integers"),
        ("cross_entropy(x, [0, 1], [1.0])", ValueError, "there are 3 classes"),
        ("cross_entropy(x, x, ignore_index=0)", ValueError, "is for labels"),
        ("cross_entropy(x, [0, 1], label_smoothing=2)", ValueError, "from 0 to 1"),
        ("cross_entropy(1.0, 0)", ValueError, "no classes"),
        ("mse_loss(x[:, :1], x[:, 0])", ValueError, r"\(2,\) does not fit .* \(2, 1\)"),
        ("l1_loss(x, x, reduction='avg')", ValueError, "reduction must be"),
        ("huber_loss(x, x, delta=0)", ValueError, "above 0"),
        ("binary_cross_entropy([1.5], [1])", ValueError, "with_logits"),
        ("one_hot([3], 3)", IndexError, "from 0 to 2"),
    ],
)
def test_a_mistake_is_named(source, error, message):
    with pytest.raises(error, match=message):
        eval(f"nn.{source}", {"nn": nn, "x": wt.ones((2, 3))})
