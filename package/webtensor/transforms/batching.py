"""Batching: the function sees placeholders, each standing for a stack along a first axis."""

from collections.abc import Sequence
from typing import Any
from weakref import WeakKeyDictionary, WeakSet

from webtensor.graph import interpreters
from webtensor.graph.movement import broadcast, concatenate, iota, reshaped, strided, zeros_like
from webtensor.graph.node import Node, placeholder
from webtensor.graph.primitive import Composite, Primitive
from webtensor.graph.view import contiguous


class Batch(interpreters.Interpreter):
    """`size` calls at once. With `same_draws`, they all see the same random numbers."""

    abstracts = True

    def __init__(self, size: int, same_draws: bool = False) -> None:
        self.size = size
        self._same_draws = same_draws
        self._stacks: WeakKeyDictionary[Node, Node] = WeakKeyDictionary()
        self._cells: WeakSet[Any] = WeakSet()

    def follows(self, node: Node) -> bool:
        return node in self._stacks

    def companion(self, node: Node) -> Node | None:
        return self._stacks.get(node)

    def lift(self, stack: Node) -> Node:
        """What the function sees of a stack: one of its arrays."""
        node = placeholder(stack.shape[1:], stack.dtype, stack.device)
        if not node.size:
            return zeros_like(node)
        self._stacks[node] = stack
        return node

    def lower(self, node: Node) -> Node:
        """The stack of a value over all calls."""
        return self._stacks.get(node) or broadcast(node, (self.size, *node.shape))

    def observe(self, op: Primitive, operands: Sequence[Node], result: Node) -> None:
        mapped = list(map(self.follows, operands))
        if any(mapped):
            result.make_abstract()
            self._stacks[result] = self._stack(op, mapped, operands, result)

    def created(self, cell: Any) -> None:
        self._cells.add(cell)

    def writing(self, cell: Any, node: Node) -> bool:
        if self.follows(node) and cell not in self._cells:
            raise ValueError(
                "vmap: every call would write its own value to an array that they all share; "
                "map over that array too, or return the value"
            )
        return False

    def lanes(self) -> tuple[int, Node] | None:
        return None if self._same_draws else (self.size, self.lift(iota(self.size)))

    def _stack(
        self, op: Primitive, mapped: list[bool], operands: Sequence[Node], result: Node
    ) -> Node:
        if not self.size:
            return self.lower(zeros_like(result))
        stacks = [self._stacks.get(x, x) for x in operands]
        try:
            return op.batched(mapped, *stacks)
        except NotImplementedError:
            pass
        if isinstance(op, Composite):
            parts = interpreters.under(self, op.decompose, *operands)
            return self.lower(parts)
        calls = (
            [_item(x, i) if flag else x for flag, x in zip(mapped, stacks, strict=True)]
            for i in range(self.size)
        )
        results = (op.record(*each, device=result.device) for each in calls)
        return concatenate([reshaped(each, (1, *result.shape)) for each in results], 0)


def _item(stack: Node, index: int) -> Node:
    return strided(stack, contiguous(stack.shape).part(0, index, 1).pick(range(1, stack.ndim)))
