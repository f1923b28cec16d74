"""The collectives as users call them, on arrays and trees."""

import operator
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, Literal

from webtensor.api import trees
from webtensor.api.arguments import as_node
from webtensor.api.array import Array, wrap
from webtensor.distributed import world
from webtensor.distributed.collectives import (
    Broadcast,
    Collective,
    Extreme,
    Gather,
    Mean,
    Sum,
    meet,
)
from webtensor.graph.movement import concatenate, reshaped, strided
from webtensor.graph.node import Node
from webtensor.graph.view import contiguous
from webtensor.runtime.evaluation import evaluate

_REDUCTIONS: dict[str, Callable[[str], Collective]] = {
    "sum": Sum,
    "mean": Mean,
    "max": partial(Extreme, largest=True),
    "min": partial(Extreme, largest=False),
}


def barrier() -> None:
    """Returns once every rank has called it."""
    meet("barrier")


def all_reduce(x: Any, op: Literal["sum", "mean", "max", "min"] = "sum") -> Any:
    """Combines each array with its counterparts on the other ranks. All get the result."""
    if op not in _REDUCTIONS:
        raise ValueError(f"all_reduce: op must be one of {', '.join(_REDUCTIONS)}, not {op!r}")
    return _each_array(f"all_reduce(op={op!r})", _REDUCTIONS[op], x)


def broadcast(x: Any, root: int = 0) -> Any:
    """The root's arrays. The other ranks pass ones of the same shapes and dtypes."""
    root = operator.index(root)
    if not 0 <= root < world.size():
        raise ValueError(f"broadcast: root is {root}, but the ranks are 0 to {world.size() - 1}")
    return _each_array(f"broadcast(root={root})", partial(Broadcast, root=root), x)


def all_gather(x: Any) -> Any:
    """Each array stacked with its counterparts along a new first axis, in order of rank."""
    return _each_array("all_gather", Gather, x)


def average_gradients(grads: Any, bucket_bytes: int = 1 << 25) -> Any:
    """`all_reduce(grads, "mean")`, with one collective for as many arrays as fit a bucket."""
    if operator.index(bucket_bytes) < 1:
        raise ValueError(f"average_gradients: bucket_bytes must be positive, not {bucket_bytes}")
    contents = _Contents(f"average_gradients(bucket_bytes={bucket_bytes})", grads)
    for path, node in contents.nodes.items():
        if node.dtype.kind not in "fc":
            raise TypeError(
                f"average_gradients: {trees.spelled(path) or 'the array'} is {node.dtype}, "
                "which no gradient is; use all_reduce"
            )
    if world.size() == 1:
        return contents.replaced(contents.nodes)
    buckets = _buckets(contents.nodes, bucket_bytes)
    joined = [concatenate([reshaped(x, (x.size,)) for x in each.values()], 0) for each in buckets]
    _evaluate_together(joined)
    results = {}
    for bucket in buckets:
        mean, start = Mean(contents.call(next(iter(bucket)))).record(joined.pop(0)), 0
        for path, x in bucket.items():
            results[path] = strided(mean, contiguous(x.shape)._replace(offset=start))
            start += x.size
    return contents.replaced(results)


class _Contents:
    """A tree's distinct arrays, each under its first path. One that occurs twice stays tied."""

    def __init__(self, function: str, tree: Any) -> None:
        self._tree, self._function = tree, function
        leaves, seen = trees.named(tree), dict[int, trees.Path]()
        self._firsts = {
            path: seen.setdefault(id(x), path) if isinstance(x, Array) else path
            for path, x in leaves.items()
        }
        self.nodes = {path: as_node(leaves[path]) for path in dict.fromkeys(self._firsts.values())}
        layout = self._firsts, [(x.shape, x.dtype.name) for x in self.nodes.values()]
        self._layout = world.digest(repr(layout)).hex()[:12]
        if not leaves:
            meet(f"{function} with no arrays")

    def call(self, path: trees.Path) -> str:
        """What the ranks must agree on. The layout stands for all paths, shapes and ties."""
        if not path:
            return self._function
        return (
            f"{self._function} at {trees.spelled(path)!r} in a tree of {len(self._firsts)} "
            f"(names, shapes and dtypes hash to {self._layout})"
        )

    def replaced(self, results: dict[trees.Path, Node]) -> Any:
        arrays = {path: wrap(node) for path, node in results.items()}
        return trees.replaced(self._tree, {at: arrays[first] for at, first in self._firsts.items()})


def _each_array(function: str, collective: Callable[[str], Collective], tree: Any) -> Any:
    contents = _Contents(function, tree)
    if world.size() > 1:
        _evaluate_together(contents.nodes.values())
    return contents.replaced(
        {path: collective(contents.call(path)).record(x) for path, x in contents.nodes.items()}
    )


def _evaluate_together(nodes: Iterable[Node]) -> None:
    """As one program, so that the work that they share is done once."""
    evaluate(node for node in nodes if not node.abstract)


def _buckets(nodes: dict[trees.Path, Node], capacity: int) -> list[dict[trees.Path, Node]]:
    """Runs of arrays of one dtype and device. One that is too large has a bucket to itself."""
    buckets: list[dict[trees.Path, Node]] = []
    filling: dict[tuple[str, str], tuple[dict[trees.Path, Node], int]] = {}
    for path, x in nodes.items():
        kind, nbytes = (x.dtype.name, x.device), x.size * x.dtype.itemsize
        bucket, used = filling.get(kind, ({}, 0))
        if not bucket or used + nbytes > capacity:
            bucket, used = {}, 0
            buckets.append(bucket)
        bucket[path] = x
        filling[kind] = bucket, used + nbytes
    return buckets
