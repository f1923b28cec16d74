"""Reverse mode: a tape of the operations on active values, and the pass back along it.

The tape holds pullbacks and not nodes, so it keeps alive only what the backward pass will read.
It outlasts evaluation, which lets a function read values and branch on them.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple, TypeAlias
from weakref import WeakKeyDictionary

from webtensor.graph import interpreters
from webtensor.graph.movement import alias, zeros_like
from webtensor.graph.node import Node
from webtensor.graph.primitive import (
    Along,
    Composite,
    Outside,
    Primitive,
    Pullbacks,
    Tangents,
    Within,
)
from webtensor.runtime import backlog
from webtensor.runtime.evaluation import evaluate
from webtensor.transforms.cotangents import Total
from webtensor.transforms.forward import Differentiator, fitted
from webtensor.transforms.operations import Operation, Rerun, Variable

Backward: TypeAlias = Callable[[Sequence[Node]], Sequence[Node | Within | Outside | Along | None]]


class Entry(NamedTuple):
    """`backward` takes the results' cotangents to the operands'. An inactive operand is None."""

    results: Sequence[Variable]
    operands: Sequence[Variable | None]
    backward: Backward
    always: bool = False


@dataclass
class Region:
    """A checkpoint: operations, and only the values that they started from."""

    steps: list[Operation | Entry | Region] = field(default_factory=list)
    saved: dict[Variable, Node] = field(default_factory=dict)
    made: set[Variable] = field(default_factory=set)

    def operations(self) -> list[Operation]:
        nested = (s.operations() if isinstance(s, Region) else [s] for s in self.steps)
        return [step for steps in nested for step in steps if isinstance(step, Operation)]


class Tape(Differentiator):
    def __init__(self) -> None:
        self._variables: WeakKeyDictionary[Node, Variable] = WeakKeyDictionary()
        self._active: set[Variable] = set()
        self._entries: list[Entry | Region] = []
        self._regions: list[Region] = []

    def follows(self, node: Node) -> bool:
        return self._variables.get(node) in self._active

    def watch(self, node: Node) -> Node:
        """An active node with the same value."""
        fresh = alias(node)
        self._active.add(self.variable(fresh))
        return fresh

    def variable(self, node: Node) -> Variable:
        return self._variables.get(node) or self._variables.setdefault(node, Variable(node))

    def observe(self, op: Primitive, operands: Sequence[Node], result: Node) -> None:
        if not (self._regions or any(map(self.follows, operands))):
            return
        operation = Operation(op, tuple(map(self.variable, operands)), self.variable(result))
        entry = self._entry(operation, operands, result)
        if entry:
            self._active.add(operation.result)
        if self._regions:
            self._regions[-1].steps.append(operation)
            self._regions[-1].made.add(operation.result)
            self._save(dict(zip(operation.operands, operands, strict=True)))
        elif entry:
            self._entries.append(entry)

    def attach(self, results: Sequence[Node], operands: Sequence[Node], backward: Backward) -> None:
        """Gives new nodes a derivative that was not recorded."""
        outputs = list(map(self.variable, results))
        self._active.update(each for each in outputs if each.dtype.kind in "fc")
        inputs = [self.variable(x) if self.follows(x) else None for x in operands]
        steps = self._regions[-1].steps if self._regions else self._entries
        steps.append(Entry(outputs, inputs, backward))

    def begin_region(self) -> None:
        self._regions.append(Region())

    def end_region(self) -> None:
        region = self._regions.pop()
        if not self._regions:
            self._entries.append(region)
            return
        self._regions[-1].steps.append(Region(region.steps, {}, region.made))
        self._regions[-1].made |= region.made
        self._save(region.saved)

    def pull(
        self,
        results: Sequence[Variable],
        operands: Sequence[Variable],
        cotangents: Tangents,
        last: bool = False,
    ) -> list[Node]:
        """The operands' cotangents. The `last` pass frees each saved value as it goes."""
        totals: dict[Variable, Total] = {}
        for variable, cotangent in zip(results, cotangents, strict=True):
            if cotangent and variable in self._active:
                totals.setdefault(variable, Total(variable)).add(cotangent)
        work = self._entries if last else list(self._entries)
        while work:
            if isinstance(work[-1], Region):
                # What is pending would keep the last region's values alive beside this one's.
                if any(x.depth > backlog.SHALLOW for x in _nodes(totals)):
                    evaluate(_nodes(totals))
                work += self._recomputed(work.pop())
            elif _pull_through(work.pop(), totals):
                evaluate(_nodes(totals))
        return [totals[x].value() if x in totals else x.zeros() for x in operands]

    def _save(self, values: dict[Variable, Node]) -> None:
        region = self._regions[-1]
        region.saved.update((x, node) for x, node in values.items() if x not in region.made)

    def _entry(self, operation: Operation, operands: Sequence[Node], result: Node) -> Entry | None:
        op, inputs = operation.op, [x if x in self._active else None for x in operation.operands]
        if result.dtype.kind not in "fc" or not any(inputs):
            return None
        try:
            every = op.pullbacks(result, *operands)
        except NotImplementedError:
            every = [partial(_derived, op, i, result, operands) for i in range(len(operands))]
        kept = [pullback if x else None for x, pullback in zip(inputs, every, strict=True)]
        if not any(kept):
            return None
        return Entry([operation.result], inputs, partial(_each, kept), op.communicates)

    def _recomputed(self, region: Region | Entry) -> list[Entry | Region]:
        """What the tape would have held without the checkpoint."""
        assert isinstance(region, Region)
        rerun, entries = Rerun(region.operations(), dict(region.saved)), list[Entry | Region]()
        for step in region.steps:
            if isinstance(step, Entry):
                entries.append(step)
            elif isinstance(step, Region):
                operations = step.operations()
                needed = (x for each in operations for x in each.operands if x not in step.made)
                entries.append(Region(step.steps, {x: rerun.values[x] for x in needed}, step.made))
                for operation in operations:
                    rerun.run(operation)
            else:
                operands = [rerun.values[x] for x in step.operands]
                entries += filter(None, [self._entry(step, operands, rerun.run(step))])
        return entries


