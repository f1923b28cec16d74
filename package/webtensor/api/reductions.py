"""Reductions and statistics, over any axes."""

import builtins
import operator
from math import prod as product
from typing import Any

import numpy as np

from webtensor.api.arguments import Axis, as_axes, as_node, deliver
from webtensor.api.array import Array
from webtensor.graph import functions
from webtensor.graph.dtypes import BOOL, DEFAULTS, INT64, UINT64, DType, as_dtype, widened
from webtensor.graph.elementwise import cast, elementwise
from webtensor.graph.node import Node, apply
from webtensor.graph.reduction import Reduction, reduce
from webtensor.runtime import backlog

__all__ = ["all", "any", "argmax", "argmin", "max", "mean", "min", "prod", "std", "sum", "var"]


def sum(
    a: Any, axis: Axis = None, dtype: Any = None, out: Array | None = None, keepdims: bool = False
) -> Array:
    """Integers and booleans are added in 64 bits, unless `dtype` says otherwise."""
    return _finish("sum", _accumulated("sum", as_node(a), axis, dtype, keepdims), out)


def prod(
    a: Any, axis: Axis = None, dtype: Any = None, out: Array | None = None, keepdims: bool = False
) -> Array:
    return _finish("prod", _accumulated("prod", as_node(a), axis, dtype, keepdims), out)


def max(a: Any, axis: Axis = None, out: Array | None = None, keepdims: bool = False) -> Array:
    return _finish("max", _reduced("max", as_node(a), axis, keepdims), out)


def min(a: Any, axis: Axis = None, out: Array | None = None, keepdims: bool = False) -> Array:
    return _finish("min", _reduced("min", as_node(a), axis, keepdims), out)


def any(a: Any, axis: Axis = None, out: Array | None = None, keepdims: bool = False) -> Array:
    return _finish("any", _reduced("any", cast(as_node(a), BOOL), axis, keepdims), out)


def all(a: Any, axis: Axis = None, out: Array | None = None, keepdims: bool = False) -> Array:
    return _finish("all", _reduced("all", cast(as_node(a), BOOL), axis, keepdims), out)


def argmax(
    a: Any, axis: int | None = None, out: Array | None = None, *, keepdims: bool = False
) -> Array:
    """The position of the first largest element, along an axis or in the flattened array."""
    return _finish("argmax", _reduced("argmax", as_node(a), _one(axis), keepdims), out)


def argmin(
    a: Any, axis: int | None = None, out: Array | None = None, *, keepdims: bool = False
) -> Array:
    """The position of the first smallest element, along an axis or in the flattened array."""
    return _finish("argmin", _reduced("argmin", as_node(a), _one(axis), keepdims), out)


def mean(
    a: Any, axis: Axis = None, dtype: Any = None, out: Array | None = None, keepdims: bool = False
) -> Array:
    """The mean of integers or booleans is float32, unless `dtype` says otherwise."""
    x = as_node(a)
    dtype = _statistic_dtype(x, dtype)
    return _finish("mean", cast(_average(cast(x, _widened(dtype)), axis, keepdims), dtype), out)


def var(
    a: Any,
    axis: Axis = None,
    dtype: Any = None,
    out: Array | None = None,
    ddof: float = 0,
    keepdims: bool = False,
    *,
    correction: float | None = None,
) -> Array:
    """The variance, with `ddof` (or `correction`) taken off the count that it is divided by."""
    return _finish("var", _variance(as_node(a), axis, dtype, ddof, correction, keepdims), out)


def std(
    a: Any,
    axis: Axis = None,
    dtype: Any = None,
    out: Array | None = None,
    ddof: float = 0,
    keepdims: bool = False,
    *,
    correction: float | None = None,
) -> Array:
    """The square root of `var`."""
    variance = _variance(as_node(a), axis, dtype, ddof, correction, keepdims)
    return _finish("std", elementwise(functions.sqrt, variance), out)


def _reduced(name: Reduction, x: Node, axis: Axis, keepdims: bool) -> Node:
    result = reduce(name, x, as_axes(axis, x.ndim), bool(keepdims))
    backlog.note_summary(result, x)
    return result


def _finish(name: str, result: Node, out: Array | None) -> Array:
    if isinstance(out, Array) and out.shape != result.shape:
        raise ValueError(f"{name}: the result has shape {result.shape}, but out has {out.shape}")
    return deliver(name, result, out)


def _one(axis: int | None) -> int | None:
    return None if axis is None else operator.index(axis)


def _widened(dtype: DType) -> DType:
    return widened(dtype) if dtype.kind == "f" else dtype


def _accumulated(name: Reduction, x: Node, axis: Axis, dtype: Any, keepdims: bool) -> Node:
    default = {"b": INT64, "i": INT64, "u": UINT64}.get(x.dtype.kind, x.dtype)
    dtype = default if dtype is None else as_dtype(dtype)
    return cast(_reduced(name, cast(x, _widened(dtype)), axis, keepdims), dtype)


def _statistic_dtype(x: Node, dtype: Any) -> DType:
    if dtype is not None:
        return as_dtype(dtype)
    return x.dtype if x.dtype.kind in "fc" else DEFAULTS["f"]


def _average(x: Node, axis: Axis, keepdims: bool, ddof: float = 0) -> Node:
    count = product(x.shape[i] for i in as_axes(axis, x.ndim))
    total = _reduced("sum", x, axis, keepdims)
    return elementwise(functions.divide, total, builtins.max(float(count - ddof), 0))


def _variance(
    x: Node, axis: Axis, dtype: Any, ddof: float, correction: float | None, keepdims: bool
) -> Node:
    if ddof and correction is not None:
        raise ValueError("give ddof or correction, not both")
    dtype = _statistic_dtype(x, dtype)
    if x.dtype.kind in "iu" and x.size:
        # Large integers, such as timestamps, would lose their differences in float32.
        lifted = apply(functions.subtract, x, _reduced("min", x, axis, True))
        x = cast(lifted, np.dtype(f"u{x.dtype.itemsize}"))
    x = cast(x, _widened(dtype))
    deviations = elementwise(functions.subtract, x, _average(x, axis, True))
    if dtype.kind == "c":
        deviations = apply(functions.abs, deviations)
        dtype = deviations.dtype
    squares = apply(functions.square, deviations)
    return cast(_average(squares, axis, keepdims, correction or ddof), dtype)
