"""Functions over trees: arrays in nested lists, tuples, dicts and modules."""

from collections.abc import Callable
from typing import Any

from webtensor.api import trees

__all__ = ["leaves", "map"]


def leaves(tree: Any) -> list[Any]:
    """The leaves, in order. None is not one, and a module's are its parameters."""
    return list(trees.trainable(tree).values())


def map(f: Callable[..., Any], tree: Any, *rest: Any) -> Any:
    """A tree of `f(leaf, *others)`, with the leaves at the same place in each other tree.

    A module keeps its buffers, and tied parameters stay tied.
    """
    first = trees.trainable(tree)
    others = [trees.matched("tree.map", first, trees.trainable(other)) for other in rest]
    results: dict[trees.Path, Any] = {}
    seen: dict[tuple[int, ...], trees.Path] = {}
    for path, *arguments in zip(first, first.values(), *others, strict=True):
        twin = seen.setdefault(tuple(id(each) for each in arguments), path)
        is_tied = twin != path and trees.is_in_module(tree, path)
        results[path] = results[twin] if is_tied else f(*arguments)
    return trees.replaced(tree, results)
