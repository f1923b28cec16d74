"""Runs traced operations: as one Program if the GPU takes them all, and otherwise one by one."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from webtensor.compiler.program import TooLargeError
from webtensor.graph.factorisations import Factorisation
from webtensor.graph.movement import Strided, reshaped
from webtensor.graph.node import Node
from webtensor.graph.require import Require
from webtensor.graph.signature import DONATED, HELD, ON_HOST, ROOT, Signature, Step
from webtensor.graph.view import contiguous
from webtensor.runtime import devices, downloads
from webtensor.runtime.auto.advisor import Choice
from webtensor.runtime.auto.costs import Load, survey
from webtensor.runtime.evaluation import evaluate
from webtensor.runtime.gpu import Gpu, Plan, with_scalars
from webtensor.runtime.placement import place_auto
from webtensor.transforms.operations import Operation, Rerun, Variable, needed_for
from webtensor.transforms.precheck import Precheck

_PLANS_KEPT = 8


class Compiled(NamedTuple):
    gpu: Gpu
    plan: Plan
    #: By step, the constants that are not in the parameters.
    constants: dict[int, Node]
    #: The step of each result.
    results: list[int]


class Replay:
    """`inputs` get new values for each call. Operations that no result needs are dropped.

    The caller runs the `prechecks`, and the Program leaves out the checks that they make.
    """

    def __init__(
        self,
        operations: list[Operation],
        inputs: list[Variable],
        constants: dict[Variable, Node],
        results: list[Variable],
        prechecks: list[Precheck],
    ) -> None:
        self._prechecks = prechecks
        self._operations = needed_for(operations, results)
        needed = {*results, *(x for operation in self._operations for x in operation.operands)}
        self._inputs, self._results = inputs, results
        self._constants = {x: node for x, node in constants.items() if x in needed}
        self._compiled: dict[tuple[object, ...], Compiled | None] = {}
        self._device = self._sole_device()
        self._verdicts = [xs[1] for op, xs, _ in self._operations if isinstance(op, Require)]
        self._fallible = [
            x for op, _, x in self._operations if isinstance(op, Factorisation) or op.communicates
        ]

    def place(self, values: list[Node]) -> Choice | None:
        """Where this call should run, or None if no one device can run it all."""
        if self._device == "auto":
            operands = [node for node in (*values, *self._constants.values()) if node.shape]
            return place_auto(self._load, operands)
        return nullcontext(devices.open_gpu(self._device)) if self._device else None

    def compiled(self, gpu: Gpu, values: list[Node], donated: Sequence[bool]) -> Compiled | None:
        """One Program for this call, if one can do it all. It may overwrite the `donated` values.

        A value is evaluated, and has its variable's size, but perhaps another shape.
        """
        flags = [
            (0 if node.host is None else ON_HOST) | (DONATED if is_donated else HELD)
            for node, is_donated in zip(values, donated, strict=True)
        ]
        key = (gpu, gpu.target, *flags)
        if key not in self._compiled:
            if len(self._compiled) == _PLANS_KEPT:
                del self._compiled[next(iter(self._compiled))]
            self._compiled[key] = self._compile(gpu, values, flags)
        return self._compiled[key]

    def run(self, compiled: Compiled, values: list[Node]) -> list[Node]:
        """The results, evaluated."""
        gpu, plan, constants, results = compiled
        nodes = dict(enumerate(values)) | constants
        if devices.have_been_several():
            downloads.release_to(gpu, nodes.values())
        for step, x in zip(results, self._results, strict=True):
            if step not in nodes:
                nodes[step] = Node(None, (), x.shape, x.dtype, x.device)
            elif nodes[step].shape != x.shape:
                nodes[step] = _as_shape(nodes[step], x)
        gpu.run(plan, nodes)
        outputs = [nodes[step] for step in results]
        if self._verdicts:
            downloads.limit_checks(gpu, [node for node in outputs if node.buffer])
        return outputs

    def recorded(self, values: list[Node], choice: Choice | None) -> list[Node]:
        """The results, still pending unless they might fail.

        On NumPy an error is raised in the middle of the work, so whatever could raise is done now,
        while the caller still has the old values. The rest may then overwrite them.
        """
        known = {x: reshaped(node, x.shape) for x, node in zip(self._inputs, values, strict=True)}
        risks = self._verdicts + self._fallible
        rerun = Rerun(self._operations, known | self._constants, self._results + risks)
        for operation in self._operations:
            rerun.run(operation)
        results = [rerun.values[x] for x in self._results]
        evaluate([rerun.values[x] for x in risks], choice=choice)
        if not all(rerun.values[x].host for x in self._verdicts):
            evaluate(results, choice=choice)
        return results

    def _compile(self, gpu: Gpu, values: list[Node], flags: list[int]) -> Compiled | None:
        steps, numbers = self._steps(values, flags)
        constants = {numbers[x]: node for x, node in self._constants.items()}
        try:
            plan = gpu.plan(steps, gpu.target)
        except TooLargeError:
            return None
        # Constants are written into the parameters once.
        program = plan.program
        fixed = [pair for pair in program.scalars if pair[1] in constants]
        program = replace(
            program,
            parameters=with_scalars(program.parameters, fixed, constants),
            scalars=tuple(pair for pair in program.scalars if pair[1] not in constants),
        )
        results = [numbers[x] for x in self._results]
        used = {step: constants[step] for step in (*program.inputs, *results) if step in constants}
        return Compiled(gpu, plan._replace(program=program, previous=[]), used, results)

    def _steps(self, values: list[Node], flags: list[int]) -> tuple[Signature, dict[Variable, int]]:
        """The inputs, the constants and the operations, and the step of each variable."""
        wanted = set(self._results)
        given = [
            (x, flag | HELD * (x in wanted)) for x, flag in zip(self._inputs, flags, strict=True)
        ]
        given += [
            (x, HELD | ON_HOST * (node.host is not None)) for x, node in self._constants.items()
        ]
        steps = [Step(None, (), x.shape, x.dtype, x.device, flag, None) for x, flag in given]
        numbers = {x: step for step, (x, _) in enumerate(given)}
        checked = {each.holds for each in self._prechecks if each.applies(values)}
        for op, operands, x in self._operations:
            if isinstance(op, Require) and operands[1] in checked:
                op, operands = Strided(contiguous(x.shape)), operands[:1]
            numbers[x], inputs = len(steps), tuple(numbers[each] for each in operands)
            flag = (ROOT | HELD) * (x in wanted)
            steps.append(Step(op, inputs, x.shape, x.dtype, x.device, flag, None))
        return tuple(steps), numbers

    def _sole_device(self) -> str | None:
        """The GPU that has every operation, or "auto" if any GPU could."""
        names = {x.device for _, _, x in self._operations}
        names = names - {"auto"} or names
        is_capable = all(
            op.runs_on_gpu(*(x.dtype for x in operands)) and not op.communicates
            for op, operands, _ in self._operations
        )
        return names.pop() if is_capable and len(names) == 1 and "cpu" not in names else None

    @cached_property
    def _load(self) -> Load:
        nodes = {x: Node(None, (), x.shape, x.dtype, x.device) for x in self._inputs}
        nodes |= {x: Node(None, (), x.shape, x.dtype, x.device) for x in self._constants}
        order = []  # A list is freed from its end, so this long chain is freed without recursion.
        for op, operands, x in self._operations:
            nodes[x] = Node(op, tuple(nodes[each] for each in operands), x.shape, x.dtype, x.device)
            order.append(nodes[x])
        del nodes
        return survey(order, [True] * len(order))


def _as_shape(node: Node, variable: Variable) -> Node:
    twin = Node(None, (), variable.shape, node.dtype, node.device)
    twin.settle(None if node.host is None else node.host.reshape(variable.shape), node.buffer)
    return twin
