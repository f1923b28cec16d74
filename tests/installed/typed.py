"""A user's file for strict mypy, which also fails on an ignore that no error needs."""

from typing import assert_type

import webtensor as wt
import webtensor.nn
from webtensor import Array


class Net(wt.nn.Module):
    def __init__(self) -> None:
        self.layer = webtensor.nn.Linear(3, 2)

    def forward(self, x: Array, scale: float = 1.0) -> Array:
        return wt.nn.relu(self.layer(x)) * scale


x = wt.ones((4, 3), dtype=wt.float32)
x += 1
assert_type(wt.sum(x), Array)
assert_type(wt.tanh(x @ x.T)[0].mean(), Array)
assert_type(wt.split(x, 2), list[Array])
assert_type(wt.linalg.norm(x), Array)
assert_type(wt.fft.rfft(x), Array)
assert_type(wt.random.default_rng(0).normal(size=3), Array)
assert_type(wt.memory().live, int)
assert_type(Net()(x, scale=2.0), Array)
assert_type(wt.optim.Adam(Net()), wt.optim.Adam)

wt.summ(x)  # type: ignore[attr-defined]
wt.nn.Linear("three", 2)  # type: ignore[arg-type]
Net()(x, scale="two")  # type: ignore[arg-type]
