"""Turns what users pass into nodes, axes and shapes, and delivers results to `out`."""

import operator
from collections.abc import Sequence
from itertools import chain
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from webtensor.api.array import Array, value_of, wrap, write
from webtensor.api.following import is_followed, items_in
from webtensor.graph import interpreters
from webtensor.graph.dtypes import (
    INT64,
    DType,
    HostArray,
    as_dtype,
    host_dtype,
    prefer_single,
    to_host,
)
from webtensor.graph.elementwise import Operand, cast
from webtensor.graph.movement import concatenate, reshaped
from webtensor.graph.node import Node, leaf
from webtensor.graph.view import Shape, broadcasts_to
from webtensor.runtime import devices
from webtensor.runtime.twins import moved

Axis: TypeAlias = int | Sequence[int] | None
Order: TypeAlias = Literal["C", "F", "A", "K"] | None

NUMBERS = frozenset({bool, int, float, complex})
_DOUBLES = (np.dtype(np.float64), np.dtype(np.complex128))


def from_data(data: Any, dtype: DType | None, device: str) -> Node:
    """A private copy. Python's numbers get the default dtypes; anything else keeps its own."""
    if interpreters.running and is_followed(data):
        return _stacked(data, _joint_dtype(data) if dtype is None else dtype, device)
    if dtype is None and isinstance(data, np.generic | np.ndarray):
        dtype = as_dtype(data.dtype)
    return leaf(snapshot(data, dtype), device, dtype)


def snapshot(data: Any, dtype: DType | None = None) -> HostArray:
    if dtype is not None:
        return to_host(data, dtype)
    host = np.array(data, order="C")
    if isinstance(data, np.generic) or not _is_python_data(data):
        return host.astype(host_dtype(as_dtype(host.dtype)), copy=False)
    brought = _dtypes_within(data)
    if not brought and host.dtype.kind in "iO":
        return _as_int64(data, host)
    return host.astype(prefer_single(as_dtype(host.dtype), *brought), copy=False)


def as_node(value: Any, device: str | None = None) -> Node:
    """An array's value, or other data on this device or the default one."""
    if isinstance(value, Array):
        return value_of(value)
    return from_data(value, None, device or devices.resolve(None))


def as_array(value: Any) -> Array:
    return value if isinstance(value, Array) else wrap(as_node(value), scalar=False)


def as_nodes(values: Sequence[Any]) -> list[Node]:
    """Data beside an array goes wherever that array is. Beside float64, no float is rounded."""
    if set(map(type, values)) == {Array}:
        return list(map(value_of, values))
    device = "auto" if any(isinstance(value, Array) for value in values) else None
    if any(isinstance(x, Array | np.ndarray) and x.dtype in _DOUBLES for x in values):
        values = [_unrounded(value) if _is_python_data(value) else value for value in values]
    return [as_node(value, device) for value in values]


def as_operands(values: Sequence[Any]) -> list[Operand]:
    """`as_nodes`, but scalars beside an array stay weak."""
    operands: list[Operand] = []
    beside_array = False
    for value in values:
        if type(value) is Array:
            operands.append(value_of(value))
            beside_array = True
        elif type(value) in NUMBERS:
            operands.append(value)
        else:
            return _mixed_operands(values)
    return operands if beside_array else [*as_nodes(values)]


def as_axes(axis: Axis, ndim: int) -> tuple[int, ...]:
    if axis is None or (not ndim and axis in (0, -1)):
        return tuple(range(ndim))
    return tuple(sorted(normalize_axis_tuple(axis, ndim)))


def as_shape(shape: Any, unknown: bool = False) -> Shape:
    """With `unknown`, lengths may be negative."""
    many = isinstance(shape, tuple | list | range) or getattr(shape, "ndim", 0) > 0
    lengths = tuple(map(operator.index, shape if many else [shape]))
    if not unknown and any(length < 0 for length in lengths):
        raise ValueError(f"negative dimensions are not allowed: {lengths}")
    return lengths


def check_order(order: Order) -> None:
    """For an order that would only lay out memory, which no value depends on."""
    if order not in ("C", "F", "A", "K", None):
        raise ValueError(f"order must be one of 'C', 'F', 'A' and 'K', not {order!r}")


