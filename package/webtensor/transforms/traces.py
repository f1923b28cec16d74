"""One trace of a function: where a replay's inputs come from, and where its results go."""

import gc
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from typing import Any

from webtensor.api.arguments import as_node
from webtensor.api.array import Array, Cell
from webtensor.graph import interpreters
from webtensor.graph.dtypes import as_dtype, to_host
from webtensor.graph.movement import reshaped
from webtensor.graph.node import Node, leaf, placeholder
from webtensor.graph.references import is_sole_owner, references_beyond
from webtensor.graph.view import contiguous
from webtensor.interrupts import deferred
from webtensor.runtime import LOCK, devices
from webtensor.runtime.auto.advisor import ON_NUMPY
from webtensor.runtime.evaluation import evaluate
from webtensor.transforms.leaves import write_back
from webtensor.transforms.outcomes import Outcome
from webtensor.transforms.precheck import prechecks
from webtensor.transforms.recording import Proxy, Recorder
from webtensor.transforms.replay import Replay
from webtensor.transforms.signatures import Arguments


class Trace:
    """The inputs are the call's arrays, the closed-over cells, and the scalars of effects.

    The results are the inputs that were written, the outcome's new cells, and the `escaped` ones:
    arrays that the function made and stored elsewhere, which no later call could repeat.
    """

    def __init__(self, call: Callable[[Any], Any], tree: Any, arguments: Arguments) -> None:
        recorder = Recorder()
        inputs, results = self._record(recorder, call, tree, arguments)
        if recorder.cells:
            gc.collect()
        self.escaped = list(recorder.cells)
        results += [cell.stored for cell in self.escaped]
        self._effects = recorder.effects
        self._assumptions = [each for each in recorder.assumptions if each.owner() is not None]
        self._devices = [cell.stored.device for cell in self._cells]
        variables = [*map(recorder.variable, inputs), *(x for _, xs in self._effects for x in xs)]
        wanted = list(map(recorder.variable, results))
        checked = recorder.operations if self._written else []
        self._prechecks = prechecks(checked, variables[: len(inputs)], recorder.constants)
        self._replay = Replay(
            recorder.operations, variables, recorder.constants, wanted, self._prechecks
        )

    def suits(self, arrays: Sequence[Any]) -> bool:
        """Whether what the trace assumed, beyond its key, holds for this call."""
        for owner, name, value in self._assumptions:
            if getattr(owner(), name, value) != value:
                return False
        for number, cell in self._named:
            if _whole_cell(arrays[number]) is not cell:
                return False
        return [cell.stored.device for cell in self._cells] == self._devices

    def can_write(self, arrays: Sequence[Any]) -> bool:
        """False if an array that is written is read-only, or shares memory with another input."""
        for i in self._written:
            if i >= len(arrays):
                break
            if not arrays[i].flags.writeable:
                return False
        if not (self._written and arrays):
            return True
        owners = [x._cell.origin if type(x) is Array else _owner(x) for x in arrays] + self._cells
        return len(set(owners)) == len(owners) or all(
            owners.count(owners[i]) == 1 for i in self._written
        )

    def __call__(self, arguments: Arguments) -> Any:
        arrays, replay = arguments.arrays, self._replay
        with LOCK:
            cells = [*map(_whole_cell, arrays), *self._cells]
            values = self._values(arrays, cells)
            choice = replay.place(values)
            with choice or ON_NUMPY as gpu:
                settled = choice and nullcontext(gpu)
                donated = self._donated(values, cells) if gpu else []
                if compiled := gpu and replay.compiled(gpu, values, donated):
                    with deferred():  # Until they are replaced, the cells hold overwritten memory.
                        results = replay.run(compiled, values)
                        self._write_back(arrays, cells, results)
                        if True in donated:
                            self._rescue(values, donated, results)
                else:
                    results = replay.recorded(values, settled)
                    with deferred():
                        self._write_back(arrays, cells, results)
                del values
                evaluate(results, choice=settled)
        if self.escaped:
            for cell, node in zip(self.escaped, results[-len(self.escaped) :], strict=True):
                cell.stored = node
        return self._outcome.repeat(results[len(self._written) :], arguments)

    def _values(self, arrays: Sequence[Any], cells: Sequence[Cell | None]) -> list[Node]:
        """The inputs, evaluated. The effects happen only once the prechecks have passed."""
        values = [cell.node if cell else as_node(arrays[i]) for i, cell in enumerate(cells)]
        evaluate(values)
        for check in self._prechecks:
            check(values)
        for compute, variables in self._effects:
            numbers = zip(compute() or (), variables, strict=True)
            values += [leaf(to_host(number, x.dtype), "auto", x.dtype) for number, x in numbers]
        return values

    def _write_back(
        self, arrays: Sequence[Any], cells: Sequence[Cell | None], results: list[Node]
    ) -> None:
        for i, node in zip(self._written, results, strict=False):
            if cell := cells[i]:
                shape = cell.node.shape
                cell.node = node if node.shape == shape else reshaped(node, shape)
            else:
                write_back(arrays[i], node)

    def _rescue(self, values: list[Node], donated: list[bool], results: list[Node]) -> None:
        """Recording takes no lock, so another thread may have taken a value that was then donated.

        Its read overlapped this write, and so may see either the old contents or the new.
        """
        references = references_beyond(values)
        for i, new in zip(self._written, results, strict=False):
            if references[i] and donated[i] and (old := values[i]) not in results:
                if old.host is None:
                    old.host = None if new.host is None else new.host.reshape(old.shape)
                    old.buffer = new.buffer
                else:
                    old.buffer = None

    def _record(
        self, recorder: Recorder, call: Callable[[Any], Any], tree: Any, arguments: Arguments
    ) -> tuple[list[Node], list[Node]]:
        """The placeholders of the inputs and the results. No cell of the trace is kept."""
        wholes = list(map(_whole_cell, arguments.arrays))
        likes = list(map(_like, arguments.arrays))

        def run() -> list[Proxy]:
            proxies = [recorder.proxy(*like) for like in likes]
            for cell, proxy in zip(wholes, proxies, strict=True):
                if type(cell) is Cell and cell.stored.shape == proxy.initial.shape:
                    recorder.arguments[cell] = proxy
            stand_ins = [Array(cell, contiguous(initial.shape)) for cell, initial in proxies]
            self._outcome = Outcome(call, tree, arguments, stand_ins, recorder.cells)
            return proxies

        proxies = interpreters.only((recorder,), run)
        numbers = {proxy: number for number, proxy in enumerate(proxies)}
        #: The arguments that the function also reached by a name, and so must be those arrays.
        self._named = [(numbers[p], cell) for cell, p in recorder.proxies.items() if p in numbers]
        self._cells = [cell for cell, proxy in recorder.proxies.items() if proxy not in numbers]
        inputs: list[Proxy] = [*proxies, *(recorder.proxies[cell] for cell in self._cells)]
        self._written = [number for number, proxy in enumerate(inputs) if proxy.written]
        results = [inputs[number].cell for number in self._written] + list(self._outcome.new)
        for held in (recorder.proxies, recorder.arguments, self._outcome.new):
            held.clear()
        return [proxy.initial for proxy in inputs], [cell.stored for cell in results]

    def _donated(self, values: list[Node], cells: Sequence[Cell | None]) -> list[bool]:
        """The old values that are about to be replaced, and that only their cells can see."""
        donated, references = [False] * len(values), references_beyond(values)
        for i in self._written:
            if type(cells[i]) is Cell and references[i] == 1:
                donated[i] = values[i].buffer is None or is_sole_owner(values[i], "buffer")
        return donated


def _whole_cell(array: Any) -> Cell | None:
    """Its memory, if it shows all of that in order."""
    if type(array) is not Array:
        return None
    view, shape = array._view, array._cell.node.shape
    if view == contiguous(view.shape) and (
        view.shape == shape or view.size == array._cell.node.size
    ):
        return array._cell
    return None


def _like(array: Any) -> tuple[Node, bool]:
    """A node of an argument's shape, dtype and device, and whether it stands for a scalar."""
    if type(array) is Array:
        is_scalar = array._cell.scalar and not array.shape
        return placeholder(array.shape, array.dtype, array.device), is_scalar
    return placeholder(array.shape, as_dtype(array.dtype), devices.resolve(None)), False


def _owner(ndarray: Any) -> int:
    return id(ndarray if ndarray.base is None else ndarray.base)
