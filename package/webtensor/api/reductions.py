"""Reductions and statistics, over any axes."""

import builtins
import operator
from math import prod as product
from typing import Any

import numpy as np

from webtensor.api.arguments import Axis, as_axes, as_node, finish, from_data
from webtensor.api.array import Array
from webtensor.api.following import held, refuse_derivative
from webtensor.api.operands import inexact
from webtensor.graph import elementwise as recording, functions, interpreters
from webtensor.graph.dtypes import BOOL, INT64, UINT64, DType, as_dtype, widened
from webtensor.graph.elementwise import Operand, cast, elementwise
from webtensor.graph.movement import broadcast
from webtensor.graph.node import Node, apply
from webtensor.graph.reduction import COMBINERS, Reduction, reduce
from webtensor.graph.view import broadcasts_to
from webtensor.runtime import backlog

__all__ = ["all", "any", "argmax", "argmin", "max", "mean", "min", "prod", "std", "sum", "var"]


def sum(
    a: Any,
    axis: Axis = None,
    dtype: Any = None,
    out: Array | None = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> Array:
    """Integers and booleans are added in 64 bits, unless `dtype` says otherwise."""
    return finish("sum", _total("sum", as_node(a), axis, dtype, keepdims, initial, where), out)


def prod(
    a: Any,
    axis: Axis = None,
    dtype: Any = None,
    out: Array | None = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> Array:
    return finish("prod", _total("prod", as_node(a), axis, dtype, keepdims, initial, where), out)


def max(
    a: Any,
    axis: Axis = None,
    out: Array | None = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> Array:
    return finish("max", _extreme("max", as_node(a), axis, keepdims, initial, where), out)


def min(
    a: Any,
    axis: Axis = None,
    out: Array | None = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> Array:
    return finish("min", _extreme("min", as_node(a), axis, keepdims, initial, where), out)


def any(
    a: Any,
    axis: Axis = None,
    out: Array | None = None,
    keepdims: bool = False,
    *,
    where: Any = True,
) -> Array:
    truths = _masked(cast(as_node(a), BOOL), where, False)
    return finish("any", _reduced("any", truths, axis, keepdims), out)


def all(
    a: Any,
    axis: Axis = None,
    out: Array | None = None,
    keepdims: bool = False,
    *,
    where: Any = True,
) -> Array:
    truths = _masked(cast(as_node(a), BOOL), where, True)
    return finish("all", _reduced("all", truths, axis, keepdims), out)


def argmax(
    a: Any, axis: int | None = None, out: Array | None = None, *, keepdims: bool = False
) -> Array:
    """The position of the first largest element, along an axis or in the flattened array."""
    return finish("argmax", _reduced("argmax", as_node(a), _one(axis), keepdims), out)


def argmin(
    a: Any, axis: int | None = None, out: Array | None = None, *, keepdims: bool = False
) -> Array:
    """The position of the first smallest element, along an axis or in the flattened array."""
    return finish("argmin", _reduced("argmin", as_node(a), _one(axis), keepdims), out)


def mean(
    a: Any,
    axis: Axis = None,
    dtype: Any = None,
    out: Array | None = None,
    keepdims: bool = False,
    *,
    where: Any = True,
) -> Array:
    """The mean of integers or booleans is float32, unless `dtype` says otherwise."""
    x = as_node(a)
    dtype = _statistic_dtype(x, dtype)
    return finish(
        "mean", cast(_average(cast(x, _widened(dtype)), axis, keepdims, where), dtype), out
    )


def var(
    a: Any,
    axis: Axis = None,
    dtype: Any = None,
    out: Array | None = None,
    ddof: float = 0,
    keepdims: bool = False,
    *,
    where: Any = True,
    correction: float | None = None,
) -> Array:
    """The variance, with `ddof` (or `correction`) taken off the count that it is divided by."""
    return finish("var", _variance(as_node(a), axis, dtype, ddof, correction, keepdims, where), out)


def std(
    a: Any,
    axis: Axis = None,
    dtype: Any = None,
    out: Array | None = None,
    ddof: float = 0,
    keepdims: bool = False,
    *,
    where: Any = True,
    correction: float | None = None,
) -> Array:
    """The square root of `var`."""
    variance = _variance(as_node(a), axis, dtype, ddof, correction, keepdims, where)
    return finish("std", deviation(variance), out)


def deviation(variance: Node) -> Node:
    """The square root. Equal elements get a derivative of zero, as `abs` has at zero, not NaN."""
    if not interpreters.stack():
        return elementwise(functions.sqrt, variance)
    level = elementwise(functions.equal, variance, 0)
    root = elementwise(functions.sqrt, recording.where(level, 1, variance))
    return recording.where(level, 0, root)


def _reduced(name: Reduction, x: Node, axis: Axis, keepdims: bool) -> Node:
    result = reduce(name, x, as_axes(axis, x.ndim), bool(keepdims))
    backlog.note_summary(result, x)
    return result


def _one(axis: int | None) -> int | None:
    return None if axis is None else operator.index(axis)


def _widened(dtype: DType) -> DType:
    return widened(dtype) if dtype.kind == "f" else dtype


def accumulator_dtypes(given: DType, asked: Any) -> tuple[DType, DType]:
    """The dtype in which a sum or product is computed, and that of its result."""
    default = {"b": INT64, "i": INT64, "u": UINT64}.get(given.kind, given)
    dtype = default if asked is None else as_dtype(asked)
    return _widened(dtype), dtype


def _masked(x: Node, where: Any, otherwise: Operand) -> Node:
    if where is True:
        return x
    mask = as_node(where, "auto")
    if not broadcasts_to(mask.shape, x.shape):
        raise ValueError(f"where has shape {mask.shape}, which does not broadcast to {x.shape}")
    return recording.where(mask, x, otherwise)


def _total(
    name: Reduction, x: Node, axis: Axis, dtype: Any, keepdims: bool, initial: Any, where: Any
) -> Node:
    working, dtype = accumulator_dtypes(x.dtype, dtype)
    total = _reduced(name, _masked(cast(x, working), where, name == "prod"), axis, keepdims)
    if initial is not None:
        total = apply(COMBINERS[name], total, from_data(initial, working, "auto"))
    return cast(total, dtype)


def _extreme(
    name: Reduction, x: Node, axis: Axis, keepdims: bool, initial: Any, where: Any
) -> Node:
    if initial is None:
        if where is not True:
            raise ValueError(f"{name} has no identity, so a where mask needs an initial value")
        return _reduced(name, x, axis, keepdims)
    start = from_data(initial, x.dtype, x.device)
    if not x.size:
        return broadcast(start, _reduced("sum", x, axis, keepdims).shape)
    return apply(COMBINERS[name], _reduced(name, _masked(x, where, start), axis, keepdims), start)


def _statistic_dtype(x: Node, dtype: Any) -> DType:
    return inexact(x.dtype) if dtype is None else as_dtype(dtype)


def _average(x: Node, axis: Axis, keepdims: bool, where: Any, ddof: float = 0) -> Node:
    total = _reduced("sum", _masked(x, where, 0), axis, keepdims)
    if where is True:
        count = product(x.shape[i] for i in as_axes(axis, x.ndim))
        return elementwise(functions.divide, total, builtins.max(float(count - ddof), 0))
    counted = cast(cast(broadcast(as_node(where, "auto"), x.shape), BOOL), INT64)
    free = elementwise(functions.subtract, _reduced("sum", counted, axis, keepdims), ddof)
    if interpreters.stack():  # A slice with too few elements must not send back a NaN.
        total = recording.where(free > 0, total, held(total))
    return elementwise(
        functions.divide, total, cast(elementwise(functions.maximum, free, 0), x.dtype)
    )


def _variance(
    x: Node,
    axis: Axis,
    dtype: Any,
    ddof: float,
    correction: float | None,
    keepdims: bool,
    where: Any,
) -> Node:
    if correction is not None and ddof:
        raise ValueError("give ddof or correction, not both")
    ddof = ddof if correction is None else correction
    if isinstance(ddof, Array):
        refuse_derivative("the variance", "ddof", ddof)
        ddof = ddof.item()
    dtype = _statistic_dtype(x, dtype)
    if x.dtype.kind in "iu" and x.size and where is True:
        # Large integers, such as timestamps, would lose their differences in float32.
        lifted = apply(functions.subtract, x, _reduced("min", x, axis, True))
        x = cast(lifted, np.dtype(f"u{x.dtype.itemsize}"))
    x = cast(x, _widened(dtype))
    deviations = elementwise(functions.subtract, x, _average(x, axis, True, where))
    if interpreters.stack():  # Or a NaN that is left out would reach the derivative of the square.
        deviations = _masked(deviations, where, 0)
    if dtype.kind == "c":
        deviations = apply(functions.abs, deviations)
        dtype = deviations.dtype
    squares = apply(functions.square, deviations)
    return cast(_average(squares, axis, keepdims, where, ddof), dtype)
