"""Names the arrays that are to be saved, and brings each to the host when its turn comes."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from webtensor.api import trees
from webtensor.api.array import Array, value_of, wrap
from webtensor.graph import interpreters
from webtensor.graph.dtypes import DEFAULTS, INT64, DType, HostArray, as_dtype
from webtensor.graph.view import Shape
from webtensor.runtime.twins import moved

#: The kinds of dtype that npy holds without pickle, and that stay NumPy's: text and times.
NOT_NUMBERS = "USMm"


class Item(NamedTuple):
    """An array to save. Its dtype has native byte order."""

    data: Array | HostArray
    shape: Shape
    dtype: DType

    def values(self) -> HostArray:
        if not isinstance(self.data, Array):
            return self.data
        if interpreters.stack():  # A transform may have to refuse the read.
            return self.data.numpy()
        # A small array keeps its host copy once it is read. That of a twin goes with the twin.
        return wrap(moved(value_of(self.data), self.data.device)).numpy()


def as_item(value: Any, label: str) -> Item:
    """Python's floats stay float64, as NumPy saves them, since a file must not round its data."""
    if isinstance(value, Array):
        return Item(value, value.shape, value.dtype)
    if isinstance(value, np.ma.MaskedArray):
        raise TypeError(f"{label} would lose its mask; save its .data and its .mask")
    if is_tree(value):
        raise TypeError(
            f"{label} is a {type(value).__name__} with named parts, not one array; "
            "use save() with a name that ends in .safetensors or .npz"
        )
    host = np.asarray(value)
    if host.dtype.kind == "i" and _is_numbers(value):
        host = host.astype(INT64, copy=False)
    if host.dtype.kind in NOT_NUMBERS:
        return Item(host, host.shape, host.dtype.newbyteorder("="))
    if host.dtype.kind not in DEFAULTS and host.dtype.name != "bfloat16":
        raise TypeError(
            f"{label} is a {type(value).__name__} of dtype {host.dtype}. webtensor never pickles, "
            "and saves only arrays of numbers, booleans, text and times."
        )
    return Item(host, host.shape, as_dtype(host.dtype))


def named_items(tree: Any) -> dict[str, Item]:
    """A tree's arrays under dotted names. A list of plain numbers is one array."""
    paths: dict[str, trees.Path] = {}
    items = {}
    for path, value in _leaves(tree, ()):
        if not path:
            raise TypeError(
                "this format holds named arrays; pass a dict such as {'x': x}, or save to .npy"
            )
        name = trees.spelled(path)
        if name in paths:
            raise ValueError(f"{paths[name]} and {path} would both be saved as {name!r}")
        paths[name], items[name] = path, as_item(value, repr(name))
    return items


def is_tree(value: Any, depth: int = 0) -> bool:
    """Whether it has named parts, so that it cannot be taken for one array."""
    if isinstance(value, list | tuple):
        trees.check_depth(depth)
        return any(is_tree(part, depth + 1) for part in value)
    return isinstance(value, Mapping | trees.Branch)


def _leaves(tree: Any, path: trees.Path) -> Iterator[tuple[trees.Path, Any]]:
    if isinstance(tree, trees.Branch):
        trees.check_nothing_sealed(tree, path)
        yield from (((*path, *rest), x) for rest, x in trees.named(tree).items())
    elif _is_numbers(tree) or (parts := trees.children(tree)) is None:
        yield path, tree
    else:
        trees.check_depth(len(path))
        for key, part in parts.items():
            yield from _leaves(part, (*path, key))


def _is_numbers(value: Any, depth: int = 0) -> bool:
    if isinstance(value, list | tuple):
        trees.check_depth(depth)
        return bool(value) and all(_is_numbers(part, depth + 1) for part in value)
    return isinstance(value, int | float | complex | range)
