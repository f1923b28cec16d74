"""Finding positions."""

from typing import Any, Literal
from weakref import WeakKeyDictionary

import numpy as np

from webtensor.api.arguments import Axis, as_array, as_nodes
from webtensor.api.array import Array, value_of, wrap
from webtensor.api.following import is_followed
from webtensor.api.joining import stack
from webtensor.api.operands import ensure
from webtensor.graph import functions
from webtensor.graph.dtypes import BOOL, INT32, INT64, UINT32, DType, promote
from webtensor.graph.elementwise import cast, elementwise, where
from webtensor.graph.movement import Blank, constant, iota, reshaped, strided
from webtensor.graph.node import Node, apply, leaf
from webtensor.graph.order import Search
from webtensor.graph.scan import Scan
from webtensor.graph.scatter import scatter
from webtensor.graph.view import Shape, View
from webtensor.runtime import devices
from webtensor.runtime.evaluation import evaluate

__all__ = ["argwhere", "count_nonzero", "digitize", "flatnonzero", "nonzero", "searchsorted"]

#: The positions of each mask that is still alive: `z[m] = z[m] + c[m]` counts `m` once.
_found: WeakKeyDictionary[Node, tuple[View, Node]] = WeakKeyDictionary()


def true_positions(mask: Array) -> Array:
    """Where the flattened mask is not zero, as 32-bit integers if those will do."""
    base = mask._cell.node
    view, positions = _found.get(base, (None, None))
    if positions is None or view != mask._view:
        evaluate([base])
        positions = _positions(reshaped(cast(value_of(mask), BOOL), (mask.size,)))
        # Evaluated, it does not refer to the mask, and so does not keep its own entry alive.
        evaluate([positions])
        _found[base] = mask._view, positions
    return wrap(positions)


def unravel(flat: Array, shape: Shape) -> list[Array]:
    """Valid flat positions, as an index for each axis."""
    indices = []
    for length in shape[:0:-1]:
        indices.append(flat % (length or 1))
        flat = flat // (length or 1)
    return [flat, *reversed(indices)]


def flatnonzero(a: Any) -> Array:
    """The positions of the elements that are not zero, in the flattened array."""
    return true_positions(as_array(a)).astype(INT64)


def nonzero(a: Any) -> tuple[Array, ...]:
    """For each axis, the indices of the elements that are not zero. This waits for their count."""
    a = as_array(a)
    if not a.ndim:
        raise ValueError("nonzero needs at least one axis; use atleast_1d")
    return tuple(index.astype(INT64) for index in unravel(true_positions(a), a.shape))


def argwhere(a: Any) -> Array:
    """The indices of the elements that are not zero, one row for each."""
    a = as_array(a)
    return stack(nonzero(a), axis=1) if a.ndim else argwhere(a[None])[:, :0]


def count_nonzero(a: Any, axis: Axis = None, *, keepdims: bool = False) -> Array:
    return as_array(a).astype(BOOL).sum(axis, keepdims=keepdims)


def searchsorted(
    a: Any, v: Any, side: Literal["left", "right"] = "left", sorter: Any = None
) -> Array:
    """Where each of `v` would go in the sorted array `a`: before its equals, or after them."""
    if side not in ("left", "right"):
        raise ValueError(f"searchsorted: side must be 'left' or 'right', not {side!r}")
    ordered, values = as_nodes([a if sorter is None else as_array(a)[sorter], v])
    if ordered.ndim != 1:
        raise ValueError(
            f"searchsorted: the sorted array needs one axis, not shape {ordered.shape}"
        )
    if not ordered.size:
        return wrap(constant(values.shape, np.zeros((), INT64), ordered.device))
    dtype = _comparable(ordered.dtype, values.dtype)
    return wrap(apply(Search(side == "right"), cast(ordered, dtype), cast(values, dtype)))


def digitize(x: Any, bins: Any, right: bool = False) -> Array:
    """The index of each value's bin. This reads whether the edges rise or fall."""
    x, edges = map(wrap, as_nodes([x, bins]))
    side: Literal["left", "right"] = "left" if right else "right"
    error = ValueError("digitize: bins must be monotonically increasing or decreasing")
    if edges.ndim == 1 and is_followed(edges):
        edges = ensure(edges, lambda e: (e[1:] >= e[:-1]).all() | (e[1:] <= e[:-1]).all(), error)
        rising = value_of((edges[1:] >= edges[:-1]).all())
        found = searchsorted(wrap(where(rising, value_of(edges), value_of(edges[::-1]))), x, side)
        return wrap(where(rising, value_of(found), value_of(edges.size - found)))
    if edges.ndim != 1 or (edges[1:] >= edges[:-1]).all():
        return searchsorted(edges, x, side)
    if not (edges[1:] <= edges[:-1]).all():
        raise error
    return edges.size - searchsorted(edges[::-1], x, side)


def _comparable(first: DType, second: DType) -> DType:
    """int64 with uint64 would promote to a float that cannot tell neighbours apart."""
    dtype = promote(first, second)
    return (
        np.dtype(np.float64) if dtype.kind == "f" and "f" not in first.kind + second.kind else dtype
    )


def _positions(mask: Node) -> Node:
    dtype = INT32 if mask.size < 1 << 31 else INT64
    if not devices.is_gpu(mask.device) or not mask.size:
        evaluate([mask])
        if mask.host is not None:
            return leaf(np.flatnonzero(mask.host).astype(dtype), mask.device)
    counts = apply(Scan("sum", 0), cast(mask, dtype))
    last = strided(counts, View((), (), mask.size - 1))
    evaluate([counts, last])  # So that only the last is read back.
    found = apply(Blank((int(wrap(last)),), UINT32), device=mask.device)
    if found.size:
        slots = where(mask, elementwise(functions.subtract, counts, 1), -1)
        found = scatter(found, slots, iota(mask.size), None, settled=True)
    return cast(found, dtype)
