"""Small nodes for views of oversize ones.

An oversize node either has shards, or is a formula: a view, or elementwise work that is larger than
what it is made from, such as a table of pairwise distances. A window onto a formula is computed
from windows onto its operands, so the whole of it is never stored.
"""

from typing import NamedTuple

from webtensor.compiler.gpu_types import nbytes
from webtensor.graph.dtypes import widened
from webtensor.graph.elementwise import Elementwise
from webtensor.graph.movement import Strided, broadcast, strided
from webtensor.graph.node import Node, apply
from webtensor.graph.view import View, contiguous
from webtensor.runtime.gpu import Gpu
from webtensor.runtime.shards import (
    Box,
    Cut,
    Shards,
    crop,
    cut_between_tiles,
    halves,
    joined,
    span,
    tiles,
    uploaded,
)

#: This bounds both the depth of recursion and the work that overlapping windows repeat.
_LONGEST_FORMULA = 64


class _Formula(NamedTuple):
    steps: int
    #: The size of the largest array that it reads.
    made_from: int


class Windows:
    def __init__(self, gpu: Gpu) -> None:
        self.max_bytes = gpu.target.max_bytes
        self.sharded: dict[Node, Shards] = {}
        self._gpu = gpu
        self._formulas: dict[Node, _Formula] = {}
        self._made: dict[tuple[Node, View], Node] = {}
        self._tiled: dict[Node, Shards] = {}

    def is_oversize(self, node: Node) -> bool:
        return nbytes(node) > self.max_bytes

    def is_oversize_widened(self, node: Node) -> bool:
        return self.is_oversize(node) or node.size * widened(node.dtype).itemsize > self.max_bytes

    def keep_as_formula(self, node: Node) -> bool:
        """Makes an oversize node a formula, if it suits being one."""
        parts = [self._formulas.get(x, _Formula(0, x.size)) for x in set(node.inputs)]
        steps = 1 + sum(part.steps for part in parts)
        made_from = max((part.made_from for part in parts), default=0)
        expands = isinstance(node.op, Elementwise) and node.size > made_from
        if steps <= _LONGEST_FORMULA and (expands or isinstance(node.op, Strided)):
            self._formulas[node] = _Formula(steps, made_from)
        return node in self._formulas

    def start_afresh(self) -> None:
        """Windows that several operations shared would all be stored until the last had run."""
        self._made.clear()
        self._tiled.clear()

    def shards(self, node: Node) -> Shards:
        if node.op is None:
            return uploaded(node, self._gpu)
        if node not in self._formulas:
            return self.sharded[node]
        if node not in self._tiled:
            boxes = tiles(node.shape, self.max_bytes)
            self._tiled[node] = Shards([self.tile(node, box) for box in boxes])
        return self._tiled[node]

    def tile(self, node: Node, box: Box) -> Node:
        """A box of a view or of elementwise work, computed from its operands."""
        if isinstance(node.op, Strided):
            return self.window(node.inputs[0], crop(node.op.view, box))
        return self._mapped(node, [crop(view, box) for view in _operand_views(node)])

    def window(self, node: Node, view: View) -> Node:
        """A small node with the elements of a small view."""
        if not self.is_oversize(node):
            return strided(node, view)
        if (node, view) not in self._made:
            self._made[node, view] = self._window(node, view)
        return self._made[node, view]

    def cut(self, node: Node, view: View) -> Cut | None:
        """Where to halve a view, if it is too large for a window or one would have to copy it."""
        if not self.is_oversize_widened(node):
            return None
        node, view = self._beneath_views(node, view)
        stored = self.is_oversize(node) and self._through(node, view) is None
        if stored and not _overlaps(view) and (cut := self.shards(node).cut(view)):
            return cut
        return cut_between_tiles(view.shape, self.max_bytes)

    def assembled(self, shards: Shards, view: View) -> Node:
        if cut := shards.cut(view):
            return joined([self.assembled(shards, half) for half in halves(view, cut)], cut[0])
        number, within = shards.locate(view)
        return strided(shards.nodes[number], within)

    def _window(self, node: Node, view: View) -> Node:
        source, view = self._beneath_views(node, view)
        if source is not node:
            return self.window(source, view)
        # Elements that the view repeats are computed or copied only once.
        if view.distinct < view.size:
            once = [range(n if step else 1) for n, step in zip(*view[:2], strict=True)]
            return broadcast(self.window(node, crop(view, once)), view.shape)
        if _overlaps(view):
            low, high = span(view)
            flat = self.window(node, View((high - low + 1,), (1,), low))
            return strided(flat, view._replace(offset=view.offset - low))
        if views := self._through(node, view):
            return self._mapped(node, views)
        return self.assembled(self.shards(node), view)

    def _mapped(self, node: Node, views: list[View]) -> Node:
        assert node.op is not None
        pairs = zip(node.inputs, views, strict=True)
        return apply(node.op, *[self.window(x, view) if x.shape else x for x, view in pairs])

    def _beneath_views(self, node: Node, view: View) -> tuple[Node, View]:
        while isinstance(node.op, Strided) and (views := self._through(node, view)):
            node, view = node.inputs[0], views[0]
        return node, view

    def _through(self, node: Node, view: View) -> list[View] | None:
        """What a view of a formula sees of each operand, if strides can express that."""
        if node not in self._formulas:
            return None
        seen = [each.compose(view) for each in _operand_views(node)]
        return None if None in seen else list(filter(None, seen))


def _operand_views(node: Node) -> list[View]:
    if isinstance(node.op, Strided):
        return [node.op.view]
    return [contiguous(operand.shape).broadcast_to(node.shape) for operand in node.inputs]


def _overlaps(view: View) -> bool:
    """As sliding windows do."""
    low, high = span(view)
    return high - low + 1 < view.distinct
