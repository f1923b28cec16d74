"""Learning rates as plain functions of the number of steps taken, which starts at 0."""

import operator
from collections.abc import Callable
from math import cos, pi
from typing import TypeAlias

from webtensor.optim.settings import amount, rate

Schedule: TypeAlias = Callable[[int], float]


def linear_schedule(lr: float, steps: int, end: float = 0.0) -> Schedule:
    """A straight line from `lr` to `end` over `steps`, and `end` from then on."""
    return _blend("linear_schedule", lr, steps, end, lambda done: 1 - done)


def cosine_schedule(lr: float, steps: int, end: float = 0.0) -> Schedule:
    """Half a cosine wave from `lr` to `end` over `steps`, and `end` from then on."""
    return _blend("cosine_schedule", lr, steps, end, lambda done: (1 + cos(pi * done)) / 2)


def exponential_schedule(lr: float, gamma: float) -> Schedule:
    """`lr`, multiplied by `gamma` after every step."""
    return _decay("exponential_schedule", lr, 1, gamma)


def step_schedule(lr: float, step_size: int, gamma: float = 0.1) -> Schedule:
    """`lr`, multiplied by `gamma` after every `step_size` steps."""
    return _decay("step_schedule", lr, _count("step_schedule: step_size", step_size, 1), gamma)


def warmup_schedule(lr: float | Schedule, steps: int) -> Schedule:
    """Rises evenly over `steps` to a rate, or to the start of a schedule, which then runs."""
    after, steps = rate("warmup_schedule: lr", lr), _count("warmup_schedule: steps", steps, 0)
    then: Schedule = after if callable(after) else lambda step: after
    return lambda step: then(0) * (step + 1) / steps if step < steps else then(step - steps)


def _blend(
    name: str, lr: float, steps: int, end: float, left: Callable[[float], float]
) -> Schedule:
    lr, end = amount(f"{name}: lr", lr), amount(f"{name}: end", end)
    steps = _count(f"{name}: steps", steps, 1)
    return lambda step: end + (lr - end) * left(min(step / steps, 1))


def _decay(name: str, lr: float, period: int, gamma: float) -> Schedule:
    lr, gamma = amount(f"{name}: lr", lr), amount(f"{name}: gamma", gamma)
    return lambda step: lr * gamma ** (step // period)


def _count(name: str, value: int, least: int) -> int:
    if not hasattr(value, "__index__"):
        raise TypeError(f"{name} must be an integer, not {value!r}")
    if value < least:
        raise ValueError(f"{name} must be at least {least}, not {value}")
    return operator.index(value)
