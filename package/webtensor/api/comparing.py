"""Comparing whole arrays, exactly or within a tolerance."""

from typing import Any

import numpy as np

from webtensor import testing
from webtensor.api.arguments import as_operands
from webtensor.api.array import Array, wrap
from webtensor.api.elementwise import abs, isfinite, isnan, maximum, minimum
from webtensor.api.operands import alike, as_arrays
from webtensor.graph.dtypes import FLOAT32, INT64, UINT64, promote
from webtensor.graph.elementwise import cast
from webtensor.graph.node import Node

__all__ = ["allclose", "array_equal", "array_equiv", "isclose", "testing"]


def isclose(a: Any, b: Any, rtol: Any = 1e-05, atol: Any = 1e-08, equal_nan: bool = False) -> Array:
    """Where `abs(a - b) <= atol + rtol * abs(b)`. An infinity is close only to itself."""
    x, y = _comparable(a, b)
    if x.dtype.kind in "fc":
        distance, size = abs(x - y), abs(y)
    else:
        # Rounded to float32 first, neighbouring integers would be no distance apart.
        distance = (maximum(x, y).astype(UINT64) - minimum(x, y).astype(UINT64)).astype(FLOAT32)
        size = abs(y.astype(FLOAT32))
    close: Array = (distance <= atol + rtol * size) & isfinite(y) | (x == y)
    return close | isnan(x) & isnan(y) if equal_nan else close


def allclose(a: Any, b: Any, rtol: Any = 1e-05, atol: Any = 1e-08, equal_nan: bool = False) -> bool:
    """Whether `isclose` holds everywhere."""
    return bool(isclose(a, b, rtol, atol, equal_nan).all())


def array_equal(a1: Any, a2: Any, equal_nan: bool = False) -> bool:
    """Whether the shapes and the elements are the same."""
    x, y = as_arrays(a1, a2)
    if x.shape != y.shape:
        return False
    return bool(((x == y) | isnan(x) & isnan(y) if equal_nan else x == y).all())


def array_equiv(a1: Any, a2: Any) -> bool:
    """Whether the shapes broadcast, and the elements are then the same."""
    x, y = as_arrays(a1, a2)
    try:
        np.broadcast_shapes(x.shape, y.shape)
    except ValueError:
        return False
    return bool((x == y).all())


def _comparable(a: Any, b: Any) -> list[Array]:
    """Both in one dtype. A scalar takes a float array's, but may not fit an integer array's."""
    operands = as_operands((a, b))
    if all(isinstance(x, Node) for x in operands):
        return alike(a, b)
    dtype = promote(*(x.dtype if isinstance(x, Node) else x for x in operands))
    if dtype.kind in "iu" and dtype != UINT64:
        dtype = INT64
    return [wrap(cast(x, dtype)) for x in operands]
