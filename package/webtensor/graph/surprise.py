"""The cross entropy of integer labels, whose gradient is one elementwise kernel."""

from dataclasses import dataclass

from webtensor.graph import functions
from webtensor.graph.dtypes import INT32, DType
from webtensor.graph.elementwise import cast, where
from webtensor.graph.movement import iota, reshaped
from webtensor.graph.node import Node
from webtensor.graph.primitive import Composite, Pullbacks, Tangents
from webtensor.graph.reduction import reduce
from webtensor.graph.view import Shape


@dataclass(frozen=True)
class Surprise(Composite):
    """Of logits, their `log_softmax` along the axis, and int32 labels with length 1 there.

    It is minus the log-probability of each label, or 0 for a negative label. The whole derivative
    goes to the logits. Through `log_softmax` it would take a reduction and a temporary more.
    """

    axis: int

    name = "cross_entropy"

    def infer(self, *operands: Node) -> tuple[Shape, DType]:
        _, scores, labels = operands
        return labels.shape, scores.dtype

    def decompose(self, *operands: Node) -> Node:
        _, scores, labels = operands
        return self._total(where(self._chosen(scores, labels), -scores, 0))

    def pushforward(self, tangents: Tangents, result: Node, *operands: Node) -> Node | None:
        t = tangents[0]
        return t and self._total(self._scaled(t, *operands[1:]))

    def pullbacks(self, result: Node, *operands: Node) -> Pullbacks:
        _, scores, labels = operands
        return [lambda g: self._scaled(g, scores, labels), None, None]

    def _scaled(self, g: Node, scores: Node, labels: Node) -> Node:
        slope = functions.exp(scores) - cast(self._chosen(scores, labels), scores.dtype)
        return where(labels >= 0, g * slope, 0)

    def _chosen(self, scores: Node, labels: Node) -> Node:
        count, *later = scores.shape[self.axis :]
        classes = reshaped(iota(count), (count, *(1 for _ in later)))
        return functions.equal(labels, cast(classes, INT32))

    def _total(self, x: Node) -> Node:
        return reduce("sum", x, (self.axis,), keepdims=True)
