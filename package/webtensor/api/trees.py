"""Trees: arrays in nested lists, tuples, dicts, dataclasses and modules. None is empty."""

from collections.abc import Callable, Hashable, Iterator, Mapping
from copy import copy
from typing import Any, TypeAlias

from webtensor.api.array import Array

#: The keys, indices and attribute names that lead to a leaf.
Path: TypeAlias = tuple[Hashable, ...]

_DEEPEST = 100


class Branch:
    """An object whose attributes are its children, such as a module.

    Within one, only arrays are leaves. Any other value is a setting, and is carried along.
    """

    #: The attributes whose arrays are state, and not to be trained.
    _buffers: frozenset[str] = frozenset()
    #: The attributes that are `tracing.Watched`.
    _watched: tuple[str, ...] = ()


class Sealed:
    """Frozen data that is not an array. A module carries it along, but cannot save it."""

    __slots__ = ()


def children(tree: Any) -> dict[Any, Any] | None:
    """A branch's children by key. A leaf has none."""
    if type(tree) is Array:
        return None
    if isinstance(tree, list | tuple):
        return dict(enumerate(tree))
    if isinstance(tree, Mapping):
        return dict(tree)
    if isinstance(tree, Branch) or _is_record(tree):
        return dict(vars(tree))
    return {} if tree is None else None


def rebuilt(tree: Any, parts: dict[Any, Any]) -> Any:
    """A branch like this one, with other children."""
    if tree is None:
        return None
    if isinstance(tree, tuple):
        return getattr(type(tree), "_make", type(tree))(parts.values())
    if isinstance(tree, Mapping) and not isinstance(tree, dict):
        return parts
    for name in tree._watched if isinstance(tree, Branch) else ():
        getattr(tree, name)  # What a trace learns from the copy, it assumes of the original.
    twin = copy(tree)
    refill(twin, parts)
    return twin


def refill(tree: Any, parts: dict[Any, Any]) -> None:
    """Replaces the children of a mutable branch."""
    if isinstance(tree, list):
        tree[:] = parts.values()
    else:
        contents = tree if isinstance(tree, dict) else vars(tree)
        contents.clear()
        contents.update(parts)


def named(tree: Any) -> dict[Path, Any]:
    """Every leaf by its path, in order."""
    return dict(_leaves(tree, (), False, state=True))


def trainable(tree: Any) -> dict[Path, Any]:
    """`named`, without the buffers and the integer arrays of modules."""
    return dict(_leaves(tree, (), False, state=False))


def replaced(
    tree: Any, leaves: Mapping[Path, Any], others: Callable[[Any], Any] = lambda x: x
) -> Any:
    """A copy of the tree with these leaves, and with `others` of each remaining one."""
    return _replaced(tree, (), False, leaves, others)


def matched(name: str, expected: Mapping[Path, Any], given: Mapping[Path, Any]) -> list[Any]:
    """The `given` leaves in the order of the `expected` ones, whose paths they must have."""
    if missing := [path for path in expected if path not in given]:
        raise ValueError(f"{name}: the trees do not match: {_described(missing[0])} is missing")
    if extra := [path for path in given if path not in expected]:
        raise ValueError(f"{name}: the trees do not match: {_described(extra[0])} is not expected")
    return [given[path] for path in expected]


def is_in_module(tree: Any, path: Path) -> bool:
    for key in path:
        if isinstance(tree, Branch):
            return True
        tree = vars(tree)[key] if _is_record(tree) else tree[key]
    return False


def spelled(path: Path) -> str:
    """As in "layers.0.weight"."""
    return ".".join(map(str, path))


def check_nothing_sealed(tree: Any, path: Path = ()) -> None:
    """Saving a tree's arrays must not leave any of its data behind."""
    if isinstance(tree, Sealed):
        raise TypeError(
            f"{spelled(path)!r} is a {type(tree).__name__}, which cannot be saved. Replace it with "
            "its .unpack(), or save only dict(model.named_parameters())."
        )
    check_depth(len(path))
    for key, child in (children(tree) or {}).items():
        check_nothing_sealed(child, (*path, key))


def check_depth(depth: int) -> None:
    if depth > _DEEPEST:
        raise ValueError(f"a tree is over {_DEEPEST} levels deep; does it contain itself?")


def _is_record(tree: Any) -> bool:
    return hasattr(type(tree), "__dataclass_fields__") and hasattr(tree, "__dict__")


def _described(path: Path) -> str:
    return f"an array at {spelled(path)!r}" if path else "a single array"


# These two are not closures: a recursive one is a reference cycle, and would keep arrays alive.
def _leaves(branch: Any, path: Path, in_module: bool, state: bool) -> Iterator[tuple[Path, Any]]:
    parts = children(branch)
    if parts is None:
        if not in_module or (isinstance(branch, Array) and (state or branch.dtype.kind in "fc")):
            yield path, branch
        return
    check_depth(len(path))
    is_module = isinstance(branch, Branch)
    for key, child in parts.items():
        if state or not (is_module and key in branch._buffers):
            yield from _leaves(child, (*path, key), in_module or is_module, state)


def _replaced(
    branch: Any,
    path: Path,
    in_module: bool,
    leaves: Mapping[Path, Any],
    others: Callable[[Any], Any],
) -> Any:
    parts = children(branch)
    if parts is None:
        if in_module and not isinstance(branch, Array):
            return branch
        return leaves[path] if path in leaves else others(branch)
    inside = in_module or isinstance(branch, Branch)
    for key, child in parts.items():
        parts[key] = _replaced(child, (*path, key), inside, leaves, others)
    return rebuilt(branch, parts)
