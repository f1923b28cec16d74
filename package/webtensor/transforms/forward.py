"""Forward mode: each active node has a tangent, which is recorded along with it."""

from collections.abc import Sequence
from weakref import WeakKeyDictionary

from webtensor.graph import interpreters
from webtensor.graph.movement import alias, broadcast, zeros_like
from webtensor.graph.node import Node
from webtensor.graph.primitive import Composite, Primitive
from webtensor.transforms.cotangents import converted


class Differentiator(interpreters.Interpreter):
    """What the two modes share."""

    differentiates = True
    #: An active value has become a Python number, whose uses cannot be followed.
    lost_track = False

    def read_as_number(self, node: Node) -> None:
        self.lost_track |= self.follows(node)


class Forward(Differentiator):
    """A tangent that does not exist is a message, which is raised only if a result needs it."""

    def __init__(self) -> None:
        self._tangents: WeakKeyDictionary[Node, Node | str] = WeakKeyDictionary()

    def follows(self, node: Node) -> bool:
        return node in self._tangents

    def companion(self, node: Node) -> Node | None:
        tangent = self._tangents.get(node)
        return tangent if isinstance(tangent, Node) else None

    def watch(self, node: Node, tangent: Node) -> Node:
        """A node with the same value, and this tangent."""
        fresh = alias(node)
        if node.dtype.kind in "fc":
            self._tangents[fresh] = tangent
        return fresh

    def tangent(self, node: Node) -> Node:
        tangent = self._tangents.get(node) or zeros_like(node)
        if isinstance(tangent, str):
            raise NotImplementedError(tangent)
        return tangent

    def observe(self, op: Primitive, operands: Sequence[Node], result: Node) -> None:
        if result.dtype.kind not in "fc" or not any(map(self.follows, operands)):
            return
        try:
            tangent = self._pushed(op, operands, result)
        except NotImplementedError as error:
            self._tangents[result] = str(error)
            return
        if tangent:
            missing = (t for t in map(self._tangents.get, operands) if isinstance(t, str))
            self._tangents[result] = next(missing, None) or fitted(tangent, result)

    def _pushed(self, op: Primitive, operands: Sequence[Node], result: Node) -> Node | None:
        tangents = [
            self.companion(x) or zeros_like(x) if self.follows(x) else None for x in operands
        ]
        try:
            return op.pushforward(tangents, result, *operands)
        except NotImplementedError:
            if not isinstance(op, Composite):
                raise
        parts = interpreters.under(self, op.decompose, *operands)
        return self.tangent(parts)


def fitted(tangent: Node, like: Node) -> Node:
    tangent = converted(tangent, like.dtype)
    return tangent if tangent.shape == like.shape else broadcast(tangent, like.shape)
