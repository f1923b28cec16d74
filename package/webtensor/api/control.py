"""Running pending work without reading it."""

from collections.abc import Iterator, Mapping
from typing import Any

from webtensor.api.array import Array
from webtensor.graph.node import Node
from webtensor.runtime import LOCK, devices
from webtensor.runtime.evaluation import evaluate, send_home

__all__ = ["eval", "synchronize"]


def eval(*trees: Any) -> None:
    """Submits the work for these arrays, which may be in nested lists, tuples and dicts."""
    nodes = list(dict.fromkeys(_nodes(trees)))
    evaluate(nodes)
    for node in nodes:
        send_home(node)


def synchronize(*trees: Any) -> None:
    """`eval`, then waits until the GPU has finished all that it was given."""
    eval(*trees)
    if gpu := devices.gpu_in_use():
        with LOCK:
            gpu.wait()


def _nodes(tree: Any) -> Iterator[Node]:
    if isinstance(tree, Array):
        yield tree._cell.node
    elif isinstance(tree, list | tuple | Mapping):
        for branch in tree.values() if isinstance(tree, Mapping) else tree:
            yield from _nodes(branch)
