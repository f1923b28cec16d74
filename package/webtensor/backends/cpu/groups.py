"""Which nodes can be computed together, a block at a time."""

from collections import Counter
from dataclasses import replace
from math import prod

import numpy as np
from numpy.lib.stride_tricks import as_strided

from webtensor.backends.cpu import single, steps, tiles
from webtensor.backends.cpu.blocks import Sweep
from webtensor.backends.cpu.steps import ROW_OPERATIONS, Value
from webtensor.graph.dtypes import HostArray, host_dtype, widened
from webtensor.graph.elementwise import Elementwise
from webtensor.graph.movement import Strided
from webtensor.graph.node import Node, pending
from webtensor.graph.primitive import Composite
from webtensor.graph.reduction import Reduce
from webtensor.graph.references import references_beyond
from webtensor.graph.view import Shape, View

#: Members that are not stored are freed as a chain, which must stay short.
_MOST_MEMBERS = 64
#: In additions. Less work than this does not repay planning it and waking a thread.
_LEAST_WORK = 1 << 21
#: One cheap step has no temporaries to keep in cache, so it takes longer blocks.
_LIGHT_STEP_BLOCKS = 4
#: The blocks' partial results must be at least this much smaller than a reduction's operand.
_LEAST_SHRINKAGE = 8


class Group:
    """Nodes of one `shape`, and summaries of its rows, which lie along the `uncut` axes.

    A reduction whose rows are too long for a block closes the group. Each block then gives a
    partial result. Nodes are known by `id`, since a reference would make one look needed.
    """

    def __init__(self) -> None:
        self._members: list[Node] = []
        self.is_closed = False
        self._shape: Shape = ()
        self._uncut: frozenset[int] = frozenset()
        self._across: Reduce | None = None
        self._values: dict[int, Value] = {}
        self._loads: list[Value] = []
        self._steps: list[Value] = []
        self._work = 0

    def open(self, node: Node) -> bool:
        """Makes a large node the first member, if it can be one."""
        self._shape = node.inputs[0].shape if isinstance(node.op, Reduce) else node.shape
        return self._join(node)

    def admit(self, node: Node) -> bool:
        """Makes the node a member of an open group, if it can be one."""
        if isinstance(node.op, Strided):
            return id(node.inputs[0]) in self._values and self._fold(node, node.op.view)
        return self._join(node)

    def finish(self) -> None:
        """Settles the members that anything else needs. After an error, all are still pending."""
        if self._work < _LEAST_WORK:
            self._values, self._loads, self._steps = {}, [], []
            self._members.reverse()
            while self._members:
                single.settle(self._members.pop())
            return
        stored = self._needed()
        is_light = len(self._steps) == 1 and self._work <= 2 * prod(self._shape)
        elements = tiles.BLOCK * (_LIGHT_STEP_BLOCKS if is_light else 1)
        order = self._order()
        tile = tiles.tile_of(self._shape, order, self._uncut, elements)
        sweep = Sweep(self._shape, order, tile, self._across.axes if self._across else ())
        results = sweep.run(self._loads, self._steps, [self._values[id(node)] for node in stored])
        if self._across:
            results[-1] = self._across.numpy(results[-1])
        for node, result in zip(stored, results, strict=True):
            node.settle(result if result.shape == node.shape else _reshaped(result, node.shape))

    def _needed(self) -> list[Node]:
        """The members that an array or a later node refers to, or that no member does."""
        inside = Counter(id(x) for node in self._members for x in node.inputs)
        counts = references_beyond(self._members)
        return [
            node
            for node, count in zip(self._members, counts, strict=True)
            if id(node) in self._values and not 0 < inside[id(node)] == count
        ]

    def _join(self, node: Node) -> bool:
        op = node.op
        if isinstance(op, Elementwise):
            fits = node.shape == self._shape or self._is_summary(node)
            if not fits or steps.repeats_work(node):
                return False
        elif not (isinstance(op, ROW_OPERATIONS) and self._make_room(node)):
            return False
        if steps.is_decomposed(node):
            self._values[id(node)] = self._decomposition(node)
        else:
            self._values[id(node)] = self._step(node, self._values)
        self._members.append(node)
        drops_axes = node.ndim != len(self._shape)
        self.is_closed = drops_axes or bool(self._across) or len(self._members) >= _MOST_MEMBERS
        return True

    def _is_summary(self, node: Node) -> bool:
        """Whether it is made from a member, and has length 1 only where blocks are not cut."""
        return (
            any(id(x) in self._values for x in node.inputs)
            and node.ndim == len(self._shape)
            and all(
                length == self._shape[axis] or (length == 1 and axis in self._uncut)
                for axis, length in enumerate(node.shape)
            )
        )

    def _make_room(self, node: Node) -> bool:
        """Arranges that blocks hold the node's rows whole, or else give partial results."""
        op, shape = node.op, self._shape
        assert isinstance(op, ROW_OPERATIONS)
        if any(x.shape != shape for x in node.inputs):
            return False
        order = self._order(*(x.host for x in node.inputs if x.host is not None))
        uncut = self._uncut.union(op.axes)
        if prod(tiles.tile_of(shape, order, uncut, tiles.BLOCK)) <= tiles.LARGEST_BLOCK:
            self._uncut = uncut
            return True
        if not isinstance(op, Reduce) or not _can_be_split(op, node):
            return False
        tile = tiles.tile_of(shape, order, self._uncut, tiles.BLOCK)
        if prod(tile[axis] for axis in op.axes) < _LEAST_SHRINKAGE:
            return False
        self._across = op
        return True

    def _decomposition(self, node: Node) -> Value:
        assert isinstance(node.op, Composite)
        stand_ins = [_stand_in(x) for x in node.inputs]
        pairs = zip(stand_ins, node.inputs, strict=True)
        values = {id(a): self._values.get(id(x)) or self._load(x, x.shape) for a, x in pairs}
        result = node.op.decompose(*stand_ins)
        for part in pending([result]):
            values[id(part)] = self._step(part, values)
        return values[id(result)]

    def _step(self, node: Node, values: dict[int, Value]) -> Value:
        op, shape = node.op, node.shape
        read = node.inputs[0].shape if isinstance(op, Reduce) else shape
        if isinstance(op, Reduce):
            shape = replace(op, keepdims=True).infer(*node.inputs)[0]
        operands = tuple([values.get(id(x)) or self._load(x, read) for x in node.inputs])
        step = Value(shape, host_dtype(node.dtype), None, steps.function_of(node), operands)
        self._steps.append(step)
        self._work += prod(read) * (op.cost if isinstance(op, Elementwise) else 1)
        return step

    def _load(self, node: Node, shape: Shape) -> Value:
        """An evaluated operand, broadcast to its reader's shape unless it is a scalar."""
        array = steps.host(node)
        if array.shape != shape:
            array = array.reshape(()) if array.size == 1 else np.broadcast_to(array, shape)
        self._loads.append(Value(array.shape, array.dtype, array))
        return self._loads[-1]

    def _order(self, *others: HostArray) -> tiles.Order:
        arrays = [load.array for load in self._loads if load.array is not None]
        return tiles.order_of(self._shape, [*arrays, *others])

    def _fold(self, node: Node, view: View) -> bool:
        """Takes a slice or a reshape of a member by taking it of every load instead.

        That leaves no way to compute the other members, so nothing else may need them.
        """
        if self._uncut or not _is_in_order(view):
            return False
        self._members.append(node)
        views = [_viewed(load, view) for load in self._loads]
        value = self._values[id(node.inputs[0])]
        if self._needed() or any(each is None for each in views):
            self._members.pop()
            return False
        for load, array in zip(self._loads, views, strict=True):
            assert array is not None
            load.shape, load.array = array.shape, array
        for step in self._steps:
            step.shape = view.shape
        self._shape, self._values = view.shape, {id(node): value}
        self.is_closed = len(self._members) >= _MOST_MEMBERS
        return True


