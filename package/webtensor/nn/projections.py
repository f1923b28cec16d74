"""`linear` and `embedding`, whose weight is an array or a PackedMatrix."""

from math import prod
from typing import Any

from webtensor.api.array import Array, value_of, wrap
from webtensor.api.creation import asarray, zeros
from webtensor.api.operands import as_arrays, inexact, working
from webtensor.api.selecting import where
from webtensor.graph.dtypes import BFLOAT16, FLOAT16, FLOAT32, INT32, INT64, promote
from webtensor.graph.elementwise import cast
from webtensor.graph.movement import Gather, concatenate
from webtensor.graph.node import apply, common_device
from webtensor.graph.packing.operations import PackedProduct, PackedRows
from webtensor.nn.operands import positions
from webtensor.nn.packed import PackedMatrix
from webtensor.runtime import readers


def linear(x: Any, weight: Any, bias: Any = None) -> Array:
    """`x @ weight.T + bias`, with a weight of shape (out, in), which is never stored widened."""
    return projected("linear", x, weight, bias)


def embedding(ids: Any, weight: Any) -> Array:
    """The weight's rows at these positions, from 0 up. Those of a PackedMatrix are float32."""
    return looked_up("embedding", "ids", ids, weight)


def projected(name: str, x: Any, weight: Any, bias: Any) -> Array:
    if isinstance(weight, PackedMatrix):
        x = x if isinstance(x, Array) else asarray(x, device=weight.device)
    elif not (isinstance(x, Array) and isinstance(weight, Array)):
        x, weight = as_arrays(x, weight)
    _check_matrix(name, weight)
    outputs, inputs = weight.shape
    if x.shape[-1:] != (inputs,):
        raise ValueError(
            f"{name}: expected {inputs} features on the last axis, got shape {x.shape}"
        )
    # As one matrix, a stack of inputs needs no gradient of the weight for each of them.
    rows = x if x.ndim == 2 else x.reshape(prod(x.shape[:-1]), inputs)
    if isinstance(weight, PackedMatrix):
        result = _packed_product(rows, weight)
    elif weight.dtype in (FLOAT16, BFLOAT16) and weight.size and x.dtype.kind != "c":
        dtype = promote(x.dtype, weight.dtype)
        wide, narrow = cast(value_of(rows), working(dtype)), value_of(weight)
        result = wrap(cast(apply(PackedProduct(None), wide, narrow), dtype))
    else:
        result = rows @ weight.T
    if x.ndim != 2:
        result = result.reshape(*x.shape[:-1], outputs)
    return result if bias is None else result + bias


def looked_up(name: str, what: str, ids: Any, weight: Any) -> Array:
    if isinstance(weight, PackedMatrix):
        ids = ids if isinstance(ids, Array) else asarray(ids, device=weight.device)
    else:
        ids, weight = as_arrays(ids, weight)
    _check_matrix(name, weight)
    # Indexing would take -1, a common mark for "no token", as the last row.
    ids = positions(name, what, ids, weight.shape[0])
    if isinstance(weight, PackedMatrix):
        rows = _packed_rows(ids.astype(INT32, copy=False).reshape(-1), weight)
        return rows.reshape(*ids.shape, weight.shape[1])
    table = value_of(weight)
    ids = ids if ids.dtype == INT32 else ids.astype(INT64, copy=False)
    found = apply(Gather(0), table, value_of(ids))
    readers.note_reader(found, table)
    return wrap(found)


def _check_matrix(name: str, weight: Array | PackedMatrix) -> None:
    if len(weight.shape) != 2:
        raise ValueError(f"{name}: the weight must be a matrix, not of shape {weight.shape}")


def _packed_product(x: Array, weight: PackedMatrix) -> Array:
    dtype = inexact(x.dtype)
    if dtype.kind == "c":
        raise TypeError(f"linear: a PackedMatrix multiplies real numbers, not {dtype}")
    if not weight._parts:
        return zeros(
            (len(x), weight.shape[0]), dtype, device=common_device(x.device, weight.device)
        )
    product, wide = PackedProduct(weight._quantised), cast(value_of(x), working(dtype))
    parts = [apply(product, wide, *planes) for planes in weight._parts]
    return wrap(cast(concatenate(parts, 1) if len(parts) > 1 else parts[0], dtype))


def _packed_rows(ids: Array, weight: PackedMatrix) -> Array:
    """Every part gives a row for each position, and the last part that starts by then wins."""
    if not weight._parts:
        device = common_device(ids.device, weight.device)
        return zeros((len(ids), weight.shape[1]), FLOAT32, device=device)
    lookup, (first, *others) = PackedRows(weight._quantised), weight._parts
    rows, start = wrap(apply(lookup, value_of(ids), *first)), first[0].shape[0]
    for planes in others:
        found = wrap(apply(lookup, value_of(ids - start), *planes))
        rows = where((ids >= start)[:, None], found, rows)
        start += planes[0].shape[0]
    return rows