def linearized(
    function: Callable[[list[Node]], Sequence[Node]], operands: Sequence[Node]
) -> tuple[Sequence[Node], Callable[..., list[Node]], Tape]:
    """The function's results, and their pullback, which takes `Tape.pull`'s last arguments."""
    tape = Tape()
    inputs = [tape.watch(x) if x.dtype.kind in "fc" else x for x in operands]
    variables = list(map(tape.variable, inputs))
    results = interpreters.under(tape, function, inputs)
    return results, partial(tape.pull, list(map(tape.variable, results)), variables), tape


def _nodes(totals: dict[Variable, Total]) -> list[Node]:
    nodes = (node for total in totals.values() for node in total.nodes())
    return [each for node in nodes for each in interpreters.with_companions(node)]


def _pull_through(entry: Entry | Region, totals: dict[Variable, Total]) -> bool:
    """Returns whether so much is pending that it should be evaluated."""
    assert isinstance(entry, Entry)
    if not (entry.always or any(x in totals for x in entry.results)):
        return False
    cotangents = [totals.pop(x).value() if x in totals else x.zeros() for x in entry.results]
    changed: list[Node] = []
    for variable, term in zip(entry.operands, entry.backward(cotangents), strict=True):
        if variable and term:
            total = totals.get(variable) or totals.setdefault(variable, Total(variable))
            total.add(term)
            changed += total.nodes()
    return any(backlog.is_due(x) for node in changed for x in interpreters.with_companions(node))


def _each(
    pullbacks: Pullbacks, cotangents: Sequence[Node]
) -> list[Node | Within | Outside | Along | None]:
    """Last operand first, so that what a write received is read before its place is cleared."""
    return [pullback and pullback(cotangents[0]) for pullback in reversed(pullbacks)][::-1]


def _derived(op: Primitive, index: int, result: Node, operands: Sequence[Node], g: Node) -> Node:
    """The pullback of an operation that has only a pushforward, or only a decomposition."""

    def pushed(tangent: list[Node]) -> list[Node]:
        tangents = [tangent[0] if i == index else None for i in range(len(operands))]
        return [fitted(op.pushforward(tangents, result, *operands) or zeros_like(result), result)]

    def decomposed(operand: list[Node]) -> list[Node]:
        assert isinstance(op, Composite)
        return [op.decompose(*operands[:index], *operand, *operands[index + 1 :])]

    try:
        _, pullback, _ = linearized(pushed, [zeros_like(operands[index])])
    except NotImplementedError:
        if not isinstance(op, Composite):
            raise
        _, pullback, _ = linearized(decomposed, [operands[index]])
    return pullback([g], last=True)[0]
