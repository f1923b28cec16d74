"""Running sums and products."""

from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from webtensor.api.arguments import as_node, finish
from webtensor.api.array import Array
from webtensor.api.reductions import accumulator_dtypes
from webtensor.graph.elementwise import cast
from webtensor.graph.movement import concatenate, constant, reshaped
from webtensor.graph.node import Node, apply
from webtensor.graph.scan import Scan, Total

__all__ = ["cumprod", "cumsum", "cumulative_prod", "cumulative_sum"]


def cumsum(a: Any, axis: int | None = None, dtype: Any = None, out: Array | None = None) -> Array:
    """Running sums along an axis, or of the flattened array."""
    return finish("cumsum", running("sum", as_node(a), axis, dtype), out)


def cumprod(a: Any, axis: int | None = None, dtype: Any = None, out: Array | None = None) -> Array:
    """Running products along an axis, or of the flattened array."""
    return finish("cumprod", running("prod", as_node(a), axis, dtype), out)


def cumulative_sum(
    x: Any,
    /,
    *,
    axis: int | None = None,
    dtype: Any = None,
    out: Array | None = None,
    include_initial: bool = False,
) -> Array:
    """`cumsum`, optionally starting with 0. Only a vector may leave out the axis."""
    return finish("cumulative_sum", _standard("sum", as_node(x), axis, dtype, include_initial), out)


def cumulative_prod(
    x: Any,
    /,
    *,
    axis: int | None = None,
    dtype: Any = None,
    out: Array | None = None,
    include_initial: bool = False,
) -> Array:
    """`cumprod`, optionally starting with 1. Only a vector may leave out the axis."""
    return finish(
        "cumulative_prod", _standard("prod", as_node(x), axis, dtype, include_initial), out
    )


def running(total: Total, x: Node, axis: int | None, dtype: Any) -> Node:
    if axis is None or not x.ndim:
        x = reshaped(x, (x.size,))
    working, dtype = accumulator_dtypes(x.dtype, dtype)
    return cast(
        apply(Scan(total, normalize_axis_index(axis or 0, x.ndim)), cast(x, working)), dtype
    )


def _standard(total: Total, x: Node, axis: int | None, dtype: Any, initial: bool) -> Node:
    if axis is None and x.ndim > 1:
        raise ValueError(f"cumulative_{total}: an array of shape {x.shape} needs an axis")
    result = running(total, x, axis, dtype)
    if not initial:
        return result
    axis = (axis or 0) % result.ndim
    shape = (*result.shape[:axis], 1, *result.shape[axis + 1 :])
    start = constant(shape, np.array(total == "prod"), x.device, result.dtype)
    return concatenate([start, result], axis)
