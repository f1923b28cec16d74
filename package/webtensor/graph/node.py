"""Nodes: the immutable values of the lazy graph."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable
from math import prod
from operator import attrgetter
from typing import TYPE_CHECKING, Any

import numpy as np

from webtensor.errors import DeviceError
from webtensor.graph import interpreters
from webtensor.graph.dtypes import DType, HostArray, host_dtype
from webtensor.graph.view import Shape

if TYPE_CHECKING:
    from webtensor.graph.primitive import Primitive

_serials = itertools.count()

#: The operation of a node that has a shape and a dtype but no value, inside `jit` or `vmap`.
PLACEHOLDER: Any = object()

#: The depth of a placeholder: past any other, so that what is made from one shows it.
UNBOUNDED = 1 << 20

#: The elementwise functions by name. Their table enters them here, for the operators below.
FUNCTIONS: dict[str, Callable[..., Node]] = {}


def _operator(name: str, reflected: bool = False) -> Callable[[Node, Node | complex], Node]:
    if reflected:
        return lambda self, other: FUNCTIONS[name](other, self)
    return lambda self, other: FUNCTIONS[name](self, other)


class Node:
    """A value that never changes: pending, as `op` of `inputs`, or evaluated, with `op` None.

    An evaluated node has its elements in `host`, in `buffer`, or in both, and has let go of its
    inputs. `depth` and `ballast` say how much is pending behind it: the longest chain of
    operations, and the bytes of data that only they keep alive.
    """

    __slots__ = (
        "__weakref__", "ballast", "buffer", "computed_before", "depth", "device", "dtype", "host",
        "inputs", "op", "serial", "shape",
    )  # fmt: skip

    def __init__(
        self,
        op: Primitive | None,
        inputs: tuple[Node, ...],
        shape: Shape,
        dtype: DType,
        device: str,
    ) -> None:
        depth = ballast = 0
        for operand in inputs:
            if operand.depth >= depth:
                depth = operand.depth + 1
            if operand.ballast:
                # Handed to the first consumer, so that a value used twice is counted once.
                ballast += operand.ballast
                operand.ballast = 0
            if operand.device != device and operand.device != "auto":
                device = common_device(device, operand.device)
        self.op = op
        self.inputs = inputs
        self.shape = shape
        self.dtype = dtype
        self.device: str = device
        self.depth: int = depth
        self.ballast: int = ballast
        self.serial = next(_serials)
        self.host: HostArray | None = None
        self.buffer: Any = None
        self.computed_before = False

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def abstract(self) -> bool:
        return self.op is PLACEHOLDER

    # For writing derivative rules. `==` stays identity, since nodes are keys.
    __add__, __radd__ = _operator("add"), _operator("add", True)
    __sub__, __rsub__ = _operator("subtract"), _operator("subtract", True)
    __mul__, __rmul__ = _operator("multiply"), _operator("multiply", True)
    __truediv__, __rtruediv__ = _operator("divide"), _operator("divide", True)
    __lt__, __le__ = _operator("less"), _operator("less_equal")
    __gt__, __ge__ = _operator("greater"), _operator("greater_equal")
    __and__, __or__ = _operator("bitwise_and"), _operator("bitwise_or")

    def __neg__(self) -> Node:
        return FUNCTIONS["negative"](self)

    def make_abstract(self) -> None:
        """Forgets how it would be computed, which a transform has taken note of."""
        self.op, self.inputs, self.depth, self.ballast = PLACEHOLDER, (), UNBOUNDED, 0

    def settle(self, host: HostArray | None = None, buffer: Any = None) -> None:
        """Records the value and releases what it was computed from."""
        self.host, self.buffer = host, buffer  # No call comes between, so no interrupt can.
        self.op, self.inputs, self.depth = None, (), 0
        self.ballast = prod(self.shape) * self.dtype.itemsize


def common_device(first: str, second: str) -> str:
    if first == second or "auto" in (first, second):
        return second if first == "auto" else first
    raise DeviceError(
        f"arrays on {first!r} and {second!r} do not mix; move one with .to_device({first!r})"
    )


def leaf(host: HostArray, device: str = "auto", dtype: DType | None = None) -> Node:
    """A node that takes ownership of an ndarray. Only bfloat16 needs its `dtype` named."""
    node = Node(None, (), host.shape, host.dtype if dtype is None else dtype, device)
    node.host, node.ballast = host, host.nbytes
    return node


def placeholder(shape: Shape, dtype: DType, device: str) -> Node:
    node = Node(None, (), shape, dtype, device)
    node.make_abstract()
    return node


def apply(op: Primitive, *inputs: Node, device: str = "auto") -> Node:
    """Records `op` of `inputs`. An empty result is known at once, so no kernel ever sees one."""
    shape, dtype = op.infer(*inputs)
    node = Node(op, inputs, shape, dtype, device)
    if 0 in shape:
        node.settle(np.empty(shape, host_dtype(dtype)))
    elif interpreters.running:
        interpreters.notify(op, inputs, node)
    return node


def pending(roots: Iterable[Node]) -> list[Node]:
    """The unevaluated nodes that `roots` need, in the order they were made.

    In that order, whatever reads an array comes before a later write to it, so the write can
    reuse the array's memory.
    """
    found = {root for root in roots if root.op is not None}
    stack = list(found)
    while stack:
        for operand in stack.pop().inputs:
            if operand.op is not None and operand not in found:
                found.add(operand)
                stack.append(operand)
    return sorted(found, key=attrgetter("serial"))
