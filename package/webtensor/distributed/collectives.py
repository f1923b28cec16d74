"""The primitives that every rank runs together, on the host.

A derivative is that of the whole job. So each linear collective is its own pushforward, and its
pullback is its transpose, which is another collective.
"""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from webtensor.distributed import world
from webtensor.graph import functions
from webtensor.graph.dtypes import (
    BOOL,
    FLOAT32,
    INT64,
    UINT64,
    DType,
    HostArray,
    to_host,
    widened,
)
from webtensor.graph.elementwise import cast, where
from webtensor.graph.movement import permuted, reshaped
from webtensor.graph.node import Node, apply, leaf
from webtensor.graph.primitive import Primitive, Pullbacks, Tangents
from webtensor.graph.view import Shape, contiguous
from webtensor.runtime import reading

#: By kind, as `sum` widens them.
_INTEGER_SUMS = {"b": INT64, "i": INT64, "u": UINT64}


@dataclass(frozen=True)
class Collective(Primitive):
    """It runs as it is recorded, since ranks that evaluated lazily could differ in their order.

    `call` describes what the user called, and `order` counts the derivatives taken of that. The
    ranks must agree on both, so that no message is taken for another of the same shape.
    """

    call: str
    order: int = 0

    name = "collective"
    communicates = True
    sends = True

    def infer(self, *operands: Node) -> tuple[Shape, DType]:
        return operands[0].shape, operands[0].dtype

    def runs_on_gpu(self, *dtypes: DType) -> bool:
        return False

    def record(self, *operands: Node, device: str = "auto") -> Node:
        (x,) = operands
        if world.size() == 1:
            shape, dtype = self.infer(x)
            return reshaped(cast(x, dtype), shape)
        if not x.size:  # Nothing is sent, but another rank's array may not be empty.
            meet(self.call)
        result = apply(self, x, device=device)
        self._complete(result)
        return result

    def pushforward(self, tangents: Tangents, result: Node, *operands: Node) -> Node | None:
        self._complete(result)  # Transforms see an operation before `record` has run it.
        assert tangents[0] is not None
        return self.tangent(tangents[0], result, operands[0])

    def tangent(self, tangent: Node, result: Node, x: Node) -> Node:
        return replace(self, order=self.order + 1).record(tangent)

    def pullbacks(self, result: Node, *operands: Node) -> Pullbacks:
        return [self.transposed().record]

    def batched(self, mapped: Sequence[bool], *operands: Node) -> Node:
        return self.record(*operands)

    @abstractmethod
    def transposed(self) -> Collective: ...

    def _complete(self, result: Node) -> None:
        if result.op is None or result.abstract:
            return
        (x,) = result.inputs
        values = reading.read(x, contiguous(x.shape))
        step = f"calls {self.call}"
        if self.order:
            step = f"differentiates {self.call} (order {self.order}, {type(self).__name__})"
        world.agree(f"{step}, on {x.dtype} of shape {x.shape}" if self.sends else step)
        with np.errstate(all="ignore"):
            values = self.numpy(values)
            result.settle(values if values.dtype == result.dtype else to_host(values, result.dtype))


class Meet(Collective):
    """Only the check that the ranks agree, which none passes until all have come."""

    sends = False

    def numpy(self, *operands: HostArray) -> HostArray:
        return operands[0]

    def transposed(self) -> Collective:
        return self


class Sum(Collective):
    def infer(self, *operands: Node) -> tuple[Shape, DType]:
        (x,) = operands
        return x.shape, _INTEGER_SUMS.get(x.dtype.kind, x.dtype)

    def numpy(self, *operands: HostArray) -> HostArray:
        return _combined(_summable(operands[0]), world.mpi().SUM)

    def transposed(self) -> Collective:
        return replace(self, order=self.order + 1)


class Mean(Sum):
    def infer(self, *operands: Node) -> tuple[Shape, DType]:
        (x,) = operands
        return x.shape, x.dtype if x.dtype.kind in "fc" else FLOAT32

    def numpy(self, *operands: HostArray) -> HostArray:
        (x,) = operands
        # A sum of integers could wrap around, though their mean fits.
        total = super().numpy(x if x.dtype.kind in "fc" else x.astype(np.float64))
        total /= world.size()
        return total


