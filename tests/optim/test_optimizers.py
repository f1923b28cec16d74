import numpy as np
import pytest

import webtensor as wt
from tests.checks import assert_close, assert_equal, normal
from tests.torch_twins import assert_like, assert_same_state, both, sample
from webtensor import nn, optim

MLP = "nn.Sequential(nn.Linear(3, 3, **to), nn.Tanh(), nn.Linear(3, 3, **to))"
RULES = [
    ("SGD", {}, {"lr": 0.2, "weight_decay": 0.1}),
    ("SGD", {"lr": 0.1, "momentum": 0.9, "dampening": 0.3}, {"momentum": 0.5, "dampening": 0}),
    ("SGD", {"lr": 0.1, "momentum": 0.9, "nesterov": True, "weight_decay": 1}, {"nesterov": False}),
    ("SGD", {"lr": 0.1, "momentum": 0.9}, {"momentum": 0}),
    ("Adam", {}, {"lr": 0.1, "betas": (0.5, 0.6), "eps": 0.1}),
    ("Adam", {"lr": 0.1, "weight_decay": 0.2}, {"weight_decay": 0}),
    ("AdamW", {"lr": 0.1}, {"weight_decay": 0.5}),
]  # fmt: skip
plain_and_jit = pytest.mark.parametrize(
    "transform", [lambda f: f, lambda f: wt.jit(f)], ids=["plain", "jit"]
)


def follow_torch(name, settings, changes, transform, dtype, tied=False):
    """Three steps, a change of settings, and three more."""
    import torch

    model, twin = both(MLP, dtype)
    if tied:
        model[2].weight, twin[2].weight = model[0].weight, twin[0].weight
    ours = getattr(optim, name)(model, **settings)
    theirs = getattr(torch.optim, name)(twin.parameters(), **settings)

    @transform
    def step(x):
        loss, grads = wt.value_and_grad(lambda model: nn.mse_loss(model(x), x))(model)
        ours.step(grads)
        return loss

    for seed in range(6):
        if seed == 3:
            theirs.param_groups[0].update(changes)
            for setting, value in changes.items():
                setattr(ours, setting, value)
        x = torch.tensor(sample(5, 3, seed=seed))
        theirs.zero_grad()
        (loss := torch.nn.functional.mse_loss(twin(x), x)).backward()
        theirs.step()
        assert_like(step(wt.asarray(x.numpy(), dtype)), loss)
    assert ours.steps == 6
    if not tied:
        assert_same_state(model, twin)


@pytest.mark.desktop
@plain_and_jit
@pytest.mark.parametrize("rule", RULES, ids=str)
def test_a_trajectory_matches_torch(rule, transform):
    with wt.use("cpu"):
        follow_torch(*rule, transform, np.float64)


@pytest.mark.desktop
@plain_and_jit
def test_a_tied_weight_takes_one_step_on_the_gpu(engine, transform):
    with wt.use("gpu"):
        follow_torch(*RULES[-1], transform, np.float32, tied=True)


@plain_and_jit
@pytest.mark.parametrize("make", [optim.AdamW, lambda x: optim.SGD(x, 0.1, 0.9, 0, 0.1, True)])
def test_each_parameter_takes_one_dispatch(gpu, make, transform):
    params = [normal(3, 4)[0], normal(5)[0]]
    grads = [normal(3, 4, seed=1)[0], normal(5, seed=1)[0]]
    step = transform(make(params).step)
    for _ in range(2):
        with wt.profile() as profile:
            step(grads)
        assert len(profile.dispatches) == 2


def test_new_rates_and_schedules_reach_a_replay_without_a_new_trace(device):
    x, asked, traces = wt.zeros(2), [], []
    opt = optim.SGD(x, lr=1)

    @wt.jit
    def step():
        traces.append(None)
        opt.step(wt.ones(2))

    for opt.lr in (1, 2):
        step()
    opt.lr = lambda step: asked.append(step) or 10**step
    step()
    step()
    assert_equal(x, [-1103, -1103])
    assert (asked, len(traces)) == ([2, 3], 1)


def test_what_a_replay_would_ignore_is_refused():
    opt = optim.SGD(wt.zeros(2))
    with pytest.raises(RuntimeError, match=r"SGD\.lr cannot be assigned inside jit"):
        wt.jit(lambda: setattr(opt, "lr", 0.5))()
    with pytest.raises(RuntimeError, match="step count cannot be read inside jit"):
        wt.jit(lambda: opt.steps)()
    with pytest.raises(RuntimeError, match="cannot be made inside jit"):
        wt.jit(lambda x: optim.Adam(x).step(x))(wt.zeros(2))


class Tied(nn.Module):
    def __init__(self, shared):
        self.a, self.b, self.c = shared, shared, wt.ones(2)

    def forward(self):
        return (2 * self.a + 3 * self.b + 7 * self.c).sum()


