"""How each primitive computes one box of its result, from windows onto oversize operands.

Where an operand has to be cut, the results for its halves are concatenated, or combined if the cut
is across an axis that the operation consumes. None of that recursion is in closures: they would
form reference cycles, and the nodes in those would count as still needed.
"""

from collections.abc import Callable
from math import prod

from webtensor.graph import functions
from webtensor.graph.conv2d import Conv2d, Role
from webtensor.graph.dtypes import BOOL, INT64, widened
from webtensor.graph.elementwise import Elementwise, cast, elementwise, where
from webtensor.graph.matmul import Matmul
from webtensor.graph.movement import (
    Blank,
    Concatenate,
    Gather,
    Iota,
    Strided,
    iota,
    reshaped,
    update,
)
from webtensor.graph.node import Node, apply
from webtensor.graph.packing.operations import PackedProduct, PackedRows
from webtensor.graph.pooling import Pooling
from webtensor.graph.reduction import COMBINERS, Reduce
from webtensor.graph.require import Require
from webtensor.graph.view import View, contiguous
from webtensor.runtime.shards import (
    WIDEST_ITEM,
    Box,
    Shards,
    crop,
    cut_between_tiles,
    halves,
    joined,
    tiles,
)
from webtensor.runtime.windows import Windows


def updated(windows: Windows, base: Node, view: View, value: Node) -> Shards:
    """The shards that a write does not reach are shared with its base."""
    shards = Shards(windows.shards(base).nodes)
    pieces = [(view, contiguous(value.shape).broadcast_to(view.shape))]
    while pieces:
        target, source = pieces.pop()
        if cut := shards.cut(target) or windows.cut(value, source):
            pieces += zip(halves(target, cut), halves(source, cut), strict=True)
        else:
            number, within = shards.locate(target)
            piece = windows.window(value, source)
            shards.nodes[number] = update(shards.nodes[number], within, piece)
    return shards


def scattered(windows: Windows, node: Node) -> Shards:
    """Every shard is offered every value, in order, and skips those that are not its own."""
    assert node.op is not None
    base, *operands = node.inputs
    shards = Shards(windows.shards(base).nodes if windows.is_oversize(base) else [base])
    whole = contiguous(operands[0].shape)
    for box in tiles(whole.shape, windows.max_bytes):
        offsets, values = (windows.window(x, crop(whole, box)) for x in operands)
        for number, shard in enumerate(shards.nodes):
            within = elementwise(functions.subtract, offsets, shards.starts[number])
            within = where(elementwise(functions.less, within, shard.size), within, -1)
            shards.nodes[number] = apply(node.op, shard, within, values)
    return shards


def _blank(_: Windows, node: Node, box: Box) -> Node:
    return apply(Blank(tuple(map(len, box)), node.dtype))


def _iota(_: Windows, node: Node, box: Box) -> Node:
    return elementwise(functions.add, iota(len(box[0])), box[0].start)


def _concatenate(windows: Windows, node: Node, box: Box) -> Node:
    assert isinstance(node.op, Concatenate)
    axis, pieces = node.op.axis, []
    start, stop = box[axis].start, box[axis].stop
    for part in node.inputs:
        if shared := range(max(start, 0), min(stop, part.shape[axis])):
            view = crop(contiguous(part.shape), (*box[:axis], shared, *box[axis + 1 :]))
            pieces.append(windows.window(part, view))
        start, stop = start - part.shape[axis], stop - part.shape[axis]
    return joined(pieces, axis)


def _gather(windows: Windows, node: Node, box: Box) -> Node:
    assert isinstance(node.op, Gather)
    source, indices = node.inputs
    axis, after = node.op.axis, node.op.axis + indices.ndim
    length = source.shape[axis]
    chosen = windows.window(indices, crop(contiguous(indices.shape), box[axis:after]))
    view = crop(contiguous(source.shape), (*box[:axis], range(length), *box[after:]))
    if not windows.cut(source, view):
        return apply(node.op, windows.window(source, view), chosen)
    chosen = chosen if length < 1 << 31 else cast(chosen, INT64)
    from_end = elementwise(functions.add, chosen, length)
    position = where(elementwise(functions.less, chosen, 0), from_end, chosen)
    return _take(windows, source, view, axis, position)


