"""Collects one kernel's bindings, parameters and fused blocks, for the templates in wgsl/."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from webtensor.compiler.expression import Access, Call, Expr, Lookup, Result, walk
from webtensor.compiler.gpu_types import GpuType, type_of
from webtensor.compiler.layout import Axes, Layout
from webtensor.compiler.program import Kernel
from webtensor.compiler.rebuild import Positions, Scalar
from webtensor.compiler.task import Task
from webtensor.compiler.variants import Variant
from webtensor.graph.dtypes import scalar_bytes
from webtensor.graph.node import Node
from webtensor.graph.primitive import work_of
from webtensor.graph.view import Shape


class ScalarWord(NamedTuple):
    """The first word of a scalar whose value comes with each run."""

    node: Node


class ShiftedWord(NamedTuple):
    value: int
    shift: int


Word: TypeAlias = int | ScalarWord | ShiftedWord


def float_word(value: float) -> int:
    """The bits of the nearest float32, which may be infinite."""
    with np.errstate(over="ignore"):
        return int(np.float32(value).view(np.uint32))


#: Storing an element takes a GPU as long as this many multiply-adds.
_ELEMENT_WORK = 64


class Launch(NamedTuple):
    """A dispatch whose buffers are still nodes. `written` takes the memory of `overwrites`."""

    kernel: Kernel
    buffers: list[Node]
    parameters: list[Word]
    workgroups: int
    written: Node
    overwrites: Node | None
    ops: tuple[str, ...]
    shape: Shape
    work: int
    #: (a node that is read for the last time, the one that takes its memory)
    donations: tuple[tuple[Node, Node], ...] = ()


class Binding(NamedTuple):
    """`packed` declares the buffer as vectors of four, and `atomic` as atomic words."""

    type: GpuType
    writable: bool
    packed: bool
    atomic: bool


class Port(NamedTuple):
    """One access in a block. `kind` is a layout's, or "address" if the offset itself is wanted."""

    binding: int | None
    kind: str


class Group(NamedTuple):
    """Collapsed axes, and the accesses that move along them. Drivers can share the other loads."""

    name: str
    rank: int
    moving: tuple[int, ...]


class Block(NamedTuple):
    """Fused elementwise code, as wgsl/fused.wgsl prints it."""

    name: str
    width: int
    along: str
    groups: tuple[Group, ...]
    loads: tuple[Port, ...]
    stores: tuple[Port, ...]
    result: GpuType | None
    statements: tuple[str, ...]
    values: tuple[tuple[str, GpuType], ...]


