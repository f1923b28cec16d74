"""Between users' trees and the flat lists of nodes that the interpreters work on."""

from collections.abc import Callable, Iterable, Sequence
from functools import wraps
from typing import Any, TypeVar

import numpy as np

from webtensor.api import trees
from webtensor.api.arguments import as_node, from_data
from webtensor.api.array import Array, value_of, wrap, write
from webtensor.api.trees import Path
from webtensor.graph.elementwise import cast
from webtensor.graph.node import Node

_Function = TypeVar("_Function", bound=Callable[..., Any])

NUMERIC = (Array, np.ndarray, np.generic, int, float, complex)


class Leaves:
    """The differentiable leaves of a tree. An array that is twice in a module counts once.

    It describes them, and holds only the tree.
    """

    def __init__(self, name: str, tree: Any, allow_int: bool = True) -> None:
        self._name, self.tree = name, tree
        #: For each path, which of the nodes is there.
        self.places: dict[Path, int] = {}
        self._paths: list[Path] = []
        leaves = trees.trainable(tree)
        first: dict[int, Path] = {}
        repeats = len(set(map(id, leaves.values()))) < len(leaves)
        for path, leaf in leaves.items():
            check_numeric(name, path, leaf)
            if not allow_int and not is_inexact(leaf):
                continue
            may_be_tied = repeats and trees.is_in_module(tree, path)
            if may_be_tied and (twin := first.setdefault(id(leaf), path)) != path:
                self.places[path] = self.places[twin]
            else:
                self.places[path] = len(self._paths)
                self._paths.append(path)

    def nodes(self) -> list[Node]:
        leaves = trees.trainable(self.tree)
        return [as_node(leaves[path]) for path in self._paths]

    def with_values(self, nodes: Iterable[Node], writeable: bool = True) -> Any:
        """The tree, with new arrays of these nodes."""
        leaves, arrays = trees.trainable(self.tree), []
        for path, node in zip(self._paths, nodes, strict=True):
            arrays.append(wrap(node, is_scalar(leaves[path])))
            arrays[-1]._writeable = writeable
        return trees.replaced(self.tree, self._placed(arrays))

    def with_derivatives(self, derivatives: Iterable[Any]) -> Any:
        """The tree with these at its leaves, nodes as arrays, and None for any other array."""
        values = [wrap(x) if isinstance(x, Node) else x for x in derivatives]
        return trees.replaced(self.tree, self._placed(values), lambda _: None)

    def matching(self, role: str, tree: Any, likes: Sequence[Node]) -> list[Node]:
        """The leaves of a tree of tangents or cotangents for this one, in the dtypes of `likes`."""
        given = trees.trainable(tree)
        trees.matched(f"{self._name}, {role}", self.places, given)
        pairs = zip(self._paths, likes, strict=True)
        return [derivative_like(f"{self._name}: the {role}", p, given[p], x) for p, x in pairs]

    def describe(self, index: int) -> str:
        return at(self._paths[index])

    def _placed(self, values: Sequence[Any]) -> dict[Path, Any]:
        return {path: values[index] for path, index in self.places.items()}


def derivative_like(subject: str, path: Path, leaf: Any, like: Node) -> Node:
    check_numeric(subject, path, leaf)
    if np.iscomplexobj(leaf) and like.dtype.kind != "c":
        raise TypeError(f"{subject}{at(path)} is complex, but its value is {like.dtype}")
    node = value_of(leaf) if isinstance(leaf, Array) else from_data(leaf, like.dtype, like.device)
    if node.shape != like.shape:
        raise ValueError(
            f"{subject}{at(path)} has shape {node.shape}, but its value has shape {like.shape}"
        )
    return cast(node, like.dtype)


def check_numeric(name: str, path: Path, leaf: Any) -> None:
    if not isinstance(leaf, NUMERIC):
        raise TypeError(
            f"{name}: expected arrays in lists, tuples, dicts or modules, but found a "
            f"{type(leaf).__name__}{at(path)}"
        )


def at(path: Path) -> str:
    return f" at {trees.spelled(path)!r}" if path else ""


def is_inexact(leaf: Any) -> bool:
    return leaf.dtype.kind in "fc" if hasattr(leaf, "dtype") else not isinstance(leaf, int)


def is_scalar(leaf: Any) -> bool:
    return leaf._cell.scalar if isinstance(leaf, Array) else not isinstance(leaf, np.ndarray)


def write_back(argument: Any, value: Node) -> None:
    """Hands the caller what a function wrote to its copy of an argument."""
    if isinstance(argument, Array):
        write(argument, value)
    else:
        argument[...] = wrap(value).numpy()


def like(name: str, function: Callable[..., Any]) -> Callable[[_Function], _Function]:
    """`functools.wraps`, without a module's attributes."""
    if not callable(function):
        raise TypeError(f"{name} takes a function, not a {type(function).__name__}")
    decorate: Any = wraps(function, updated=())
    return decorate  # type: ignore[no-any-return]
