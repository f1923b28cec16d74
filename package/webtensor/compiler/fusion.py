"""Merges tasks, so that fewer values pass through memory.

1. An elementwise value is computed inside the tasks that read it, through their views, if that
   repeats no work or the value is cheap.
2. An elementwise task that is the only reader of a reduction, matmul or softmax becomes that
   kernel's ending.

Neither may outgrow a kernel's limits, or carry a read past a write to the same memory. Last, a
write whose old contents are still needed gets a copy to write to, and a donated value gives its
memory to a result of the task that reads it last.
"""

from collections import defaultdict
from dataclasses import replace
from functools import cache

from webtensor.compiler.expression import Access, Expr, cost, reads, rewrite, whole
from webtensor.compiler.program import Target
from webtensor.compiler.rebuild import Job, Scalar
from webtensor.compiler.task import Task
from webtensor.graph.node import Node
from webtensor.graph.view import contiguous

_CHEAP_COST = 8
_CHEAP_READS = 2


def fuse(tasks: list[Task], job: Job, target: Target) -> list[Task]:
    schedule = _Schedule(tasks, target)
    for position in range(len(tasks)):
        task = schedule.tasks[position]
        if task.core is None and task.overwrites is None:
            outputs = zip(task.targets, task.values, strict=True)
            for output, _ in sorted(outputs, key=lambda pair: cost([pair[1]])):
                if output.node not in job.wanted:
                    _inline(schedule, schedule.tasks[position], output)
    for task in list(schedule.tasks.values()):
        if task.core is not None and task.core not in job.wanted and not task.overwrites:
            _absorb_reader(schedule, task, task.core)
    for donor in job.donated:
        _donate(schedule, donor, job)
    return _with_copies(schedule, job)


class _Schedule:
    """The tasks by position, and who needs each node."""

    def __init__(self, tasks: list[Task], target: Target) -> None:
        self.target = target
        self.tasks: dict[int, Task] = {}
        self.users: dict[Node, set[int]] = defaultdict(set)
        self.writes = {task.overwrites: task.position for task in tasks if task.overwrites}
        for task in tasks:
            self.put(task)

    def readers(self, node: Node) -> list[Task]:
        return [self.tasks[position] for position in sorted(self.users[node])]

    def put(self, task: Task) -> None:
        """Replaces the task at its position. One that stores nothing is dropped."""
        if old := self.tasks.pop(task.position, None):
            for node in old.needs():
                self.users[node].remove(task.position)
        if task.targets:
            self.tasks[task.position] = task
            for node in task.needs():
                self.users[node].add(task.position)

    def is_copied(self, base: Node) -> bool:
        """Whether the write to it will go to a copy, since the old contents are read later."""
        return max(self.users[base]) > self.writes[base]

    def allows(self, merged: Task, moved: list[Access], start: int) -> bool:
        """Whether a task is valid that has taken over these reads from position `start`."""
        crosses = any(
            start < self.writes.get(read.node, -1) < merged.position
            and not self.is_copied(read.node)
            for read in moved
        )
        base = merged.overwrites
        is_safe = not base or merged.is_safe_in_place() or self.is_copied(base)
        return not crosses and is_safe and merged.fits(self.target)


def _inline(schedule: _Schedule, task: Task, output: Access) -> None:
    node, index = output.node, task.targets.index(output)
    value, readers = task.values[index], schedule.readers(node)
    sources = reads([value])
    uses = sum(read.view.size for each in readers for read in each.reads() if read.node is node)
    repeats_nothing = len(task.targets) == 1 and uses <= node.size
    if not (repeats_nothing or (cost([value]) <= _CHEAP_COST and len(sources) <= _CHEAP_READS)):
        return

    @cache
    def substitute(read: Access) -> Expr | None:
        if read.node is not node:
            return read
        seen = rewrite([value], lambda source: source.seen_through(read.view))
        return seen[0] if seen and read.shift is None else None

    merged = []
    for reader in readers:
        if reader.overwrites is node:
            return
        if any(access.node is node for access in reader.direct_reads()):
            return
        exprs = rewrite([*reader.operands, *reader.values], substitute)
        if exprs is None:
            return
        count = len(reader.operands)
        merged.append(replace(reader, operands=tuple(exprs[:count]), values=exprs[count:]))
        if not schedule.allows(merged[-1], sources, task.position):
            return
    for reader in merged:
        schedule.put(reader)
    targets = task.targets[:index] + task.targets[index + 1 :]
    values = task.values[:index] + task.values[index + 1 :]
    schedule.put(replace(task, targets=targets, values=values))


def _absorb_reader(schedule: _Schedule, task: Task, core: Node) -> None:
    reader, *others = schedule.readers(core)
    if others or reader.core or reader.overwrites is core:
        return
    in_order = contiguous(reader.targets[0].view.shape)
    if in_order.size != core.size:
        return

    def reshaped(access: Access) -> Access | None:
        return access.seen_through(contiguous(core.shape))

    def substitute(read: Access) -> Expr | None:
        if read.node is not core:
            return reshaped(read)
        return task.values[0] if read == Access(core, in_order) else None

    values = rewrite(reader.values, substitute)
    targets = [target for target in map(reshaped, reader.targets) if target]
    if values is None or len(targets) < len(values):
        return
    merged = replace(reader, targets=targets, values=values, core=core, operands=task.operands)
    if schedule.allows(merged, task.reads(), task.position):
        schedule.put(merged)
        schedule.put(replace(task, targets=[]))


def _donate(schedule: _Schedule, donor: Node, job: Job) -> None:
    if donor in schedule.writes or not schedule.users[donor]:
        return
    task = schedule.readers(donor)[-1]
    for target in () if task.overwrites else task.targets:
        heir = target.node
        is_free = heir in job.wanted and heir not in task.donors.values()
        if (
            is_free
            and (heir.size, heir.dtype) == (donor.size, donor.dtype)
            and task.may_share(donor, target)
        ):
            task.donors = task.donors | {donor: heir}
            return


def _with_copies(schedule: _Schedule, job: Job) -> list[Task]:
    tasks = []
    for position, task in sorted(schedule.tasks.items()):
        base = task.overwrites
        if base is not None and (
            base in job.held
            or isinstance(base, Scalar)
            or max(schedule.users[base]) > position
            or not task.is_safe_in_place()
        ):
            task.overwrites = Node(None, (), base.shape, base.dtype, "auto")
            tasks.append(Task(position, [whole(task.overwrites)], [whole(base)]))
        tasks.append(task)
    return tasks
