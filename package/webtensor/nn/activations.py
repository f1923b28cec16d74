"""Activation functions."""

from typing import Any, Literal

from webtensor.api.arguments import Axis, as_axes, as_node
from webtensor.api.array import Array, wrap
from webtensor.graph import functions
from webtensor.graph.dtypes import FLOAT32, widened
from webtensor.graph.elementwise import cast, elementwise
from webtensor.graph.node import apply
from webtensor.graph.softmax import Softmax
from webtensor.graph.view import broadcast_shapes
from webtensor.nn.operands import floats


def relu(x: Any) -> Array:
    """max(x, 0). NaN stays NaN, and the derivative at 0 is 0."""
    node = as_node(x)
    return wrap(functions.relu(node) if node.dtype.kind == "f" else functions.maximum(node, 0))


def sigmoid(x: Any) -> Array:
    """1 / (1 + exp(-x))."""
    return wrap(elementwise(functions.sigmoid, as_node(x)))


def silu(x: Any) -> Array:
    """x * sigmoid(x)."""
    return wrap(elementwise(functions.silu, as_node(x)))


def swiglu(gate: Any, up: Any) -> Array:
    """silu(gate) * up."""
    dtype, (gate, up) = floats("swiglu", gate, up)
    broadcast_shapes("swiglu", gate.shape, up.shape)
    product: Array = silu(gate) * up
    return product.astype(dtype, copy=False)


def gelu(x: Any, approximate: Literal["none", "tanh"] = "none") -> Array:
    """x times the standard normal distribution function of x, or the tanh form of that."""
    if approximate not in ("none", "tanh"):
        raise ValueError(f"gelu: approximate must be 'none' or 'tanh', not {approximate!r}")
    op = functions.gelu_tanh if approximate == "tanh" else functions.gelu
    return wrap(elementwise(op, as_node(x)))


def softmax(x: Any, axis: Axis = -1) -> Array:
    """exp(x), scaled to sum to 1 along the axes. Large values do not overflow."""
    return _normalised("softmax", x, axis)


def log_softmax(x: Any, axis: Axis = -1) -> Array:
    """The logarithm of `softmax`, which stays finite where that would round to 0."""
    return _normalised("log_softmax", x, axis)


def _normalised(name: Literal["softmax", "log_softmax"], x: Any, axis: Axis) -> Array:
    node = as_node(x)
    if node.dtype.kind == "c":
        raise TypeError(f"{name}: expected real numbers, got {node.dtype}")
    dtype = node.dtype if node.dtype.kind == "f" else FLOAT32
    working = cast(node, widened(dtype))
    return wrap(cast(apply(Softmax(name, as_axes(axis, node.ndim)), working), dtype))
