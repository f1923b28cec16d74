"""One open GPU: its compiled kernels, its cached Programs and its memory."""

from collections.abc import Sequence
from functools import lru_cache
from time import perf_counter
from typing import NamedTuple

from webtensor.backends.protocol import Backend
from webtensor.compiler import compile_program
from webtensor.compiler.program import Kernel, Program, Target
from webtensor.compiler.source import source_of
from webtensor.graph.dtypes import HostArray, to_device, widened
from webtensor.graph.node import Node
from webtensor.graph.signature import Graph, Signature, describe
from webtensor.runtime import profiling
from webtensor.runtime.pool import Buffer, Check, Pool

_PROGRAMS_KEPT = 256
#: Kernels compute offsets in 32 bits.
_MAX_BYTES = 1 << 31
# A driver holds memory for all that is queued, so the host waits when it is this far ahead.
_MAX_QUEUED_PROGRAMS = 256
_MAX_QUEUED_BYTES = 512 << 20


class Pipeline(NamedTuple):
    number: int
    source: str


class Gpu:
    def __init__(self, backend: Backend) -> None:
        adapter = backend.adapter
        self.backend = backend
        self.target = Target(
            adapter.software, adapter.max_buffers, min(adapter.max_bytes, _MAX_BYTES)
        )
        self.pool = Pool(backend)
        self.pipelines: dict[Kernel, Pipeline] = {}
        self._plan = lru_cache(_PROGRAMS_KEPT)(self._make_plan)
        self._queued_programs = self._queued_bytes = 0

    def evaluate(self, roots: list[Node]) -> None:
        """Submits the work for these pending nodes. Raises TooLargeError before doing any."""
        if self._is_far_ahead() and self.backend.can_block():
            self.wait()
        graph = describe(roots)
        program, pipelines = self._plan(graph.signature, self.target)
        buffers = [self.upload(graph.nodes[step]) for step in program.inputs]
        buffers += self.pool.take(program.allocations)
        numbers = [buffer.number for buffer in buffers]
        commands = [
            (pipeline.number, tuple([numbers[slot] for slot in slots]), offset, grid)
            for pipeline, (_, slots, offset, grid, _, _) in zip(
                pipelines, program.dispatches, strict=True
            )
        ]
        self.backend.run(commands, _parameters(program, graph))
        _settle(program, graph.nodes, buffers)
        self._queued_programs += 1
        for recording in profiling.active:
            recording.dispatches += (
                profiling.Dispatch(each.kernel.name, each.ops, each.shape, pipeline.source)
                for pipeline, each in zip(pipelines, program.dispatches, strict=True)
            )

    def upload(self, node: Node) -> Buffer:
        """An evaluated node's buffer. The host keeps its copy."""
        if node.buffer is None:
            assert node.host is not None
            data = to_device(node.host, node.dtype)
            (buffer,) = self.pool.take((data.nbytes,))
            self.backend.write(buffer.number, data)
            node.buffer = buffer
            self._queued_bytes += data.nbytes
            for recording in profiling.active:
                recording.transfers.append(profiling.Transfer("upload", data.nbytes))
        stored: Buffer = node.buffer
        return stored

    def read(self, parts: Sequence[tuple[Buffer, int]]) -> HostArray:
        """The first bytes of each buffer, end to end."""
        data = self.backend.read([(buffer.number, nbytes) for buffer, nbytes in parts])
        self._queued_programs = self._queued_bytes = 0
        return _downloaded(data)

    async def read_async(self, parts: Sequence[tuple[Buffer, int]]) -> HostArray:
        numbered = [(buffer.number, nbytes) for buffer, nbytes in parts]
        return _downloaded(await self.backend.read_async(numbered))

    def wait(self) -> None:
        self.backend.wait()
        self._queued_programs = self._queued_bytes = 0

    def _is_far_ahead(self) -> bool:
        return (
            self._queued_programs >= _MAX_QUEUED_PROGRAMS or self._queued_bytes > _MAX_QUEUED_BYTES
        )

    def _make_plan(self, signature: Signature, target: Target) -> tuple[Program, list[Pipeline]]:
        program = compile_program(signature, target)
        return program, [self._pipeline(dispatch.kernel) for dispatch in program.dispatches]

    def _pipeline(self, kernel: Kernel) -> Pipeline:
        if kernel not in self.pipelines:
            start = perf_counter()
            source = source_of(kernel)
            self.pipelines[kernel] = Pipeline(self.backend.compile(source, kernel.writable), source)
            for recording in profiling.active:
                seconds = perf_counter() - start
                recording.compiles.append(profiling.Compile(kernel.name, seconds, source))
        return self.pipelines[kernel]


def _parameters(program: Program, graph: Graph) -> HostArray:
    words = program.parameters.copy()
    for position, shift in program.shifts:
        words[position] = (words.item(position) + graph.shifts[shift]) & 0xFFFFFFFF
    raw = words.data.cast("B")
    for start, step in program.scalars:
        scalar = graph.nodes[step].host
        assert scalar is not None
        value = scalar.astype(widened(scalar.dtype), copy=False).tobytes()
        raw[start : start + len(value)] = value
    return words


def _settle(program: Program, nodes: list[Node], buffers: list[Buffer]) -> None:
    """Gives each result its buffer, and the unread checks that it depends on."""
    inherited = [buffer.checks for buffer in buffers]
    guards = [Check(requirement, buffers[slot]) for slot, requirement in program.guards]
    for step, slot, inputs, guarded_by in program.outputs:
        if guards or any(inherited):
            checks = [check for source in inputs for check in inherited[source]]
            checks += [guards[guard] for guard in guarded_by]
            buffers[slot].checks = tuple(c for c in dict.fromkeys(checks) if c.flag or c.failed)
        nodes[step].settle(buffer=buffers[slot])
    for step in program.deferred:
        nodes[step].computed_before = True


def _downloaded(data: HostArray) -> HostArray:
    for recording in profiling.active:
        recording.transfers.append(profiling.Transfer("download", data.nbytes))
    return data
