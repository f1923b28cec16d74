"""The arrays that a model or an optimiser owns: their names and ties, and loading them in place."""

from collections.abc import Mapping
from typing import Any, NamedTuple, TypeVar

import numpy as np

from webtensor.api import control, trees
from webtensor.api.array import Array, writeable_node
from webtensor.api.comparing import array_equal
from webtensor.api.creation import asarray
from webtensor.graph.dtypes import host_dtype

_Key = TypeVar("_Key")


class Unmatched(NamedTuple):
    """The names that `load_state_dict` did not find, and those that it had no place for."""

    missing_keys: list[str]
    unexpected_keys: list[str]


def by_name(leaves: Mapping[trees.Path, Any]) -> dict[str, Any]:
    """The leaves under dotted names."""
    found = {}
    for path, leaf in leaves.items():
        if (name := trees.spelled(path)) in found:
            raise ValueError(f"two arrays are both named {name!r}; rename one of them")
        found[name] = leaf
    return found


def writable(owner: str, found: Mapping[trees.Path, Any]) -> dict[str, Array]:
    """`by_name`, of leaves that can all be written to."""
    leaves = by_name(found)
    for name, leaf in leaves.items():
        if not isinstance(leaf, Array):
            raise TypeError(
                f"{owner} writes in place, so it needs webtensor arrays, "
                f"but found a {type(leaf).__name__}" + (f" at {name!r}" if name else "")
            )
        writeable_node(leaf)
    return leaves


def ties(arrays: Mapping[_Key, Array]) -> list[list[_Key]]:
    """For each distinct array, all of its keys."""
    groups: dict[int, list[_Key]] = {}
    for key, array in arrays.items():
        groups.setdefault(id(array), []).append(key)
    return list(groups.values())


def distinct(arrays: Mapping[_Key, Array]) -> dict[_Key, Array]:
    """Each array once, under its first key."""
    return {keys[0]: arrays[keys[0]] for keys in ties(arrays)}


def copies(arrays: Mapping[str, Array]) -> dict[str, Array]:
    """The present values, which later writes leave alone."""
    return {name: array.copy() for name, array in distinct(arrays).items()}


def check_state(state: Any) -> None:
    if not isinstance(state, Mapping):
        raise TypeError(
            "load_state_dict takes a dict of arrays, as from state_dict() or wt.load(), "
            f"not a {type(state).__name__}"
        )


def checked(
    arrays: Mapping[str, Array], state: Mapping[str, Any], strict: bool = True
) -> tuple[dict[str, Array], Unmatched]:
    """New values that fit the arrays. A tied array may be given under any of its names."""
    check_state(state)
    given = {names[0]: [name for name in names if name in state] for names in ties(arrays)}
    unmatched = Unmatched(
        [name for name, found in given.items() if not found],
        [name for name in state if name not in arrays],
    )
    if strict and any(unmatched):
        kinds = zip(("missing", "unexpected"), unmatched, strict=True)
        problems = [f"{kind} {_listed(names)}" for kind, names in kinds if names]
        raise ValueError(f"load_state_dict: {'; '.join(problems)}")
    values: dict[str, Array] = {}
    for name, found in given.items():
        for alias in found:
            value = _fitted(alias, state[alias], arrays[name])
            if name in values and not array_equal(value, values[name], equal_nan=True):
                raise ValueError(
                    f"load_state_dict: {found[0]!r} and {alias!r} are tied, but their values differ"
                )
            values[name] = value
    control.eval(values)
    return values, unmatched


def load(arrays: Mapping[str, Array], state: Mapping[str, Any], strict: bool = True) -> Unmatched:
    """Writes all of the values in place, or none of them."""
    values, unmatched = checked(arrays, state, strict)
    for name, value in values.items():
        arrays[name][...] = value
    return unmatched


def _fitted(name: str, value: Any, array: Array) -> Array:
    writeable_node(array)
    value = value if isinstance(value, Array) else np.asarray(value)
    if value.shape != array.shape:
        raise ValueError(
            f"load_state_dict: {name!r} has shape {value.shape}, but must have {array.shape}"
        )
    if not np.can_cast(host_dtype(value.dtype), host_dtype(array.dtype), "same_kind"):
        raise TypeError(f"load_state_dict: {name!r} is {value.dtype}, but must be {array.dtype}")
    if isinstance(value, Array) and value.dtype == np.float64 != array.dtype:
        value = value.to_device("cpu")  # A GPU could convert it only by a fallback.
    return asarray(value, array.dtype, device=array.device, copy=True)


def _listed(names: list[str]) -> str:
    more = f" and {len(names) - 8} more" if len(names) > 8 else ""
    return ", ".join(map(repr, names[:8])) + more
