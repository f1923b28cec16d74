"""The algebra of stacks of matrices, in which the derivatives of factorisations are written."""

from functools import reduce as fold

from webtensor.graph import functions
from webtensor.graph.dtypes import INT32
from webtensor.graph.elementwise import cast
from webtensor.graph.matmul import matmul, transposed
from webtensor.graph.movement import iota, reshaped, strided
from webtensor.graph.node import Node
from webtensor.graph.reduction import reduce
from webtensor.graph.view import contiguous


def product(*factors: Node) -> Node:
    return fold(matmul, factors)


def conjugate(x: Node) -> Node:
    return functions.conj(x) if x.dtype.kind == "c" else x


def real_part(x: Node) -> Node:
    return functions.real(x) if x.dtype.kind == "c" else x


def adjoint(a: Node) -> Node:
    return conjugate(transposed(a))


def hermitian_part(a: Node) -> Node:
    return (a + adjoint(a)) * 0.5


def total(x: Node, *axes: int) -> Node:
    """The sum along axes that are counted from the end."""
    return reduce("sum", x, tuple(x.ndim + axis for axis in axes))


def as_row(x: Node) -> Node:
    return reshaped(x, (*x.shape[:-1], 1, x.shape[-1]))


def as_column(x: Node) -> Node:
    return reshaped(x, (*x.shape, 1))


def leading(a: Node, rows: int, columns: int) -> Node:
    """The top left corner."""
    return strided(a, contiguous(a.shape).part(a.ndim - 2, 0, rows).part(a.ndim - 1, 0, columns))


def offsets(a: Node) -> Node:
    """How far each place in a matrix lies above the diagonal."""
    rows, columns = (cast(iota(n, a.device), INT32) for n in a.shape[-2:])
    return columns - as_column(rows)


def on_diagonal(a: Node) -> Node:
    return functions.equal(offsets(a), 0)
