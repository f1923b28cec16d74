"""One open GPU: its compiled kernels, its cached Programs and its memory."""

from collections.abc import Sequence
from contextlib import nullcontext
from functools import lru_cache
from itertools import chain
from time import perf_counter
from typing import Any, NamedTuple, TypeAlias

from webtensor.backends.protocol import Backend, Command
from webtensor.compiler import compile_program
from webtensor.compiler.program import Kernel, Program, Target
from webtensor.compiler.source import source_of
from webtensor.compiler.variants import USER
from webtensor.graph.dtypes import HostArray, scalar_bytes, to_device
from webtensor.graph.node import Node
from webtensor.graph.signature import Signature, describe
from webtensor.interrupts import deferred
from webtensor.runtime import pacing, profiling
from webtensor.runtime.pacing import Pace
from webtensor.runtime.pool import Buffer, Check, Pool, largest_request

_PROGRAMS_KEPT = 256
#: Kernels compute offsets in 32 bits.
_MAX_BYTES = 1 << 31
_MAX_STREAMED_BYTES = 32 << 20

#: The nodes of a Program's inputs and results, by step.
Nodes: TypeAlias = list[Node] | dict[int, Node]


class Pipeline(NamedTuple):
    number: int
    source: str


class Slice(NamedTuple):
    """Dispatches that are submitted together."""

    span: slice
    commands: list[Command]
    #: The backend's form of them.
    prepared: Any
    work: int


class Plan(NamedTuple):
    program: Program
    pipelines: list[Pipeline]
    slices: list[Slice]
    #: The numbers of the buffers that its last run allocated.
    previous: list[int]


