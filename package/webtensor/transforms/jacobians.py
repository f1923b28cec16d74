"""Whole Jacobians: one derivative for each row or column, all in one batch."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

from webtensor.graph import functions, interpreters
from webtensor.graph.elementwise import cast
from webtensor.graph.movement import iota, moved_axis, reshaped, strided
from webtensor.graph.node import Node
from webtensor.graph.view import contiguous
from webtensor.transforms.batching import Batch
from webtensor.transforms.derivatives import Call, Function
from webtensor.transforms.leaves import like


def jacfwd(
    fun: Function,
    argnums: int | Sequence[int] = 0,
    has_aux: bool = False,
    holomorphic: bool = False,
) -> Function:
    """The Jacobian, a column at a time. Each block's shape is the output's, then the input's."""

    @like("jacfwd", fun)
    def jacobian(*args: Any, **kwargs: Any) -> Any:
        call = Call("jacfwd", fun, args, kwargs, argnums, has_aux)
        batch, basis = _basis(call.operands)
        results, tangents = interpreters.under(batch, call.forward, basis)
        call.check_complex(holomorphic, results, real=call.operands)
        rows = [_split(batch.lower(tangent), call.operands) for tangent in tangents]
        blocks = [[moved_axis(part, 0, part.ndim - 1) for part in row] for row in rows]
        return _assembled(call, results, blocks)

    return jacobian


def jacrev(
    fun: Function,
    argnums: int | Sequence[int] = 0,
    has_aux: bool = False,
    holomorphic: bool = False,
    allow_int: bool = False,
) -> Function:
    """The same Jacobian a row at a time, which is quicker for fewer outputs than inputs."""

    @like("jacrev", fun)
    def jacobian(*args: Any, **kwargs: Any) -> Any:
        call = Call("jacrev", fun, args, kwargs, argnums, has_aux, allow_int)
        results, pull = call.reverse()
        call.check_complex(holomorphic, results, real=results)
        batch, basis = _basis(results)
        cotangents = interpreters.under(batch, lambda: pull(basis, last=True))
        columns = [_split(batch.lower(cotangent), results) for cotangent in cotangents]
        return _assembled(call, results, [[c[i] for c in columns] for i in range(len(results))])

    return jacobian


def hessian(
    fun: Function,
    argnums: int | Sequence[int] = 0,
    has_aux: bool = False,
    holomorphic: bool = False,
) -> Function:
    """The second derivatives: `jacfwd` of `jacrev`."""
    return jacfwd(jacrev(fun, argnums, has_aux, holomorphic), argnums, has_aux, holomorphic)


def _basis(nodes: Sequence[Node]) -> tuple[Batch, list[Node]]:
    """A batch with a call for each element of the nodes, in which only that element is one."""
    *starts, size = accumulate((node.size for node in nodes), initial=0)
    batch, basis = Batch(size, same_draws=True), []
    calls = reshaped(iota(size), (size, 1))
    for start, node in zip(starts, nodes, strict=True):
        ones = cast(functions.equal(calls, iota(node.size, node.device) + start), node.dtype)
        basis.append(batch.lift(reshaped(ones, (size, *node.shape))))
    return batch, basis


def _split(stack: Node, nodes: Sequence[Node]) -> list[Node]:
    """The part of a stack that belongs to each node's elements."""
    starts, whole = accumulate((node.size for node in nodes), initial=0), contiguous(stack.shape)
    return [strided(stack, whole.part(0, i, x.size)) for i, x in zip(starts, nodes, strict=False)]


def _assembled(call: Call, results: Sequence[Node], blocks: list[list[Node]]) -> Any:
    """A tree like the output, whose leaves are trees like the input."""
    jacobian = call.outputs.with_derivatives(
        call.inputs.with_derivatives(
            reshaped(block, (*y.shape, *x.shape))
            for block, x in zip(row, call.operands, strict=True)
        )
        for row, y in zip(blocks, results, strict=True)
    )
    return (jacobian, *call.aux) if call.aux else jacobian
