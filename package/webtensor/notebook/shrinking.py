"""Reduces an array where its data is, so that little is read back and nothing is uploaded.

`Values` is an Array on a GPU, or an ndarray. The same code serves both.
"""

from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from webtensor.api import elementwise, joining, selecting
from webtensor.api.array import Array, Cell, value_of
from webtensor.api.printing import READ_WHOLE, glimpse
from webtensor.graph import interpreters
from webtensor.graph.dtypes import HostArray
from webtensor.runtime import LOCK, devices, downloads
from webtensor.runtime.auto.advisor import Choice
from webtensor.runtime.evaluation import evaluate

Values: TypeAlias = Any


class Extent(NamedTuple):
    """The least and greatest finite values, if there are any, and the counts of the others."""

    low: Any
    high: Any
    others: dict[str, int]


def located(array: Array) -> Values:
    """Runs what is pending. Work on the result must be hidden from running transforms."""
    node, view = array._source()
    with LOCK:
        evaluate([node])
        if view.size <= READ_WHOLE:
            return glimpse(node, view)
        if node.host is not None and (node.buffer is None or node.buffer.pool.backend.lost):
            node.host = np.asarray(node.host, order="C")
            return view.of(node.host)
    return Array(interpreters.only((), Cell, node, False), view, writeable=False)


def real(values: Values) -> Values:
    """Complex numbers are shown by their magnitudes."""
    return abs(values) if values.dtype.kind == "c" else values


def extent(values: Values) -> Extent:
    """Most arrays are finite, and take only the first two passes."""
    low, high = _fetched(values, [values.min(), values.max()])
    if np.isfinite(low) and np.isfinite(high):
        return Extent(low[()], high[()], {})
    where: Any = selecting.where if isinstance(values, Array) else np.where
    finite = abs(values) < np.inf
    wanted = [where(finite, values, np.inf).min(), where(finite, values, -np.inf).max()]
    wanted += [_is_nan(values).sum(), (values == np.inf).sum(), (values == -np.inf).sum()]
    low, high, *counts = _fetched(values, wanted)
    others = {name: int(n) for name, n in zip(("NaN", "+inf", "-inf"), counts, strict=True) if n}
    return Extent(low[()], high[()], others) if low <= high else Extent(None, None, others)


def shrunk(values: Values, down: int, across: int) -> HostArray:
    """The float64 means of blocks of the last two axes, of which the last ones may be smaller.

    A block with a NaN is NaN. One with an infinity is that, and +inf if it has both.
    """

    def means(x: Values) -> HostArray:
        # The greater reduction comes first, so that its result is small.
        for length, axis in sorted([(down, x.ndim - 2), (across, x.ndim - 1)], reverse=True):
            x = _block_means(x, axis, length)
        return _fetched(values, [x])[0].astype(np.float64)

    cells = means(values)
    if np.isnan(cells).any():
        cells[np.isnan(cells) & (means(_is_nan(values)) == 0)] = np.inf
    return cells


def _is_nan(x: Values) -> Values:
    return elementwise.isnan(x) if isinstance(x, Array) else np.isnan(x)


def _block_means(x: Values, axis: int, length: int) -> Values:
    if length == 1:
        return x
    whole, rest = divmod(x.shape[axis], length)
    parts = []
    for start, count, size in ((0, whole, length), (whole * length, 1, rest)):
        if count * size:
            part = x[(*[slice(None)] * axis, slice(start, start + count * size))]
            blocks = part.reshape(*x.shape[:axis], count, size, *x.shape[axis + 1 :])
            parts.append(_mean(blocks, axis + 1))
    return joining.concat(parts, axis=axis) if isinstance(x, Array) else np.concat(parts, axis=axis)


def _mean(x: Values, axis: int) -> Values:
    if isinstance(x, Array):
        return (x.astype(np.float32) / x.shape[axis]).sum(axis)  # A sum could overflow.
    with np.errstate(all="ignore"):
        return x.mean(axis, dtype=np.float64)


def _fetched(source: Values, results: Sequence[Values]) -> list[HostArray]:
    """Results of the source, in one read. `auto` is not asked, as it might download the source."""
    if not isinstance(source, Array):
        return [np.asarray(each) for each in results]
    nodes = [value_of(each) for each in results]
    with LOCK:
        evaluate(nodes, choice=_holder(source))
        downloads.to_host([node for node in nodes if node.host is None])
    return [np.asarray(node.host) for node in nodes]


def _holder(array: Array) -> Choice | None:
    """The GPU that has the data from which the array is computed."""
    node = array._cell.node
    while node.inputs:
        node = node.inputs[0]
    return nullcontext(devices.open_gpu(node.buffer.pool.device)) if node.buffer else None
