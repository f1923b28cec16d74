"""Writing at computed positions."""

from dataclasses import dataclass
from math import prod

import numpy as np

from webtensor.graph import functions
from webtensor.graph.dtypes import INT32, UINT32, DType, HostArray, gpu_type
from webtensor.graph.elementwise import cast, elementwise, where
from webtensor.graph.movement import Blank, Gather, Write, iota, reshaped, strided, update
from webtensor.graph.node import Node, apply
from webtensor.graph.order import Sort
from webtensor.graph.primitive import Composite, Elementwise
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
        """Finds the last writer of each offset, in scratch memory that is touched only there."""
        base, offsets, values = operands
        writers = reshaped(iota(offsets.size), offsets.shape)
        last = apply(Scatter(settled=True), apply(Blank((base.size,), UINT32)), offsets, writers)
        last = apply(Scatter(functions.maximum), last, offsets, writers)
        wins = apply(functions.equal, apply(Gather(0), last, offsets), writers)
        skipped = apply(functions.minimum, offsets, apply(functions.bitwise_invert, offsets))
        return apply(Scatter(settled=True), base, where(wins, offsets, skipped), values)

    def work(self, result: Shape, *operands: Shape) -> int:
        return 4 * prod(operands[1])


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


def _without_atomics(base: Node, offsets: Node, values: Node, combine: Elementwise) -> Node:
    """For 64-bit types. Sorted by offset, each value absorbs its forerunners, and the last wins."""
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
