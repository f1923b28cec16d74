import numpy as np
import pytest

import webtensor as wt
from webtensor import nn, optim


def start(seed, transform=lambda f: f):
    """A run that draws dropout from `wt.random`, and its data from a generator of its own."""
    wt.random.seed(seed)
    rng = wt.random.default_rng(seed)
    model = nn.Sequential(nn.Linear(3, 4), nn.BatchNorm(4), nn.Dropout(0.3))
    opt = optim.AdamW(model, optim.cosine_schedule(0.1, 10))

    @transform
    def step():
        x = rng.random((6, 3))
        loss, grads = wt.value_and_grad(lambda model: nn.mse_loss(model(x), 1))(model)
        opt.step(optim.clip_grad_norm(grads, 1))
        return loss

    state = optim.TrainingState(model=model, opt=opt, rng=rng)
    return state, lambda steps: [step().item() for _ in range(steps)]


def contents(state):
    return {name: value.tolist() for name, value in state.state_dict().items()}


@pytest.mark.parametrize(
    ("name", "transform", "suffix"),
    [
        ("cpu", lambda f: f, "npz"),
        ("cpu", lambda f: wt.jit(f), "safetensors"),
        ("gpu", lambda f: wt.jit(f), "safetensors"),
    ],
)
def test_a_resumed_run_has_exactly_the_same_losses(engine, tmp_path, name, transform, suffix):
    path = tmp_path / f"run.{suffix}"
    with wt.use(name):
        state, train = start(0, transform)
        train(3)
        wt.save(path, state.state_dict())
        expected, final = train(3), contents(state)
        for steps_before in (0, 2):  # Into a new run, and into one that has been traced.
            state, train = start(1, transform)
            train(steps_before)
            state.load_state_dict(wt.load(path))
            assert train(3) == expected
            assert contents(state) == final


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"random.key": np.uint64([1, 2])}, "'key' has shape"),
        ({"opt.exp_avg.0.bias": [1.0]}, r"'exp_avg\.0\.bias' has shape"),
        ({"opt.step": -1}, "at least 0"),
        ({"opt.eps": -1}, "eps must be"),
        ({"epoch": 3}, "unexpected 'epoch'"),
    ],
)
def test_a_state_that_does_not_fit_changes_nothing(change, message):
    with wt.use("cpu"):
        other = start(0)[0].state_dict()
        state, train = start(1)
        train(1)
        before = contents(state)
        with pytest.raises(ValueError, match=message):
            state.load_state_dict(other | change)
        assert contents(state) == before


def test_plain_trees_and_reassigned_settings_are_restored():
    def run():
        params, epoch = {"w": [wt.ones(2)]}, wt.asarray(0)
        opt = optim.SGD(params, 0.1, 0.9)
        return params, epoch, opt, optim.TrainingState(params=params, epoch=epoch, opt=opt)

    params, epoch, opt, state = run()
    opt.lr = 0.5
    opt.step(params)
    epoch += 7
    saved = state.state_dict()
    assert {"params.w.0", "epoch", "opt.step", "opt.momentum_buffer.w.0"} < saved.keys()
    params, epoch, opt, state = run()
    state.load_state_dict(saved)
    assert (params["w"][0].tolist(), int(epoch), opt.lr, opt.steps) == ([0.5, 0.5], 7, 0.5, 1)
