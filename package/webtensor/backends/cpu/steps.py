"""What a node does to one block: a function that writes its result to `out`."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from inspect import signature
from typing import Any

import numpy as np

from webtensor.graph import simd
from webtensor.graph.dtypes import BFLOAT16, DType, HostArray, to_host
from webtensor.graph.elementwise import Cast, Elementwise, Where
from webtensor.graph.node import Node
from webtensor.graph.normalise import Normalising
from webtensor.graph.primitive import Primitive
from webtensor.graph.reduction import Reduce
from webtensor.graph.softmax import Softmax
from webtensor.graph.surprise import Surprise
from webtensor.graph.view import Shape

#: Operations that read whole rows along their `axes`.
ROW_OPERATIONS = (Reduce, Softmax, Normalising)


@dataclass(eq=False)
class Value:
    """An operand, which has an `array`, or the result of `function` of other values."""

    shape: Shape
    dtype: DType
    array: HostArray | None = None
    function: Callable[..., Any] | None = None
    operands: tuple["Value", ...] = ()


def host(node: Node) -> HostArray:
    assert node.host is not None
    return node.host


def is_decomposed(node: Node) -> bool:
    """Whether its steps are those of its decomposition."""
    if isinstance(node.op, Softmax):
        return not simd.has_softmax(node.dtype, node.ndim, node.op.axes)
    return isinstance(node.op, Normalising | Surprise)


def function_of(node: Node) -> Callable[..., Any]:
    op = node.op
    assert op is not None
    if isinstance(op, Reduce):
        op = replace(op, keepdims=True)
    if node.dtype is BFLOAT16:
        return partial(_rounded, op)
    if isinstance(op, Cast):
        return _converted
    return op.function if isinstance(op, Elementwise) and _takes_out(op) else partial(_copied, op)


def repeats_work(node: Node) -> bool:
    """Whether each block might redo work on a broadcast operand, as on a rotation's angles."""
    op = node.op
    if not isinstance(op, Elementwise) or isinstance(op, Where) or _takes_out(op):
        return False
    return any(1 < x.size < node.size for x in node.inputs)


@cache
def _takes_out(op: Elementwise) -> bool:
    """A function that does must allow `out` to be one of its operands, as a ufunc does."""
    if isinstance(op, Where):
        return False
    return isinstance(op.function, np.ufunc) or "out" in signature(op.function).parameters


def _converted(x: HostArray, *, out: HostArray) -> None:
    np.copyto(out, x, "unsafe")


def _copied(op: Primitive, *operands: HostArray, out: HostArray) -> None:
    out[...] = op.numpy(*operands)


def _rounded(op: Primitive, *operands: HostArray, out: HostArray) -> None:
    out[...] = to_host(op.numpy(*operands), BFLOAT16)
