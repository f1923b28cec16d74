"""The functions of the driver API, as strict as cuda.h describes them."""

import ctypes
import itertools
import re
import struct
import threading
from collections import Counter
from ctypes import POINTER, c_float, c_int, c_size_t, c_uint, c_uint64
from functools import partial
from math import prod
from time import perf_counter
from typing import NamedTuple

import numpy as np

from tests.native.cuda_driver.machine import LEGACY, PER_THREAD, Event, Memory, Scheduler, Stream
from tests.native.cuda_driver.results import Misuse, Refusal, Result, require
from tests.native.emulator import build

#: The CUDA source and the architecture of each cubin that this process has made.
SOURCES = {}

Address = Handle = c_uint64
OutInt, OutHandle = ctypes.POINTER(c_int), ctypes.POINTER(c_uint64)

_NEED_NO_CONTEXT = ("cuInit", "cuDriver", "cuDevice", "cuCtxPush", "cuPointer")
_CAPABILITY_MAJOR, _CAPABILITY_MINOR = 75, 76
_MEMORY_TYPE, _DEVICE_ORDINAL, _RANGE_START, _RANGE_SIZE = 2, 9, 11, 12
_handles = itertools.count(0x1000, 0x10)


class NodeParameters(ctypes.Structure):
    """CUDA_KERNEL_NODE_PARAMS_v2."""

    _fields_ = (
        ("function", Handle),
        ("dimensions", c_uint * 6),
        ("shared_bytes", c_uint),
        ("arguments", Address),
        ("extra", Address),
        ("kernel", Handle),
        ("context", Handle),
    )


class Module(NamedTuple):
    source: str


class Function(NamedTuple):
    source: str
    #: For each argument, whether it is a pointer.
    pointers: list


class Graph(NamedTuple):
    #: By node: its launch, and the nodes that it depends on.
    nodes: dict


class Executable(NamedTuple):
    graph: int
    launches: dict


