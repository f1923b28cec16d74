"""Comparing layers and optimisers with torch's, which compute in float64."""

import numpy as np

import webtensor as wt
from tests.checks import assert_close


def sample(*shape, seed=0):
    """float64 values that float32 holds exactly."""
    return np.random.default_rng([seed, *shape]).standard_normal(shape, np.float32).astype(float)


def assert_like(result, tensor, tolerance=2e-5):
    """float64 must agree to its own precision, and float32 to the tolerance."""
    expected = tensor.detach().numpy()
    if result.dtype == np.float32:
        assert_close(result, expected, tolerance)
    else:
        assert (result.shape, result.dtype) == (expected.shape, expected.dtype)
        np.testing.assert_allclose(result.numpy(), expected, rtol=1e-9, atol=1e-11)


def both(source, dtype):
    """A module from each library, with the same values. None is still at its 0 or 1."""
    import torch

    ours = eval(source, {"nn": wt.nn, "to": {"dtype": dtype}})
    theirs = eval(source, {"nn": torch.nn, "to": {"dtype": torch.float64}})
    with torch.no_grad():
        for seed, parameter in enumerate(theirs.parameters()):
            parameter.copy_(torch.tensor(sample(*parameter.shape, seed=seed)) / 2)
    ours.load_state_dict(theirs.state_dict())
    return ours, theirs


def assert_same_state(ours, theirs, tolerance=2e-5):
    state, expected = ours.state_dict(), theirs.state_dict()
    assert list(state) == list(expected)
    for name, value in state.items():
        assert_like(value, expected[name], tolerance)
