"""What one kernel computes for one index: a small graph whose leaves read memory."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeAlias

from webtensor.compiler.rebuild import Scalar
from webtensor.graph.dtypes import DType
from webtensor.graph.elementwise import Elementwise
from webtensor.graph.node import Node
from webtensor.graph.view import View, contiguous


class Access(NamedTuple):
    """The element of a stored node that a view selects. `shift` is added when the Program runs."""

    node: Node
    view: View
    shift: int | None = None

    @property
    def dtype(self) -> DType:
        return self.node.dtype

    @property
    def args(self) -> tuple[Expr, ...]:
        return ()

    def seen_through(self, outer: View) -> Access | None:
        view = self.view.compose(outer)
        return None if view is None else self._replace(view=view)


@dataclass(frozen=True, eq=False)
class Call:
    op: Elementwise
    args: tuple[Expr, ...]
    dtype: DType


@dataclass(frozen=True, eq=False)
class Lookup:
    """The element `index * stride` past `source`'s, for the one argument, an index below `size`."""

    source: Access
    size: int
    stride: int
    args: tuple[Expr, ...]
    dtype: DType


@dataclass(frozen=True, eq=False)
class Result:
    """What the kernel's own reduction, matmul or softmax has just computed."""

    dtype: DType
    args: tuple[Expr, ...] = ()


Expr: TypeAlias = Access | Call | Lookup | Result


def whole(node: Node) -> Access:
    return Access(node, contiguous(node.shape))


def walk(roots: Iterable[Expr]) -> list[Expr]:
    """Each distinct expression once, after its arguments. `Task.fits` bounds the depth."""
    seen: dict[Expr, None] = {}

    def visit(expr: Expr) -> None:
        if expr not in seen:
            for arg in expr.args:
                visit(arg)
            seen[expr] = None

    for root in roots:
        visit(root)
    return list(seen)


def reads(roots: Iterable[Expr]) -> list[Access]:
    """The accesses to buffers."""
    found = (expr.source if isinstance(expr, Lookup) else expr for expr in walk(roots))
    return [a for a in found if isinstance(a, Access) and not isinstance(a.node, Scalar)]


def cost(roots: Iterable[Expr]) -> int:
    calls = (expr for expr in walk(roots) if isinstance(expr, Call))
    return sum(c.op.complex_cost if c.args[-1].dtype.kind == "c" else c.op.cost for c in calls)


def rewrite(roots: Sequence[Expr], change: Callable[[Access], Expr | None]) -> list[Expr] | None:
    """The expressions with each access changed, or None if one of them cannot be."""
    new: dict[Expr, Expr] = {}
    for expr in walk(roots):
        if isinstance(expr, Access):
            changed = change(expr)
            if changed is None:
                return None
            new[expr] = changed
        elif isinstance(expr, Lookup):
            source = change(expr.source)
            if not isinstance(source, Access) or source.node is not expr.source.node:
                return None  # The stride describes that node's memory and no other's.
            new[expr] = replace(expr, source=source, args=(new[expr.args[0]],))
        else:
            new[expr] = replace(expr, args=tuple(new[arg] for arg in expr.args))
    return [new[root] for root in roots]
