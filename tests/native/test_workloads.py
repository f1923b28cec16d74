"""Whole programs through the CUDA and Metal host code: training, a language model, own kernels."""

import numpy as np
import pytest

import webtensor as wt
from tests.checks import assert_close, assert_equal, normal, whole
from tests.llm import tiny
from webtensor import nn

pytestmark = pytest.mark.backends("cuda", "metal")

PROMPT = [72, 105, 33]


@pytest.fixture(autouse=True)
def on_the_gpu(engine):
    with wt.use(engine.name), wt.profile() as profile:
        yield
    assert not profile.fallbacks


def test_a_replayed_training_step_follows_torch():
    import torch

    ours = nn.Sequential(nn.Linear(12, 12), nn.Tanh(), nn.Linear(12, 12))
    theirs = torch.nn.Sequential(torch.nn.Linear(12, 12), torch.nn.Tanh(), torch.nn.Linear(12, 12))
    start = {
        name: normal(*x.shape, seed=int(name[0]))[1] / 4 for name, x in theirs.state_dict().items()
    }
    ours.load_state_dict({name: x.astype(np.float32) for name, x in start.items()})
    theirs.double().load_state_dict({name: torch.tensor(x) for name, x in start.items()})
    our_optimiser = wt.optim.SGD(ours, 0.1, momentum=0.9)
    their_optimiser = torch.optim.SGD(theirs.parameters(), 0.1, momentum=0.9)

    @wt.jit
    def step(x, labels):
        loss, gradients = wt.value_and_grad(lambda model: nn.cross_entropy(model(x), labels))(ours)
        our_optimiser.step(gradients)
        return loss

    for seed in range(6):
        (x, a), labels = (
            normal(12, 12, seed=seed),
            np.random.default_rng(seed).integers(12, size=12),
        )
        their_optimiser.zero_grad()
        expected = torch.nn.functional.cross_entropy(theirs(torch.tensor(a)), torch.tensor(labels))
        expected.backward()
        their_optimiser.step()
        with wt.profile() as profile:
            assert_close(step(x, wt.asarray(labels)), expected.item())
    assert profile.dispatches and not profile.compiles
    for name, weight in ours.state_dict().items():
        assert_close(weight, theirs.state_dict()[name].numpy())


@pytest.mark.parametrize("quantize", [None, "q8_0"])
def test_a_language_model_decodes_as_transformers_does(engine, tmp_path, quantize):
    import transformers

    from tests.llm import oracle

    tensors = {name: on_a_grid(x) if x.ndim == 2 else x for name, x in tiny.TENSORS.items()}
    folder = tiny.write(tmp_path, tensors, tokenizer=False)
    expected = oracle.greedy(transformers.AutoModelForCausalLM.from_pretrained(folder), PROMPT, 6)
    assert len(set(expected)) > 3
    model = wt.llm.load(folder, quantize, progress=False)
    with wt.profile() as profile:
        assert list(model.generate(PROMPT, max_tokens=6, stop=())) == expected
    assert model.device == engine.name
    assert any(each.kernel.startswith("packed/") for each in profile.dispatches)


def on_a_grid(weights):
    """Weights that Q8_0 holds exactly: in each block of 32, whole steps up to 127 of them."""
    steps = np.clip(np.rint(weights * 128), -127, 127)
    steps[:, ::32] = np.copysign(127, steps[:, ::32]) * weights.any(axis=1, keepdims=True)
    return steps / 128


def test_a_users_kernel_shares_memory_and_counts():
    source = """
    var<workgroup> tile: array<f32, 64>;
    fn main(i: u32) {
        tile[i % 64u] = x[i];
        workgroupBarrier();
        y[i] = tile[63u - i % 64u];
        if x[i] > 0.0 { atomicAdd(&positive[0], 1u); }
    }
    """
    options = {"shape": {"positive": ()}, "dtype": {"positive": wt.uint32}, "atomic": "positive"}
    x, a = whole(3, 64)
    y, positive = wt.kernel(source, "x", ["y", "positive"], workgroup_size=64, **options)(x)
    assert_equal(y, a[:, ::-1])
    assert_equal(positive, np.uint32((a > 0).sum()))


def test_a_users_kernel_cannot_reach_past_its_arrays():
    """WebGPU lets such an access go to any element of the same buffer, or nowhere."""
    source = "fn main(i: u32) { y[at[i]] = x[at[i]]; }"
    (x, a), (bystander, b) = whole(64), whole(64, seed=1)
    wt.eval(x, bystander)
    at = wt.asarray(np.array([0, 1, 64, 1 << 20, 2**31, 2**32 - 1], np.uint32))
    y = wt.kernel(source, ["x", "at"], "y")(x, at, threads=6).numpy()
    assert np.isin(y, [0, *a]).all() and y[1] == a[1]
    assert_equal(bystander + 0, b)


def test_a_mistake_in_a_users_kernel_is_shown_at_its_line(pytestconfig):
    mistaken = wt.kernel("fn main(i: u32) {\n let one = 1;\n y[i] = x[i] + i;\n}", "x", "y")
    errors = pytestconfig.pluginmanager.get_plugin("census").errors
    earlier = len(errors)
    with pytest.raises(wt.KernelError, match=r"line 3 of its source .*:\n +y\[i\] = x\[i\] \+ i;"):
        mistaken(wt.ones(3))
    del errors[earlier:]
    assert_equal(wt.ones(3) + 1, [2, 2, 2])
