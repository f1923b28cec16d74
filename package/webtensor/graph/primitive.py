"""What every operation in the graph states about itself."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from functools import cache
from math import prod
from typing import Any

import numpy as np

from webtensor.graph.dtypes import (
    BFLOAT16,
    FLOAT32,
    DType,
    HostArray,
    gpu_type,
    host_dtype,
    to_host,
)
from webtensor.graph.node import Node, leaf, pending
from webtensor.graph.view import Shape, broadcast_shapes


class Primitive:
    """An operation with its static parameters. Equal primitives compute the same thing.

    Operands arrive already cast, by nodes of their own, so no rule here, and no derivative or
    batching rule beside it, has to undo a promotion.
    """

    name: str

    #: The operation can be computed inside its consumer's kernel, with no memory of its own.
    fuses = False
    #: It only moves elements, so its result never needs rounding.
    moves = False
    #: Its kernel takes 32-bit values, and the compiler converts narrower ones on both sides.
    widens = False
    #: Its kernel addresses this many leading operands by itself, so nothing can fuse into those.
    direct_operands = 0

    @abstractmethod
    def infer(self, *operands: Node) -> tuple[Shape, DType]:
        """The result's shape and dtype. Raises what NumPy would for operands that do not fit."""

    @abstractmethod
    def numpy(self, *operands: HostArray) -> HostArray:
        """The result, computed on the CPU without changing the operands."""

    def runs_on_gpu(self, *dtypes: DType) -> bool:
        """Whether a kernel exists for operands of these dtypes."""
        return all(map(gpu_type, dtypes))

    def work(self, result: Shape, *operands: Shape) -> int:
        """Roughly how many element operations it takes."""
        return max(map(prod, (result, *operands)))


class Composite(Primitive):
    """An operation that simpler ones can express. A tuned kernel may stand in for them."""

    @abstractmethod
    def decompose(self, *operands: Node) -> Node:
        """The same value, built from other primitives."""

    def numpy(self, *operands: HostArray) -> HostArray:
        result = self.decompose(*map(leaf, operands))
        steps = pending([result])[::-1]
        while steps:
            node = steps.pop()
            node.settle(compute(node))
        assert result.host is not None
        return result.host


def compute(node: Node) -> HostArray:
    """A pending node's value, from operands that are on the host."""
    assert node.op is not None
    operands: list[Any] = [operand.host for operand in node.inputs]
    result = node.op.numpy(*operands)
    return to_host(result, BFLOAT16) if node.dtype is BFLOAT16 and not node.op.moves else result


class Elementwise(Primitive):
    """A function of one element from each broadcast operand: a row of the table in `functions`.

    `wgsl` maps GPU types of the last operand, separated by spaces, to an expression in `{x}`,
    `{y}` and `{z}`; `{t}` stands for the type. A type that is missing runs on NumPy.
    `typed_like` is the ufunc whose dtype rules apply when `numpy` is not a ufunc itself.
    `cost` is the work for one element, where an addition is 1; `complex_cost` is for complex ones.
    """

    fuses = True

    def __init__(
        self,
        name: str,
        numpy: Callable[..., Any],
        wgsl: Mapping[str, str],
        *,
        cost: int = 1,
        complex_cost: int = 0,
        typed_like: np.ufunc | None = None,
    ) -> None:
        self.name = name
        self.function = numpy
        self.ufunc: Any = typed_like or numpy
        self.wgsl = {kind: code for kinds, code in wgsl.items() for kind in kinds.split()}
        self.cost = cost
        self.complex_cost = complex_cost or cost
        self._result_dtype = cache(self.result_dtype)

    def __repr__(self) -> str:
        return self.name

    def result_dtype(self, *operands: DType) -> DType:
        dtype: DType = self.ufunc.resolve_dtypes((*map(host_dtype, operands), None))[-1]
        return BFLOAT16 if operands[0] is BFLOAT16 and dtype == FLOAT32 else dtype

    def infer(self, *operands: Node) -> tuple[Shape, DType]:
        shape = operands[0].shape
        for operand in operands:
            if operand.shape != shape and operand.shape:
                shape = broadcast_shapes(self.name, *(operand.shape for operand in operands))
                break
        return shape, self._result_dtype(*[operand.dtype for operand in operands])

    def numpy(self, *operands: HostArray) -> HostArray:
        return np.asarray(self.function(*operands))

    def runs_on_gpu(self, *dtypes: DType) -> bool:
        return len(set(dtypes)) == 1 and gpu_type(dtypes[-1]) in self.wgsl
