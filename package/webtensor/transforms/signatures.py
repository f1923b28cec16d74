"""What `jit` tells calls apart by: the arrays' shapes and dtypes, and all else by its value."""

from types import ModuleType
from typing import Any

import numpy as np

from webtensor.api import trees
from webtensor.api.array import Array

_PLAIN = frozenset({bool, int, str, type(None)})


class Arguments:
    """One call's distinct arrays and branches, and the `key` of all that a trace depends on."""

    __slots__ = ("_numbers", "arrays", "branches", "key")

    def __init__(self, tree: Any) -> None:
        self.arrays: list[Any] = []
        self.branches: list[Any] = []
        self.key: list[object] = []
        self._numbers: dict[int, int] = {}
        self._visit(tree, 0)

    def _visit(self, value: Any, depth: int) -> None:
        kind = type(value)
        if kind in _PLAIN:
            self.key.append((kind, value))
            return
        if id(value) in self._numbers:
            self.key.append(self._numbers[id(value)])
            return
        self._numbers[id(value)] = len(self.key)
        if kind is Array:
            cell, shape = value._cell, value._view.shape
            node = cell.node
            self.arrays.append(value)
            self.key.append((shape, node.dtype, node.device, cell.scalar and not shape))
        elif isinstance(value, np.ndarray) and value.dtype.kind in "biufc":
            self.arrays.append(value)
            self.key.append((value.shape, value.dtype, None, False))
        elif (parts := trees.children(value)) is None:
            del self._numbers[id(value)]
            self.key.append(_by_value(value))
        else:
            trees.check_depth(depth)
            if isinstance(value, tuple):
                del self._numbers[id(value)]  # Nothing can tell a tuple from an equal one.
            else:
                self.branches.append(value)
            self.key.append((kind, *parts))
            for child in parts.values():
                self._visit(child, depth + 1)


def _by_value(value: Any) -> object:
    """Equal only for values that a function cannot tell apart: 1, 1.0 and True all differ."""
    if isinstance(value, float | complex | np.inexact):
        return type(value), repr(value)  # NaN is not equal to itself, and -0.0 is equal to 0.0.
    if isinstance(value, set):
        return set, frozenset(value)
    try:
        hash(value)
    except TypeError:
        raise TypeError(
            f"jit: an argument holds a {type(value).__name__}, which would be fixed by the trace "
            "but is not hashable; pass arrays in lists, tuples, dicts or modules"
        ) from None
    # An object that now holds other arrays is another argument.
    held = () if isinstance(value, ModuleType) else getattr(value, "__dict__", {}).values()
    return type(value), value, *(x._cell for x in held if type(x) is Array)