def _can_be_split(op: Reduce, node: Node) -> bool:
    """Not where partial results would overflow or round, or would have to carry positions."""
    if op.name == "sum":
        return node.dtype.kind != "f" or widened(node.dtype) == node.dtype
    return op.name in ("max", "min", "any", "all")


def _is_in_order(view: View) -> bool:
    """Whether it neither transposes nor repeats, either of which is free on a stored result."""
    pairs = zip(view.strides, view.shape, strict=True)
    strides = [abs(stride) for stride, length in pairs if length > 1]
    return bool(strides) and all(strides) and strides == sorted(strides, reverse=True)


def _viewed(load: Value, view: View) -> HostArray | None:
    """The view of the load's elements in C order, if strides can express it."""
    x = load.array
    assert x is not None
    if not x.ndim:
        return x
    if any(stride % x.itemsize for stride in x.strides):
        return None
    strides = tuple(
        stride // x.itemsize * (n > 1) for stride, n in zip(x.strides, x.shape, strict=True)
    )
    if (composed := View(x.shape, strides).compose(view)) is None:
        return None
    first = x[(*(slice(i, None) for i in np.unravel_index(view.offset, x.shape)),)]
    return as_strided(first, view.shape, [stride * x.itemsize for stride in composed.strides])


def _stand_in(node: Node) -> Node:
    return Node(None, (), node.shape, node.dtype, "auto")


def _reshaped(result: HostArray, shape: Shape) -> HostArray:
    """A copy, since only an array that owns its memory is written to in place."""
    return result.reshape(shape).copy()
