"""`grad`, `value_and_grad`, `vjp`, `jvp`, `checkpoint` and `stop_gradient`."""

import operator
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from webtensor.api import trees
from webtensor.api.arguments import as_node
from webtensor.api.array import wrap
from webtensor.api.following import held
from webtensor.graph import interpreters
from webtensor.graph.movement import constant
from webtensor.graph.node import Node
from webtensor.runtime.callers import caller
from webtensor.transforms.forward import Differentiator, Forward
from webtensor.transforms.leaves import NUMERIC, Leaves, is_scalar, like
from webtensor.transforms.tape import Tape, linearized

Function = Callable[..., Any]


class Call:
    """A call of a user's function, as a function of the nodes in the chosen arguments."""

    def __init__(
        self,
        name: str,
        fun: Function,
        args: Sequence[Any],
        kwargs: dict[str, Any],
        argnums: int | Sequence[int],
        has_aux: bool,
        allow_int: bool = False,
    ) -> None:
        self.name, self._fun, self._args, self._kwargs = name, fun, list(args), kwargs
        self._has_aux, self._single = has_aux, not isinstance(argnums, Sequence)
        self._chosen = positions(name, argnums, len(args))
        chosen = tuple(args[i] for i in self._chosen)
        self.inputs = Leaves(name, chosen[0] if self._single else chosen, not allow_int)
        self.operands = self.inputs.nodes()
        for index, node in enumerate(self.operands):
            if node.dtype.kind not in "fc":
                raise TypeError(
                    f"{name}: cannot differentiate with respect to the {node.dtype} input"
                    f"{self.inputs.describe(index)}; convert it to a float dtype"
                )

    def __call__(self, nodes: Sequence[Node]) -> list[Node]:
        args, values = self._args.copy(), self.inputs.with_values(nodes)
        for position, value in zip(self._chosen, [values] if self._single else values, strict=True):
            args[position] = value
        output = self._fun(*args, **self._kwargs)
        #: Empty, or the auxiliary output alone.
        self.aux: tuple[Any, ...] = ()
        if self._has_aux:
            if not isinstance(output, tuple | list) or len(output) != 2:
                raise TypeError(f"{self.name}: with has_aux, the function must return a pair")
            output, self.aux = output[0], (output[1],)
        self.outputs = Leaves(f"{self.name}, output", output)
        return self.outputs.nodes()

    def reverse(self) -> tuple[Sequence[Node], Callable[..., list[Node]]]:
        results, pullback, tape = linearized(self, self.operands)
        self._check_dependence(tape, results)
        return results, pullback

    def forward(self, tangents: Sequence[Node]) -> tuple[list[Node], list[Node]]:
        forward = Forward()
        inputs = list(map(forward.watch, self.operands, tangents))
        results = interpreters.under(forward, self, inputs)
        self._check_dependence(forward, results)
        return results, list(map(forward.tangent, results))

    def check_complex(
        self, holomorphic: bool, results: Sequence[Node], real: Sequence[Node]
    ) -> None:
        """A complex function has one derivative only if it is holomorphic."""
        if holomorphic and any(x.dtype.kind != "c" for x in (*self.operands, *results)):
            raise TypeError(f"{self.name}: holomorphic=True needs complex inputs and outputs")
        if not holomorphic and any(x.dtype.kind == "c" for x in real):
            raise TypeError(
                f"{self.name}: the {'output' if real is results else 'input'} is complex; "
                "use its real and imaginary parts, or holomorphic=True"
            )
        for index, node in enumerate(results):
            if node.dtype.kind not in "fc":
                raise TypeError(
                    f"{self.name}: the output{self.outputs.describe(index)} is {node.dtype}, "
                    "which has no derivative"
                )

    def _check_dependence(self, mode: Differentiator, results: Sequence[Node]) -> None:
        """Catches the usual ways to get a derivative of zero by mistake."""
        if any(map(mode.follows, results)):
            return
        if mode.lost_track:
            raise TypeError(
                f"{self.name}: the result depends on the input only through float() or .item(), "
                "which have no derivative. Use webtensor's functions, or read wt.stop_gradient(x)."
            )
        if self._single and len(self.operands) > 1:
            warnings.warn(
                f"{self.name}: the result depends on none of the {len(self.operands)} arrays in "
                "the argument. The function gets copies of them: use those, not the originals.",
                stacklevel=caller()[1],
            )


