"""Normalisation over the last axes."""

from typing import Any

import numpy as np

from webtensor.api.array import Array, value_of, wrap
from webtensor.api.elementwise import sqrt
from webtensor.graph.node import apply
from webtensor.graph.normalise import Normalise
from webtensor.nn.operands import floats, within


def layer_norm(x: Any, weight: Any = None, bias: Any = None, eps: float = 1e-5) -> Array:
    """(x - mean) / sqrt(variance + eps) * weight + bias, over the weight's axes or the last one."""
    dtype, (x, weight, bias) = floats("layer_norm", x, weight, bias)
    axes = _last_axes("layer_norm", x, weight, bias)
    op = Normalise(axes, centred=True, eps=within("layer_norm", "eps", eps))
    return _affine(wrap(apply(op, value_of(x))), weight, bias).astype(dtype, copy=False)


def rms_norm(x: Any, weight: Any = None, eps: float | None = None) -> Array:
    """x / sqrt(mean(x**2) + eps) * weight, over the weight's axes or the last one.

    `eps` defaults to the machine epsilon of float32, or of float64 for that dtype.
    """
    dtype, (x, weight) = floats("rms_norm", x, weight)
    eps = within("rms_norm", "eps", np.finfo(x.dtype).eps if eps is None else eps)
    op = Normalise(_last_axes("rms_norm", x, weight), centred=False, eps=eps)
    return _affine(wrap(apply(op, value_of(x))), weight, None).astype(dtype, copy=False)


def rescaled(
    x: Array, variance: Array, eps: float, weight: Array | None, bias: Array | None
) -> Array:
    return _affine(x * (1 / sqrt(variance + eps)), weight, bias)


def _affine(x: Array, weight: Array | None, bias: Array | None) -> Array:
    x = x if weight is None else x * weight
    return x if bias is None else x + bias


def _last_axes(name: str, x: Array, *parameters: Array | None) -> tuple[int, ...]:
    if not x.ndim:
        raise ValueError(f"{name}: x needs an axis to normalise over")
    shapes = [each.shape for each in parameters if each is not None]
    rank = len(shapes[0]) if shapes else 1
    for shape in shapes:
        if not shape or shape != x.shape[-rank:]:
            raise ValueError(
                f"{name}: a weight or bias of shape {shape} does not match "
                f"the last axes of x, whose shape is {x.shape}"
            )
    return tuple(range(x.ndim - rank, x.ndim))
