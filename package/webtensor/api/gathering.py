"""Reading and writing at index arrays and masks, as functions."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from webtensor.api.arguments import as_array, as_node, as_nodes, deliver, writable
from webtensor.api.array import Array, wrap
from webtensor.api.creation import arange, asarray
from webtensor.api.elementwise import where
from webtensor.api.following import is_followed
from webtensor.api.indexing import Mode, positions_for, take
from webtensor.api.joining import stack
from webtensor.api.operands import as_arrays, ensure
from webtensor.api.searching import flatnonzero
from webtensor.api.shapes import broadcast_to
from webtensor.api.tiling import resize
from webtensor.graph.dtypes import BOOL, INT32, host_dtype
from webtensor.graph.view import broadcast_shapes
from webtensor.runtime import LOCK

__all__ = [
    "choose", "compress", "copyto", "extract", "place", "put", "put_along_axis", "putmask",
    "take_along_axis",
]  # fmt: skip


def take_along_axis(arr: Any, indices: Any, axis: int | None = -1) -> Array:
    """For each position on the other axes, the elements at its own indices along this one."""
    array = as_array(arr).reshape(-1) if axis is None else as_array(arr)
    return array[_along(array, indices, axis or 0)]


def put_along_axis(arr: Array, indices: Any, values: Any, axis: int | None) -> None:
    """Writes where `take_along_axis` reads."""
    if axis is None:
        put(arr, indices, values)
    else:
        writable("put_along_axis", arr)[_along(arr, indices, axis)] = values


def put(a: Array, ind: Any, v: Any, mode: Mode = "raise") -> None:
    """Writes at indices of the flattened array. The values repeat as needed."""
    positions = positions_for(ind, writable("put", a).size, mode).reshape(-1)
    values = asarray(v, a.dtype, device=a.device)
    if values.size:
        write_flat(a, positions, resize(values, positions.size))


def putmask(a: Array, /, mask: Any, values: Any) -> None:
    """Where the mask holds, element i of the flattened array becomes value i, repeating."""
    values = asarray(values, writable("putmask", a).dtype, device=a.device)
    if values.size:
        copyto(a, resize(values, a.shape), where=_mask(mask, a).reshape(a.shape))


def place(arr: Array, mask: Any, vals: Any) -> None:
    """Writes the values in turn, repeating them, where the mask holds."""
    chosen = _mask(mask, writable("place", arr)).reshape(arr.shape)
    if not is_followed(chosen):
        put(arr, flatnonzero(chosen), vals)
    elif (values := asarray(vals, arr.dtype, device=arr.device)).size:
        turns = chosen.cumsum().reshape(arr.shape) - 1
        copyto(arr, take(values, turns, mode="wrap"), where=chosen)


def copyto(dst: Array, src: Any, casting: Any = "same_kind", where: Any = True) -> None:
    """`dst[...] = src`, under a casting rule, and only where a mask holds."""
    target = host_dtype(writable("copyto", dst).dtype)
    weak = isinstance(src, int | float | complex)
    source = src if weak else as_arrays(dst, src)[1]
    given = np.result_type(source, target) if weak else host_dtype(source.dtype)
    if not np.can_cast(given, target, casting):
        raise TypeError(f"copyto: cannot cast {given} to {dst.dtype} with casting rule {casting!r}")
    source = asarray(source, dst.dtype, device=dst.device if weak else None)
    with LOCK:
        dst[...] = source if where is True else _where(_mask(where, dst), source, dst)


def compress(condition: Any, a: Any, axis: int | None = None, out: Array | None = None) -> Array:
    """The slices along an axis for which the condition holds."""
    a = as_array(a)
    mask = _mask(condition, a)
    if mask.ndim != 1:
        raise ValueError(f"compress: the condition must have one axis, not shape {mask.shape}")
    return take(a, flatnonzero(mask), axis, out)


def extract(condition: Any, arr: Any) -> Array:
    """The elements of the flattened array for which the condition holds."""
    arr = as_array(arr)
    return compress(_mask(condition, arr).reshape(-1), arr)


def choose(a: Any, choices: Sequence[Any], out: Array | None = None, mode: Mode = "raise") -> Array:
    """Each element comes from the choice that `a` names there."""
    index, *options = map(wrap, as_nodes([a, *choices]))
    shape = broadcast_shapes("choose", index.shape, *(option.shape for option in options))
    count = len(options)
    error = ValueError(f"choose: an entry is not the index of one of the {count} choices")
    if mode == "raise" and is_followed(index):
        index = ensure(index, lambda each: (each >= 0) & (each < count), error)
    elif mode == "raise" and ((index < 0) | (index >= count)).any():
        raise error
    positions = broadcast_to(positions_for(index, count, mode), (1, *shape))
    chosen = take_along_axis(stack([broadcast_to(x, shape) for x in options]), positions, 0)
    return deliver("choose", as_node(chosen[0]), out)


def write_flat(array: Array, key: Any, value: Any) -> None:
    """`array.flat[key] = value`."""
    with LOCK:
        flat = array.reshape(-1)
        flat[key] = value
        if flat._cell is not array._cell:
            array[...] = flat.reshape(array.shape)


_where = where


def _mask(mask: Any, array: Array) -> Array:
    return as_arrays(array, mask)[1].astype(BOOL)


def _along(array: Array, indices: Any, axis: int) -> tuple[Any, ...]:
    axis, index = normalize_axis_index(axis, array.ndim), as_arrays(array, indices)[1]
    if index.dtype.kind not in "iu":
        raise IndexError(f"indices must be integers, not {index.dtype}")
    if index.ndim != array.ndim:
        raise ValueError(f"indices of shape {index.shape} need as many axes as shape {array.shape}")
    key = [
        arange(length, dtype=INT32, device=array.device).reshape(
            length, *(1,) * (array.ndim - 1 - i)
        )
        for i, length in enumerate(array.shape)
    ]
    return (*key[:axis], index, *key[axis + 1 :])
