"""Checks on a replay's inputs that the host can make beforehand, as a plain call does.

On the GPU a failed check spoils all that depends on it, so one bad label would cost a model.
"""

from collections.abc import Sequence
from weakref import ref

from webtensor.backends import cpu
from webtensor.graph.movement import reshaped
from webtensor.graph.node import Node, leaf, pending
from webtensor.graph.reduction import Reduce
from webtensor.graph.require import Require
from webtensor.transforms.operations import Operation, Rerun, Variable, needed_for

#: Past these, the check would cost more than the rest of a replay.
_MOST_CHECKS = 8
_MOST_OPERATIONS = 32
_LARGEST = 1 << 16


class Precheck:
    def __init__(
        self,
        requirement: Require,
        operations: list[Operation],
        holds: Variable,
        inputs: dict[int, Variable],
        constants: dict[Variable, Node],
    ) -> None:
        self._requirement, self._operations, self.holds = requirement, operations, holds
        self._inputs, self._constants = inputs, constants
        self._passed: list[ref[Node]] | None = None

    def applies(self, values: Sequence[Node]) -> bool:
        return all(values[number].host is not None for number in self._inputs)

    def __call__(self, values: Sequence[Node]) -> None:
        nodes = [values[number] for number in self._inputs]
        if self._passed == list(map(ref, nodes)) or not self.applies(values):
            return
        known = dict(zip(self._inputs.values(), nodes, strict=True)) | self._constants
        rerun = Rerun(
            self._operations, {x: _on_host(node, x) for x, node in known.items()}, [self.holds]
        )
        for operation in self._operations:
            rerun.run(operation)
        cpu.run(pending([rerun.values[self.holds]]))
        if not rerun.values[self.holds].host:
            raise self._requirement.error(self._requirement.message)
        self._passed = list(map(ref, nodes))


def prechecks(
    operations: list[Operation], inputs: Sequence[Variable], constants: dict[Variable, Node]
) -> list[Precheck]:
    """One for each requirement that a little work on `inputs` decides."""
    quick = {*inputs, *(x for x, node in constants.items() if node.host is not None)}
    work, candidates, found = dict.fromkeys(quick, 0), list[Operation](), list[Precheck]()
    for operation in operations:
        op, operands, result = operation
        is_new = len(found) < _MOST_CHECKS and all(x.holds not in operands for x in found)
        if isinstance(op, Require) and operands[1] in work and is_new:
            steps = needed_for(candidates, [operands[1]])
            used = {operands[1], *(x for step in steps for x in step.operands)}
            numbered = {number: x for number, x in enumerate(inputs) if x in used}
            fixed = {x: node for x, node in constants.items() if x in used}
            found.append(Precheck(op, steps, operands[1], numbered, fixed))
        if all(x in work and x.size <= _LARGEST for x in operands) and result.size <= _LARGEST:
            total = 1 + sum(work[x] for x in operands)
            if total <= _MOST_OPERATIONS and (op.fuses or isinstance(op, Reduce)):
                work[result] = total
                candidates.append(operation)
    return found


def _on_host(node: Node, variable: Variable) -> Node:
    assert node.host is not None
    return reshaped(leaf(node.host, "auto", node.dtype), variable.shape)
