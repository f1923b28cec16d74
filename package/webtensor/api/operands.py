"""What functions composed of others share: the dtypes of operands, and checks on them."""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numpy as np

from webtensor.api.arguments import as_nodes, finish
from webtensor.api.array import Array, value_of, wrap
from webtensor.api.creation import asarray
from webtensor.graph.dtypes import FLOAT32, INT64, UINT64, DType, promote
from webtensor.graph.node import Node, apply, common_device
from webtensor.graph.require import Require

#: Checking this many elements on the host costs less than a dispatch.
_QUICK_CHECK = 1 << 16


def as_arrays(*values: Any) -> list[Array]:
    """New arrays, each in its own dtype. Data beside an array goes wherever that array is."""
    return [wrap(node, scalar=False) for node in as_nodes(values)]


def as_views(values: Sequence[Any]) -> list[Array]:
    """`as_nodes`, but as arrays. Those that were arrays already stay views of the same memory."""
    values = list(values)
    pairs = zip(values, as_nodes(values), strict=True)
    return [x if isinstance(x, Array) else wrap(node, scalar=False) for x, node in pairs]


def alike(*values: Any) -> list[Array]:
    """Arrays of one dtype. Python's floats are rounded only to that, not to float32 on the way."""
    values = tuple(x.item() if isinstance(x, np.generic) else x for x in values)
    nodes = as_nodes(values)
    dtype = promote(*(node.dtype for node in nodes))
    if dtype.kind == "f" and all(map(_fits_unsigned, values, nodes)):
        dtype = UINT64  # Beside uint64, a count such as 0 must not turn everything into floats.
    device = reduce(common_device, (node.device for node in nodes))
    return [asarray(x, dtype, device=None if isinstance(x, Array) else device) for x in values]


def have_no_common_integer(*arrays: Array) -> bool:
    """Whether uint64 meets a signed integer. They promote to float32, which would round them."""
    dtypes = {x.dtype for x in arrays}
    return UINT64 in dtypes and {dtype.kind for dtype in dtypes} == {"i", "u"}


def inexact(dtype: DType) -> DType:
    """The dtype of a float function of this one."""
    return dtype if dtype.kind in "fc" else FLOAT32


def working(dtype: DType) -> DType:
    """The dtype in which a float function of this one is computed."""
    return dtype if dtype.kind in "fc" and dtype.itemsize >= 4 else FLOAT32


def difference(a: Array, b: Array) -> Array:
    """`a - b` in floats. Integers, such as timestamps, are subtracted before they are rounded."""
    if a.dtype.kind in "biu" and b.dtype.kind in "biu":
        return (a.astype(INT64) - b.astype(INT64)).astype(FLOAT32)
    return a.astype(working(a.dtype)) - b.astype(working(b.dtype))


def ensure(x: Array, valid: Callable[[Any], Any], error: Exception) -> Array:
    """`x`, provided that all of `valid(x)` is true. `valid` must also take an ndarray.

    Data that is at hand is checked now, and the rest when something that came of it is read.
    """
    node = value_of(x)
    if node.host is not None and (node.size <= _QUICK_CHECK or node.device == "cpu"):
        if not np.all(valid(node.host)):
            raise error
        return x
    return wrap(apply(Require(type(error), str(error)), node, value_of(valid(x).all())))


def deliver_exactly(name: str, result: Array, out: Array | None) -> Array:
    """`finish`, for a result that is an array already."""
    return finish(name, value_of(result), out)


def _fits_unsigned(value: Any, node: Node) -> bool:
    if node.dtype.kind == "i" and isinstance(value, int | list | tuple | range):
        return node.host is not None and bool(np.all(node.host >= 0))
    return node.dtype.kind in "bu"
