"""A Program's kernels: launched one by one the first time, and after that as a CUDA graph.

A graph holds its kernels' arguments, which are addresses. Parameters reach it through memory, so
they change freely. When a run has other buffers, the nodes that use them are pointed at those.
"""

from collections import deque
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from webtensor.backends.cuda.driver import Driver
from webtensor.backends.protocol import Command
from webtensor.graph.dtypes import HostArray

#: With fewer kernels, a graph saves the host nothing.
_WORTH_A_GRAPH = 3
#: A step whose results are the next step's inputs takes turns between a few sets of buffers.
_GRAPHS_KEPT = 3

#: Where an argument comes from in a run's table: the parameters' address, then each slot's address
#: and length.
_PARAMETERS, _ADDRESS, _LENGTH = 0, 1, 2


class Function(NamedTuple):
    handle: Any
    block: tuple[int, int, int]
    guarded: bool


class Graph(NamedTuple):
    #: The executable's nodes are named by those of the graph that it was made from.
    template: Any
    executable: Any
    nodes: list[Any]
    #: The arguments that the executable has now.
    arguments: HostArray


class Launches:
    """When it is dropped, its graphs are left in `discarded` for the backend to destroy."""

    def __init__(
        self,
        driver: Driver,
        commands: Sequence[Command],
        functions: dict[int, Function],
        discarded: deque[Graph],
    ) -> None:
        self._graphs: list[Graph] = []
        self._discarded = discarded
        self._driver = driver
        self._has_run = False
        sources, offsets, starts = list[int](), list[int](), list[int]()
        for number, slots, offset, _ in commands:
            fields = (_ADDRESS, _LENGTH) if functions[number].guarded else (_ADDRESS,)
            of_buffers = [2 * slot + field for field in fields for slot in slots]
            starts.append(len(sources))
            sources += [_PARAMETERS, *of_buffers]
            offsets += [offset] + [0] * len(of_buffers)
        self._sources, self._starts = np.array(sources, np.intp), np.array(starts, np.intp)
        self._offsets = np.array(offsets, np.uint64)
        # The driver takes a pointer to each argument. A 32-bit length is the start of its 64 bits.
        self._arguments = np.zeros(len(sources), np.uint64)
        self._pointers = self._arguments.ctypes.data + 8 * np.arange(len(sources), dtype=np.uint64)
        first = self._pointers.ctypes.data
        self._kernels = [
            (functions[number].handle, (*grid, *functions[number].block), first + 8 * start)
            for (number, _, _, grid), start in zip(commands, starts, strict=True)
        ]
        self._node_parameters: list[Any] = []

    def __del__(self) -> None:
        # A finaliser can run in any thread, or in a forked child, so it leaves the driver alone.
        self._discarded.extend(self._graphs)

    def bind(self, table: list[int]) -> Graph | None:
        """Sets the arguments of the next launch, and returns the graph to use. Nothing runs yet."""
        np.add(np.array(table, np.uint64)[self._sources], self._offsets, out=self._arguments)
        if not self._has_run or len(self._kernels) < _WORTH_A_GRAPH:
            return None
        if not self._graphs:
            return self._build()
        graph, stale = min(map(self._compare, self._graphs), key=lambda pair: len(pair[1]))
        if 2 * len(stale) > len(self._kernels) and len(self._graphs) < _GRAPHS_KEPT:
            return self._build()
        if stale:
            self._update(graph, stale)
        return graph

    def launch(self, graph: Graph | None, stream: Any) -> None:
        self._has_run = True
        if graph is not None:
            self._driver.cuGraphLaunch(graph.executable, stream)
            return
        launch = self._driver.cuLaunchKernel
        for function, dimensions, arguments in self._kernels:
            launch(function, *dimensions, 0, stream, arguments, 0)

    def _compare(self, graph: Graph) -> tuple[Graph, list[int]]:
        """With the graph, those of its nodes that have other arguments."""
        differs = np.logical_or.reduceat(graph.arguments != self._arguments, self._starts)
        return graph, differs.nonzero()[0].tolist()

    def _update(self, graph: Graph, stale: list[int]) -> None:
        """Launches that are already queued keep the arguments that they had."""
        graph.arguments[:] = 0  # If this is interrupted, every node counts as stale.
        update = self._driver.cuGraphExecKernelNodeSetParams
        for position in stale:
            update(graph.executable, graph.nodes[position], self._node_parameters[position])
        graph.arguments[:] = self._arguments

    def _build(self) -> Graph:
        """A chain, since a kernel may reuse the memory of any before it."""
        driver = self._driver
        if not self._node_parameters:
            self._node_parameters = [_node_parameters(driver, *each) for each in self._kernels]
        template, nodes = driver.cuGraphCreate(0), list[Any]()
        try:
            for parameters in self._node_parameters:
                before = nodes[-1:]
                nodes.append(driver.cuGraphAddKernelNode(template, before, len(before), parameters))
            executable = driver.cuGraphInstantiate(template, 0)
        except BaseException:
            driver.cuGraphDestroy(template)
            raise
        self._graphs.append(Graph(template, executable, nodes, self._arguments.copy()))
        return self._graphs[-1]


def destroy(driver: Driver, graph: Graph) -> None:
    """A launch that is still queued is not affected."""
    driver.cuGraphExecDestroy(graph.executable)
    driver.cuGraphDestroy(graph.template)


def _node_parameters(
    driver: Driver, function: Any, dimensions: tuple[int, ...], arguments: int
) -> Any:
    node = driver.bindings.CUDA_KERNEL_NODE_PARAMS()
    node.func, node.kernelParams = function, arguments
    node.gridDimX, node.gridDimY, node.gridDimZ = dimensions[:3]
    node.blockDimX, node.blockDimY, node.blockDimZ = dimensions[3:]
    return node
