"""A binary function applied along an axis: the ufunc methods `reduce` and `accumulate`."""

import itertools
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from webtensor.api import reductions
from webtensor.api.arguments import Axis, as_axes, as_node, from_data
from webtensor.api.array import Array, value_of, wrap
from webtensor.api.cumulative import running
from webtensor.api.following import is_followed
from webtensor.api.joining import concatenate, stack
from webtensor.api.shapes import broadcast_to, moveaxis
from webtensor.graph import elementwise as recording
from webtensor.graph.dtypes import BOOL, host_dtype
from webtensor.graph.elementwise import Elementwise, cast, elementwise
from webtensor.graph.movement import constant
from webtensor.graph.node import apply, leaf
from webtensor.graph.scan import Scan, Total
from webtensor.runtime import devices
from webtensor.runtime.fallbacks import count_fallback

_TOTALS: dict[str, Total] = {"add": "sum", "multiply": "prod", "maximum": "max", "minimum": "min"}
_TRUTHS: dict[str, Total] = {"logical_or": "max", "logical_and": "min"}
_ASSOCIATIVE = frozenset(
    {"bitwise_and", "bitwise_or", "bitwise_xor", "logical_xor", "fmax", "fmin", "gcd", "lcm"}
    | {"hypot", "logaddexp", "logaddexp2"}
)


def reduce(
    op: Elementwise, x: Array, axis: Axis, dtype: Any, keepdims: bool, **options: Any
) -> Array:
    """`options` may hold `initial` and `where`."""
    if op.name in ("add", "multiply"):
        total = reductions.sum if op.name == "add" else reductions.prod
        return total(x, axis, dtype, None, keepdims, **options)
    x = _typed(op, x, dtype)
    if op.name in _TOTALS or op.name in _TRUTHS:
        if op.name in _TRUTHS:
            options.setdefault("initial", op.ufunc.identity)
        extreme = reductions.max if (_TOTALS | _TRUTHS)[op.name] == "max" else reductions.min
        return extreme(x, axis, None, keepdims, **options)
    axes = as_axes(axis, x.ndim)
    kept = [1 if i in axes else n for i, n in enumerate(x.shape) if keepdims or i not in axes]
    if op.name not in _ASSOCIATIVE or options or not x.size:
        if is_followed(x, *options.values()):
            return _recorded(op, x, axes, **options).reshape(kept).copy()
        return _on_numpy(op, "reduce", x, axis=axis, keepdims=keepdims, **options)
    x = moveaxis(x, axes, range(len(axes))).reshape(-1, *kept)
    if op.ufunc.identity is not None and len(x) == 1:
        start = constant((), np.array(op.ufunc.identity).astype(x.dtype), x.device, x.dtype)
        x = _combined(op, x, wrap(start))
    while (half := len(x) // 2) > 0:
        x = concatenate([_combined(op, x[:half], x[half : 2 * half]), x[2 * half :]])
    return wrap(value_of(x[0]))


def accumulate(op: Elementwise, x: Array, axis: int, dtype: Any) -> Array:
    if not x.ndim:
        raise TypeError("cannot accumulate on a scalar")
    axis = normalize_axis_index(axis, x.ndim)
    if op.name in ("add", "multiply"):
        return wrap(running(_TOTALS[op.name], value_of(x), axis, dtype))
    x = _typed(op, x, dtype)
    if total := (_TOTALS | _TRUTHS).get(op.name):
        return wrap(apply(Scan(total, axis), value_of(x)))
    if op.name not in _ASSOCIATIVE:
        if is_followed(x):
            steps = itertools.accumulate(moveaxis(x, axis, 0), partial(_combined, op))
            return stack(list(steps), axis)
        return _on_numpy(op, "accumulate", x, axis=axis)
    rows, reach = moveaxis(x, axis, 0), 1
    while reach < len(rows):
        rows[reach:] = _combined(op, rows[:-reach], rows[reach:])
        reach *= 2
    return x


def _recorded(
    op: Elementwise, x: Array, axes: tuple[int, ...], initial: Any = None, where: Any = True
) -> Array:
    """What is otherwise left to NumPy, in operations that a transform can follow."""
    # NumPy raises here for axes that cannot be reordered, and for a missing initial value.
    sample = np.ones([min(n, 1) for n in x.shape], host_dtype(x.dtype))
    given: dict[str, Any] = {} if initial is None else {"initial": 1}
    op.ufunc.reduce(sample, axes, where=where is True or sample != 0, **given)

    identity = (
        None if op.ufunc.identity is None else np.array(op.ufunc.identity).astype(sample.dtype)
    )
    initial = identity if initial is None else initial
    start = None if initial is None else wrap(from_data(initial, x.dtype, x.device))
    mask = broadcast_to(wrap(as_node(where, x.device)), x.shape)
    if start is not None and not x.size:
        return broadcast_to(start, x.sum(axes).shape)
    if start is not None and op.name in _ASSOCIATIVE:
        # Those without an identity, such as fmax, may meet the start any number of times.
        neutral = start if identity is None else wrap(from_data(identity, x.dtype, x.device))
        return _combined(op, start, reduce(op, _chosen(mask, x, neutral), axes, None, False))
    rows, masks = (moveaxis(a, axes, [0]) if axes else a[None] for a in (x, mask))
    total = rows[0] if start is None else start
    for index in range(start is None, len(rows)):
        step = _combined(op, total, rows[index])
        total = step if where is True else _chosen(masks[index], step, total)
    return total


def _chosen(mask: Array, x: Array, y: Array) -> Array:
    return wrap(recording.where(value_of(mask), value_of(x), value_of(y)))


def _typed(op: Elementwise, x: Array, dtype: Any) -> Array:
    """A copy, in the dtype that the function gives."""
    node = value_of(x if dtype is None else x.astype(dtype))
    return wrap(cast(node, BOOL if op.name in _TRUTHS else elementwise(op, node, node).dtype))


def _combined(op: Elementwise, x: Array, y: Array) -> Array:
    return wrap(elementwise(op, value_of(x), value_of(y)))


def _on_numpy(op: Elementwise, method: str, x: Array, **options: Any) -> Array:
    if devices.is_gpu(x.device) and x.size:
        count_fallback(f"{op.name}.{method}", "each step needs the one before")
    options = {name: v.numpy() if isinstance(v, Array) else v for name, v in options.items()}
    with np.errstate(all="ignore"):
        values = getattr(op.ufunc, method)(x.numpy(), **options)
    return wrap(cast(leaf(np.array(values, order="C"), x.device), x.dtype))
