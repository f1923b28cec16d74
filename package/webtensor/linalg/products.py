"""Chains of matrix products, and the stricter forms that `linalg` gives to other functions."""

import operator
from collections.abc import Sequence
from typing import Any

from numpy.linalg import LinAlgError

from webtensor.api import contractions, diagonals
from webtensor.api.arguments import as_array
from webtensor.api.array import Array
from webtensor.api.creation import eye
from webtensor.api.operands import as_views, deliver_exactly
from webtensor.api.shapes import broadcast_to, moveaxis
from webtensor.graph.factorisations.base import matrix_shape
from webtensor.linalg.solving import inv


def matrix_power(a: Any, n: int) -> Array:
    """The `n`th power of each matrix, by repeated squaring. A negative power inverts first."""
    x, n = as_array(a), operator.index(n)
    _, size, _ = matrix_shape("matrix_power", x.shape, square=True)
    if n == 0:
        return broadcast_to(eye(size, dtype=x.dtype, device=x.device), x.shape).copy()
    result = x = inv(x) if n < 0 else x.copy()
    for bit in f"{abs(n):b}"[1:]:
        result = result @ result @ x if bit == "1" else result @ result
    return result


def multi_dot(arrays: Sequence[Any], *, out: Array | None = None) -> Array:
    """The product of matrices, in the order of least work. The first and last may be vectors."""
    chain = as_views(arrays)
    if len(chain) < 2:
        raise ValueError("multi_dot: expecting at least two arrays")
    if len(chain) == 2:
        return contractions.dot(chain[0], chain[1], out)
    first, *middle, last = chain
    if {first.ndim, last.ndim} - {1, 2} or any(each.ndim != 2 for each in middle):
        raise LinAlgError(f"multi_dot: needs matrices, not shapes {[x.shape for x in chain]}")
    sides = [len(first) if first.ndim == 2 else 1, *(len(each) for each in chain[1:])]
    sides.append(last.shape[1] if last.ndim == 2 else 1)
    return deliver_exactly("multi_dot", _product(chain, _best_cuts(sides), 0, len(chain)), out)


def cross(x1: Any, x2: Any, /, *, axis: int = -1) -> Array:
    """Cross products of vectors of length 3."""
    x, y = as_views((x1, x2))
    if any(len(moveaxis(each, axis, 0)) != 3 for each in (x, y)):
        raise ValueError(f"cross: axis {axis} of shapes {x.shape} and {y.shape} must have length 3")
    return contractions.cross(x, y, axis=axis)


def outer(x1: Any, x2: Any, /) -> Array:
    """The outer product of two vectors."""
    x, y = as_views((x1, x2))
    if x.ndim != 1 or y.ndim != 1:
        raise ValueError(f"outer: needs two vectors, not shapes {x.shape} and {y.shape}")
    return contractions.outer(x, y)


def diagonal(x: Any, /, *, offset: int = 0) -> Array:
    """A read-only view of a diagonal of each matrix in the last two axes."""
    return diagonals.diagonal(x, offset, -2, -1)


def trace(x: Any, /, *, offset: int = 0, dtype: Any = None) -> Array:
    """The sum along a diagonal of each matrix in the last two axes."""
    return diagonals.trace(x, offset, -2, -1, dtype)


def _best_cuts(sides: list[int]) -> dict[tuple[int, int], int]:
    """For each span of a chain of matrices with these sides, where its last product divides it."""
    work = {(i, i + 1): 0 for i in range(len(sides) - 1)}
    cuts = {}
    for length in range(2, len(sides)):
        for start, stop in enumerate(range(length, len(sides))):
            work[start, stop], cuts[start, stop] = min(
                (work[start, i] + work[i, stop] + sides[start] * sides[i] * sides[stop], i)
                for i in range(start + 1, stop)
            )
    return cuts


def _product(chain: list[Array], cuts: dict[tuple[int, int], int], start: int, stop: int) -> Array:
    if stop - start == 1:
        return chain[start]
    cut = cuts[start, stop]
    return _product(chain, cuts, start, cut) @ _product(chain, cuts, cut, stop)
