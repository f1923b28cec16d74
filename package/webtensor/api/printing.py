"""Arrays as text, under NumPy's print options. A summary reads only the elements that it shows."""

from contextlib import nullcontext
from importlib import import_module

import numpy as np

from webtensor.api.array import Array
from webtensor.graph import interpreters
from webtensor.graph.dtypes import HostArray
from webtensor.graph.movement import strided
from webtensor.graph.node import Node
from webtensor.graph.view import View, contiguous
from webtensor.runtime import LOCK, devices, reading
from webtensor.runtime.evaluation import evaluate

#: To read this many elements takes less time than to compile a kernel that would read fewer.
READ_WHOLE = 1 << 16


def to_str(array: Array) -> str:
    if not reading.can_read(array._cell.node):
        return to_repr(array)
    return _formatted(array, " ", "") if array.shape else str(reading.read(*array._source()))


def to_repr(array: Array) -> str:
    details = f"dtype={array.dtype}, device={array.device!r}"
    readable = reading.can_read(array._cell.node)
    if not readable or not array.size or _is_summarised(array):
        details = f"shape={array.shape}, {details}"
    values = f"{_formatted(array, ', ', 'Array(')}, " if readable else ""
    return f"Array({values}{details})"


def to_html(array: Array) -> str:
    """Notebooks look for this on the array. The layer that draws is loaded only then."""
    return str(import_module("webtensor.notebook.arrays").to_html(array))


def to_format(array: Array, specification: str) -> str:
    if not specification:
        return to_str(array)
    if array.shape:
        raise TypeError(f"format {specification!r} needs a scalar, not shape {array.shape}")
    return format(reading.read(*array._source()).item(), specification)


def glimpse(node: Node, view: View) -> HostArray:
    """Reads a small view. Asked for that, `auto` might download the rest, to serve later reads."""
    with LOCK:
        evaluate([node], view.size * node.dtype.itemsize)
        if node.host is None and node.device == "auto" and node.size > READ_WHOLE:
            holder = devices.open_gpu(node.buffer.pool.device)
            node, view = interpreters.only((), strided, node, view), contiguous(view.shape)
            evaluate([node], choice=nullcontext(holder))
        return reading.read(node, view)


def _is_summarised(array: Array) -> bool:
    return array.size > np.get_printoptions()["threshold"]


def _formatted(array: Array, separator: str, prefix: str) -> str:
    if not _is_summarised(array):
        return np.array2string(glimpse(*array._source()), separator=separator, prefix=prefix)
    # Each long axis becomes two: which end, and the position there. The extra element at each end
    # makes NumPy print its "...".
    kept = np.get_printoptions()["edgeitems"] + 1
    shape: list[int] = []
    strides: list[int] = []
    for length, stride in zip(array.shape, array._view.strides, strict=True):
        shape += (2, kept) if length > 2 * kept else (length,)
        strides += ((length - kept) * stride, stride) if length > 2 * kept else (stride,)
    ends = glimpse(array._cell.node, View(tuple(shape), tuple(strides), array._view.offset))
    ends = ends.reshape([min(length, 2 * kept) for length in array.shape])
    return np.array2string(ends, separator=separator, prefix=prefix, threshold=0)
