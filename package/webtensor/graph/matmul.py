"""Matrix products."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod

import numpy as np

from webtensor.graph import functions, simd
from webtensor.graph.dtypes import BOOL, FLOAT16, FLOAT32, DType, HostArray, promote
from webtensor.graph.elementwise import cast
from webtensor.graph.movement import aligned, constant, moved_axis, reshaped, strided
from webtensor.graph.node import Node, apply, common_device
from webtensor.graph.primitive import Composite, Pullbacks, Tangents
from webtensor.graph.reduction import reduce
from webtensor.graph.view import Shape, broadcast_shapes, contiguous


@dataclass(frozen=True)
class Matmul(Composite):
    """`np.matmul`: the leading axes broadcast, and a vector is a row first or a column second."""

    #: Matrix units may round float32 operands to TF32. Its derivatives inherit the permission.
    tf32: bool = False

    name = "matmul"
    widens = True
    direct_operands = 2

    def infer(self, *operands: Node) -> tuple[Shape, DType]:
        a, b = (operand.shape for operand in operands)
        if not a or not b:
            raise ValueError(f"matmul: shapes {a} and {b} include a scalar; use * to scale")
        inner = b[-2:][0]
        if a[-1] != inner:
            raise ValueError(f"matmul: shapes {a} and {b} do not align ({a[-1]} != {inner})")
        batch = broadcast_shapes(f"matmul of {a} and {b}", a[:-2], b[:-2])
        return (*batch, *a[-2:-1], *(b[-1:] if len(b) > 1 else ())), operands[0].dtype

    def numpy(self, *operands: HostArray) -> HostArray:
        dtype = operands[0].dtype  # float16 has no BLAS.
        wide = (x.astype(FLOAT32) if dtype == FLOAT16 else x for x in operands)
        return np.asarray(simd.matmul(*wide), dtype)

    def decompose(self, *operands: Node) -> Node:
        a, b = operands
        if a.dtype.kind == "c" and min(a.ndim, b.ndim) > 1 and min(a.shape[-2], b.shape[-1]) > 8:
            return self._by_parts(a, b)
        if b.ndim > 1:
            # [..., m, k, 1] by [..., 1, k, n]
            b = strided(b, contiguous(b.shape).insert(b.ndim - 2, (1,) if a.ndim > 1 else ()))
            a = strided(a, contiguous(a.shape).insert(a.ndim, (1,)))
        products = apply(functions.multiply, a, b)
        inner = products.ndim - min(b.ndim, 2)
        return reduce("any" if a.dtype == BOOL else "sum", products, (inner,))

    def _by_parts(self, a: Node, b: Node) -> Node:
        """Four real products, which are large enough to have a tuned kernel."""
        (p, q), (r, s) = ([apply(functions.real, z), apply(functions.imag, z)] for z in (a, b))
        real = apply(functions.subtract, apply(self, p, r), apply(self, q, s))
        imag = apply(functions.add, apply(self, p, s), apply(self, q, r))
        return apply(functions.make_complex, real, imag)

    def work(self, result: Shape, *operands: Shape) -> int:
        return prod(result) * operands[0][-1]

    def pushforward(self, tangents: Tangents, result: Node, *operands: Node) -> Node | None:
        (a, b), (da, db) = operands, tangents
        terms = [matmul(x, y, self.tf32) for x, y in ((da, b), (a, db)) if x and y]
        return sum(terms[1:], terms[0])

    def pullbacks(self, result: Node, *operands: Node) -> Pullbacks:
        a, b = operands
        left, right = _as_matrices(a.shape, b.shape)
        product = (*broadcast_shapes(self.name, left[:-2], right[:-2]), left[-2], right[-1])
        if len(right) == 2:  # One tall product, with no sum over a stack afterwards.
            left, product = (prod(left[:-1]), left[-1]), (prod(product[:-1]), product[-1])
        a_shape, b_is_vector = a.shape, b.ndim == 1

        def to_a(g: Node) -> Node:
            stack = matmul(reshaped(g, product), transposed(reshaped(b, right)), self.tf32)
            return reshaped(stack, a_shape) if len(right) == 2 else stack

        def to_b(g: Node) -> Node:
            stack = matmul(transposed(reshaped(a, left)), reshaped(g, product), self.tf32)
            return reshaped(stack, stack.shape[:-1]) if b_is_vector else stack

        return [to_a, to_b]

    def batched(self, mapped: Sequence[bool], *operands: Node) -> Node:
        a, b = operands
        if not mapped[1] and b.ndim <= 2:
            return matmul(a, b, self.tf32)
        if not mapped[0] and a.ndim <= 2 and b.ndim == 2:
            return matmul(b, transposed(a) if a.ndim == 2 else a, self.tf32)
        left, right = a.shape[mapped[0] :], b.shape[mapped[1] :]
        stacks = [
            reshaped(x, (*x.shape[:flag], *shape))
            for flag, x, shape in zip(mapped, operands, _as_matrices(left, right), strict=True)
        ]
        a, b = aligned(mapped, stacks)
        product = matmul(a, b, self.tf32)
        columns = right[-1:] if len(right) > 1 else ()
        return reshaped(product, (*product.shape[:-2], *left[-2:-1], *columns))


def matmul(a: Node, b: Node, tf32: bool = False) -> Node:
    dtype = promote(a.dtype, b.dtype)
    if a.size and b.size:
        return apply(Matmul(tf32 and dtype == FLOAT32), cast(a, dtype), cast(b, dtype))
    shape, _ = Matmul().infer(a, b)
    return constant(shape, np.zeros(()), common_device(a.device, b.device), dtype)


def transposed(stack: Node) -> Node:
    return moved_axis(stack, stack.ndim - 1, stack.ndim - 2)


def _as_matrices(a: Shape, b: Shape) -> tuple[Shape, Shape]:
    return a if len(a) > 1 else (1, *a), b if len(b) > 1 else (*b, 1)
