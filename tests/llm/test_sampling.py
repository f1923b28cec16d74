import numpy as np
import pytest

import webtensor as wt
from tests.checks import assert_equal, normal
from webtensor.llm.sampling import sample

LOGITS = np.float32([0.5, 2, -1, 1, -np.inf, 1, 0, 3])
SETTINGS = [
    (1.0, None, None), (2.5, 0, 1.0), (0.7, 3, None), (2.0, None, 0.5), (1.5, 5, 0.88), (1, 99, 0),
]  # fmt: skip


def chances(temperature, top_k, top_p):
    """The definition, a token at a time."""
    weights = np.exp(LOGITS.astype(float) / temperature)
    if top_k:
        weights[[(weights > w).sum() >= top_k for w in weights]] = 0
    if top_p is not None:
        above = np.array([weights[weights > w].sum() for w in weights]) / weights.sum()
        weights[(above >= top_p) & (above > 0)] = 0
    return weights / weights.sum()


@pytest.mark.parametrize("settings", SETTINGS)
def test_the_distribution(settings):
    count, expected = 20_000, chances(*settings)
    with wt.use("cpu"):
        tokens = sample(np.tile(LOGITS, (count, 1)), wt.random.default_rng(0), *settings)
    seen = np.bincount(tokens.numpy().astype(np.intp), minlength=len(LOGITS)) / count
    assert (abs(seen - expected) <= 4 * np.sqrt(expected * (1 - expected) / count)).all()


@pytest.mark.desktop
@pytest.mark.parametrize("settings", SETTINGS)
def test_the_definition_is_that_of_transformers(settings):
    import torch
    from transformers.generation import logits_process as steps

    temperature, top_k, top_p = settings
    scores = steps.TemperatureLogitsWarper(float(temperature))(None, torch.tensor(LOGITS[None]))
    scores = steps.TopKLogitsWarper(top_k)(None, scores) if top_k else scores
    scores = scores if top_p is None else steps.TopPLogitsWarper(top_p)(None, scores)
    np.testing.assert_allclose(chances(*settings), scores.softmax(-1)[0], rtol=1e-5)


@pytest.mark.parametrize("settings", [(0, None, None), (1.0, None, None), (0.8, 40, 0.9)])
def test_replays_on_the_gpu_draw_what_numpy_does_and_read_nothing(gpu, settings):
    logits, a = normal(4, 300)
    rng, twin = wt.random.default_rng(7), wt.random.default_rng(7)
    step = wt.jit(lambda logits: sample(logits, rng, *settings))
    with wt.profile() as p:
        drawn = [step(logits) for _ in range(3)]
    assert all(transfer.direction == "upload" for transfer in p.transfers)
    with wt.use("cpu"):
        for tokens in drawn:
            assert_equal(tokens, sample(np.float32(a), twin, *settings).numpy())


def test_greedy_takes_the_first_of_equals_and_cold_is_greedy():
    assert_equal(sample([1, 5, 5, 2]), np.int64(1))
    rng = wt.random.default_rng(0)
    assert sample([1e30, 3e38, -3e38], rng, 1e-60).item() == 1
    assert sample([1, 5, 5, 2], rng, 9.0, top_p=0.01).item() == 1
    assert sample(wt.zeros((0, 3)), rng, 1.0, 2, 0.5).numpy().shape == (0,)


def test_top_p_cuts_among_equals():
    tokens = sample(wt.zeros((200, 8)), wt.random.default_rng(0), 1.0, top_p=0.5)
    assert len(set(tokens.tolist())) == 4


@pytest.mark.parametrize("settings", [(0, None, None), (0.8, 40, 0.9)])
def test_unusable_logits_give_no_token(device, settings):
    for place, value in ((7, np.nan), (7, np.inf), (slice(None), -np.inf)):
        logits = np.ones((4, 300), np.float32)
        logits[2, place] = value
        with pytest.raises(ValueError, match="logits hold NaN"):
            sample(logits, wt.random.default_rng(0), *settings).numpy()


@pytest.mark.parametrize(
    "options",
    [
        {"temperature": -1}, {"temperature": np.nan}, {"temperature": np.inf}, {"top_k": -1},
        {"top_k": 2.5}, {"top_p": 1.5}, {"top_p": "0.9"}, {"logits": []}, {"logits": 1.0},
        {"rng": 3, "temperature": 1},
    ],
)  # fmt: skip
def test_bad_arguments_are_named(options):
    with pytest.raises((ValueError, TypeError), match=f"sample: {next(iter(options))} must"):
        sample(**{"logits": LOGITS} | options)