def grad(
    fun: Function,
    argnums: int | Sequence[int] = 0,
    has_aux: bool = False,
    holomorphic: bool = False,
    allow_int: bool = False,
) -> Function:
    """The gradient of a scalar function, with respect to the arguments at `argnums`.

    With `has_aux`, `fun` returns (value, aux), and this gives (gradient, aux). With `allow_int`,
    integer inputs are accepted, and their gradient is None.
    """

    @like("grad", fun)
    def gradient(*args: Any, **kwargs: Any) -> Any:
        call = Call("grad", fun, args, kwargs, argnums, has_aux, allow_int)
        _, gradients = _value_and_grad(call, holomorphic)
        return (gradients, *call.aux) if has_aux else gradients

    return gradient


def value_and_grad(
    fun: Function,
    argnums: int | Sequence[int] = 0,
    has_aux: bool = False,
    holomorphic: bool = False,
    allow_int: bool = False,
) -> Function:
    """`grad`, which gives (value, gradient), or with `has_aux`, ((value, aux), gradient)."""

    @like("value_and_grad", fun)
    def both(*args: Any, **kwargs: Any) -> Any:
        call = Call("value_and_grad", fun, args, kwargs, argnums, has_aux, allow_int)
        value, gradients = _value_and_grad(call, holomorphic)
        return (value, *call.aux) if has_aux else value, gradients

    return both


def vjp(fun: Function, *primals: Any, has_aux: bool = False) -> tuple[Any, ...]:
    """(output, pullback), and then any aux. `pullback(cotangent)` has an item for each primal."""
    call = Call("vjp", fun, primals, {}, range(len(primals)), has_aux)
    results, pull = call.reverse()

    def pullback(cotangent: Any) -> Any:
        cotangents = call.outputs.matching("cotangent", cotangent, results)
        return call.inputs.with_derivatives(pull(cotangents))

    return call.outputs.with_values(results), pullback, *call.aux


def jvp(
    fun: Function, primals: Sequence[Any], tangents: Sequence[Any], has_aux: bool = False
) -> tuple[Any, ...]:
    """(output, its derivative along `tangents`), and then any aux."""
    if not (isinstance(primals, tuple | list) and isinstance(tangents, tuple | list)):
        raise TypeError("jvp: primals and tangents must be tuples, as in jvp(f, (x,), (v,))")
    call = Call("jvp", fun, primals, {}, range(len(primals)), has_aux)
    results, pushed = call.forward(call.inputs.matching("tangent", tangents, call.operands))
    return call.outputs.with_values(results), call.outputs.with_derivatives(pushed), *call.aux


def checkpoint(
    fun: Function, *, prevent_cse: bool = True, static_argnums: int | Sequence[int] = ()
) -> Function:
    """The same function. Its intermediate values are computed again for a gradient, not kept.

    JAX's options are accepted, and are not needed: `fun` gets its arguments as they are.
    """

    @like("checkpoint", fun)
    def checkpointed(*args: Any, **kwargs: Any) -> Any:
        tapes = [each for each in interpreters.stack() if isinstance(each, Tape)]
        for tape in tapes:
            tape.begin_region()
        try:
            return fun(*args, **kwargs)
        finally:
            for tape in tapes:
                tape.end_region()

    return checkpointed


def stop_gradient(x: Any) -> Any:
    """A copy of an array or a tree, which every derivative treats as a constant."""

    def stopped(leaf: Any) -> Any:
        return wrap(held(as_node(leaf)), is_scalar(leaf)) if isinstance(leaf, NUMERIC) else leaf

    return trees.replaced(x, {}, stopped)


def positions(name: str, argnums: int | Sequence[int], count: int) -> list[int]:
    """Argument numbers, which may count from the end."""
    chosen = list(map(operator.index, argnums if isinstance(argnums, Sequence) else [argnums]))
    for position in chosen:
        if not -count <= position < count:
            raise TypeError(
                f"{name}: argnums names argument {position}, but {count} were given by position"
            )
    if len({position % count for position in chosen}) < len(chosen):
        raise ValueError(f"{name}: argnums names an argument twice: {argnums}")
    return [position % count for position in chosen]


def _value_and_grad(call: Call, holomorphic: bool) -> tuple[Any, Any]:
    results, pull = call.reverse()
    output = call.outputs.tree
    if not isinstance(output, NUMERIC):
        hint = "; with has_aux=True it may be a pair" if isinstance(output, tuple) else ""
        raise TypeError(
            f"{call.name}: the output must be a scalar, not a {type(output).__name__}{hint}"
        )
    (result,) = results
    if result.shape:
        raise TypeError(
            f"{call.name}: the output must be a scalar, but has shape {result.shape}; "
            "reduce it with .sum(), or use jacrev or vjp"
        )
    call.check_complex(holomorphic, results, real=results)
    gradients = pull([constant((), np.ones(()), result.device, result.dtype)], last=True)
    return wrap(result), call.inputs.with_derivatives(gradients)
