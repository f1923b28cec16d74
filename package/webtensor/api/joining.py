"""Joining arrays along an axis."""

from collections.abc import Sequence
from typing import Any

from numpy.lib.array_utils import normalize_axis_index

from webtensor.api.arguments import as_nodes, deliver
from webtensor.api.array import Array, view_of, wrap
from webtensor.graph import movement
from webtensor.graph.dtypes import as_dtype, promote
from webtensor.graph.elementwise import cast
from webtensor.graph.node import Node
from webtensor.graph.view import contiguous

__all__ = ["concat", "concatenate", "stack"]


def concatenate(
    arrays: Sequence[Any], /, axis: int | None = 0, out: Array | None = None, *, dtype: Any = None
) -> Array:
    """Joins along an existing axis. With `axis=None`, the arrays are flattened first."""
    parts = _parts("concatenate", arrays, dtype)
    if axis is None:
        parts, axis = [movement.reshaped(part, (part.size,)) for part in parts], 0
    first = parts[0].shape
    if not first:
        raise ValueError("concatenate: zero-dimensional arrays cannot be concatenated; use stack")
    axis = normalize_axis_index(axis, len(first))
    for part in parts:
        shape = part.shape
        if len(shape) != len(first) or (*shape[:axis], first[axis], *shape[axis + 1 :]) != first:
            raise ValueError(
                f"concatenate: shapes {first} and {shape} must match except along axis {axis}"
            )
    return deliver("concatenate", movement.concatenate(parts, axis), out)


concat = concatenate


def stack(
    arrays: Sequence[Any], axis: int = 0, out: Array | None = None, *, dtype: Any = None
) -> Array:
    """Joins arrays of one shape along a new axis."""
    parts = _parts("stack", arrays, dtype)
    first = parts[0].shape
    for part in parts:
        if part.shape != first:
            raise ValueError(f"stack: all arrays need the same shape, not {first} and {part.shape}")
    axis = normalize_axis_index(axis, len(first) + 1)
    if axis == 0 and first and out is None:
        return view_of(wrap(movement.concatenate(parts, 0)), contiguous((len(parts), *first)))
    view = contiguous(first).insert(axis, (1,))
    return deliver(
        "stack", movement.concatenate([movement.strided(x, view) for x in parts], axis), out
    )


def _parts(name: str, arrays: Sequence[Any], dtype: Any) -> list[Node]:
    parts = as_nodes(list(arrays))
    if not parts:
        raise ValueError(f"need at least one array to {name}")
    dtype = promote(*{part.dtype for part in parts}) if dtype is None else as_dtype(dtype)
    return [cast(part, dtype) for part in parts]
