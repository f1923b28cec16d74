"""Shows a function that has its own derivative to each running transform as one operation."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import TypeAlias, TypeVar

from webtensor.graph import interpreters
from webtensor.graph.interpreters import Interpreter
from webtensor.graph.movement import StopGradient, alias
from webtensor.graph.node import Node
from webtensor.graph.primitive import Primitive
from webtensor.graph.reduction import reduce
from webtensor.transforms.batching import Batch
from webtensor.transforms.forward import Forward
from webtensor.transforms.tape import Tape

Nodes: TypeAlias = Sequence[Node]
_Result = TypeVar("_Result")


class Rule(ABC):
    """A function of nodes, with its derivative in both modes."""

    name: str

    @abstractmethod
    def call(self, operands: Nodes) -> Nodes: ...

    @abstractmethod
    def reverse(self, operands: Nodes) -> tuple[Nodes, Callable[[Nodes], Nodes]]:
        """The results, and the function from their cotangents to the operands'."""

    @abstractmethod
    def forward(self, operands: Nodes, tangents: Nodes) -> tuple[Nodes, Nodes]:
        """The results, and their tangents."""


def needs_rule(operands: Nodes) -> bool:
    return _innermost(operands) is not None


def intercept(rule: Rule, operands: Nodes) -> Nodes:
    """The innermost transform that follows an operand uses the rule. Outer ones see its parts."""
    level, stack = _innermost(operands), interpreters.stack()
    if level is None:
        return rule.call(operands)
    transform, outer = stack[level], stack[:level]
    stacks = [transform.companion(x) or x for x in operands] if isinstance(transform, Batch) else ()
    given = interpreters.only(outer, lambda: list(map(alias, stacks or operands)))
    sentry = _Sentry(rule.name, stack[level + isinstance(transform, Batch) :])
    return interpreters.only((*outer, sentry), _follow, transform, rule, operands, given)


def _follow(transform: Interpreter, rule: Rule, operands: Nodes, given: Nodes) -> Nodes:
    """`given` are the operands as the transforms outside this one see them."""
    if isinstance(transform, Batch):
        batched = _Batched(rule, transform, list(map(transform.follows, operands)))
        return list(map(transform.lift, intercept(batched, given)))
    if isinstance(transform, Forward):
        results, tangents = rule.forward(given, list(map(transform.tangent, operands)))
        return list(map(transform.watch, results, tangents))
    assert isinstance(transform, Tape)
    results, backward = rule.reverse(given)
    results = list(map(alias, results))
    transform.attach(results, operands, backward)
    return results


def _innermost(operands: Nodes) -> int | None:
    """Its level in the stack, unless there is nothing to differentiate at or outside it."""
    stack = interpreters.stack()
    for level in reversed(range(len(stack))):
        if isinstance(stack[level], Batch | Forward | Tape) and any(
            map(stack[level].follows, operands)
        ):
            return level if any(each.differentiates for each in stack[: level + 1]) else None
    return None


class _Sentry(interpreters.Interpreter):
    """Stands in for the transforms that a rule runs without, in case it uses their values."""

    def __init__(self, name: str, absent: interpreters.Stack) -> None:
        self._name, self._absent = name, absent

    def follows(self, node: Node) -> bool:
        return any(each.follows(node) for each in self._absent)

    def observe(self, op: Primitive, operands: Nodes, result: Node) -> None:
        if any(map(self.follows, operands)) and not isinstance(op, StopGradient):
            raise TypeError(
                f"{self._name} uses an array that is being differentiated or mapped, but is not "
                "one of the arguments that its rule covers; pass it as one"
            )


class _Batched(Rule):
    """A rule for one call, made into a rule for the stacks of a whole batch."""

    def __init__(self, rule: Rule, batch: Batch, mapped: list[bool]) -> None:
        self.name, self._rule, self._batch, self._mapped = rule.name, rule, batch, mapped

    def call(self, operands: Nodes) -> Nodes:
        results = self._batching(lambda: self._rule.call(self._lifted(operands)))
        return self._lowered(results)

    def reverse(self, operands: Nodes) -> tuple[Nodes, Callable[[Nodes], Nodes]]:
        results, backward = self._batching(lambda: self._rule.reverse(self._lifted(operands)))

        def batched_backward(cotangents: Nodes) -> Nodes:
            pulled = self._batching(lambda: backward(list(map(self._batch.lift, cotangents))))
            pairs = zip(self._mapped, self._lowered(pulled), strict=True)
            return [stack if flag else reduce("sum", stack, (0,)) for flag, stack in pairs]

        return self._lowered(results), batched_backward

    def forward(self, operands: Nodes, tangents: Nodes) -> tuple[Nodes, Nodes]:
        results, pushed = self._batching(
            lambda: self._rule.forward(self._lifted(operands), self._lifted(tangents))
        )
        return self._lowered(results), self._lowered(pushed)

    def _batching(self, function: Callable[[], _Result]) -> _Result:
        return interpreters.under(self._batch, function)

    def _lifted(self, nodes: Nodes) -> Nodes:
        pairs = zip(self._mapped, nodes, strict=True)
        return [self._batch.lift(node) if flag else node for flag, node in pairs]

    def _lowered(self, nodes: Nodes) -> Nodes:
        return list(map(self._batch.lower, nodes))
