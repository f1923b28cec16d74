"""PyTorch's gradients, in double precision, as a second opinion."""

import numpy as np

import webtensor as wt
from tests.transforms.oracles import direction


def assert_gradients_like_torch(ours, theirs, *values, tolerance=1e-9):
    """Of a seeded sum of the results. PyTorch's complex gradients are the conjugates of ours."""
    import torch

    with wt.use("cpu"):
        results, pullback = wt.vjp(lambda *xs: wt.tree.leaves(ours(*xs)), *map(wt.asarray, values))
        weights = [direction(y, seed) for seed, y in enumerate(results)]
        gradients = [g.numpy() for g in pullback(weights)]
    tensors = [torch.tensor(x, requires_grad=True) for x in values]
    outputs = theirs(*tensors)
    outputs = outputs if isinstance(outputs, tuple) else [outputs]
    total = sum((y * torch.tensor(w)).sum().real for y, w in zip(outputs, weights, strict=True))
    expected = torch.autograd.grad(total, tensors, materialize_grads=True)
    for actual, wanted in zip(gradients, expected, strict=True):
        np.testing.assert_allclose(actual, wanted.numpy(force=True).conj(), tolerance, tolerance)