class StandIn:
    """`fail` injects errors. `calls` counts by function, and `alive` by kind of object."""

    def __init__(self, order, capability=(9, 0), version=13000, memory=8 << 30, cards=1):
        self.order, self.capability, self.version, self.cards = order, capability, version, cards
        self.memory = Memory(memory)
        self.scheduler = Scheduler()
        self.calls = Counter()
        self.kernels_run = self.compilations = 0
        self.misuses = []
        #: The card that device memory is said to be on.
        self.ordinal = 0
        self._objects = {LEGACY: self.scheduler.legacy}
        self._objects[PER_THREAD] = self._new_stream(blocking=True)
        self._pinned = {}
        self._failures = {}
        self._context = next(_handles)
        self._initialised = self._retained = False
        self._fault = Result.SUCCESS
        self._thread = threading.local()
        self._lock = threading.RLock()

    def fail(self, function, result, after=0):
        """Makes one call of a function fail: the next, or the one after so many more."""
        self._failures[function, self.calls[function] + after + 1] = result

    @property
    def alive(self):
        return Counter(type(each).__name__ for each in self._objects.values())

    @property
    def contexts(self):
        """The calling thread's stack."""
        return vars(self._thread).setdefault("contexts", [])

    def call(self, name, arguments):
        with self._lock:
            self.calls[name] += 1
            try:
                self._admit(name)
                getattr(self, name)(*arguments)
            except Exception as error:
                if type(error) is not Refusal:
                    self.misuses.append(f"{name}: {error!r}")
                return getattr(error, "result", Result.UNKNOWN)
            return Result.SUCCESS

    def _admit(self, name):
        if result := self._failures.pop((name, self.calls[name]), None):
            raise Refusal(result)
        if name not in ("cuInit", "cuDriverGetVersion"):
            require(self._initialised, "before cuInit", Result.NOT_INITIALIZED)
        if not name.startswith(_NEED_NO_CONTEXT):
            require(self.contexts, "no context is current", Result.INVALID_CONTEXT)
            if self._fault and name != "cuCtxPopCurrent":
                raise Refusal(self._fault)

    def _add(self, value):
        handle = next(_handles)
        self._objects[handle] = value
        return handle

    def _get(self, handle, kind):
        found = self._objects.get(handle or (kind is Stream and LEGACY))
        require(type(found) is kind, f"no {kind.__name__} {handle:#x}", Result.INVALID_HANDLE)
        return found

    def _card(self, card):
        require(0 <= card < self.cards, "no such card", Result.INVALID_DEVICE)

    def cuInit(self, flags: c_uint):
        require(flags == 0, "flags")
        if not self.cards:
            raise Refusal(Result.NO_DEVICE)
        self._initialised = True

    def cuDriverGetVersion(self, out: OutInt):
        out[0] = self.version

    def cuDeviceGet(self, out: OutInt, ordinal: c_int):
        self._card(ordinal)
        out[0] = ordinal

    def cuDeviceGetName(self, out: Address, length: c_int, card: c_int):
        self._card(card)
        name = b"NVIDIA Stand-in\0"[:length]
        ctypes.memmove(out, name, len(name))

    def cuDeviceGetAttribute(self, out: OutInt, attribute: c_int, card: c_int):
        self._card(card)
        out[0] = self.capability[(_CAPABILITY_MAJOR, _CAPABILITY_MINOR).index(attribute)]

    def cuDeviceTotalMem(self, out: OutHandle, card: c_int):
        self._card(card)
        out[0] = self.memory.capacity

    def cuDevicePrimaryCtxRetain(self, out: OutHandle, card: c_int):
        self._card(card)
        out[0], self._retained = self._context, True

    def cuCtxPushCurrent(self, context: Handle):
        require(self._retained and context == self._context, "context", Result.INVALID_CONTEXT)
        self.contexts.append(context)

    def cuCtxPopCurrent(self, out: OutHandle):
        out[0] = self.contexts.pop()

    def cuCtxSynchronize(self):
        self._finish(*(stream.last for stream in self.scheduler.streams))

    # Streams and events.

    def _new_stream(self, blocking):
        self.scheduler.streams.append(Stream(blocking))
        return self.scheduler.streams[-1]

    def submit(self, stream, action=lambda: None, *awaited):
        return self.scheduler.submit(self._get(stream, Stream), action, *awaited)

    def _finish(self, *works):
        """A fault shows only now, and from then on in every call."""
        try:
            self.scheduler.finish(*works)
        except Exception as error:
            self._fault = Result.ILLEGAL_ADDRESS
            raise Misuse(self._fault, repr(error)) from error

    def cuStreamCreate(self, out: OutHandle, flags: c_uint):
        require(flags in (0, 1), "flags")
        out[0] = self._add(self._new_stream(blocking=not flags))

    def cuStreamSynchronize(self, stream: Handle):
        self._finish(self.submit(stream))

    def cuStreamWaitEvent(self, stream: Handle, event: Handle, flags: c_uint):
        require(flags == 0, "flags")
        self.submit(stream, lambda: None, self._get(event, Event).work)

    def cuEventCreate(self, out: OutHandle, flags: c_uint):
        require(flags < 8, "flags")
        out[0] = self._add(Event(keeps_time=not flags & 2))

    def cuEventRecord(self, event: Handle, stream: Handle):
        mark = self._get(event, Event)
        mark.work = self.submit(stream, lambda: setattr(mark, "seconds", perf_counter()))

    def cuEventElapsedTime(self, out: POINTER(c_float), start: Handle, end: Handle):
        first, last = (self._get(each, Event) for each in (start, end))
        require(first.keeps_time and last.keeps_time, "events that keep time")
        require(first.work.action is None and last.work.action is None, "finished events")
        out[0] = 1000 * (last.seconds - first.seconds)

    def cuEventSynchronize(self, event: Handle):
        self._finish(self._get(event, Event).work)

    # Memory.

    def _host(self, address, nbytes):
        """A copy from pageable memory would make the host wait, so it counts as a mistake."""
        for start, block in self._pinned.items():
            if start <= address and address + nbytes <= start + block.size:
                return block[address - start :][:nbytes]
        raise Misuse(Result.INVALID_VALUE, "not within pinned memory")

    def _copy(self, stream, destination, source):
        destination(), source()
        self.submit(stream, lambda: np.copyto(destination(), source()))

    def cuMemAlloc(self, out: OutHandle, nbytes: c_size_t):
        out[0] = self.memory.allocate(nbytes)

    def cuMemFree(self, address: Address):
        self.memory.free(address)

    def cuMemHostAlloc(self, out: OutHandle, nbytes: c_size_t, flags: c_uint):
        require(nbytes > 0 and flags < 8, "size or flags")
        block = np.zeros(nbytes, np.uint8)
        out[0] = block.ctypes.data
        self._pinned[out[0]] = block

    def cuMemcpyHtoDAsync(self, to: Address, source: Address, n: c_size_t, stream: Handle):
        self._copy(stream, partial(self.memory.at, to, n), partial(self._host, source, n))

    def cuMemcpyDtoHAsync(self, to: Address, source: Address, n: c_size_t, stream: Handle):
        self._copy(stream, partial(self._host, to, n), partial(self.memory.at, source, n))

    def cuMemcpyDtoDAsync(self, to: Address, source: Address, n: c_size_t, stream: Handle):
        require(abs(to - source) >= n, "the ranges overlap")
        self._copy(stream, partial(self.memory.at, to, n), partial(self.memory.at, source, n))

    def cuPointerGetAttribute(self, out: Address, attribute: c_int, address: Address):
        if not self.memory.holds(address):
            raise Refusal(Result.INVALID_VALUE)
        start = self.memory.start(address)
        kind, value = {
            _MEMORY_TYPE: (c_uint, 2),
            _DEVICE_ORDINAL: (c_int, self.ordinal),
            _RANGE_START: (Address, start),
            _RANGE_SIZE: (c_size_t, self.memory.blocks[start].size),
        }[attribute]
        kind.from_address(out).value = value

    # Kernels.

    def cuModuleLoadData(self, out: OutHandle, image: Address):
        source, architecture = SOURCES[_image_at(image)]
        major, minor = divmod(int(architecture.removeprefix("sm_")), 10)
        fits = major == self.capability[0] and minor <= self.capability[1]
        require(fits, architecture, Result.NO_BINARY_FOR_GPU)
        out[0] = self._add(Module(source))

    def cuModuleGetFunction(self, out: OutHandle, module: Handle, name: ctypes.c_char_p):
        (source,) = self._get(module, Module)
        found = re.search(rf'extern "C" __global__[^;{{]*?\b{name.decode()}\(([^)]*)\)', source)
        require(found, "no such kernel", Result.NOT_FOUND)
        out[0] = self._add(Function(source, ["*" in each for each in found[1].split(",")]))

    def _launch(self, handle, dimensions, shared_bytes, arguments, extra):
        """The arguments are copied now, and the memory that they point at is used later."""
        source, pointers = self._get(handle, Function)
        grid, block = tuple(dimensions[:3]), tuple(dimensions[3:])
        require(min(dimensions) > 0 and grid[0] < 1 << 31 and max(grid[1:]) < 1 << 16, "the grid")
        require(prod(block) <= 1024 and block[2] <= 64, "the block")
        require(arguments and not extra and not shared_bytes, "arguments, extra or shared memory")
        places = (Address * len(pointers)).from_address(arguments)
        values = [
            ((Address if is_pointer else c_uint).from_address(place).value, is_pointer)
            for place, is_pointer in zip(places, pointers, strict=True)
        ]

        def run():
            require(not any(x % 16 for x, is_pointer in values if is_pointer), "misaligned")
            given = [self.memory.at(x) if is_pointer else x for x, is_pointer in values]
            build(source, "cuda").launch(grid, block, given, order=self.order)
            self.kernels_run += 1

        return run

    def cuLaunchKernel(
        self, function: Handle, gx: c_uint, gy: c_uint, gz: c_uint, x: c_uint, y: c_uint, z: c_uint,
        shared_bytes: c_uint, stream: Handle, arguments: Address, extra: Address,
    ):  # fmt: skip
        launch = self._launch(function, (gx, gy, gz, x, y, z), shared_bytes, arguments, extra)
        self.submit(stream, launch)

    # Graphs.

    def _node(self, address):
        node = NodeParameters.from_address(address)
        require(not node.kernel and not node.context, "fields that were not zeroed")
        dimensions = list(node.dimensions)
        return self._launch(
            node.function, dimensions, node.shared_bytes, node.arguments, node.extra
        )

    def cuGraphCreate(self, out: OutHandle, flags: c_uint):
        require(flags == 0, "flags")
        out[0] = self._add(Graph({}))

    def cuGraphAddKernelNode(
        self, out: OutHandle, graph: Handle, before: OutHandle, count: c_size_t, node: Address
    ):
        (nodes,) = self._get(graph, Graph)
        dependencies = {before[i] for i in range(count)}
        require(len(dependencies) == count and dependencies <= nodes.keys(), "dependencies")
        out[0] = next(_handles)
        nodes[out[0]] = self._node(node), dependencies

    def cuGraphInstantiateWithFlags(self, out: OutHandle, graph: Handle, flags: c_uint64):
        """Nodes that may run in any order run in the reverse of the order they were added in."""
        require(flags == 0, "flags")
        (nodes,) = self._get(graph, Graph)
        depths = {}
        for node, (_, dependencies) in nodes.items():
            depths[node] = 1 + max((depths[each] for each in dependencies), default=0)
        order = sorted(nodes, key=lambda node: (depths[node], -node))
        out[0] = self._add(Executable(graph, {node: nodes[node][0] for node in order}))

    def cuGraphExecKernelNodeSetParams(self, executable: Handle, node: Handle, new: Address):
        graph, launches = self._get(executable, Executable)
        require(node in self._get(graph, Graph).nodes, "not a node of the original graph")
        launches[node] = self._node(new)

    def cuGraphLaunch(self, executable: Handle, stream: Handle):
        for launch in self._get(executable, Executable).launches.values():
            self.submit(stream, launch)

    def cuGraphExecDestroy(self, executable: Handle):
        self._get(executable, Executable)
        del self._objects[executable]

    def cuGraphDestroy(self, graph: Handle):
        self._get(graph, Graph)
        del self._objects[graph]


def _image_at(address):
    """An image comes with no length. Text ends at a zero, and an ELF file with its last table."""
    if ctypes.string_at(address, 4) != b"\x7fELF":
        return ctypes.string_at(address)
    programs, sections, *sizes = struct.unpack("<32x2Q6x4H2x", ctypes.string_at(address, 64))
    return ctypes.string_at(address, max(programs + prod(sizes[:2]), sections + prod(sizes[2:])))
