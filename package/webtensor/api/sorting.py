"""Sorting and selecting. Every sort is stable, and NaN is larger than any number."""

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from webtensor.api.arguments import as_array, as_nodes
from webtensor.api.array import Array, value_of, wrap
from webtensor.graph.node import Node, apply
from webtensor.graph.order import Sort, along_axis

__all__ = ["argpartition", "argsort", "lexsort", "partition", "sort", "top_k"]

_KINDS = (None, "quicksort", "mergesort", "heapsort", "stable", "introselect")


def sort(
    a: Any,
    axis: int | None = -1,
    kind: str | None = None,
    *,
    stable: bool | None = None,
    descending: bool = False,
) -> Array:
    """A sorted copy: along an axis, or of the flattened array."""
    x, axis = _rows(a, axis, kind)
    if x.dtype.kind == "c":
        return wrap(along_axis(x, apply(Sort(axis, bool(descending), positions=True), x), axis))
    return wrap(apply(Sort(axis, bool(descending), positions=False), x))


def argsort(
    a: Any,
    axis: int | None = -1,
    kind: str | None = None,
    *,
    stable: bool | None = None,
    descending: bool = False,
) -> Array:
    """The indices that would sort the array."""
    a = as_array(a)
    x, axis = _rows(a if a.ndim else a[None], axis, kind)
    return wrap(apply(Sort(axis, bool(descending), positions=True), x))


def partition(a: Any, kth: Any, axis: int | None = -1, kind: str = "introselect") -> Array:
    """Puts element `kth` in its sorted place, with the smaller ones before it, by sorting."""
    return _checked(sort(a, axis, kind), kth, axis)


def argpartition(a: Any, kth: Any, axis: int | None = -1, kind: str = "introselect") -> Array:
    """The indices that would partition the array."""
    return _checked(argsort(a, axis, kind), kth, axis)


def top_k(
    a: Any, k: int, /, *, axis: int = -1, mode: str = "largest", sorted: bool = True
) -> tuple[Array, Array]:
    """The `k` largest or smallest values along an axis, most extreme first, and their indices."""
    if mode not in ("largest", "smallest"):
        raise ValueError(f"top_k: mode must be 'largest' or 'smallest', not {mode!r}")
    x, axis = _rows(a, axis, None)
    if not 0 <= operator.index(k) <= x.shape[axis]:
        raise ValueError(f"top_k: k is {k}, but axis {axis} has length {x.shape[axis]}")
    order = wrap(apply(Sort(axis, mode == "largest", positions=True), x))
    best = value_of(order[(*(slice(None),) * axis, slice(k))])
    return wrap(along_axis(x, best, axis)), wrap(best)


def lexsort(keys: Sequence[Any], axis: int = -1) -> Array:
    """The indices that sort by the last key, with ties settled by the one before, and so on."""
    columns = as_nodes(list(keys))
    if not columns:
        raise TypeError("lexsort needs at least one key")
    if len({column.shape for column in columns}) > 1:
        raise ValueError("lexsort: all keys need to be the same shape")
    axis = normalize_axis_index(axis, columns[0].ndim)
    by_key = Sort(axis, descending=False, positions=True)
    order = wrap(apply(by_key, columns[0]))
    for column in columns[1:]:
        so_far = value_of(order)
        order = wrap(along_axis(so_far, apply(by_key, along_axis(column, so_far, axis)), axis))
    return order


def _rows(a: Any, axis: int | None, kind: str | None) -> tuple[Node, int]:
    if kind not in _KINDS:
        raise ValueError(f"unknown kind of sort {kind!r}")
    a = as_array(a)
    if axis is None:
        return value_of(a.reshape(-1)), 0
    return value_of(a), normalize_axis_index(axis, a.ndim)


def _checked(result: Array, kth: Any, axis: int | None) -> Array:
    length, places = result.shape[axis or 0], np.asarray(kth)
    if places.dtype.kind not in "iu":
        raise TypeError("the partition index must be an integer")
    if length and np.any((places < -length) | (places >= length)):
        raise ValueError(f"kth(={kth}) out of bounds ({length})")
    return result
