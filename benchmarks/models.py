"""The programs that are trained and differentiated: their inputs, and torch's float64 answers.

A network's inputs are a batch, its labels, and each layer's weight and bias in torch's layout.
"""

from collections.abc import Callable
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchmarks.workers import CHECKED_STEPS, LEARNING_RATE

Numbers = NDArray[Any]

MLP = [(128, 784), (128,), (256, 784), (256,), (10, 256), (10,)]
CNN = [(64, 1, 28, 28), (64,), (16, 1, 3, 3), (16,), (32, 16, 3, 3), (32,), (10, 1568), (10,)]
GRID = (256, 256)

# With this one no relu or maximum starts within 4e-6 of a tie, where float32 might choose wrongly.
_SEED = 20


def network_inputs(shapes: list[tuple[int, ...]]) -> list[Numbers]:
    random = np.random.default_rng(_SEED)
    batch, labels, *layers = shapes
    arrays = [random.standard_normal(batch, np.float32), random.integers(0, 10, labels, np.int32)]
    for weight, bias in zip(layers[::2], layers[1::2], strict=True):
        bound = prod(weight[1:]) ** -0.5
        arrays += (random.uniform(-bound, bound, each).astype("f") for each in (weight, bias))
    return arrays


def network_gradient(x: Numbers, labels: Numbers, *weights: Numbers) -> list[Numbers]:
    """The loss, and then its gradient for each of the weights."""
    import torch
    from torch.nn import functional

    def loss(*weights: torch.Tensor) -> torch.Tensor:
        h = torch.tensor(x)
        for w, b in zip(weights[:-2:2], weights[1:-2:2], strict=True):
            if w.ndim == 2:
                h = functional.linear(h, w, b).relu()
            else:
                h = functional.max_pool2d(functional.conv2d(h, w, b, padding=1).relu(), 2)
        logits = functional.linear(h.flatten(1), *weights[-2:])
        return functional.cross_entropy(logits, torch.tensor(labels).long())

    return _value_and_gradient(loss, *weights)


def trained(x: Numbers, labels: Numbers, *weights: Numbers) -> Numbers:
    """The loss that the last checked step reports, and the weights that it leaves, end to end."""
    for _ in range(CHECKED_STEPS):
        loss, *gradients = network_gradient(x, labels, *weights)
        weights = tuple(w - LEARNING_RATE * g for w, g in zip(weights, gradients, strict=True))
    return np.concatenate([loss, *weights], axis=None)


def stencil_gradient(start: Numbers, steps: int) -> list[Numbers]:
    """The energy after diffusion with cubic damping, and its gradient for the initial state."""

    def energy(u: Any) -> Any:
        for _ in range(steps):
            old, u = u, u.clone()
            c = old[1:-1, 1:-1]
            around = old[:-2, 1:-1] + old[2:, 1:-1] + old[1:-1, :-2] + old[1:-1, 2:]
            u[1:-1, 1:-1] = 0.2 * (c + around) - 0.01 * c**3
        return (u[1:-1, 1:-1] ** 2).sum()

    return _value_and_gradient(energy, start)


def attention_gradient(q: Numbers, k: Numbers, v: Numbers, cotangent: Numbers) -> Numbers:
    """Causal attention's result, stacked with its gradients for q, k and v."""
    import torch
    from torch.nn import functional

    leaves = [torch.tensor(x, dtype=torch.float64, requires_grad=True) for x in (q, k, v)]
    result = functional.scaled_dot_product_attention(*leaves, is_causal=True)
    gradients = torch.autograd.grad(result, leaves, torch.tensor(cotangent).double())
    return torch.stack([result.detach(), *gradients]).numpy()


def _value_and_gradient(function: Callable[..., Any], *arrays: Numbers) -> list[Numbers]:
    import torch

    leaves = [torch.tensor(x, dtype=torch.float64, requires_grad=True) for x in arrays]
    value = function(*leaves)
    return [x.detach().numpy() for x in (value, *torch.autograd.grad(value, leaves))]
