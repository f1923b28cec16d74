"""Adds up the cotangents that reach one value.

Those of slices and gathers are added in place, so that a loop over the parts of an array costs
as much backwards as forwards, and not the whole array for each part.
"""

from collections import defaultdict
from math import prod

import numpy as np

from webtensor.graph import functions
from webtensor.graph.dtypes import DType
from webtensor.graph.elementwise import cast, where
from webtensor.graph.movement import (
    broadcast,
    constant,
    flipped,
    iota,
    permuted,
    reshaped,
    strided,
    update,
)
from webtensor.graph.node import Node
from webtensor.graph.primitive import Along, Outside, Within
from webtensor.graph.reduction import reduce
from webtensor.graph.scatter import offset_dtype, scatter
from webtensor.graph.view import Shape, View, contiguous
from webtensor.transforms.operations import Variable

_MAX_PARTS = 16
_FEW_SHIFTS = 3
#: Overlapping windows up to this long are added one position at a time, which needs no atomics.
_SHORT_WINDOW = 8


class Total:
    """`dense`, set to zero in the view `cleared`, plus the `parts` in their views."""

    def __init__(self, variable: Variable) -> None:
        self._variable = variable
        self._dense: Node | None = None
        self._cleared: View | None = None
        self._parts: dict[View, Node] = {}

    def nodes(self) -> list[Node]:
        return [*filter(None, [self._dense]), *self._parts.values()]

    def add(self, term: Node | Within | Outside | Along) -> None:
        match term:
            case Within(view, values):
                self._add_within(*_without_repeats(view, values))
            case Outside(view, values) if self._dense is None:
                self._dense, self._cleared = values, view
            case Outside(view, values):
                self._add_dense(update(values, view, cast(0, values.dtype)))
            case Along(axis, indices, values):
                self._scatter(_offsets(self.value(), axis, indices), values)
            case Node():
                summed = summed_to(term, self._variable.shape)
                self._add_dense(converted(summed, self._variable.dtype))

    def value(self) -> Node:
        total = self._dense or self._variable.zeros()
        shifted = self._shifted_copies()
        # The view that holds zeros takes its part by assignment.
        empty = self._cleared if self._dense else next(iter(self._parts), None)
        if empty is not None:
            total = update(total, empty, self._parts.pop(empty, cast(0, total.dtype)))
        for view, part in self._parts.items():
            total = update(total, view, strided(total, view) + part)
        self._dense, self._cleared, self._parts = sum(shifted, total), None, {}
        return self._dense

    def _shifted_copies(self) -> list[Node]:
        """Takes out the large parts that are one value at several offsets, as in a stencil.

        The value is put among zeros once, and the parts become views of that, for a single pass.
        """
        shape, groups = self._variable.shape, defaultdict(list)
        for view, part in self._parts.items():
            if 2 * view.size >= prod(shape) and view != self._cleared:
                groups[part, view.strides].append(view)
        terms = []
        for (part, _), views in groups.items():
            if len(views) >= _FEW_SHIFTS:
                first, last = (pick(view.offset for view in views) for pick in (min, max))
                length = prod(shape) + last - first
                zeros = constant((length,), np.zeros(()), part.device, part.dtype)
                padded = update(zeros, views[0]._replace(offset=last), part)
                for view in views:
                    del self._parts[view]
                    terms.append(
                        strided(padded, contiguous(shape)._replace(offset=last - view.offset))
                    )
        return terms

    def _add_dense(self, term: Node) -> None:
        dense = self._dense if self._cleared is None else self.value()
        self._dense = term if dense is None else dense + term

    def _add_within(self, view: View, values: Node) -> None:
        """For a view with positive strides, in descending order."""
        axis = _overlapping_axis(view)
        if axis is None and view.size == prod(self._variable.shape):
            self._add_dense(reshaped(values, self._variable.shape))
        elif axis is None:
            if len(self._parts) == _MAX_PARTS:
                self.value()
            self._parts[view] = self._parts[view] + values if view in self._parts else values
        elif view.shape[axis] <= _SHORT_WINDOW:
            for i in range(view.shape[axis]):
                part = strided(values, contiguous(values.shape).part(axis, i, 1))
                self.add(Within(view.part(axis, i, 1), part))
        else:
            total = self.value()
            self._scatter(cast(strided(iota(total.size), view), offset_dtype(total)), values)

    def _scatter(self, offsets: Node, values: Node) -> None:
        self._dense = scatter(self.value(), offsets, values, functions.add, settled=False)


def summed_to(node: Node, shape: Shape) -> Node:
    """The transpose of broadcasting."""
    if node.shape == shape:
        return node
    padded = (*(1,) * (node.ndim - len(shape)), *shape)
    axes = tuple(axis for axis, n in enumerate(node.shape) if n != padded[axis])
    return reshaped(reduce("sum", node, axes) if axes else node, shape)


def converted(node: Node, dtype: DType) -> Node:
    """To a real dtype, through the real part."""
    drops_imaginary = node.dtype.kind == "c" and dtype.kind != "c"
    return cast(functions.real(node) if drops_imaginary else node, dtype)


def _without_repeats(view: View, values: Node) -> tuple[View, Node]:
    """The same sum, through a view that walks its base forwards and has no broadcast axes."""
    lengths = [n if stride else 1 for n, stride in zip(view.shape, view.strides, strict=True)]
    values = summed_to(values, tuple(lengths))
    for axis, length in enumerate(lengths):
        if view.strides[axis] < 0:
            view, values = view.part(axis, length - 1, length, -1), flipped(values, axis)
    axes = [axis for axis, stride in enumerate(view.strides) if stride]
    axes.sort(key=lambda axis: -view.strides[axis])
    return view.pick(axes), permuted(values, axes)


def _overlapping_axis(view: View) -> int | None:
    """The shorter of two neighbouring axes along which an element may occur twice."""
    reach = 0
    for axis in reversed(range(len(view.shape))):
        if view.strides[axis] <= reach:
            return min(axis, axis + 1, key=view.shape.__getitem__)
        reach += view.strides[axis] * (view.shape[axis] - 1)
    return None


def _offsets(base: Node, axis: int, indices: Node) -> Node:
    """Where each element that is gathered along an axis lies in the base."""
    dtype, length = offset_dtype(base), base.shape[axis]
    before, after = base.shape[:axis], base.shape[axis + 1 :]
    indices = cast(indices, dtype)
    indices = where(indices < 0, indices + length, indices)
    # An index out of range has failed its own check, and must not write anywhere.
    valid = (indices >= 0) & (indices < length)
    spread = (*indices.shape, *(1,) * len(after))
    others = contiguous(base.shape).pick([i for i in range(base.ndim) if i != axis])
    starts = cast(strided(iota(base.size), others.insert(axis, (1,) * indices.ndim)), dtype)
    offsets = where(reshaped(valid, spread), starts + reshaped(indices, spread) * prod(after), -1)
    return broadcast(offsets, (*before, *indices.shape, *after))