class Gpu:
    def __init__(self, backend: Backend, name: str) -> None:
        adapter = backend.adapter
        self.backend, self.name = backend, name
        max_bytes = largest_request(min(adapter.max_bytes, _MAX_BYTES))
        self.target = Target(adapter.software, adapter.max_buffers, max_bytes, adapter.features)
        self.pool = Pool(backend, name)
        self.pipelines: dict[Kernel, Pipeline] = {}
        self.plan = lru_cache(_PROGRAMS_KEPT)(self._make_plan)
        #: How often the host has read from it, and how much.
        self.reads = self.bytes_read = 0
        self._pace = Pace()

    def evaluate(self, roots: list[Node]) -> None:
        """Submits the work for these pending nodes. Raises TooLargeError before doing any."""
        graph = describe(roots)
        self.run(self.plan(graph.signature, self.target), graph.nodes, graph.shifts)

    def run(self, plan: Plan, nodes: Nodes, shifts: Sequence[int] = ()) -> None:
        """Submits a Program, and settles the nodes of its results.

        An interrupt stops a long one between two slices, if that leaves its inputs as they were.
        """
        program, _, slices, previous = plan
        words = with_scalars(program.parameters, program.scalars, nodes)
        for position, shift in program.shifts:
            words[position] = (words.item(position) + shifts[shift]) & 0xFFFFFFFF
        with deferred() if len(slices) == 1 or program.overwrites_inputs else nullcontext():
            buffers = [nodes[step].buffer or self.upload(nodes[step]) for step in program.inputs]
            buffers += self.pool.take(program.allocations, previous)
            numbers = [buffer.number for buffer in buffers]
            previous[:] = numbers[len(program.inputs) :]
            for each in slices:
                with deferred():
                    self._submit(plan, each, numbers, words)
            with deferred():
                _settle(program, nodes, buffers)

    def upload(self, node: Node) -> Buffer:
        """An evaluated node's buffer. The host keeps its copy."""
        if node.buffer is None:
            assert node.host is not None
            data = to_device(node.host, node.dtype)
            (buffer,) = self.pool.take((data.nbytes,))
            self._write(buffer, data, 0)
            node.buffer = buffer
        stored: Buffer = node.buffer
        return stored

    def stream(self, buffer: Buffer, data: HostArray, offset: int) -> None:
        """Writes one of many pieces. It waits now and then, so that the driver frees its copies."""
        self._write(buffer, data, offset)
        if self._pace.nbytes > _MAX_STREAMED_BYTES and self.backend.can_block():
            self.wait()

    def read(self, parts: Sequence[tuple[Buffer, int]]) -> HostArray:
        """The first bytes of each buffer, end to end."""
        numbered = [(buffer.number, nbytes) for buffer, nbytes in parts]
        total = sum([nbytes for _, nbytes in parts])
        with deferred():
            data = self.pool.with_room(total, lambda: self.backend.read(numbered))
        self._pace.caught_up()
        return self._downloaded(data)

    async def read_async(self, parts: Sequence[tuple[Buffer, int]]) -> HostArray:
        numbered = [(buffer.number, nbytes) for buffer, nbytes in parts]
        return self._downloaded(await self.backend.read_async(numbered))

    def wait(self) -> None:
        with deferred():
            self.backend.wait()
        self._pace.caught_up()

    def pipeline(self, kernel: Kernel) -> Pipeline:
        if kernel not in self.pipelines:
            start = perf_counter()
            source = source_of(kernel)
            with deferred():
                number = self.backend.compile(source, kernel.writable, kernel.name == USER.name)
                self.pipelines[kernel] = Pipeline(number, source)
            for recording in profiling.active:
                seconds = perf_counter() - start
                recording.compiles.append(profiling.Compile(kernel.name, seconds, source))
        return self.pipelines[kernel]

    def _submit(self, plan: Plan, part: Slice, buffers: list[int], words: HostArray) -> None:
        if self._pace.is_far_ahead() and self.backend.can_block():
            self.wait()
        self._pace.queued(part.work)
        timings = None
        if profiling.active and any(each.timed for each in profiling.active):
            timings = self.backend.run_timed(part.commands, buffers, words)
        else:
            self.backend.run(part.prepared, buffers, words)
        for recording in profiling.active:
            pairs = zip(plan.program.dispatches[part.span], plan.pipelines[part.span], strict=True)
            recording.dispatches += (
                profiling.Dispatch(x.kernel.name, x.ops, x.shape, pipeline.source, timings, number)
                for number, (x, pipeline) in enumerate(pairs)
            )

    def _write(self, buffer: Buffer, data: HostArray, offset: int) -> None:
        with deferred():
            self.backend.write(buffer.number, data, offset)
        self._pace.nbytes += data.nbytes
        for recording in profiling.active:
            recording.transfers.append(profiling.Transfer("upload", data.nbytes))

    def _downloaded(self, data: HostArray) -> HostArray:
        self.reads, self.bytes_read = self.reads + 1, self.bytes_read + data.nbytes
        for recording in profiling.active:
            recording.transfers.append(profiling.Transfer("download", data.nbytes))
        return data

    def _make_plan(self, signature: Signature, target: Target) -> Plan:
        program = compile_program(signature, target)
        pipelines = [self.pipeline(each.kernel) for each in program.dispatches]
        commands = [
            (pipeline.number, each.slots, each.parameter_offset, each.grid)
            for pipeline, each in zip(pipelines, program.dispatches, strict=True)
        ]
        parts = [
            Slice(span, commands[span], self.backend.prepare(commands[span]), work)
            for span, work in pacing.slices(program.dispatches)
        ]
        return Plan(program, pipelines, parts, [])


def with_scalars(
    parameters: HostArray, scalars: Sequence[tuple[int, int]], nodes: Nodes
) -> HostArray:
    """A copy of a Program's parameters, with the values of these steps at these bytes."""
    words = parameters.copy()
    raw = words.data.cast("B")
    for start, step in scalars:
        scalar = nodes[step].host
        assert scalar is not None
        value = scalar_bytes(scalar)
        raw[start : start + len(value)] = value
    return words


def _settle(program: Program, nodes: Nodes, buffers: list[Buffer]) -> None:
    """Gives each result its buffer, and the unread checks that it depends on."""
    inherited = [buffer.checks for buffer in buffers[: len(program.inputs)]]
    guards = [Check(requirement, buffers[slot]) for slot, requirement in program.guards]
    has_checks, merged = guards or any(inherited), dict[object, tuple[Check, ...]]()
    for step, slot, inputs, guarded_by in program.outputs:
        if has_checks:
            # A model's parameters all inherit the same checks, which are merged once.
            sources = {id(inherited[i]): inherited[i] for i in inputs if inherited[i]}
            if (key := (*sources, guarded_by)) not in merged:
                checks = chain(*sources.values(), (guards[guard] for guard in guarded_by))
                merged[key] = tuple([c for c in dict.fromkeys(checks) if c.flag or c.failed])
            buffers[slot].checks = merged[key]
        nodes[step].settle(buffer=buffers[slot])
    for step in program.deferred:
        nodes[step].computed_before = True
