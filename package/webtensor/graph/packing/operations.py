"""Products with a packed matrix, and look-ups in one. Neither stores all of it as float32.

The matrix is the operands after the first: two planes of the quantised `form`, or with no `form`,
one array of floats of any width.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import prod

import numpy as np

from webtensor.graph import simd
from webtensor.graph.dtypes import FLOAT32, INT32, DType, HostArray
from webtensor.graph.elementwise import cast
from webtensor.graph.matmul import matmul, transposed
from webtensor.graph.movement import iota, reshaped, strided
from webtensor.graph.node import Node, apply
from webtensor.graph.packing.formats import Format
from webtensor.graph.packing.planes import columns_of, format_of, from_planes
from webtensor.graph.primitive import Primitive, Pullbacks, Tangents
from webtensor.graph.view import Shape, contiguous

#: The most weights that are unpacked at once: by NumPy, within its cache, and by a backward pass.
_HOST_WEIGHTS = 1 << 17
_BACKWARD_WEIGHTS = 1 << 22
#: For up to this many rows of x, unpacking in registers for each beats unpacking into memory once.
_FEW_ROWS = 3


@dataclass(frozen=True)
class Packed(Primitive):
    form: Format | None

    direct_operands = 3


@dataclass(frozen=True)
class PackedProduct(Packed):
    """`x @ matrix.T`, for a matrix `x` of float32 or wider."""

    name = "linear"

    def infer(self, *operands: Node) -> tuple[Shape, DType]:
        return (operands[0].shape[0], operands[1].shape[0]), operands[0].dtype

    def numpy(self, *operands: HostArray) -> HostArray:
        x, *planes = operands
        if planes[0].dtype == x.dtype:
            return simd.matmul(x, planes[0].T)
        if len(x) <= _FEW_ROWS:
            result = simd.packed_product(x, format_of(self.form, planes[0]), *planes)
            if result is not None:
                return result
        result = np.empty((len(x), len(planes[0])), x.dtype)
        # With many rows of x, BLAS gains more from long runs than decoding does from short ones.
        for run in runs(len(planes[0]), x.shape[1], _HOST_WEIGHTS * min(len(x), 8)):
            weights = from_planes(self.form, *(plane[run] for plane in planes))
            result[:, run] = simd.matmul(x, weights.T)
        return result

    def work(self, result: Shape, *operands: Shape) -> int:
        return prod(result) * operands[0][1]

    def pushforward(self, tangents: Tangents, result: Node, *operands: Node) -> Node | None:
        (x, *planes), (dx, dw, *_) = operands, tangents
        terms = [apply(self, dx, *planes)] if dx else []
        terms += [apply(self, x, dw)] if dw else []
        return sum(terms[1:], terms[0])

    def pullbacks(self, result: Node, *operands: Node) -> Pullbacks:
        x, *planes = operands
        columns = x.shape[1]

        def to_x(g: Node) -> Node:
            terms = (
                matmul(_part(g, 1, run), unpacked(self.form, [_part(p, 0, run) for p in planes]))
                for run in runs(g.shape[1], columns, _BACKWARD_WEIGHTS)
            )
            return sum(terms, next(terms))

        return [to_x, None, None] if self.form else [to_x, lambda g: matmul(transposed(g), x)]

    def batched(self, mapped: Sequence[bool], *operands: Node) -> Node:
        x, *planes = operands
        if mapped[1]:  # Only an ordinary array of floats can be.
            return matmul(x, transposed(planes[0]))
        rows = apply(self, reshaped(x, (prod(x.shape[:2]), x.shape[2])), *planes)
        return reshaped(rows, (*x.shape[:2], rows.shape[1]))


@dataclass(frozen=True)
class PackedRows(Packed):
    """The float32 rows at a vector of int32 positions. One that is outside gets the nearest row."""

    name = "embedding"

    def infer(self, *operands: Node) -> tuple[Shape, DType]:
        return (operands[0].size, columns_of(self.form, operands[1].shape[1])), FLOAT32

    def numpy(self, *operands: HostArray) -> HostArray:
        ids, *planes = operands
        result = np.empty((len(ids), columns_of(self.form, planes[0].shape[1])), FLOAT32)
        for run in runs(len(ids), result.shape[1], _HOST_WEIGHTS):
            found = (plane.take(ids[run], axis=0, mode="clip") for plane in planes)
            result[run] = from_planes(self.form, *found)
        return result

    def work(self, result: Shape, *operands: Shape) -> int:
        return prod(result)

    def batched(self, mapped: Sequence[bool], *operands: Node) -> Node:
        ids, *planes = operands
        rows = apply(self, reshaped(ids, (ids.size,)), *planes)
        return reshaped(rows, (*ids.shape, rows.shape[1]))


def unpacked(form: Format | None, planes: Sequence[Node]) -> Node:
    if form is None:
        return cast(planes[0], FLOAT32)
    return apply(PackedRows(form), cast(iota(planes[0].shape[0]), INT32), *planes)


def runs(rows: int, row_size: int, most: int) -> Iterator[slice]:
    """Consecutive runs of rows, each of at most that size unless a single row is larger."""
    step = max(most // max(row_size, 1), 1)
    return (slice(start, min(start + step, rows)) for start in range(0, rows, step))


def _part(node: Node, axis: int, run: slice) -> Node:
    return strided(node, contiguous(node.shape).part(axis, run.start, run.stop - run.start))
