"""Optimisers, gradient clipping and learning-rate schedules."""

from webtensor.optim.clipping import clip_grad_norm, clip_grad_value, grad_norm
from webtensor.optim.resuming import TrainingState
from webtensor.optim.rules import SGD, Adam, AdamW
from webtensor.optim.schedules import (
    cosine_schedule,
    exponential_schedule,
    linear_schedule,
    step_schedule,
    warmup_schedule,
)

__all__ = [
    "SGD", "Adam", "AdamW", "TrainingState", "clip_grad_norm", "clip_grad_value", "cosine_schedule",
    "exponential_schedule", "grad_norm", "linear_schedule", "step_schedule", "warmup_schedule",
]  # fmt: skip