def _take(
    windows: Windows, source: Node, view: View, axis: int, position: Node, start: int = 0
) -> Node:
    """The view begins at `start` on the axis. Positions outside it get its nearest element."""
    cut = windows.cut(source, view)
    if cut is None:
        within = elementwise(functions.maximum, position, start)
        within = elementwise(functions.subtract, within, start)
        within = elementwise(functions.minimum, within, view.shape[axis] - 1)
        return apply(Gather(axis), windows.window(source, view), within)
    (across, middle), (first, second) = cut, halves(view, cut)
    boundary = start + middle if across == axis else start
    before = _take(windows, source, first, axis, position, start)
    after = _take(windows, source, second, axis, position, boundary)
    if across != axis:
        return joined([before, after], across if across < axis else across + position.ndim - 1)
    spread = reshaped(position, (*position.shape, *(1 for _ in view.shape[axis + 1 :])))
    return where(elementwise(functions.less, spread, boundary), before, after)


def _reduce(windows: Windows, node: Node, box: Box) -> Node:
    assert isinstance(node.op, Reduce)
    op, (x,) = node.op, node.inputs
    kept = iter(box if not op.keepdims else [r for i, r in enumerate(box) if i not in op.axes])
    ranges = [range(n) if axis in op.axes else next(kept) for axis, n in enumerate(x.shape)]
    view = crop(contiguous(x.shape), ranges)
    keeping = Reduce(op.name, op.axes, keepdims=True)
    if op.name in COMBINERS:
        result = cast(_fold(windows, keeping, x, view), node.dtype)
    else:
        _, result = _extreme(windows, keeping, x, view)
    return reshaped(result, tuple(map(len, box)))


def _fold(windows: Windows, op: Reduce, x: Node, view: View) -> Node:
    cut = windows.cut(x, view)
    if cut is None:
        return apply(op, _wide(windows.window(x, view)))
    parts = [_fold(windows, op, x, half) for half in halves(view, cut)]
    return apply(COMBINERS[op.name], *parts) if cut[0] in op.axes else joined(parts, cut[0])


def _extreme(windows: Windows, op: Reduce, x: Node, view: View) -> tuple[Node, Node]:
    """The extreme values of an argmax or argmin, and the position of the first of each."""
    extreme = Reduce("max" if op.name == "argmax" else "min", op.axes, True)
    cut = windows.cut(x, view)
    if cut and len(op.axes) > 1 and prod(view.shape[: cut[0]]) > 1:
        # Positions are counted in C order, so one half must come wholly before the other.
        cut = cut_between_tiles(view.shape, windows.max_bytes)
    if cut is None:
        part = windows.window(x, view)
        return apply(extreme, part), apply(op, part)
    first, second = halves(view, cut)
    (a, i), (b, j) = _extreme(windows, op, x, first), _extreme(windows, op, x, second)
    if cut[0] not in op.axes:
        return joined([a, b], cut[0]), joined([i, j], cut[0])
    best = apply(COMBINERS[extreme.name], a, b)
    is_nan = apply(functions.not_equal, a, a)
    first_wins = apply(functions.logical_or, apply(functions.equal, a, best), is_nan)
    return best, where(first_wins, i, elementwise(functions.add, j, op.length(first.shape)))


def _matmul(windows: Windows, node: Node, box: Box) -> Node:
    """Both operands are viewed along (*batch, row, depth, column), with length 1 where absent."""
    a, b = node.inputs
    batch = max(a.ndim, b.ndim, 2) - 2
    rows = box[batch] if a.ndim > 1 else range(1)
    columns = box[-1] if b.ndim > 1 else range(1)
    ranges = (*box[:batch], rows, range(a.shape[-1]), columns)
    shapes = (*a.shape, 1), (*b.shape[:-2], 1, *b.shape[-2:]) if b.ndim > 1 else (*b.shape, 1)
    left, right = (crop(contiguous((1,) * (batch + 3 - len(s)) + s), ranges) for s in shapes)
    result = _product(windows, node, left, right)
    return reshaped(cast(result, node.dtype), tuple(map(len, box)))


