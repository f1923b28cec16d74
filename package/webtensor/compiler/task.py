"""A task: the work of one kernel, before any code is chosen for it."""

from dataclasses import dataclass, field

from webtensor.compiler.expression import Access, Call, Expr, Lookup, cost, reads, walk
from webtensor.compiler.program import Target
from webtensor.graph.node import Node

# Drivers take seconds to compile huge kernels, and the parameters have a fixed window.
_MAX_CALLS = 64
_MAX_COST = 640
_MAX_ACCESSES = 20


@dataclass(eq=False)
class Task:
    """Computes `core` of `operands`, if there is a core, then stores `values` at `targets`.

    Tasks run in order of `position`. One that `overwrites` a node writes into that node's memory.
    Each node in `donors` is read here for the last time, and gives its memory to a target.
    """

    position: int
    targets: list[Access]
    values: list[Expr]
    core: Node | None = None
    operands: tuple[Expr, ...] = ()
    overwrites: Node | None = None
    donors: dict[Node, Node] = field(default_factory=dict)

    def reads(self) -> list[Access]:
        return reads([*self.operands, *self.values])

    def direct_reads(self) -> list[Access]:
        """The operands that the core's kernel addresses by itself."""
        return (
            reads(self.operands[: self.core.op.direct_operands])
            if self.core and self.core.op
            else []
        )

    def needs(self) -> set[Node]:
        """The stored nodes that must exist when it runs."""
        nodes = {access.node for access in self.reads()}
        return nodes if self.overwrites is None else nodes | {self.overwrites}

    def ops(self) -> tuple[str, ...]:
        def names(roots: list[Expr]) -> list[str]:
            steps = (expr for expr in walk(roots) if isinstance(expr, Call | Lookup))
            return [expr.op.name if isinstance(expr, Call) else "take" for expr in steps]

        core = [self.core.op.name] if self.core and self.core.op else []
        ending = ["assign"] if self.overwrites and core != ["scatter"] else []
        return (*names([*self.operands]), *core, *names(self.values), *ending) or ("copy",)

    def fits(self, target: Target) -> bool:
        roots = [*self.operands, *self.values]
        # A direct read has a binding to itself, and a kernel of several passes one for the last's.
        direct = len(self.direct_reads())
        buffers = direct + len({access.node for access in reads(roots[direct:])})
        buffers += self.core is not None and not direct
        return (
            buffers + len(self.targets) <= target.max_buffers
            and len(self.reads()) + len(self.targets) <= _MAX_ACCESSES
            and sum(1 for expr in walk(roots) if expr.args) <= _MAX_CALLS
            and cost(roots) <= _MAX_COST
        )

    def is_safe_in_place(self) -> bool:
        return self.overwrites is None or self.may_share(self.overwrites, self.targets[0])

    def may_share(self, node: Node, target: Access) -> bool:
        """Whether each element of the node is read only by whoever writes its place."""
        elsewhere = reads(self.operands)
        elsewhere += [expr.source for expr in walk(self.values) if isinstance(expr, Lookup)]
        elsewhere += [access for access in reads(self.values) if access[1:] != target[1:]]
        return all(access.node is not node for access in elsewhere)
