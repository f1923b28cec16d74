"""For functions that would read an argument on the host, where a transform may be following it."""

from collections.abc import Iterator
from typing import Any

from webtensor.api.array import Array, value_of, wrap
from webtensor.graph import functions, interpreters
from webtensor.graph.elementwise import where
from webtensor.graph.movement import StopGradient
from webtensor.graph.node import Node, apply
from webtensor.graph.view import contiguous


def items_in(data: Any) -> Iterator[Any]:
    """What nested lists hold, or the value itself."""
    if isinstance(data, list | tuple):
        for item in data:
            yield from items_in(item)
    else:
        yield data


def is_followed(*values: Any) -> bool:
    """Whether an array among the values, or in their lists, is traced, mapped or differentiated.

    A traced function may be differentiated later, so this also decides on guards for derivatives.
    """
    return bool(interpreters.running) and any(
        each.follows(node) for node in _nodes_in(values) for each in interpreters.stack()
    )


def is_differentiated(*values: Any) -> bool:
    return bool(interpreters.running) and any(
        map(interpreters.is_differentiated, _nodes_in(values))
    )


def refuse_derivative(name: str, argument: str, value: Any) -> None:
    if is_differentiated(value):
        raise TypeError(
            f"{name} has no derivative with respect to {argument}; pass wt.stop_gradient of it"
        )


def held(node: Node) -> Node:
    """The same value, without a derivative."""
    return apply(StopGradient(contiguous(node.shape)), node)


def detached(value: Any) -> Any:
    """An array or a list of them without derivatives, to be read. `motion` gives those back."""
    if not is_differentiated(value):
        return value
    return wrap(held(value_of(value))) if isinstance(value, Array) else list(map(detached, value))


def motion(x: Array) -> Array:
    """Zeros with the derivative of `x`, to add to a value that the host worked out from it."""
    node = value_of(x)
    return wrap(where(apply(functions.isfinite, node), node - held(node), 0))


def _nodes_in(values: Any) -> Iterator[Node]:
    return (item._cell.node for item in items_in(values) if isinstance(item, Array))
