"""`vmap`: which axes are mapped, on the way in and on the way out."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from webtensor.api import trees
from webtensor.api.arguments import as_node
from webtensor.api.array import Array, value_of, wrap
from webtensor.api.trees import Path
from webtensor.graph import interpreters
from webtensor.graph.movement import moved_axis
from webtensor.graph.node import Node
from webtensor.transforms.batching import Batch
from webtensor.transforms.leaves import at, check_numeric, like, write_back


def vmap(
    fun: Callable[..., Any], in_axes: Any = 0, out_axes: Any = 0, *, axis_size: int | None = None
) -> Callable[..., Any]:
    """`fun` for each slice along an axis of its arguments, in one batch.

    `in_axes` is an axis, None for a whole argument, or a tuple with a tree of these for each
    argument. `out_axes` is the same for the output. Keyword arguments are mapped along axis 0.
    """

    @like("vmap", fun)
    def mapped(*args: Any, **kwargs: Any) -> Any:
        leaves = trees.named((args, kwargs))
        axes = _axes("in_axes", in_axes, args, (0,)) | dict.fromkeys(trees.named((None, kwargs)), 0)
        stacks = {}
        for path, axis in axes.items():
            if axis is not None:
                check_numeric("vmap", path[1:], leaves[path])
                node = as_node(leaves[path])
                stacks[path] = moved_axis(node, _within(axis, node.ndim, path[1:]), 0)
        batch = Batch(_size(stacks, axis_size))
        items = {path: batch.lift(stack) for path, stack in stacks.items()}

        def call() -> tuple[Any, dict[trees.Path, Node], dict[trees.Path, Node]]:
            arrays = {path: wrap(item) for path, item in items.items()}
            given, named = trees.replaced((args, kwargs), arrays)
            changed = {path[1] for path in arrays if path[0] == 0}
            output = fun(*(given[i] if i in changed else x for i, x in enumerate(args)), **named)
            results = {path: _node(path, leaf) for path, leaf in trees.named(output).items()}
            return output, results, {path: value_of(array) for path, array in arrays.items()}

        output, results, finals = interpreters.under(batch, call)
        for path, final in finals.items():
            if final is not items[path] and final.size:
                write_back(leaves[path], _restacked(batch, final, axes[path], path[1:]))
        placed = _axes("out_axes", out_axes, output, ())
        outputs = {p: wrap(_restacked(batch, node, placed[p], p)) for p, node in results.items()}
        return trees.replaced(output, outputs)

    return mapped


def _axes(name: str, axes: Any, tree: Any, path: Path) -> dict[Path, int | None]:
    """The axis of each leaf. One axis stands for a whole branch."""
    parts, branches = trees.children(axes), trees.children(tree)
    if axes is None or parts is None:
        if axes is not None and not isinstance(axes, int | np.integer):
            raise TypeError(f"vmap: {name} holds integers and None, not {axes!r}")
        return {(*path, *rest): None if axes is None else int(axes) for rest in trees.named(tree)}
    if branches is None or parts.keys() != branches.keys():
        found = "a single array" if branches is None else f"the items {list(branches)}"
        raise ValueError(f"vmap: {name} has {axes!r}, which does not match {found}")
    found_axes: dict[Path, int | None] = {}
    for key, part in parts.items():
        found_axes |= _axes(name, part, branches[key], (*path, key))
    return found_axes


def _within(axis: int, ndim: int, path: Path) -> int:
    if not -ndim <= axis < ndim:
        raise ValueError(f"vmap: the array{at(path)} has {ndim} axes, and so no axis {axis}")
    return axis % ndim


def _size(stacks: dict[Path, Node], axis_size: int | None) -> int:
    sizes = {stack.shape[0]: f"argument {trees.spelled(p[1:])}" for p, stack in stacks.items()}
    if axis_size is not None:
        if operator.index(axis_size) < 0:
            raise ValueError(f"vmap: axis_size must not be negative, but is {axis_size}")
        sizes[axis_size] = "axis_size"
    if not sizes:
        raise ValueError("vmap: no argument is mapped, so give axis_size")
    if len(sizes) > 1:
        listed = ", ".join(f"{size} for {source}" for size, source in sizes.items())
        raise ValueError(f"vmap: the mapped axes have different sizes: {listed}")
    return next(iter(sizes))


def _node(path: Path, leaf: Array) -> Node:
    check_numeric("vmap, output", path, leaf)
    return as_node(leaf)


def _restacked(batch: Batch, node: Node, axis: int | None, path: Path) -> Node:
    if axis is not None:
        return moved_axis(batch.lower(node), 0, _within(axis, node.ndim + 1, path))
    if batch.follows(node):
        raise ValueError(f"vmap: out_axes is None for the output{at(path)}, which is mapped")
    return node