@pytest.mark.parametrize("grads_as_list", [False, True])
@pytest.mark.parametrize("view", [lambda m: m, Tied.parameters, lambda m: iter(m.parameters())])
def test_a_module_and_its_list_of_parameters_are_interchangeable(view, grads_as_list):
    model = Tied(wt.ones(2))
    grads = wt.grad(Tied.forward)(model)
    optim.SGD(view(model), lr=1).step(grads.parameters() if grads_as_list else grads)
    assert [x.tolist() for x in model.parameters()] == [[-4, -4], [-6, -6]]


def test_named_parameters_are_matched_by_name():
    model = Tied(wt.ones(2))
    optim.SGD(model.named_parameters()[::-1], lr=1).step(wt.grad(Tied.forward)(model))
    assert [x.tolist() for x in model.parameters()] == [[-4, -4], [-6, -6]]


def test_a_tied_gradient_survives_a_tree_map():
    model = Tied(wt.ones(2))
    grads = wt.tree.map(lambda g: 2 * g, wt.grad(Tied.forward)(model))
    assert optim.grad_norm(grads, 1) == 48
    optim.SGD(model.parameters(), lr=1).step(grads)
    assert [x.tolist() for x in model.parameters()] == [[-9, -9], [-13, -13]]


def test_shares_of_a_gradient_outside_one_module_are_added():
    x = wt.ones(2)
    tree = {"plain": [x, x], "first": Tied(x), "second": Tied(x)}
    loss = lambda t: (t["plain"][0] + 10 * t["plain"][1]).sum() + t["first"]() + t["second"]()  # noqa: E731
    optim.SGD(tree, lr=1).step(wt.grad(loss)(tree))
    assert_equal(x, [-20, -20])


def test_gradients_are_matched_by_name_and_read_before_any_write():
    a, b = wt.asarray(1.0), wt.asarray(10.0)
    optim.SGD({"a": a, "b": b}, lr=1).step({"b": a, "a": b})
    assert (a.item(), b.item()) == (-9, 9)


@pytest.mark.parametrize("dtype", [wt.float16, wt.bfloat16])
def test_sixteen_bit_parameters_have_32_bit_state(device, dtype):
    x = wt.ones(3, dtype)
    opt = optim.Adam(x, lr=0.25)
    opt.step(wt.full(3, 2.0**-14, dtype))  # Its square is 0 in float16.
    assert (x.dtype, x.tolist()) == (dtype, [0.75] * 3)
    assert_close(opt.state_dict()["exp_avg_sq"], [0.001 * 2.0**-28] * 3)


@pytest.mark.parametrize(
    ("grads", "error", "message"),
    [
        ({"a": [1, 1], "b": None}, ValueError, "'b' has no gradient"),
        ({"a": [1, 1], "b": 1, "c": 1}, ValueError, "'c' has no parameter"),
        ({"a": [1, 1], "b": np.ones(1)}, ValueError, r"'b' has shape \(\), but .* \(1,\)"),
        ({"a": [1, 1], "b": 1j}, TypeError, "'b' is real"),
    ],
)
def test_gradients_that_do_not_fit_change_nothing(grads, error, message):
    params = {"a": wt.zeros(2), "b": wt.zeros(())}
    opt = optim.Adam(params)
    with pytest.raises(error, match=message):
        opt.step(grads | {"a": np.ones(2)})
    assert (opt.steps, params["a"].tolist()) == (0, [0, 0])


@pytest.mark.parametrize(
    ("source", "error", "message"),
    [
        ("SGD([])", ValueError, "no parameters"),
        ("SGD({'z': x * 1j})", TypeError, "'z' is complex64"),
        ("SGD([x, x.numpy()])", TypeError, "ndarray at '1'"),
        ("SGD(x, -1)", ValueError, "lr must be finite"),
        ("SGD(x, x[0])", TypeError, "Python number"),
        ("SGD(x, nesterov=True)", ValueError, "needs a momentum"),
        ("SGD(x).__setattr__('momentum', 0.9)", ValueError, "made without momentum"),
        ("SGD(x, lambda step: float('nan')).step(x)", ValueError, "rate for step 0"),
        ("Adam(x, betas=(0.9, 1))", ValueError, "below 1"),
        ("Adam([x]).step(layer)", ValueError, "2 gradients for 1 parameters: 'bias'"),
        ("Adam(layer).step([x])", ValueError, "'bias' is the first with none"),
    ],
)
def test_a_mistake_is_named(source, error, message):
    with pytest.raises(error, match=message):
        eval(f"optim.{source}", {"optim": optim, "x": wt.ones(2), "layer": nn.Linear(1, 1)})
