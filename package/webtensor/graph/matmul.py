"""Matrix products."""

from dataclasses import dataclass
from math import prod

import numpy as np

from webtensor.graph import functions
from webtensor.graph.dtypes import BOOL, FLOAT16, FLOAT32, DType, HostArray, promote
from webtensor.graph.elementwise import cast
from webtensor.graph.movement import constant, strided
from webtensor.graph.node import Node, apply, common_device
from webtensor.graph.primitive import Composite
from webtensor.graph.reduction import reduce
from webtensor.graph.view import Shape, broadcast_shapes, contiguous


@dataclass(frozen=True)
class Matmul(Composite):
    """`np.matmul`: the leading axes broadcast, and a vector is a row first or a column second."""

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
        return np.asarray(np.matmul(*wide), dtype)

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


def matmul(a: Node, b: Node) -> Node:
    dtype = promote(a.dtype, b.dtype)
    if a.size and b.size:
        return apply(Matmul(), cast(a, dtype), cast(b, dtype))
    shape, _ = Matmul().infer(a, b)
    return constant(shape, np.zeros(()), common_device(a.device, b.device), dtype)
