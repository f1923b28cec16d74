"""CUDA memory that another library can see, and so can change at any time.

A node never changes, so such memory is never a node's for longer than one operation. Each use
takes `current`, whose depth makes whatever is recorded from it run at once. No kernel writes to
the memory: a new value is computed elsewhere, and copied over it.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, NamedTuple, cast

import numpy as np

from webtensor.compiler.gpu_types import nbytes
from webtensor.graph.dtypes import (
    BFLOAT16,
    BOOL,
    DType,
    from_device,
    gpu_type,
    stored_dtype,
    to_host,
)
from webtensor.graph.elementwise import cast as converted
from webtensor.graph.movement import Strided, strided
from webtensor.graph.node import UNBOUNDED, Node, leaf
from webtensor.graph.references import is_sole_owner
from webtensor.graph.view import Shape, View, contiguous
from webtensor.runtime import LOCK, devices, downloads
from webtensor.runtime.evaluation import evaluate
from webtensor.runtime.gpu import Gpu
from webtensor.runtime.pool import GRANULE, Buffer

if TYPE_CHECKING:
    from webtensor.backends.cuda.backend import CudaBackend

DEVICE = "cuda"
BYTE: DType = np.dtype(np.uint8)

#: Deeper than any graph is allowed to grow, yet not a placeholder's depth.
_OVERDUE = UNBOUNDED // 2


class Region(NamedTuple):
    """An array in a card's memory, as libraries describe one to each other."""

    #: That of the first element.
    address: int
    dtype: DType
    shape: Shape
    #: In bytes.
    strides: tuple[int, ...]
    writeable: bool
    #: The memory is valid for as long as this lives.
    owner: object

    @property
    def span(self) -> range:
        """The addresses from its lowest byte to its highest."""
        reaches = [(n - 1) * stride for n, stride in zip(self.shape, self.strides, strict=True)]
        low, high = sum(min(r, 0) for r in reaches), sum(max(r, 0) for r in reaches)
        return range(self.address + low, self.address + high + self.dtype.itemsize)

    def view_from(self, base: int) -> View:
        """As a view of the elements that start at that address."""
        width = self.dtype.itemsize
        steps = [s // width * (n > 1) for n, s in zip(self.shape, self.strides, strict=True)]
        return View(self.shape, tuple(steps), (self.address - base) // width)


class Memory(Node):
    """Says what is shared, and never enters a graph. Once `claims` is 0, nothing else sees it."""

    __slots__ = ("address", "claims", "gpu", "span")

    def __init__(self, gpu: Gpu, buffer: Buffer, shape: Shape, dtype: DType) -> None:
        super().__init__(None, (), shape, dtype, DEVICE)
        self.gpu, self.buffer, self.claims = gpu, buffer, 0
        self.address = backend_of(gpu).address(buffer.number)
        #: The addresses that may be written. Borrowed memory starts before them, to be aligned.
        self.span = range(self.address, self.address + nbytes(self))

    def plain(self) -> Node:
        """A node for the present contents. It is new, so no earlier copy on the host is in it."""
        node = Node(None, (), self.shape, self.dtype, DEVICE)
        node.settle(buffer=self.buffer)
        return node

    def current(self) -> Node:
        """A view of `plain`: it folds into a kernel's loads, and is copied if it is kept."""
        node = self.plain()
        node.depth = _OVERDUE
        return Node(Strided(contiguous(self.shape)), (node,), self.shape, self.dtype, DEVICE)

    def overwrite(self, value: Node) -> None:
        backend, skipped = backend_of(self.gpu), self.span.start - self.address
        with LOCK:
            source = backend.address(_checked_buffer(value, self.gpu).number)
            backend.copy(self.span.start, source + skipped, len(self.span))


class Claim:
    """Another library's hold on memory of ours."""

    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        with LOCK:
            memory.claims += 1

    def __del__(self) -> None:
        self._memory.gpu.pool.chores.append(partial(_release, self._memory))


class _Borrowed(Buffer):
    """Another library's memory, which goes back to it and not to the pool."""

    __slots__ = ("_give_back",)

    def __init__(self, gpu: Gpu, addresses: range, owner: object) -> None:
        self.number = backend_of(gpu).adopt(addresses.start, len(addresses))
        self.size, self.pool, self.checks = len(addresses), gpu.pool, ()
        self._give_back: Callable[[], None] = partial(_give_back, gpu, self.number, owner)

    def __del__(self) -> None:
        self.pool.chores.append(self._give_back)


def backend_of(gpu: Gpu) -> CudaBackend:
    return cast("CudaBackend", gpu.backend)


def is_on_card(node: Node) -> bool:
    """Whether its value belongs in one buffer of the CUDA card."""
    if node.device != DEVICE or gpu_type(node.dtype) is None:
        return False
    return nbytes(node) <= devices.open_gpu(DEVICE).target.max_bytes


def exposed(owner: object, attribute: str) -> Memory:
    """Memory with the value of an owner's node: a copy, if anything else needs that value."""
    gpu = devices.open_gpu(DEVICE)
    with LOCK:
        _checked_buffer(getattr(owner, attribute), gpu)
        is_private = is_sole_owner(owner, attribute)
        node: Node = getattr(owner, attribute)
        if is_private and is_sole_owner(node, "buffer"):
            return Memory(gpu, node.buffer, node.shape, node.dtype)
        memory = Memory(gpu, gpu.pool.take((nbytes(node),))[0], node.shape, node.dtype)
        memory.overwrite(node)
        return memory


def obstacle(region: Region) -> str | None:
    """Why kernels cannot use another library's memory where it is, if they cannot."""
    gpu = devices.open_gpu(DEVICE)
    if region.dtype == BOOL:
        return "webtensor keeps a bool in four bytes"
    if reason := _obstacle_to_kernels(region, gpu):
        return reason
    if region.address % region.dtype.itemsize:
        return "the address is not a multiple of the element's size"
    allocation, touched = backend_of(gpu).allocation_at(region.address), _granules(region.span)
    if not (allocation and touched[0] in allocation and touched[-1] in allocation):
        return f"kernels read whole blocks of {GRANULE} bytes, and the allocation ends within one"
    return None


def borrowed(region: Region) -> tuple[Memory, View]:
    """For a region that has no obstacle."""
    gpu, span, touched = devices.open_gpu(DEVICE), region.span, _granules(region.span)
    view = region.view_from(touched.start)
    flat = ((span.stop - touched.start) // region.dtype.itemsize,)
    shape = region.shape if view == contiguous(region.shape) else flat
    memory = Memory(gpu, _Borrowed(gpu, touched, region.owner), shape, region.dtype)
    memory.claims, memory.span = 1, span
    return memory, view


def copied(region: Region) -> Node:
    """The region's present values, copied on the card if kernels can read that layout."""
    gpu, span = devices.open_gpu(DEVICE), region.span
    dtype = BYTE if region.dtype == BOOL else region.dtype
    if _obstacle_to_kernels(region, gpu):
        with LOCK:
            raw = gpu.read([(_Borrowed(gpu, span, region.owner), len(span))])
        offset, stored = region.address - span.start, stored_dtype(dtype)
        values = np.ndarray(region.shape, stored, raw, offset, region.strides)
        values = from_device(values, dtype) if dtype is BFLOAT16 else values
        return leaf(to_host(values, region.dtype), DEVICE, region.dtype)
    view, flat = region.view_from(span.start), (len(span) // dtype.itemsize,)
    node = Node(None, (), region.shape if view == contiguous(region.shape) else flat, dtype, DEVICE)
    with LOCK:
        node.settle(buffer=gpu.pool.take((len(span),))[0])
        backend_of(gpu).copy(backend_of(gpu).address(node.buffer.number), span.start, len(span))
        gpu.wait()  # From here on, the owner may change or free it on any stream.
    return converted(strided(node, view), region.dtype)


def _obstacle_to_kernels(region: Region, gpu: Gpu) -> str | None:
    if gpu_type(region.dtype) is None:
        return f"the GPU has no {region.dtype}"
    if any(stride % region.dtype.itemsize for stride in region.strides):
        return "the strides are not whole elements"
    if len(_granules(region.span)) > gpu.target.max_bytes:
        return f"it spans more than the {gpu.target.max_bytes:,} bytes of one buffer"
    return None


def _granules(span: range) -> range:
    """All that kernels may read, since they load aligned vectors."""
    return range(span.start - span.start % GRANULE, span.stop + -span.stop % GRANULE)


def _checked_buffer(node: Node, gpu: Gpu) -> Buffer:
    """Raises now for an index that was out of range, as no other library would."""
    evaluate([node])
    downloads.release_to(gpu, [node])
    buffer = gpu.upload(node)
    if buffer.checks:
        download = downloads.Download((), buffer.checks)
        download.values(gpu.read(download.parts))
        buffer.checks = ()
    return buffer


def _release(memory: Memory) -> None:
    """A library lets go of memory while its kernels that use it are still queued."""
    backend_of(memory.gpu).wait_for_all()
    memory.claims -= 1


def _give_back(gpu: Gpu, number: int, owner: object) -> None:
    """`owner` lives until our own kernels are done."""
    backend_of(gpu).disown(number)
