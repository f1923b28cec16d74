"""Limits on gradients.

Each works in place, as in torch, and returns the tree, as in JAX, so neither habit skips it.
"""

from functools import reduce
from math import inf
from numbers import Real
from typing import Any, TypeVar

from webtensor.api import states, trees
from webtensor.api.arguments import as_array
from webtensor.api.array import Array
from webtensor.api.creation import zeros
from webtensor.api.elementwise import maximum, minimum, sqrt
from webtensor.api.operands import working
from webtensor.optim.gradients import separate

_Tree = TypeVar("_Tree")


def grad_norm(grads: Any, norm_type: float = 2.0) -> Array:
    """The norm of all the gradients as one vector. A module's tied gradient counts once."""
    if not norm_type > 0:
        raise ValueError(f"norm_type must be above 0, not {norm_type}")
    arrays = [x for x in map(as_array, separate("grad_norm", grads).values()) if x.size]
    if not arrays:
        return zeros(())
    sizes = [abs(x.astype(working(x.dtype), copy=False)) for x in arrays]
    if norm_type == inf:
        return reduce(maximum, (size.max() for size in sizes))
    first, *others = ((size**norm_type).sum() for size in sizes)
    total = sum(others, first)
    norm: Array = sqrt(total) if norm_type == 2 else total ** (1 / norm_type)
    return norm


def clip_grad_norm(grads: _Tree, max_norm: float, norm_type: float = 2.0) -> _Tree:
    """Scales the gradients in place so that `grad_norm` is at most `max_norm`, and returns them."""
    limit = _limit("clip_grad_norm: max_norm", max_norm)
    arrays = states.distinct(states.writable("clip_grad_norm", trees.trainable(grads)))
    scale = minimum(limit / (grad_norm(grads, norm_type) + 1e-6), 1)
    for array in arrays.values():
        array *= scale
    return grads


def clip_grad_value(grads: _Tree, clip_value: float) -> _Tree:
    """Limits each element in place to within `clip_value` of zero, and returns the gradients."""
    limit = _limit("clip_grad_value: clip_value", clip_value)
    arrays = states.distinct(states.writable("clip_grad_value", trees.trainable(grads)))
    if any(array.dtype.kind != "f" for array in arrays.values()):
        raise TypeError("clip_grad_value: the gradients must be real floats")
    for array in arrays.values():
        array[...] = array.clip(-limit, limit)
    return grads


def _limit(name: str, value: Any) -> Any:
    """A number, or an array such as an argument of a jitted step."""
    if isinstance(value, Array) and not value.ndim:
        return value
    if not isinstance(value, Real):
        raise TypeError(f"{name} must be a number, not {type(value).__name__}")
    if not float(value) >= 0:
        raise ValueError(f"{name} must be at least 0, not {value}")
    return float(value)
