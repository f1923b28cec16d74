"""Gives every stored value a buffer slot, reusing slots by liveness, and packs the parameters."""

from collections import defaultdict

import numpy as np

from webtensor.compiler.builder import Launch, ScalarWord, ShiftedWord
from webtensor.compiler.gpu_types import nbytes
from webtensor.compiler.program import Dispatch, Output, Program, Target, TooLargeError
from webtensor.compiler.rebuild import Job, Scalar
from webtensor.graph.movement import Strided
from webtensor.graph.node import Node
from webtensor.graph.require import Require

#: WebGPU's default alignment for the offset of a uniform binding, in words.
_PARAMETER_ALIGNMENT = 64
_MAX_WORKGROUPS = 65535


def allocate(launches: list[Launch], job: Job, target: Target) -> Program:
    steps = {node: step for step, node in enumerate(job.nodes)}
    bound = {node for launch in launches for node in launch.buffers}
    bound |= {launch.overwrites for launch in launches if launch.overwrites}
    bound |= {donor for launch in launches for donor, _ in launch.donations}
    if any(nbytes(node) > target.max_bytes for node in bound | job.wanted):
        raise TooLargeError
    inputs = [n for n in job.nodes if n.op is None and n in bound and not isinstance(n, Scalar)]
    kept = job.wanted | {node for node in job.held & bound if node.op is not None}
    slots, sizes = _assign_slots(launches, inputs, kept)

    words: list[int] = []
    dispatches, scalars, shifts = [], [], []
    for launch in launches:
        buffers = tuple(slots[node] for node in launch.buffers)
        grid = _grid(launch.workgroups)
        about = launch.ops, launch.shape, launch.work
        dispatches.append(Dispatch(launch.kernel, buffers, 4 * len(words), grid, *about))
        for word in launch.parameters:
            if isinstance(word, ScalarWord):
                scalars.append((4 * len(words), steps[word.node]))
                word = 0
            elif isinstance(word, ShiftedWord):
                shifts.append((len(words), word.shift))
                word = word.value
            words.append(word & 0xFFFFFFFF)
        words += [0] * (-len(words) % _PARAMETER_ALIGNMENT)

    unkept = (node for node in job.held - kept if not isinstance(node.op, Strided | None))
    checks = [(job.guards[i], job.steps[i].op) for i in job.guards]
    return Program(
        dispatches=tuple(dispatches),
        inputs=tuple(steps[node] for node in inputs),
        allocations=tuple(sizes[len(inputs) :]),
        outputs=_outputs(job, [steps[node] for node in inputs], kept, slots),
        guards=tuple((slots[node], op) for node, op in checks if isinstance(op, Require)),
        deferred=tuple(steps[node] for node in unkept),
        parameters=np.array(words, np.uint32),
        scalars=tuple(scalars),
        shifts=tuple(shifts),
    )


def _assign_slots(
    launches: list[Launch], inputs: list[Node], kept: set[Node]
) -> tuple[dict[Node, int], list[int]]:
    """Each node's slot, and each slot's size."""
    # A node that is written in place lives in the memory of the node that it overwrote.
    homes: dict[Node, Node] = {}
    last_use: dict[Node, int] = {}
    for position, launch in enumerate(launches):
        if launch.overwrites:
            homes[launch.written] = homes.get(launch.overwrites, launch.overwrites)
        homes.update((heir, donor) for donor, heir in launch.donations)
        for node in launch.buffers:
            last_use[homes.get(node, node)] = position
    outliving = {homes.get(node, node) for node in kept}
    dying = defaultdict(list)
    for node, position in last_use.items():
        dying[position].append(node)

    slots = {node: slot for slot, node in enumerate(inputs)}
    sizes = list(map(nbytes, inputs))
    free: dict[int, list[int]] = defaultdict(list)  # By size.

    def place(node: Node) -> None:
        home = homes.get(node, node)
        if home not in slots:
            size = nbytes(home)
            # A larger slot's spare room is wasted for as long as the value lives.
            most = size if home in outliving else 4 * size
            if fitting := [room for room, spare in free.items() if spare and size <= room <= most]:
                slots[home] = free[min(fitting)].pop()
            else:
                slots[home] = len(sizes)
                sizes.append(size)
        slots[node] = slots[home]

    for position, launch in enumerate(launches):
        for node in launch.buffers:
            place(node)
        for node in dying[position]:
            if node not in outliving and slots[node] >= len(inputs):
                free[sizes[slots[node]]].append(slots[node])
    for node in kept:
        place(node)
    return slots, sizes


def _outputs(
    job: Job, inputs: list[int], kept: set[Node], slots: dict[Node, int]
) -> tuple[Output, ...]:
    bits = {step: bit for bit, step in enumerate([*inputs, *job.guards])}
    sources: list[int] = []  # For each step, the set of those that it depends on, as a bit mask.
    outputs = []
    for position, (step, node) in enumerate(zip(job.steps, job.nodes, strict=True)):
        mask = 1 << bits[position] if position in bits else 0
        for operand in step.inputs:
            mask |= sources[operand]
        sources.append(mask)
        if node in kept:
            from_inputs = _members(mask & ((1 << len(inputs)) - 1))
            outputs.append(
                Output(position, slots[node], from_inputs, _members(mask >> len(inputs)))
            )
    return tuple(outputs)


def _members(mask: int) -> tuple[int, ...]:
    found = []
    while mask:
        found.append(mask.bit_length() - 1)
        mask ^= 1 << found[-1]
    return tuple(found)


def _grid(workgroups: int) -> tuple[int, int, int]:
    """At least that many workgroups, within the limit on each dimension."""
    rows = -(-workgroups // _MAX_WORKGROUPS)
    return -(-workgroups // rows), rows, 1
