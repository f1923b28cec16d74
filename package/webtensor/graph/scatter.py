"""Writing at computed positions."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod

import numpy as np

from webtensor.graph import functions
from webtensor.graph.dtypes import INT32, INT64, UINT32, DType, HostArray, gpu_type
from webtensor.graph.elementwise import Elementwise, cast, elementwise, where
from webtensor.graph.movement import (
    Blank,
    Gather,
    Write,
    all_mapped,
    broadcast,
    filled,
    iota,
    reshaped,
    strided,
    update,
)
from webtensor.graph.node import Node, apply
from webtensor.graph.order import Sort
from webtensor.graph.primitive import Composite, Pullbacks, Tangents
from webtensor.graph.view import Shape, contiguous

#: The functions that give one result in whatever order the GPU applies them, rounding aside.
COMMUTING = frozenset(
    getattr(functions, name)
    for name in (
        "add", "multiply", "maximum", "minimum", "logical_and", "logical_or", "logical_xor",
        "bitwise_and", "bitwise_or", "bitwise_xor",
    )
)  # fmt: skip


@dataclass(frozen=True)
class Scatter(Write, Composite):
    """Writes the third operand at the flat offsets in the second, which has the same shape.

    A negative offset is skipped. With `combine`, each value is combined with what is there.
    Without, the last of equal offsets wins; `settled` promises that it makes no difference.
    """

    combine: Elementwise | None = None
    settled: bool = False

    name = "scatter"

    def overwrite(self, base: HostArray, *operands: HostArray) -> None:
        offsets, values = (operand.reshape(-1) for operand in operands)
        if offsets.min() < 0:
            offsets, values = offsets[offsets >= 0], values[offsets >= 0]
        flat, offsets = base.reshape(-1), offsets.astype(np.intp, copy=False)
        if self.combine is None:
            flat[offsets] = values
        else:
            self.combine.ufunc.at(flat, offsets, values)

    def runs_on_gpu(self, *dtypes: DType) -> bool:
        dtype, offsets, _ = dtypes
        if offsets != INT32 or not gpu_type(dtype):
            return False
        atomic = self.combine is functions.add or (
            self.combine in COMMUTING and dtype.itemsize <= 4
        )
        return self.combine is None or (atomic and self.combine.runs_on_gpu(dtype, dtype))

    def decompose(self, *operands: Node) -> Node:
        base, offsets, values = operands
        if self.combine is not None:
            if self.combine not in COMMUTING:
                raise NotImplementedError(f"{self.combine.name}.at has no derivative")
            return _without_atomics(base, offsets, values, self.combine)
        wins = _writes_last(offsets, base.size)
        skipped = apply(functions.minimum, offsets, apply(functions.bitwise_invert, offsets))
        return apply(Scatter(settled=True), base, where(wins, offsets, skipped), values)

    def work(self, result: Shape, *operands: Shape) -> int:
        return 4 * prod(operands[1])

    def pushforward(self, tangents: Tangents, result: Node, *operands: Node) -> Node | None:
        if self.combine not in (None, functions.add):
            raise NotImplementedError
        base, _, values = filled(tangents, operands)
        return apply(self, base, operands[1], values)

    def pullbacks(self, result: Node, *operands: Node) -> Pullbacks:
        if self.combine not in (None, functions.add):
            raise NotImplementedError
        offsets = operands[1]

        def to_base(g: Node) -> Node:
            zeros = broadcast(cast(0, g.dtype), offsets.shape)
            return g if self.combine else apply(Scatter(settled=True), g, offsets, zeros)

        def to_values(g: Node) -> Node:
            counts = offsets >= 0
            counts = counts if self.combine else counts & _writes_last(offsets, g.size)
            return where(counts, apply(Gather(0), reshaped(g, (g.size,)), offsets), 0)

        return [to_base, None, to_values]

    def batched(self, mapped: Sequence[bool], *operands: Node) -> Node:
        base, offsets, values = all_mapped(mapped, operands)
        calls = reshaped(iota(base.shape[0]), (base.shape[0], *(1,) * (offsets.ndim - 1)))
        starts = cast(calls, offset_dtype(base)) * prod(base.shape[1:])
        return apply(self, base, where(offsets < 0, -1, offsets + starts), values)


def offset_dtype(base: Node) -> DType:
    return INT32 if base.size < 1 << 31 else INT64


def scatter(
    base: Node, offsets: Node, values: Node, combine: Elementwise | None, settled: bool
) -> Node:
    if not offsets.size:
        return base
    if combine is functions.subtract:
        combine, values = functions.add, apply(functions.negative, values)
    op = Scatter(combine, settled)
    dtypes = base.dtype, offsets.dtype, values.dtype
    if combine in COMMUTING and gpu_type(base.dtype) and not op.runs_on_gpu(*dtypes):
        assert combine is not None
        return _without_atomics(base, offsets, values, combine)
    return apply(op, base, offsets, values)


def _writes_last(offsets: Node, size: int) -> Node:
    """Whether each is the last of its equals. The scratch memory is touched only there."""
    writers = reshaped(iota(offsets.size), offsets.shape)
    last = apply(Scatter(settled=True), apply(Blank((size,), UINT32)), offsets, writers)
    last = apply(Scatter(functions.maximum), last, offsets, writers)
    return apply(functions.equal, apply(Gather(0), last, offsets), writers)


def _without_atomics(base: Node, offsets: Node, values: Node, combine: Elementwise) -> Node:
    """Sorted by offset, each value absorbs its forerunners, and the last wins."""
    count = offsets.size
    order = apply(Sort(0, descending=False, positions=True), reshaped(offsets, (count,)))
    offsets, values = (apply(Gather(0), reshaped(x, (count,)), order) for x in (offsets, values))
    for reach in (1 << level for level in range((count - 1).bit_length())):
        earlier = contiguous((count - reach,))
        later = earlier._replace(offset=reach)
        same = apply(functions.equal, strided(offsets, earlier), strided(offsets, later))
        own = strided(values, later)
        absorbed = cast(elementwise(combine, strided(values, earlier), own), base.dtype)
        values = update(values, later, where(same, absorbed, own))
    present = apply(Gather(0), reshaped(base, (base.size,)), offsets)
    return apply(Scatter(), base, offsets, cast(elementwise(combine, present, values), base.dtype))
