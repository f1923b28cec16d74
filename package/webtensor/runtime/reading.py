"""Reads a view of a node into a new ndarray."""

import numpy as np

from webtensor.graph.dtypes import HostArray
from webtensor.graph.movement import strided
from webtensor.graph.node import Node
from webtensor.graph.view import View, contiguous
from webtensor.runtime import LOCK, devices
from webtensor.runtime.downloads import fetch, fetch_async
from webtensor.runtime.evaluation import evaluate

#: A node up to this size stays on the host once read, so reading it piece by piece waits once.
_KEPT_BYTES = 1 << 20


def read(node: Node, view: View) -> HostArray:
    with LOCK:
        node, view = _source(node, view)
        if node.host is not None:
            return _copy(node, view)
        return _received(node, view, fetch(node))


async def read_async(node: Node, view: View) -> HostArray:
    with LOCK:
        node, view = _source(node, view)
        if node.host is not None:
            return _copy(node, view)
    return _received(node, view, await fetch_async(node))


def can_read(node: Node) -> bool:
    """False where reading might have to wait for the GPU, and the caller cannot."""
    gpu = devices.gpu_in_use()
    return node.host is not None or node.device == "cpu" or not gpu or gpu.backend.can_block()


def _source(node: Node, view: View) -> tuple[Node, View]:
    """The evaluated node to read. A small part of a large one is first gathered on the device."""
    evaluate([node])
    if node.host is None and not _is_small(node) and 2 * view.size < node.size:
        node, view = strided(node, view), contiguous(view.shape)
        evaluate([node])
    return node, view


def _received(node: Node, view: View, value: HostArray) -> HostArray:
    if _is_small(node):
        node.host = value
    elif view == contiguous(node.shape):
        return value
    return view.of(value).copy()


def _copy(node: Node, view: View) -> HostArray:
    assert node.host is not None
    if view == contiguous(node.shape):
        return node.host.copy()
    node.host = np.asarray(node.host, order="C")
    return view.of(node.host).copy()


def _is_small(node: Node) -> bool:
    return node.size * node.dtype.itemsize <= _KEPT_BYTES