@dataclass(frozen=True)
class Extreme(Collective):
    """The largest or smallest of each element. Ranks that tie share its derivative equally."""

    largest: bool = True

    def infer(self, *operands: Node) -> tuple[Shape, DType]:
        if operands[0].dtype.kind == "c":
            raise TypeError("all_reduce: complex numbers have no max or min")
        return super().infer(*operands)

    def numpy(self, *operands: HostArray) -> HostArray:
        (x,) = operands
        op = world.mpi().MAX if self.largest else world.mpi().MIN
        result = _combined(x.astype(np.uint8 if x.dtype == BOOL else widened(x.dtype)), op)
        if x.dtype.kind == "f":  # MPI may drop a NaN, and on some ranks only.
            result[_combined(np.asarray(np.isnan(x)), world.mpi().LOR)] = np.nan
        return result

    def tangent(self, tangent: Node, result: Node, x: Node) -> Node:
        holds, count = self._holders(result, x)
        return self.transposed().record(where(holds, tangent, 0)) / count

    def pullbacks(self, result: Node, *operands: Node) -> Pullbacks:
        def pullback(cotangent: Node) -> Node:
            holds, count = self._holders(result, operands[0])
            return where(holds, self.transposed().record(cotangent) / count, 0)

        return [pullback]

    def transposed(self) -> Collective:
        return Sum(self.call, self.order + 1)

    def _holders(self, result: Node, x: Node) -> tuple[Node, Node]:
        """Where this rank holds the extreme, and how many ranks do."""
        holds = functions.equal(x, result) | functions.isnan(x)
        return holds, cast(self.transposed().record(holds), widened(x.dtype))


@dataclass(frozen=True)
class Broadcast(Collective):
    root: int = 0

    def numpy(self, *operands: HostArray) -> HostArray:
        result = operands[0].copy()
        world.communicator().Bcast(_bytes(result), self.root)
        return result

    def transposed(self) -> Collective:
        return SumToRoot(self.call, self.order + 1, self.root)


@dataclass(frozen=True)
class SumToRoot(Collective):
    """The other ranks get zeros."""

    root: int = 0

    def numpy(self, *operands: HostArray) -> HostArray:
        terms = _summable(operands[0])
        total = np.zeros_like(terms)
        world.communicator().Reduce(terms, total, world.mpi().SUM, self.root)
        return total

    def transposed(self) -> Collective:
        return Broadcast(self.call, self.order + 1, self.root)


class Gather(Collective):
    def infer(self, *operands: Node) -> tuple[Shape, DType]:
        return (world.size(), *operands[0].shape), operands[0].dtype

    def numpy(self, *operands: HostArray) -> HostArray:
        (x,) = operands
        result = np.empty((world.size(), *x.shape), x.dtype)
        world.communicator().Allgather(_bytes(x), _bytes(result))
        return result

    def transposed(self) -> Collective:
        return SumAndScatter(self.call, self.order + 1)

    def batched(self, mapped: Sequence[bool], *operands: Node) -> Node:
        return _swapped(self.record(*operands))


class SumAndScatter(Collective):
    """Each rank gets its own row of the sum."""

    def infer(self, *operands: Node) -> tuple[Shape, DType]:
        return operands[0].shape[1:], operands[0].dtype

    def numpy(self, *operands: HostArray) -> HostArray:
        terms = _summable(operands[0])
        row = np.empty(terms.shape[1:], terms.dtype)
        world.communicator().Reduce_scatter_block(terms, row, world.mpi().SUM)
        return row

    def transposed(self) -> Collective:
        return Gather(self.call, self.order + 1)

    def batched(self, mapped: Sequence[bool], *operands: Node) -> Node:
        return self.record(_swapped(operands[0]))


def meet(call: str) -> None:
    Meet(call).record(leaf(np.zeros((), BOOL)))


def _summable(values: HostArray) -> HostArray:
    wide = _INTEGER_SUMS.get(values.dtype.kind, widened(values.dtype))
    return values.astype(wide, copy=False)


def _combined(values: HostArray, op: Any) -> HostArray:
    result = np.empty_like(values)
    world.communicator().Allreduce(values, result, op)
    return result


def _bytes(values: HostArray) -> HostArray:
    """MPI lacks some dtypes, such as float16."""
    return values.reshape(-1).view(np.uint8)


def _swapped(x: Node) -> Node:
    return permuted(x, (1, 0, *range(2, x.ndim)))
