"""Tracing for `jit`: the function runs on placeholders, and changes no array but its own."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary, WeakSet, WeakValueDictionary, ref

from webtensor.api.array import Cell
from webtensor.graph import interpreters
from webtensor.graph.node import Node, pending, placeholder
from webtensor.graph.primitive import Primitive
from webtensor.runtime import LOCK
from webtensor.runtime.evaluation import evaluate
from webtensor.transforms.operations import Operation, Variable


class Proxy(NamedTuple):
    """The memory that stands in for an argument's or a closed-over array's, and its first node."""

    cell: Cell
    initial: Node

    @property
    def written(self) -> bool:
        return self.cell.stored is not self.initial


class Effect(NamedTuple):
    """Host code that every call runs, and the scalars that it gives."""

    compute: Callable[[], Any]
    results: list[Variable]


class Assumption(NamedTuple):
    owner: ref[Any]
    name: str
    value: object


class Recorder(interpreters.Interpreter):
    abstracts = True

    def __init__(self) -> None:
        self.operations: list[Operation] = []
        self.constants: dict[Variable, Node] = {}
        self.effects: list[Effect] = []
        self.assumptions: list[Assumption] = []
        #: For each array from outside that the function touched.
        self.proxies: dict[Cell, Proxy] = {}
        #: For the memory of each whole argument, which the function may also reach by a name.
        self.arguments: dict[Cell, Proxy] = {}
        #: The memory of the arrays that it made.
        self.cells: WeakSet[Cell] = WeakSet()
        self._variables: WeakKeyDictionary[Node, Variable] = WeakKeyDictionary()
        self._known: WeakValueDictionary[tuple[int, str], object] = WeakValueDictionary()

    def follows(self, node: Node) -> bool:
        return node.abstract and node in self._variables

    def proxy(self, like: Node | Variable, scalar: bool) -> Proxy:
        node = placeholder(like.shape, like.dtype, like.device)
        self._variables[node] = Variable(node)
        return Proxy(Cell(node, scalar), node)

    def variable(self, node: Node) -> Variable:
        """Of a placeholder, or of a constant. One that needs no memory is computed by each call."""
        if node in self._variables:
            return self._variables[node]
        with LOCK:
            steps = pending([node])
            if not all(_needs_no_memory(step) for step in steps):
                evaluate([node])
                steps = []
            for step in steps:
                if step.op is not None and step not in self._variables:
                    self._append(step.op, step.inputs, step)
        if not steps:
            self._variables[node] = variable = Variable(node)
            self.constants[variable] = node
        return self._variables[node]

    def observe(self, op: Primitive, operands: Sequence[Node], result: Node) -> None:
        if op.communicates or any(map(self.follows, operands)):
            self._append(op, operands, result)
            result.make_abstract()

    def created(self, cell: Cell) -> None:
        self.cells.add(cell)

    def reading(self, cell: Cell, node: Node) -> Node:
        return node if cell in self.cells else self._outside(cell).cell.stored

    def writing(self, cell: Cell, node: Node) -> bool:
        if cell in self.cells:
            return False
        self._outside(cell).cell.stored = node
        return True

    def each_call(self, compute: Callable[[], Any], examples: Sequence[Node]) -> bool:
        self._variables.update((node, Variable(node)) for node in examples)
        self.effects.append(Effect(compute, list(map(self.variable, examples))))
        return True

    def assume(self, owner: object, name: str, value: object, assigned: bool) -> None:
        weak = ref(owner)
        if assigned:
            self.effects.append(Effect(lambda: _assign(weak(), name, value), []))
        elif self._known.get((id(owner), name)) is not owner:
            self.assumptions.append(Assumption(weak, name, value))
        self._known[id(owner), name] = owner

    def _outside(self, cell: Cell) -> Proxy:
        if cell not in self.proxies:
            if cell.stored.abstract:
                evaluate([cell.stored])  # It was kept from another trace, and this says so.
            self.proxies[cell] = self.arguments.get(cell) or self.proxy(cell.stored, cell.scalar)
        return self.proxies[cell]

    def _append(self, op: Primitive, operands: Sequence[Node], result: Node) -> None:
        variables = tuple(map(self.variable, operands))
        self._variables[result] = Variable(result)
        self.operations.append(Operation(op, variables, self._variables[result]))


def _needs_no_memory(node: Node) -> bool:
    op = node.op
    if node.abstract or op is None:
        return False
    return (op.fuses or not node.inputs) and op.runs_on_gpu(*(x.dtype for x in node.inputs))


def _assign(owner: object, name: str, value: object) -> None:
    if owner is not None:
        setattr(owner, name, value)
