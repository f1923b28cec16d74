import pytest

from webtensor import optim


@pytest.mark.desktop
@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (optim.cosine_schedule(2, 8, 0.5), "CosineAnnealingLR(opt, 8, 0.5)"),
        (optim.linear_schedule(2, 4, 0.5), "LinearLR(opt, 1, 0.25, 4)"),
        (optim.exponential_schedule(2, 0.9), "ExponentialLR(opt, 0.9)"),
        (optim.step_schedule(2, 3), "StepLR(opt, 3)"),
        (optim.warmup_schedule(2, 4), "LinearLR(opt, 0.25, 1, 3)"),
    ],
)
def test_a_schedule_matches_torch(ours, theirs):
    import torch

    opt = torch.optim.SGD([torch.zeros(1)], lr=2)
    scheduler = eval(theirs, {**vars(torch.optim.lr_scheduler), "opt": opt})
    for step in range(9):
        assert ours(step) == pytest.approx(opt.param_groups[0]["lr"], rel=1e-12)
        opt.step()
        scheduler.step()


def test_a_schedule_starts_after_its_warm_up_and_stays_at_its_end():
    schedule = optim.warmup_schedule(optim.cosine_schedule(4, 2), 2)
    assert [schedule(step) for step in range(7)] == pytest.approx([2, 4, 4, 2, 0, 0, 0])


def test_a_mistake_is_named():
    with pytest.raises(ValueError, match="steps must be at least 1"):
        optim.cosine_schedule(0.1, 0)
    with pytest.raises(TypeError, match="steps must be an integer"):
        optim.linear_schedule(1000, 0.1)
