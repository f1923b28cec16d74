"""Reads a view of a node into a new ndarray."""

from collections.abc import Coroutine, Generator
from types import coroutine
from typing import Any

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
    async def read() -> HostArray:
        source, part = _source(node, view)
        if source.host is not None:
            return _copy(source, part)
        return _received(source, part, await fetch_async(source))

    return await _locked_while_running(read())


@coroutine
def _locked_while_running(task: Coroutine[Any, Any, HostArray]) -> Generator[Any, Any, HostArray]:
    """Awaits the task, and lets go of the lock whenever that waits."""
    resume: Any = task.send
    reply = None
    while True:
        with LOCK:
            try:
                request = resume(reply)
            except StopIteration as end:
                result: HostArray = end.value
                return result
        try:
            resume, reply = task.send, (yield request)
        except BaseException as error:
            resume, reply = task.throw, error


def can_read(node: Node) -> bool:
    """False where reading might have to wait for the GPU, and the caller cannot."""
    if node.abstract:
        return False
    on_host = node.host is not None or (node.device == "cpu" and node.buffer is None)
    return on_host or all(gpu.backend.can_block() for gpu in devices.gpus_in_use())


def _source(node: Node, view: View) -> tuple[Node, View]:
    """The evaluated node to read. A small part of a large one is first gathered on the device."""
    evaluate([node], view.size * node.dtype.itemsize)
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