def _product(windows: Windows, node: Node, left: View, right: View) -> Node:
    assert node.op is not None
    a, b = node.inputs
    *batch, row, depth, column = range(len(left.shape))
    cut = windows.cut(a, left) or windows.cut(b, right)
    if cut is None:
        first = windows.window(a, left.pick([*batch, row, depth]))
        # One matrix for a whole batch stays a matrix, since that has a better kernel.
        second = windows.window(b, right.pick([*(batch if b.ndim > 2 else ()), depth, column]))
        return apply(node.op, _wide(first), _wide(second))
    pairs = zip(halves(left, cut), halves(right, cut), strict=True)
    parts = [_product(windows, node, of_a, of_b) for of_a, of_b in pairs]
    if cut[0] == depth:
        return apply(COMBINERS["any" if a.dtype == BOOL else "sum"], *parts)
    return joined(parts, min(cut[0], depth))


def _packed_product(windows: Windows, node: Node, box: Box) -> Node:
    views = [
        crop(contiguous(x.shape), (box[min(i, 1)], range(x.shape[1])))
        for i, x in enumerate(node.inputs)
    ]
    return _by_rows(windows, node, views)


def _by_rows(windows: Windows, node: Node, views: list[View]) -> Node:
    """Only x and a matrix of floats can be oversize, and no row of either is."""
    assert node.op is not None
    for axis, x in enumerate(node.inputs[:2]):
        if windows.is_oversize(x) and (cut := windows.cut(x, views[axis])) and cut[0] == 0:
            cases = [[*views[:axis], half, *views[axis + 1 :]] for half in halves(views[axis], cut)]
            return joined([_by_rows(windows, node, case) for case in cases], axis)
    return apply(node.op, *map(windows.window, node.inputs, views))


def _packed_rows(windows: Windows, node: Node, box: Box) -> Node:
    assert node.op is not None
    ids, *planes = node.inputs
    return apply(node.op, windows.window(ids, crop(contiguous(ids.shape), box[:1])), *planes)


def samples_at_once(node: Node, max_bytes: int) -> int:
    """How many samples of a convolution or pooling fit a shard. Its filters must fit whole."""
    pairs = list(zip((node, *node.inputs), _have_samples(node), strict=True))
    if any(x.size * WIDEST_ITEM > max_bytes for x, has_samples in pairs if not has_samples):
        return 0
    largest = max(prod(x.shape[1:]) for x, has_samples in pairs if has_samples)
    return max_bytes // WIDEST_ITEM // largest


def _by_samples(windows: Windows, node: Node, box: Box) -> Node:
    """The weight gradient is a sum over the samples, and any other result keeps them apart."""
    assert node.op is not None
    keeps_samples, *have_samples = _have_samples(node)
    samples = box[0] if keeps_samples else range(node.inputs[0].shape[0])
    step, parts = samples_at_once(node, windows.max_bytes), []
    for start in range(0, len(samples), step):
        operands = []
        for x, has_samples in zip(node.inputs, have_samples, strict=True):
            some = samples[start : start + step] if has_samples else range(x.shape[0])
            view = crop(contiguous(x.shape), (some, *map(range, x.shape[1:])))
            operands.append(windows.window(x, view))
        parts.append(apply(node.op, *operands))
    return joined(parts, 0) if keeps_samples else sum(parts[1:], parts[0])


def _have_samples(node: Node) -> list[bool]:
    """For the result, then each operand."""
    if isinstance(node.op, Conv2d):
        return [role != Role.FILTERS for role in (node.op.result, *node.op.roles)]
    return [True] * (1 + len(node.inputs))


def _wide(node: Node) -> Node:
    """Partial results of 8- and 16-bit operands must not be rounded."""
    return cast(node, widened(node.dtype))


RULES: dict[type, Callable[[Windows, Node, Box], Node]] = {
    Elementwise: Windows.tile,
    Require: Windows.tile,
    Strided: Windows.tile,
    Blank: _blank,
    Iota: _iota,
    Concatenate: _concatenate,
    Gather: _gather,
    Reduce: _reduce,
    Matmul: _matmul,
    PackedProduct: _packed_product,
    PackedRows: _packed_rows,
    Conv2d: _by_samples,
    Pooling: _by_samples,
}
