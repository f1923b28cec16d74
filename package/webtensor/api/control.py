"""Running pending work without reading it."""

from typing import Any

from webtensor.api.array import Array
from webtensor.api.trees import named
from webtensor.graph.interpreters import with_companions
from webtensor.runtime import LOCK, devices
from webtensor.runtime.evaluation import evaluate, send_home

__all__ = ["eval", "synchronize"]


def eval(*trees: Any) -> None:
    """Submits the work for these arrays, which may be in lists, tuples, dicts and modules."""
    arrays = (leaf for leaf in named(trees).values() if isinstance(leaf, Array))
    nodes = list({node: None for x in arrays for node in with_companions(x._cell.node)})
    evaluate(nodes)
    for node in nodes:
        send_home(node)


def synchronize(*trees: Any) -> None:
    """`eval`, then waits until the GPU has finished all that it was given."""
    eval(*trees)
    with LOCK:
        for gpu in devices.gpus_in_use():
            gpu.wait()
