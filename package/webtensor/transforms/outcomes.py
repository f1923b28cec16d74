"""What a traced call returned, and what it left in its arguments, in a form that calls repeat."""

from collections.abc import Callable, Container, Sequence
from typing import Any, NamedTuple

import numpy as np

from webtensor.api import trees
from webtensor.api.arguments import as_array
from webtensor.api.array import Array, Cell
from webtensor.graph.node import Node
from webtensor.graph.view import View
from webtensor.transforms.signatures import Arguments


class _Given(NamedTuple):
    """One of the call's arrays, or after those one of its branches."""

    number: int


class _Seen(NamedTuple):
    """A view of closed-over memory, of one of the call's arrays, or of a new cell by number."""

    source: Cell | _Given | int
    view: View
    writeable: bool


class _Branch(NamedTuple):
    model: Any
    parts: dict[Any, Any]


class Outcome:
    """`new` is the memory of the arrays that a replay has to make."""

    def __init__(
        self,
        call: Callable[[Any], Any],
        tree: Any,
        arguments: Arguments,
        stand_ins: Sequence[Array],
        local: Container[Cell],
    ) -> None:
        copies: dict[int, Any] = dict(zip(map(id, arguments.arrays), stand_ins, strict=True))
        copied = _copied(tree, copies)
        branches = [copies[id(branch)] for branch in arguments.branches]
        before = [trees.children(branch) or {} for branch in branches]
        output = call(copied)

        self.new: dict[Cell, int] = {}
        given = {id(x): _Given(i) for i, x in enumerate([*stand_ins, *branches])}
        given |= {id(x._cell): _Given(i) for i, x in enumerate(stand_ins)}
        self._output = self._form(output, given, local)
        self._refills = []
        for number, (branch, old) in enumerate(zip(branches, before, strict=True)):
            parts = trees.children(branch) or {}
            if list(parts) != list(old) or any(parts[key] is not old[key] for key in old):
                forms = {key: self._form(part, given, local) for key, part in parts.items()}
                self._refills.append((number, forms))
        self._scalars = [cell.scalar for cell in self.new]

    def repeat(self, values: Sequence[Node], arguments: Arguments) -> Any:
        """The output of another call, from the values of its new cells."""
        cells = list(map(Cell, values, self._scalars))
        for number, forms in self._refills:
            parts = {key: _made(form, arguments, cells) for key, form in forms.items()}
            trees.refill(arguments.branches[number], parts)
        return _made(self._output, arguments, cells)

    def _form(
        self, value: Any, given: dict[int, _Given], local: Container[Cell], depth: int = 0
    ) -> Any:
        if id(value) in given:
            return given[id(value)]
        if isinstance(value, Array):
            array = value if type(value._cell) is Cell else value.copy()
            cell = array._cell
            if cell not in local:
                return _Seen(cell, array._view, array._writeable)
            source = (
                given[id(cell)] if id(cell) in given else self.new.setdefault(cell, len(self.new))
            )
            return _Seen(source, array._view, array._writeable)
        if value is None or (parts := trees.children(value)) is None:
            return value
        trees.check_depth(depth)
        forms = {key: self._form(part, given, local, depth + 1) for key, part in parts.items()}
        return _Branch(trees.rebuilt(value, dict.fromkeys(parts)), forms)


def _copied(value: Any, copies: dict[int, Any], depth: int = 0) -> Any:
    if id(value) not in copies:
        if value is None or (parts := trees.children(value)) is None:
            return value
        trees.check_depth(depth)
        parts = {key: _copied(part, copies, depth + 1) for key, part in parts.items()}
        copies[id(value)] = trees.rebuilt(value, parts)
    return copies[id(value)]


def _made(
    form: Any, arguments: Arguments, cells: list[Cell], made: dict[Any, Array] | None = None
) -> Any:
    """Arrays that were one object, as tied gradients are, stay one."""
    made, kind = {} if made is None else made, type(form)
    if kind is _Seen:
        if form not in made:
            made[form] = _array(form, arguments, cells)
        return made[form]
    if kind is _Branch:
        parts = {key: _made(part, arguments, cells, made) for key, part in form.parts.items()}
        return trees.rebuilt(form.model, parts)
    if kind is _Given:
        given = [*arguments.arrays, *arguments.branches][form.number]
        return as_array(given) if isinstance(given, np.ndarray) else given
    return form.copy() if isinstance(form, np.ndarray) else form


def _array(form: _Seen, arguments: Arguments, cells: list[Cell]) -> Array:
    source, view, writeable = form
    if not isinstance(source, _Given):
        return Array(cells[source] if isinstance(source, int) else source, view, writeable)
    base = as_array(arguments.arrays[source.number])
    if composed := base._view.compose(view):
        return Array(base._cell, composed, writeable and base._writeable)
    return Array(base.copy()._cell, view, writeable)
