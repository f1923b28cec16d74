"""Reads what is written between square brackets: a view, and the index arrays into that view."""

import operator
from typing import Any, NamedTuple

import numpy as np

from webtensor.api.array import Array, wrap
from webtensor.api.searching import true_positions, unravel
from webtensor.graph.dtypes import INT64, HostArray
from webtensor.graph.movement import constant
from webtensor.graph.node import leaf
from webtensor.graph.view import Shape, View, broadcast_shapes
from webtensor.runtime import devices
from webtensor.runtime.evaluation import evaluate

_BASIC = frozenset({int, slice, type(None), type(...)})


class Pick(NamedTuple):
    """An integer array or a mask, which starts at `axis` of the view and `named` of the array."""

    array: Array
    axis: int
    #: None for the positions of a mask, which need no check.
    named: int | None


class Key(NamedTuple):
    """`view` has the basic indices applied. The picks' axes go first if they are `apart`."""

    view: View
    picks: list[Pick]
    apart: bool
    #: NumPy would return a scalar, and not a view.
    element: bool


class Selection(NamedTuple):
    """Index arrays for the axes of `view` from `axis` on, which `shape` replaces in the result."""

    view: View
    axis: int
    indices: list[Array]
    shape: Shape
    #: For indices that could not be checked yet: whether all are in range, and what to say if not.
    valid: Array | None
    complaint: str
    #: No element is selected twice.
    distinct: bool

    @property
    def result_shape(self) -> Shape:
        lengths = self.view.shape
        return (*lengths[: self.axis], *self.shape, *lengths[self.axis + len(self.indices) :])


def parse(view: View, key: Any) -> Key:
    entries = key if isinstance(key, tuple) else (key,)
    if _BASIC.issuperset(map(type, entries)):
        view, _ = _select(view, entries)
        return Key(view, [], False, not view.shape and ... not in entries)
    entries = tuple(entry if type(entry) in _BASIC else _index(entry) for entry in entries)
    if _BASIC.issuperset(map(type, entries)):
        return parse(view, entries)

    basic: list[Any] = []
    arrays = []
    for entry in entries:
        if not isinstance(entry, Array):
            basic.append(entry)
            continue
        is_mask = entry.dtype.kind == "b"
        # A rank-0 mask adds an axis of length one, and selects from that.
        arrays.append((entry.reshape(1) if is_mask and not entry.ndim else entry, len(basic)))
        basic += ([slice(None)] * entry.ndim or [None]) if is_mask else [slice(None)]
    view, starts = _select(view, tuple(basic))
    picks = [_pick(view, index, *starts[position]) for index, position in arrays]
    # NumPy counts integers among the index arrays.
    places = [i for i, entry in enumerate(entries) if isinstance(entry, int | Array)]
    return Key(view, picks, places[-1] - places[0] >= len(places), False)


def select(key: Key) -> Selection:
    """Turns masks into positions, which waits for their counts, and checks what can be checked."""
    view, picks = _without_masks(key)
    axes, indices = [pick.axis for pick in picks], [pick.array for pick in picks]
    try:
        shape = broadcast_shapes("indexing", *(index.shape for index in indices))
    except ValueError as error:
        raise IndexError(f"shape mismatch in {error}") from None

    valid, doubts = None, []
    for index, axis, named in picks:
        length = view.shape[axis]
        if named is None or 0 in shape:
            continue
        if (known := _known(index)) is not None:
            for extreme in (known.min(), known.max()):
                _check_bounds(int(extreme), named, length)
            continue
        doubts.append(f"axis {named} with size {length}")
        if not length:
            raise IndexError(f"an index is out of bounds for {doubts[-1]}")
        within = ((index >= -length) & (index < length)).all()
        valid = within if valid is None else valid & within

    others = [axis for axis in range(len(view.shape)) if axis not in axes]
    first = 0 if key.apart else axes[0]
    view = view.pick([*others[:first], *axes, *others[first:]])
    complaint = f"an index is out of bounds for {' or '.join(doubts)}"
    distinct = not shape or (len(key.picks) == 1 and picks[0].named is None)
    return Selection(view, first, indices, shape, valid, complaint, distinct)


