"""Finds each parameter's gradient in a tree, and counts a tied one once."""

from collections.abc import Iterator, ValuesView
from typing import Any, NamedTuple

from webtensor.api import states, trees
from webtensor.api.array import Array
from webtensor.api.operands import as_arrays, working
from webtensor.graph.node import common_device
from webtensor.transforms.leaves import Leaves


class Parameter(NamedTuple):
    name: str
    array: Array
    #: The names of the gradients that add up to its own.
    terms: list[str]


class Parameters:
    """The distinct arrays of a tree that an optimiser updates."""

    def __init__(self, owner: str, tree: Any) -> None:
        tree = list(tree) if isinstance(tree, Iterator | ValuesView) else tree
        if isinstance(tree, list) and all(map(_is_named, tree)) and len(dict(tree)) == len(tree):
            tree = dict(tree)  # As from `named_parameters()`.
        self._owner = owner
        self._places = arrays = states.writable(owner, trees.trainable(tree))
        if not arrays:
            raise ValueError(f"{owner}: there are no parameters to optimise")
        for name, array in arrays.items():
            if array.dtype.kind != "f":
                raise TypeError(f"{owner}: {_called(name)} is {array.dtype}, not a real float")
        counted = separate(owner, tree)
        self.distinct = [
            Parameter(names[0], arrays[names[0]], [name for name in names if name in counted])
            for names in states.ties(arrays)
        ]
        self._needed = list(counted)
        self._is_list, self._has_module = _is_plain_list(tree), _has_module(tree)

    def gradients(self, grads: Any) -> list[Array]:
        """The whole gradient of each parameter, in the dtype that its update is computed in."""
        given = self._by_place(grads)
        totals = []
        for _, array, terms in self.distinct:
            first, *others = (self._checked(name, given[name], array) for name in terms)
            totals.append(sum(others, first))
        return totals

    def _by_place(self, grads: Any) -> dict[str, Any]:
        needed, found = self._needed, separate(f"{self._owner}.step", grads)
        # A list, as from `parameters()`, has no names, so its order is what matches a module's.
        if (self._is_list and _has_module(grads)) or (_is_plain_list(grads) and self._has_module):
            if len(found) != len(needed):
                raise ValueError(
                    f"{self._owner}.step: got {len(found)} gradients for {len(needed)} parameters: "
                    + (
                        f"{needed[len(found)]!r} is the first with none"
                        if len(found) < len(needed)
                        else f"{list(found)[len(needed)]!r} is the first too many"
                    )
                )
            return dict(zip(needed, found.values(), strict=True))
        leaves = states.by_name(trees.trainable(grads))
        if missing := [name for name in needed if name not in leaves]:
            raise ValueError(f"{self._owner}.step: {_called(missing[0])} has no gradient")
        if extra := [name for name in found if name not in self._places]:
            raise ValueError(f"{self._owner}.step: the gradient {extra[0]!r} has no parameter")
        return leaves

    def _checked(self, name: str, given: Any, array: Array) -> Array:
        gradient = as_arrays(given, array)[0]
        about = f"{self._owner}.step: {_called(name)}"
        if gradient.shape != array.shape:
            raise ValueError(
                f"{about} has shape {array.shape}, but its gradient has {gradient.shape}"
            )
        if gradient.dtype.kind == "c":
            raise TypeError(f"{about} is real, but its gradient is {gradient.dtype}")
        common_device(array.device, gradient.device)
        return gradient.astype(working(array.dtype), copy=False)


def separate(owner: str, tree: Any) -> dict[str, Any]:
    """The leaves by name, without the repeats of an array that is tied within modules.

    `grad` puts the whole gradient in each of those places, and only a share in any others.
    """
    leaves, first = trees.trainable(tree), dict[int, trees.Path]()
    for path, index in Leaves(owner, tree).places.items():
        first.setdefault(index, path)
    return states.by_name({path: leaves[path] for path in first.values()})


def _has_module(tree: Any) -> bool:
    return any(trees.is_in_module(tree, path) for path in trees.trainable(tree))


def _is_plain_list(tree: Any) -> bool:
    return isinstance(tree, list | tuple) and all(trees.children(x) is None for x in tree)


def _is_named(item: Any) -> bool:
    return isinstance(item, tuple) and len(item) == 2 and isinstance(item[0], str)


def _called(name: str) -> str:
    return f"the parameter {name!r}" if name else "the parameter"
