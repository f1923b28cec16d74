"""For library code that keeps state on the host, and must stay right when `jit` replays it."""

from collections.abc import Callable, Sequence
from typing import Any, Generic, TypeVar

from webtensor.graph import interpreters
from webtensor.graph.dtypes import DType, to_host
from webtensor.graph.node import Node, leaf, placeholder

_Value = TypeVar("_Value")


def each_call(compute: Callable[[], Sequence[Any] | None], *dtypes: DType) -> list[Node]:
    """Rank-0 nodes of the numbers that `compute` returns, one for each dtype.

    While `jit` traces, it is not called. Every replay calls it instead, in the original order.
    """
    for interpreter in interpreters.stack():
        nodes = [placeholder((), dtype, "auto") for dtype in dtypes]
        if interpreter.each_call(compute, nodes):
            return nodes
    numbers = zip(compute() or (), dtypes, strict=True)
    return [leaf(to_host(number, dtype), "auto", dtype) for number, dtype in numbers]


class Watched(Generic[_Value]):
    """An attribute that decides what is recorded. When it changes, `jit` traces again."""

    def __init__(self, default: _Value) -> None:
        self._default = default

    def __set_name__(self, owner: Any, name: str) -> None:
        self._name = name
        owner._watched = (*getattr(owner, "_watched", ()), name)

    def __get__(self, instance: object, owner: type | None = None) -> _Value:
        if instance is None:
            return self._default
        value: _Value = vars(instance).get(self._name, self._default)
        for interpreter in interpreters.stack():
            interpreter.assume(instance, self._name, value, assigned=False)
        return value

    def __set__(self, instance: object, value: _Value) -> None:
        vars(instance)[self._name] = value
        for interpreter in interpreters.stack():
            interpreter.assume(instance, self._name, value, assigned=True)
