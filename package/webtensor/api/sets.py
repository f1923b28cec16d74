"""Distinct elements and set operations, by sorting. Only the sizes of results are read back."""

from math import prod
from typing import Any, NamedTuple

from numpy.lib.array_utils import normalize_axis_index

from webtensor.api.arguments import as_array
from webtensor.api.array import Array
from webtensor.api.calculus import diff
from webtensor.api.creation import arange, empty, full_like, ones
from webtensor.api.cumulative import cumsum
from webtensor.api.elementwise import isnan, minimum
from webtensor.api.joining import concatenate
from webtensor.api.operands import alike, as_arrays, have_no_common_integer
from webtensor.api.searching import flatnonzero, searchsorted
from webtensor.api.shapes import moveaxis
from webtensor.api.sorting import argsort, lexsort, sort
from webtensor.graph.dtypes import BOOL, INT64, UINT64

__all__ = [
    "intersect1d", "isin", "setdiff1d", "setxor1d", "union1d", "unique", "unique_all",
    "unique_counts", "unique_inverse", "unique_values",
]  # fmt: skip


class UniqueAllResult(NamedTuple):
    values: Array
    indices: Array
    inverse_indices: Array
    counts: Array


class UniqueCountsResult(NamedTuple):
    values: Array
    counts: Array


class UniqueInverseResult(NamedTuple):
    values: Array
    inverse_indices: Array


def unique(
    ar: Any,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
    *,
    equal_nan: bool = True,
    sorted: bool = True,
) -> Any:
    """The distinct elements, or slices along an axis. They are in order even without `sorted`.

    On request, also where each first occurs, the indices that rebuild the array from them, and
    how often each occurs.
    """
    ar = as_array(ar)
    place = 0 if axis is None else normalize_axis_index(axis, ar.ndim)
    items = ar.reshape(-1) if axis is None else moveaxis(ar, place, 0)
    if return_index or return_inverse or items.ndim > 1:
        order = _order(items)
        ordered = items[order]
    else:
        ordered = sort(items)
    is_first = _starts_a_run(ordered, equal_nan)
    starts = flatnonzero(is_first)

    results = [moveaxis(ordered[starts], 0, place)]
    if return_index:
        results.append(order[starts])
    if return_inverse:
        inverse = empty(len(items), INT64, device=ar.device)
        inverse[order] = cumsum(is_first) - 1
        results.append(inverse.reshape(ar.shape) if axis is None else inverse)
    if return_counts:
        results.append(diff(starts, append=len(items)))
    return tuple(results) if len(results) > 1 else results[0]


def unique_all(x: Any, /) -> UniqueAllResult:
    """All that `unique` can tell. In this and the next three, each NaN is distinct."""
    return UniqueAllResult(*unique(x, True, True, True, equal_nan=False))


def unique_counts(x: Any, /) -> UniqueCountsResult:
    """The distinct elements, and how often each occurs."""
    return UniqueCountsResult(*unique(x, return_counts=True, equal_nan=False))


def unique_inverse(x: Any, /) -> UniqueInverseResult:
    """The distinct elements, and the indices that rebuild the array from them."""
    return UniqueInverseResult(*unique(x, return_inverse=True, equal_nan=False))


def unique_values(x: Any, /) -> Array:
    """The distinct elements."""
    values: Array = unique(x, equal_nan=False)
    return values


def isin(
    element: Any,
    test_elements: Any,
    assume_unique: bool = False,
    invert: bool = False,
    *,
    kind: str | None = None,
) -> Array:
    """Whether each element is among `test_elements`. Neither hint changes the method here."""
    if kind not in (None, "sort", "table"):
        raise ValueError(f"isin: invalid kind {kind!r}; use None, 'sort' or 'table'")
    x, members = as_arrays(element, test_elements)
    if have_no_common_integer(x, members):
        found = _contains(members[members >= 0].astype(UINT64), x.astype(UINT64)) & (x >= 0)
    else:
        found = _contains(*alike(test_elements, element))
    return ~found if invert else found


def union1d(ar1: Any, ar2: Any) -> Array:
    """The distinct elements of either array, in order."""
    values: Array = unique(concatenate(alike(ar1, ar2), None))
    return values


def intersect1d(
    ar1: Any, ar2: Any, assume_unique: bool = False, return_indices: bool = False
) -> Any:
    """The distinct elements of both arrays, and on request where each first occurs in each."""
    a, b = alike(ar1, ar2)
    if not return_indices:
        values = sort(a.reshape(-1)) if assume_unique else unique(a)
        return values[_contains(b, values)]
    (values, in_a), (others, in_b) = (unique(x, return_index=True) for x in (a, b))
    shared = flatnonzero(_contains(others, values))
    return values[shared], in_a[shared], in_b[searchsorted(others, values[shared])]


def setdiff1d(ar1: Any, ar2: Any, assume_unique: bool = False) -> Array:
    """The distinct elements of the first array that the second lacks."""
    values = _distinct(as_arrays(ar1, ar2)[0], assume_unique)
    return values[isin(values, ar2, invert=True)]


def setxor1d(ar1: Any, ar2: Any, assume_unique: bool = False) -> Array:
    """The distinct elements that are in just one of the arrays, in order."""
    ordered = sort(concatenate([_distinct(x, assume_unique) for x in alike(ar1, ar2)]))
    is_first = _starts_a_run(ordered, equal_nan=False)
    # The very first is true, and serves to end the last run.
    return ordered[is_first & concatenate([is_first[1:], is_first[:1]])]


def _order(items: Array) -> Array:
    """The stable order of elements, or of slices compared element by element."""
    if items.ndim == 1:
        return argsort(items)
    if not items.size:
        return arange(len(items), device=items.device)
    return lexsort(list(items.reshape(len(items), -1).T[::-1]))


def _starts_a_run(ordered: Array, equal_nan: bool) -> Array:
    """Which items differ from the one before. As in NumPy, a slice with a NaN always does."""
    later, earlier = ordered[1:], ordered[:-1]
    differs = later != earlier
    if ordered.ndim > 1:
        differs = differs.reshape(len(later), prod(ordered.shape[1:])).any(1)
    elif equal_nan and ordered.dtype.kind in "fc":
        differs &= ~isnan(earlier)  # NaN sorts last.
    return concatenate([ones(min(len(ordered), 1), BOOL, device=ordered.device), differs])


def _distinct(x: Array, assume_unique: bool) -> Array:
    values: Array = x.reshape(-1) if assume_unique else unique(x)
    return values


def _contains(members: Array, x: Array) -> Array:
    if not members.size:
        return full_like(x, False, BOOL)
    ordered = sort(members.reshape(-1))
    return ordered[minimum(searchsorted(ordered, x), ordered.size - 1)] == x
