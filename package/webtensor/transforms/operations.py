"""Operations written down without their data, so that they can be done again on other values."""

from collections import Counter
from collections.abc import Collection, Iterable
from math import prod
from typing import NamedTuple

import numpy as np

from webtensor.graph.movement import constant
from webtensor.graph.node import Node
from webtensor.graph.primitive import Primitive
from webtensor.runtime import backlog


class Variable:
    """Stands for a node, and does not keep it alive."""

    __slots__ = ("device", "dtype", "shape")

    def __init__(self, node: Node) -> None:
        self.shape = node.shape
        self.dtype = node.dtype
        self.device = node.device

    @property
    def size(self) -> int:
        return prod(self.shape)

    def zeros(self) -> Node:
        return constant(self.shape, np.zeros(()), self.device, self.dtype)


class Operation(NamedTuple):
    op: Primitive
    operands: tuple[Variable, ...]
    result: Variable


def needed_for(operations: list[Operation], results: Iterable[Variable]) -> list[Operation]:
    needed, kept = set(results), []
    for operation in reversed(operations):
        if operation.result in needed or operation.op.communicates:
            needed.update(operation.operands)
            kept.append(operation)
    return kept[::-1]


class Rerun:
    """Records operations again, in order. A value is let go at its last use, unless `wanted`."""

    def __init__(
        self,
        operations: Iterable[Operation],
        values: dict[Variable, Node],
        wanted: Collection[Variable] = (),
    ) -> None:
        self.values = values
        self._uses = Counter(each for operation in operations for each in operation.operands)
        self._uses.update(wanted)

    def run(self, operation: Operation) -> Node:
        op, operands, result = operation
        node = op.record(*map(self._use, operands), device=result.device)
        if self._uses[result]:
            self.values[result] = node
            backlog.bound(node)
        return node

    def _use(self, variable: Variable) -> Node:
        self._uses[variable] -= 1
        return self.values[variable] if self._uses[variable] else self.values.pop(variable)