def deliver(name: str, result: Node, out: Array | None) -> Array:
    """The result as a new array, or written to `out` under NumPy's rules."""
    if out is None:
        return wrap(result)
    out = writable(name, out[0] if isinstance(out, tuple) and len(out) == 1 else out)
    if result.dtype != out.dtype and not np.can_cast(
        host_dtype(result.dtype), host_dtype(out.dtype), "same_kind"
    ):
        raise TypeError(
            f"{name}: cannot cast the {result.dtype} result to the output's {out.dtype} "
            "with casting rule 'same_kind'"
        )
    if result.shape != out.shape and not broadcasts_to(result.shape, out.shape):
        raise ValueError(
            f"{name}: a result of shape {result.shape} does not fit an output of shape {out.shape}"
        )
    write(out, cast(result, out.dtype))
    return out


def finish(name: str, result: Node, out: Array | None) -> Array:
    """`deliver`, to an output that must have the result's own shape."""
    if isinstance(out, Array) and out.shape != result.shape:
        raise ValueError(f"{name}: the result has shape {result.shape}, but out has {out.shape}")
    return deliver(name, result, out)


def writable(name: str, array: Any) -> Array:
    if not isinstance(array, Array):
        raise TypeError(f"{name} writes to a webtensor array, not to a {type(array).__name__}")
    return array


def _unrounded(data: Any) -> Any:
    if is_followed(data):
        return wrap(_stacked(data, _joint_dtype(data, rounded=False), "auto"))
    values = np.array(data)
    return values if values.dtype.kind in "fc" else data


def _mixed_operands(values: Sequence[Any]) -> list[Operand]:
    weak = [isinstance(value, int | float | complex | np.number | np.bool_) for value in values]
    if all(weak):
        return [*as_nodes(values)]
    nodes = iter(as_nodes([v for v, is_weak in zip(values, weak, strict=True) if not is_weak]))
    return [_number(v) if is_weak else next(nodes) for v, is_weak in zip(values, weak, strict=True)]


def _number(scalar: Any) -> complex:
    """NumPy's scalars, and subclasses of Python's such as enums, as plain numbers."""
    if isinstance(scalar, bool | np.bool_):
        return bool(scalar)
    if isinstance(scalar, int | np.integer):
        return int(scalar)
    return float(scalar) if isinstance(scalar, float | np.floating) else complex(scalar)


def _is_python_data(data: Any) -> bool:
    return isinstance(data, int | float | complex | list | tuple | range)


def _as_int64(data: Any, host: HostArray) -> HostArray:
    if host.dtype.kind == "O" and not all(isinstance(item, int) for item in host.flat):
        raise TypeError(
            f"webtensor arrays hold numbers and booleans, not this {type(data).__name__}"
        )
    return host.astype(INT64, copy=False)


def _dtypes_within(data: Any) -> set[DType]:
    """The dtypes of the arrays and NumPy scalars in nested lists."""
    found: set[DType] = set()
    level = [data]
    while not set(map(type, level)) <= NUMBERS:
        found.update(item.dtype for item in level if hasattr(item, "dtype"))
        level = list(chain.from_iterable(item for item in level if isinstance(item, list | tuple)))
    return found


def _joint_dtype(data: Any, rounded: bool = True) -> DType:
    """The dtype that a list would get if its arrays were read."""
    samples = [
        np.zeros((), host_dtype(item.dtype)) if isinstance(item, Array | np.ndarray) else item
        for item in items_in(data)
    ]
    samples = list(chain.from_iterable(x if isinstance(x, range) else [x] for x in samples))
    return as_dtype((snapshot(samples) if rounded else np.array(samples)).dtype)


def _stacked(data: Any, dtype: DType, device: str) -> Node:
    """The arrays in a list, joined and not read, so that a transform can follow them."""
    if isinstance(data, Array):
        node = cast(value_of(data), dtype)
        return node if node.device == device else moved(node, device)
    if not is_followed(data):
        return from_data(data, dtype, device)
    parts = [_stacked(item, dtype, device) for item in data]
    if len({part.shape for part in parts}) > 1:
        raise ValueError(f"the items of a list have different shapes: {[x.shape for x in parts]}")
    return concatenate([reshaped(part, (1, *part.shape)) for part in parts], 0)