class Builder:
    def __init__(self, task: Task) -> None:
        self._task = task
        self._parameters: dict[str, Word] = {"zero": 0}
        self._buffers: list[Node] = []
        self._bindings: list[Binding] = []
        self._shared: dict[Node, int] = {}
        self._blocks: dict[str, Block] = {}

    def parameters(self, **words: Word) -> None:
        self._parameters.update(words)

    def bind(self, node: Node, packed: bool, atomic: bool = False) -> int:
        """A binding that nothing else in the kernel uses."""
        writable = any(target.node is node for target in self._task.targets)
        self._buffers.append(node)
        self._bindings.append(Binding(type_of(node.dtype), writable, packed, atomic))
        return len(self._buffers) - 1

    def cursor(self, name: str, accesses: Sequence[Access], axes: Mapping[str, Axes]) -> Block:
        """Declares the parameters that turn an index into offsets, for each group of axes."""
        for i, (_, view, shift) in enumerate(accesses):
            start = view.offset if shift is None else ShiftedWord(view.offset, shift)
            self._parameters[f"{name}_start{i}"] = start
        groups = []
        for group, members in axes.items():
            layout = Layout(accesses, members)
            groups.append(Group(group, len(layout.lengths), layout.moving()))
            for axis, length in enumerate(layout.lengths):
                self._parameters[f"{name}_{group}{axis}_length"] = length
                for i in layout.moving():
                    self._parameters[f"{name}_{group}{axis}_step{i}"] = layout.strides[i][axis]
        return Block(name, 1, "", tuple(groups), (), (), None, (), ())

    def source(
        self,
        axes: Mapping[str, Axes],
        along: str,
        width: int,
        operand: int = -1,
        name: str = "source",
    ) -> None:
        """The block that computes one of the core's operands."""
        self._block(name, [self._task.operands[operand]], [], axes, along, width)

    def sink(self, axes: Mapping[str, Axes], along: str, width: int) -> None:
        """The block that computes and stores the task's values."""
        self._block("sink", self._task.values, self._task.targets, axes, along, width)

    def launch(self, variant: Variant, workgroups: int, **options: Any) -> Launch:
        task = self._task
        options |= dict(variant.options) | self._blocks
        options |= {"bindings": tuple(self._bindings), "parameters": tuple(self._parameters)}
        writable = tuple(binding.writable for binding in self._bindings)
        kernel = Kernel(variant.name, variant.template, writable, tuple(options.items()))
        words = list(self._parameters.values())
        written, view, _ = task.targets[0]
        return Launch(
            kernel,
            self._buffers,
            words,
            workgroups,
            written,
            task.overwrites,
            task.ops(),
            view.shape,
            max(_ELEMENT_WORK * view.size, work_of(task.core) if task.core else 0),
            tuple(task.donors.items()),
        )

    def _block(
        self,
        name: str,
        values: Sequence[Expr],
        targets: Sequence[Access],
        axes: Mapping[str, Axes],
        along: str,
        width: int,
    ) -> None:
        loads: list[Access] = []
        addresses: set[int] = set()
        names: dict[Expr, str] = {}
        statements: list[str] = []
        result = None
        for expr in walk(values):
            if isinstance(expr, Result):
                names[expr], result = "result", type_of(expr.dtype)
            elif isinstance(expr, Access) and not isinstance(expr.node, Scalar):
                names[expr] = f"x{len(loads)}"
                loads.append(expr)
            else:
                args = [names[arg] for arg in expr.args]
                if isinstance(expr, Lookup):
                    code = self._lookup(expr, f"x{len(loads)}", *args)
                    addresses.add(len(loads))
                    loads.append(expr.source)
                else:
                    code = _call(expr, args) if isinstance(expr, Call) else self._scalar(expr.node)
                names[expr] = f"v{len(statements)}"
                statements.append(f"let {names[expr]} = {code};")

        accesses = [*loads, *targets]
        kinds = Layout(accesses, axes[along]).kinds if width > 1 else ["strided"] * len(accesses)
        ports = [
            self._port(access.node, "address" if i in addresses else kind)
            for i, (access, kind) in enumerate(zip(accesses, kinds, strict=True))
        ]
        self._blocks[name] = self.cursor(name, accesses, axes)._replace(
            width=width,
            along=along,
            loads=tuple(ports[: len(loads)]),
            stores=tuple(ports[len(loads) :]),
            result=result,
            statements=tuple(statements),
            values=tuple((names[value], type_of(value.dtype)) for value in values),
        )

    def _port(self, node: Node, kind: str) -> Port:
        """A buffer has one binding, as a writable one must. It is packed if every use can be."""
        if isinstance(node, Positions):
            return Port(None, "address")
        if node is self._task.overwrites:
            node = self._task.targets[0].node
        node = self._task.donors.get(node, node)
        if node not in self._shared:
            self._shared[node] = self.bind(node, type_of(node.dtype).packs)
        binding = self._shared[node]
        if kind != "vector":
            self._bindings[binding] = self._bindings[binding]._replace(packed=False)
        return Port(binding, kind)

    def _scalar(self, node: Node) -> str:
        name = f"scalar{len(self._parameters)}"
        self._parameters[name] = ScalarWord(node)
        if node.dtype.itemsize > 4:
            self._parameters[f"{name}_high"] = 0
        if node.host is not None:
            words = np.frombuffer(scalar_bytes(node.host).ljust(4, b"\0"), np.uint32).tolist()
            self._parameters.update(zip((name, f"{name}_high"), words, strict=False))
        return type_of(node.dtype).unpack.format(f"params.{name}", f"params.{name}_high")

    def _lookup(self, lookup: Lookup, address: str, index: str) -> str:
        name = f"lookup{len(self._parameters)}"
        self._parameters |= {f"{name}_size": lookup.size, f"{name}_step": lookup.stride}
        binding = self._port(lookup.source.node, "address").binding
        position = f"position_{type_of(lookup.args[0].dtype).name}({index}, params.{name}_size)"
        return f"load{binding}({address} + {position} * params.{name}_step)"


def _call(call: Call, args: list[str]) -> str:
    kind = type_of(call.args[-1].dtype).name
    code = call.op.wgsl[kind].format(t=kind, **dict(zip("xyz", args, strict=False)))
    result = type_of(call.dtype)
    return result.decode.format(result.encode.format(code)) if result.bits else code
