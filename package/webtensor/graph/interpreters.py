"""How a transform sees the operations that a function records.

Running transforms form a stack, outermost first. Each is shown every new node, and whatever it
records in response is shown only to those outside it. That is all it takes for them to compose.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

if TYPE_CHECKING:
    from webtensor.graph.node import Node
    from webtensor.graph.primitive import Primitive


class Interpreter:
    """One running transform."""

    #: The nodes that it follows are placeholders, which outer transforms must not see.
    abstracts = False
    #: It differentiates the nodes that it follows.
    differentiates = False

    def follows(self, node: Node) -> bool:
        """Whether the node depends on this transform's inputs."""
        raise NotImplementedError

    def observe(self, op: Primitive, operands: Sequence[Node], result: Node) -> None:
        raise NotImplementedError

    def companion(self, node: Node) -> Node | None:
        """What it computes alongside a node, such as its tangent."""
        return None

    def read_as_number(self, node: Node) -> None:
        """Is told that an element became a Python number."""

    def created(self, cell: Any) -> None:
        """Is told of each new array's memory."""

    def reading(self, cell: Any, node: Node) -> Node:
        """If it is outermost: what the function sees in memory that holds `node`."""
        return node

    def writing(self, cell: Any, node: Node) -> bool:
        """Whether it takes over a write, so that the memory itself stays as it is."""
        return False

    def each_call(self, compute: Callable[[], Any], examples: Sequence[Node]) -> bool:
        """Whether it takes over host code that gives these nodes their values, to call it later."""
        return False

    def assume(self, owner: object, name: str, value: object, assigned: bool) -> None:
        """Is told of an attribute that the function has read, or `assigned`."""

    def lanes(self) -> tuple[int, Node] | None:
        """If the function stands for calls that each draw random numbers: how many, and which."""
        return None


Stack: TypeAlias = tuple[Interpreter, ...]
_Result = TypeVar("_Result")


class _Thread(threading.local):
    stack: Stack = ()


_thread = _Thread()

#: Has an item for each transform running in any thread. Ordinary code pays only for testing it.
#: It may choose a slower path, but what is recorded must depend only on `stack()`.
running: list[None] = []


def stack() -> Stack:
    return _thread.stack


def only(interpreters: Stack, function: Callable[..., _Result], *arguments: Any) -> _Result:
    """Calls a function with these as this thread's stack.

    A `with` block could be interrupted on its way out, and leave a transform running for ever.
    """
    previous = _thread.stack
    try:
        running.append(None)
        _thread.stack = interpreters
        return function(*arguments)
    finally:
        _thread.stack = previous
        running.pop()


def under(interpreter: Interpreter, function: Callable[..., _Result], *arguments: Any) -> _Result:
    """Calls a function with one more transform running, innermost."""
    return only((*_thread.stack, interpreter), function, *arguments)


def notify(op: Primitive, operands: Sequence[Node], result: Node) -> None:
    interpreters = _thread.stack
    first = len(interpreters) - 1
    while first > 0 and not (
        interpreters[first].abstracts and any(map(interpreters[first].follows, operands))
    ):
        first -= 1
    try:
        for level in range(max(first, 0), len(interpreters)):
            _thread.stack = interpreters[:level]
            interpreters[level].observe(op, operands, result)
    finally:
        _thread.stack = interpreters


def is_differentiated(node: Node) -> bool:
    return any(each.differentiates and each.follows(node) for each in _thread.stack)


def with_companions(node: Node) -> list[Node]:
    """The node, and all that transforms compute alongside it, but for placeholders."""
    nodes = [node]
    for interpreter in reversed(_thread.stack):
        nodes += filter(None, map(interpreter.companion, tuple(nodes)))
    return [each for each in nodes if not each.abstract]
