"""Divides a graph into tasks. Connected elementwise nodes of one shape share a task.

A group of such nodes stays open, and may grow or merge, until something outside it uses one of
its members. So no group can come to depend on itself, and the order of closing is a valid order
to run in. Views make no tasks: they become part of an access.
"""

from collections import defaultdict
from typing import TypeAlias

from webtensor.compiler.expression import Access, Call, Expr, Lookup, Result, whole
from webtensor.compiler.program import Target
from webtensor.compiler.rebuild import Job, Positions, Scalar
from webtensor.compiler.task import Task
from webtensor.graph.elementwise import Elementwise
from webtensor.graph.movement import Blank, Gather, Iota, Strided, Update
from webtensor.graph.node import Node
from webtensor.graph.primitive import Primitive
from webtensor.graph.scatter import Scatter
from webtensor.graph.view import View

Group: TypeAlias = dict[Node, Expr]


def group(job: Job, target: Target) -> list[Task]:
    grouper = _Grouper(job, target)
    for node in job.order:
        grouper.add(node)
    return grouper.finish()


class _Grouper:
    def __init__(self, job: Job, target: Target) -> None:
        self.job = job
        self.target = target
        self.tasks: list[Task] = []
        self.open: dict[Node, Group] = {}
        self.views: dict[Node, Access] = {}
        #: For each stored node, the members of groups that load it.
        self.readers: dict[Node, list[Node]] = defaultdict(list)
        #: For each stored node, the views of small parts of it.
        self.parts: dict[Node, list[Node]] = defaultdict(list)
        self.consumers: dict[Node, list[Node]] = defaultdict(list)
        for node in job.order:
            for operand in node.inputs:
                self.consumers[operand].append(node)

    def add(self, node: Node) -> None:
        match node.op:
            case Elementwise():
                self.add_elementwise(node, node.op)
            case Strided(view):
                self.add_view(node, view)
            case Gather(axis):
                self.add_gather(node, axis)
            case Update(view):
                self.add_update(node, view)
            case Scatter():
                self.add_scatter(node)
            case Iota():
                self.add_access(node, whole(Positions(None, (), node.shape, node.dtype, "auto")))
            case Blank():
                pass
            case Primitive(direct_operands=direct):
                operands = tuple(map(self.in_memory, node.inputs[:direct]))
                operands += tuple(map(self.access, node.inputs[direct:]))
                self.emit(Task(0, [whole(node)], [Result(node.dtype)], node, operands))

    def finish(self) -> list[Task]:
        for member in list(self.open):
            self.close(member)
        return self.tasks

    def add_elementwise(self, node: Node, op: Elementwise) -> None:
        for operand in node.inputs:
            if operand.shape != node.shape or operand not in self.open:
                self.access(operand)
        while True:
            joined = [operand for operand in node.inputs if operand in self.open]
            merged = {member: expr for each in joined for member, expr in self.open[each].items()}
            args = (merged.get(each) or self.broadcast(each, node.shape) for each in node.inputs)
            merged[node] = Call(op, tuple(args), node.dtype)
            if not joined or self.task_of(merged).fits(self.target):
                self.open_group(merged, node)
                return
            self.close(max(joined, key=lambda operand: len(self.open[operand])))

    def add_view(self, node: Node, view: View) -> None:
        (base,) = node.inputs
        access = self.views[base].seen_through(view) if base in self.views else None
        if access is None:
            self.store(base)
            access = Access(base, view, self.job.shifts.get(node))
        self.add_access(node, access)

    def add_access(self, node: Node, access: Access) -> None:
        self.views[node] = access
        if 16 * node.size <= access.node.size:
            self.parts[access.node].append(node)
        if node in self.job.wanted:
            self.store(node)

    def add_gather(self, node: Node, axis: int) -> None:
        source, indices = self.in_memory(node.inputs[0]), self.access(node.inputs[1])
        shape, strides, _ = source.view
        others = source.view.pick([i for i in range(len(shape)) if i != axis])
        source = source._replace(view=others.insert(axis, indices.view.shape))
        spread = indices.view.insert(len(indices.view.shape), shape[axis + 1 :])
        index = indices._replace(view=spread.broadcast_to(node.shape))
        lookup = Lookup(source, shape[axis], strides[axis], (index,), node.dtype)
        self.open_group({node: lookup}, node)

    def add_update(self, node: Node, view: View) -> None:
        base, value = node.inputs
        self.release(base, node)
        target = Access(node, view, self.job.shifts.get(node))
        task = Task(0, [target], [self.broadcast(value, view.shape)], overwrites=base)
        if value is not base and not task.is_safe_in_place():
            self.store(value)
            task.values = [self.broadcast(value, view.shape)]
        self.emit(task)

    def add_scatter(self, node: Node) -> None:
        base, *others = node.inputs
        self.release(base, node)
        for other in others:
            if other is not base and self.access(other).node is base:
                self.store(other)
        operands = tuple(map(self.access, others))
        self.emit(Task(0, [whole(node)], [Result(node.dtype)], node, operands, overwrites=base))

    def release(self, base: Node, write: Node) -> None:
        """Readies a node to be overwritten without a copy.

        Its open readers go first, and small parts that are needed later are copied out.
        """
        self.store(base)
        for part in self.parts.pop(base, ()):
            if any(user.serial > write.serial for user in self.consumers[part]):
                self.store(part)
        for reader in self.readers.pop(base, ()):
            self.close(reader)

    def open_group(self, members: Group, newest: Node) -> None:
        self.open.update(dict.fromkeys(members, members))
        for operand in newest.inputs:
            if operand not in members:
                self.readers[self.access(operand).node].append(newest)

    def access(self, node: Node) -> Access:
        """How a later task reads a node."""
        access = self.views.get(node) or whole(node)
        self.close(access.node)
        return access

    def broadcast(self, node: Node, shape: tuple[int, ...]) -> Access:
        access = self.access(node)
        return access._replace(view=access.view.broadcast_to(shape))

    def in_memory(self, node: Node) -> Access:
        if isinstance(self.access(node).node, Scalar | Positions):
            self.store(node)
        return self.access(node)

    def store(self, node: Node) -> None:
        """Gives a node contiguous memory of its own."""
        self.close(node)
        if node in self.views:
            self.emit(Task(0, [whole(node)], [self.views.pop(node)]))

    def close(self, member: Node) -> None:
        if member in self.open:
            members = self.open[member]
            for node in members:
                del self.open[node]
            self.emit(self.task_of(members))

    def task_of(self, members: Group) -> Task:
        used = [
            node
            for node in members
            if node in self.job.wanted or any(user not in members for user in self.consumers[node])
        ]
        return Task(0, list(map(whole, used)), [members[node] for node in used])

    def emit(self, task: Task) -> None:
        task.position = len(self.tasks)
        self.tasks.append(task)
