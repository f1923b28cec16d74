"""The commonest things done to host arrays, done on NumPy with no graph in between.

Each function gives the same result as the general path, or None if it does not apply.
"""

from contextvars import copy_context
from functools import cache
from typing import Any

import numpy as np

from webtensor.api.array import Array, Cell
from webtensor.graph import interpreters
from webtensor.graph.dtypes import BFLOAT16, DType, HostArray
from webtensor.graph.elementwise import Elementwise, loop_dtypes
from webtensor.graph.node import Node, leaf
from webtensor.graph.references import is_sole_owner
from webtensor.graph.view import contiguous
from webtensor.runtime import LOCK, eager, profiling
from webtensor.runtime.eager import HOSTS

_NUMBERS = (float, int)
_ELEMENT = contiguous(())

with np.errstate(all="ignore"):
    #: Floating-point warnings are off in this context. `np.errstate` takes longer than an addition.
    _QUIET = copy_context()


def elementwise(op: Elementwise, operands: tuple[Any, ...]) -> Array | None:
    """For small arrays of one shape, dtype and device, and Python's numbers."""
    if interpreters.running or profiling.active:
        return None
    first: Node | None = None
    values: list[Any] = []
    kinds: list[DType | str] = []
    for operand in operands:
        if type(operand) is Array and type(operand._cell) is Cell:
            node = operand._cell.stored
            host = node.host
            if host is None or operand._view is not contiguous(node.shape):
                return None
            if first is None:
                first, view = node, operand._view
            elif node.device != first.device or node.shape != first.shape:
                return None
            values.append(host)
            kinds.append(node.dtype)
        elif type(operand) in _NUMBERS:
            values.append(operand)
            kinds.append(type(operand).__name__)
        else:
            return None
    if first is None or first.device not in HOSTS or not _is_numpys_own(op, *kinds):
        return None
    if first.host is None or first.host.size > eager.SMALL:
        return None
    result = _QUIET.copy().run(op.function, *values)
    if first.shape:
        return Array(Cell(leaf(result, first.device), False), view)
    return Array(Cell(leaf(np.asarray(result), first.device), True), view)


def element(array: Array, key: Any) -> Array | None:
    """`array[key]`, for a Python int on every axis."""
    if (position := _position(array, key)) is None or (node := array._cell.stored).host is None:
        return None
    value = np.array(node.host.flat[position])
    return Array(Cell(leaf(value, node.device, node.dtype), True), _ELEMENT)


def set_element(array: Array, key: Any, value: Any) -> bool:
    """Does `array[key] = value` in place, for one element of memory that nothing else sees."""
    if (position := _position(array, key)) is None or not array._writeable:
        return False
    if (number := value if type(value) in _NUMBERS else _number(value, array)) is None:
        return False
    cell = array._cell
    with LOCK:
        if not (is_sole_owner(cell, "stored") and is_sole_owner(cell.stored, "host")):
            return False
        node = cell.stored
        host = node.host
        if host is None or host.base is not None or not host.flags.writeable:
            return False
        if node.device not in HOSTS or node.dtype is BFLOAT16 or node.buffer:
            return False
        _QUIET.copy().run(_store, host, position, number)
        cell.stored = leaf(host, node.device)  # What is remembered about a node must stay true.
    return True


def _store(host: HostArray, position: int, number: Any) -> None:
    host.flat[position] = host.dtype.type(number)


def _number(value: Any, beside: Array) -> Any:
    """The value of an element on the host, that needs no conversion."""
    if type(value) is Array and type(value._cell) is Cell:
        node, other = value._cell.stored, beside._cell.stored
        is_alike = node.dtype == other.dtype and node.device == other.device
        if is_alike and node.host is not None and not (node.shape or value._view.shape):
            return node.host[()]
    return None


def _position(array: Array, key: Any) -> int | None:
    """Where an element lies in its cell, if the key names one and no transform is watching."""
    shape, strides, position = array._view
    indices = key if type(key) is tuple else (key,)
    if len(indices) != len(shape) or interpreters.running or type(array._cell) is not Cell:
        return None
    for axis, index in enumerate(indices):
        if type(index) is not int or not -shape[axis] <= index < shape[axis]:
            return None
        position += index % shape[axis] * strides[axis]
    return position


@cache
def _is_numpys_own(op: Elementwise, *kinds: DType | str) -> bool:
    """Whether NumPy's ufunc, left to itself, computes in the same dtype. A str names a number."""
    dtypes = {kind for kind in kinds if not isinstance(kind, str)}
    if not isinstance(op.function, np.ufunc) or len(dtypes) > 1 or BFLOAT16 in dtypes:
        return False
    samples = [
        {"int": 1, "float": 1.0}[kind] if isinstance(kind, str) else Node(None, (), (), kind, "cpu")
        for kind in kinds
    ]
    return set(loop_dtypes(op, *samples)) == dtypes