def _pick(view: View, index: Array, axis: int, named: int) -> Pick:
    lengths = view.shape[axis : axis + index.ndim]
    if index.dtype.kind != "b" or index.shape == lengths:
        return Pick(index, axis, named)
    if any(given not in (0, length) for given, length in zip(index.shape, lengths, strict=True)):
        raise IndexError(
            f"boolean index of shape {index.shape} did not match the indexed array, whose "
            f"lengths from axis {named} are {lengths}"
        )
    # NumPy lets a mask's empty axis stand for one of any length.
    return Pick(wrap(constant(lengths, np.array(False), index.device)), axis, named)


def _without_masks(key: Key) -> tuple[View, list[Pick]]:
    """A mask's axes become one, if the view allows. Otherwise each gets an index array."""
    view, picks = key.view, list[Pick]()
    for index, axis, named in key.picks:
        axis -= len(key.view.shape) - len(view.shape)
        if index.dtype.kind != "b":
            picks.append(Pick(index, axis, named))
            continue
        flat = true_positions(index)
        if merged := view.reshape(
            (*view.shape[:axis], index.size, *view.shape[axis + index.ndim :])
        ):
            view = merged
            picks.append(Pick(flat, axis, None))
        else:
            picks += (
                Pick(each, i, None) for i, each in enumerate(unravel(flat, index.shape), axis)
            )
    return view, picks


def _check_bounds(index: int, axis: int, length: int) -> None:
    if not -length <= index < length:
        raise IndexError(f"index {index} is out of bounds for axis {axis} with size {length}")


def _known(index: Array) -> HostArray | None:
    """The indices, if they can be had without waiting for a GPU."""
    node = index._cell.node
    if not (devices.is_gpu(node.device) or node.abstract):
        evaluate([node])
    return None if node.host is None else index._view.of(np.ascontiguousarray(node.host))


def _index(entry: Any) -> int | Array:
    """An integer stays an array only while it is on the GPU, so that nothing waits for it."""
    if isinstance(entry, Array):
        index = entry
    elif hasattr(entry, "__index__") and not isinstance(entry, bool | np.bool_ | np.ndarray):
        return operator.index(entry)
    else:
        values = np.array(entry, order="C")
        if not values.size and not isinstance(entry, np.ndarray):
            values = values.astype(INT64)
        index = wrap(leaf(values))
    if index.dtype.kind not in "biu":
        raise IndexError(
            "only integers, slices, ..., None and integer or boolean arrays are valid indices, "
            f"not {index.dtype}"
        )
    is_number = not index.ndim and index.dtype.kind != "b"
    return operator.index(index) if is_number and _known(index) is not None else index


def _select(view: View, entries: tuple[Any, ...]) -> tuple[View, list[tuple[int, int]]]:
    """The view that basic indices select, and the axis at which each starts: in it, and before."""
    rank, ellipses = len(view.shape), entries.count(...)
    used = len(entries) - entries.count(None) - ellipses
    if ellipses > 1:
        raise IndexError("an index can only have a single ellipsis ('...')")
    if used > rank:
        raise IndexError(
            f"too many indices for array: array is {rank}-dimensional, but {used} were indexed"
        )
    shape: list[int] = []
    strides: list[int] = []
    starts, offset, axis = [], view.offset, 0
    for entry in entries if ellipses else (*entries, ...):
        starts.append((len(shape), axis))
        if entry is None:
            shape.append(1)
            strides.append(0)
        elif entry is ...:
            shape += view.shape[axis : axis + rank - used]
            strides += view.strides[axis : axis + rank - used]
            axis += rank - used
        else:
            length, stride = view.shape[axis], view.strides[axis]
            if type(entry) is slice:
                chosen = range(length)[entry]
                shape.append(len(chosen))
                strides.append(stride * chosen.step if len(chosen) > 1 else 0)
                offset += stride * chosen.start
            else:
                _check_bounds(entry, axis, length)
                offset += stride * (entry % length)
            axis += 1
    return View(tuple(shape), tuple(strides), offset), starts
