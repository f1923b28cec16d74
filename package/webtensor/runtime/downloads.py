"""Brings evaluated nodes from the GPU, together with the checks that they depend on."""

from collections.abc import Collection, Iterable

import numpy as np

from webtensor.compiler.gpu_types import nbytes
from webtensor.errors import DeviceError
from webtensor.graph.dtypes import HostArray, from_device, host_dtype, stored_dtype
from webtensor.graph.node import Node
from webtensor.runtime import devices
from webtensor.runtime.gpu import Gpu
from webtensor.runtime.pool import Buffer, Check, Pool
from webtensor.runtime.shards import Shards

_FLAG_BYTES = 4
_MAX_UNREAD_CHECKS = 64


class Download:
    """One read for several nodes: `parts` is what to ask for, and `values` unpacks the answer."""

    def __init__(self, nodes: Collection[Node], checks: Collection[Check] = ()) -> None:
        self._nodes = nodes
        self._checks = dict.fromkeys([*checks, *(c for node in nodes for c in node.buffer.checks)])
        self._flags = {check: check.flag for check in self._checks if check.flag}
        self.parts: list[tuple[Buffer, int]] = [(node.buffer, _padded(node)) for node in nodes]
        self.parts += [(flag, _FLAG_BYTES) for flag in self._flags.values()]

    def record_checks(self, data: HostArray) -> None:
        verdicts = data[data.size - _FLAG_BYTES * len(self._flags) :: _FLAG_BYTES]
        for check, holds in zip(self._flags, verdicts, strict=True):
            check.flag, check.failed = None, not holds

    def values(self, data: HostArray) -> list[HostArray]:
        self.record_checks(data)
        for check in self._checks:
            if check.failed:
                check.failed = not check.requirement.once
                raise check.requirement.error(check.requirement.message)
        values, start = [], 0
        for node in self._nodes:
            stored = data[start : start + nbytes(node)].view(stored_dtype(node.dtype))
            value = from_device(stored.reshape(node.shape), node.dtype)
            # One value must not keep the memory of the others alive.
            values.append(value.copy() if len(self._nodes) > 1 else value)
            start += _padded(node)
        return values


def fetch(node: Node) -> HostArray:
    """A new ndarray of a node that is on the GPU. Shards come one at a time, to bound staging."""
    if isinstance(node.buffer, Shards):
        value, places = _places(node)
        for shard, place in places:
            place[...] = fetch(shard)
        return value
    download = Download([node])
    return download.values(_holder(node).read(download.parts))[0]


async def fetch_async(node: Node) -> HostArray:
    if isinstance(node.buffer, Shards):
        value, places = _places(node)
        for shard, place in places:
            place[...] = await fetch_async(shard)
        return value
    download = Download([node])
    return download.values(await _holder(node).read_async(download.parts))[0]


def to_host(nodes: Collection[Node]) -> None:
    """Gives nodes that are only on the GPU a copy on the host, in as few reads as fit."""
    waiting = []
    for node in nodes:
        if isinstance(node.buffer, Shards):
            node.host = fetch(node)
        else:
            waiting.append(node)
    while waiting:
        gpu, batch = _holder(waiting[-1]), [waiting.pop()]
        room = gpu.target.max_bytes - _padded(batch[0])
        while (
            waiting and _holder(waiting[-1]) is gpu and (room := room - _padded(waiting[-1])) >= 0
        ):
            batch.append(waiting.pop())
        download = Download(batch)
        for node, value in zip(batch, download.values(gpu.read(download.parts)), strict=True):
            node.host = value


def release_to(gpu: Gpu, nodes: Iterable[Node]) -> None:
    """Brings back those of these nodes that are on another GPU, so that this one can load them."""
    strangers = {node for node in nodes if node.buffer and node.buffer.pool is not gpu.pool}
    to_host([node for node in strangers if node.host is None])
    for node in strangers:
        node.buffer = None


def limit_checks(gpu: Gpu, nodes: list[Node]) -> None:
    """Reads verdicts that have piled up, as they do in a loop that never reads a result."""
    for node in nodes:
        if len(node.buffer.checks) > _MAX_UNREAD_CHECKS and gpu.backend.can_block():
            download = Download((), node.buffer.checks)
            if download.parts:
                download.record_checks(gpu.read(download.parts))
            failed = {check.requirement.once: check for check in node.buffer.checks if check.failed}
            node.buffer.checks = tuple(failed.values())


def _holder(node: Node) -> Gpu:
    pool: Pool = node.buffer.pool
    if pool.backend.lost:
        raise DeviceError(
            f"This needs an array that was only on a GPU that has been lost. {pool.backend.lost} "
            "Compute or load that array again; new work runs on a new device."
        )
    return devices.open_gpu(pool.device)


def _places(node: Node) -> tuple[HostArray, list[tuple[Node, HostArray]]]:
    """An empty ndarray for a sharded node, and the part of it that each shard fills."""
    value = np.empty(node.shape, host_dtype(node.dtype))
    parts = np.split(value.reshape(-1), node.buffer.starts[1:-1])
    pairs = zip(node.buffer.nodes, parts, strict=True)
    return value, [(shard, part.reshape(shard.shape)) for shard, part in pairs]


def _padded(node: Node) -> int:
    """Copies are made in whole words."""
    return -(-nbytes(node) // 4) * 4
