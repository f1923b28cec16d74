"""`custom_vjp` and `custom_jvp`. Either rule serves both modes, since a derivative is linear."""

from collections.abc import Callable, Sequence
from functools import update_wrapper
from inspect import signature
from types import MethodType
from typing import Any

from webtensor.api import trees
from webtensor.api.arguments import as_node
from webtensor.api.array import Array, wrap
from webtensor.graph import interpreters
from webtensor.graph.movement import zeros_like
from webtensor.graph.node import Node
from webtensor.transforms.derivatives import Function, positions
from webtensor.transforms.intercepting import Nodes, Rule, intercept, needs_rule
from webtensor.transforms.leaves import NUMERIC, derivative_like, is_scalar
from webtensor.transforms.tape import linearized


class _Custom:
    def __init__(self, fun: Function, nondiff_argnums: Sequence[int] = ()) -> None:
        update_wrapper(self, fun, updated=())
        self._fun, self._nondiff_argnums = fun, nondiff_argnums
        self._name = f"the {type(self).__name__} function {getattr(fun, '__name__', repr(fun))}"

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else MethodType(self, instance)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if not interpreters.stack():
            return self._fun(*args, **kwargs)
        bound = signature(self._fun).bind(*args, **kwargs)
        bound.apply_defaults()
        if keywords := kwargs.keys() & bound.kwargs.keys():
            raise TypeError(f"{self._name} takes its arguments by position, not {min(keywords)}=")
        rule = self._rule(bound.args)
        operands = [as_node(leaf) for leaf in rule.leaves.values()]
        if not needs_rule(operands):
            return self._fun(*args, **kwargs)
        results = intercept(rule, operands)
        return trees.replaced(rule.output, dict(zip(rule.paths, map(wrap, results), strict=True)))

    def _rule(self, args: Sequence[Any]) -> "_UserRule":
        raise NotImplementedError


class custom_vjp(_Custom):
    """A function whose reverse-mode derivative is given with `defvjp`."""

    _rules: tuple[Function, Function] | None = None

    def defvjp(self, fwd: Function, bwd: Function) -> None:
        """`fwd(*args)` gives (output, residuals). `bwd(*nondiff, residuals, cotangent)` gives a
        tuple with a cotangent, or None, for each other argument."""
        self._rules = fwd, bwd

    def _rule(self, args: Sequence[Any]) -> "_UserRule":
        return _ReverseRule(self, args)


class custom_jvp(_Custom):
    """A function whose forward-mode derivative is given with `defjvp`."""

    _jvp: Function | None = None

    def defjvp(self, jvp: Function) -> Function:
        """`jvp(*nondiff, primals, tangents)` gives (output, its tangent)."""
        self._jvp = jvp
        return jvp

    def defjvps(self, *jvps: Function | None) -> None:
        """For each argument, None or `jvp(tangent, output, *primals)`: its share of the tangent."""

        def jvp(primals: Sequence[Any], tangents: Sequence[Any]) -> tuple[Any, Any]:
            output = self(*primals)
            pairs = zip(jvps, tangents, strict=True)
            return output, sum(share(t, output, *primals) for share, t in pairs if share)

        self._jvp = jvp

    def _rule(self, args: Sequence[Any]) -> "_UserRule":
        return _ForwardRule(self, args)


class _UserRule(Rule):
    """One call. `leaves` are the numbers in the arguments that the rule covers."""

    def __init__(self, function: _Custom, args: Sequence[Any]) -> None:
        self.name, self._function = function._name, function
        fixed = positions(self.name, function._nondiff_argnums, len(args))
        self._fixed = {i: args[i] for i in sorted(fixed)}
        self._covered = tuple(x for i, x in enumerate(args) if i not in fixed)
        found = trees.named(self._covered)
        self.leaves = {path: leaf for path, leaf in found.items() if isinstance(leaf, NUMERIC)}

    def call(self, operands: Nodes) -> Nodes:
        return self._results(self._function._fun(*self._arguments(operands)))

    def _primals(self, operands: Nodes) -> tuple[Any, ...]:
        """Read-only, since a write would not reach the caller. Python's numbers stay weak."""
        arrays = {}
        for (path, leaf), node in zip(self.leaves.items(), operands, strict=True):
            if isinstance(leaf, Array) or not is_scalar(leaf):
                arrays[path] = wrap(node, is_scalar(leaf))
                arrays[path]._writeable = False
        primals: tuple[Any, ...] = trees.replaced(self._covered, arrays)
        return primals

    def _arguments(self, operands: Nodes) -> list[Any]:
        args = list(self._primals(operands))
        for position, value in self._fixed.items():
            args.insert(position, value)
        return args

    def _results(self, output: Any) -> list[Node]:
        leaves = trees.named(output)
        self.output, self.paths = output, list(leaves)
        return [as_node(leaf) for leaf in leaves.values()]

    def _pair(self, role: str, returned: Any, second: str) -> tuple[Any, Any]:
        if not isinstance(returned, tuple | list) or len(returned) != 2:
            raise TypeError(f"{self.name}: {role} must return a pair of the output and {second}")
        return returned[0], returned[1]

    def _derivatives(
        self, role: str, tree: Any, paths: Sequence[trees.Path], likes: Nodes
    ) -> Nodes:
        """None, for a leaf or a whole branch, stands for zero."""
        given = trees.named(tree)
        expected = {path: None for path in paths if path in given or not _is_none(tree, path)}
        trees.matched(f"{self.name}, {role}", expected, given)
        return [
            derivative_like(f"{self.name}: the {role}", path, given[path], x)
            if path in given and x.dtype.kind in "fc"
            else zeros_like(x)
            for path, x in zip(paths, likes, strict=True)
        ]


class _ReverseRule(_UserRule):
    def reverse(self, operands: Nodes) -> tuple[Nodes, Callable[[Nodes], Nodes]]:
        assert isinstance(self._function, custom_vjp)
        if self._function._rules is None:
            raise NotImplementedError(f"{self.name} has no derivative until defvjp is called")
        fwd, bwd = self._function._rules
        output, residuals = self._pair("fwd", fwd(*self._arguments(operands)), "the residuals")
        # Copies, so that a later write does not change what the backward pass sees.
        residuals, likes = _copied(residuals), list(map(zeros_like, operands))

        def backward(cotangents: Nodes) -> Nodes:
            arrays = dict(zip(self.paths, map(wrap, cotangents), strict=True))
            pulled = bwd(*self._fixed.values(), _copied(residuals), trees.replaced(output, arrays))
            if not isinstance(pulled, tuple | list) or len(pulled) != len(self._covered):
                raise TypeError(
                    f"{self.name}: bwd must return a tuple of {len(self._covered)}, with a "
                    "cotangent for each argument"
                )
            return self._derivatives("cotangent", pulled, list(self.leaves), likes)

        return self._results(output), backward

    def forward(self, operands: Nodes, tangents: Nodes) -> tuple[Nodes, Nodes]:
        results, backward = self.reverse(operands)
        _, transposed, _ = linearized(backward, list(map(zeros_like, results)))
        return results, transposed(tangents, last=True)


class _ForwardRule(_UserRule):
    def forward(self, operands: Nodes, tangents: Nodes) -> tuple[Nodes, Nodes]:
        assert isinstance(self._function, custom_jvp)
        if self._function._jvp is None:
            raise NotImplementedError(f"{self.name} has no derivative until defjvp is called")
        arrays = dict(zip(self.leaves, map(wrap, tangents), strict=True))
        returned = self._function._jvp(
            *self._fixed.values(), self._primals(operands), trees.replaced(self._covered, arrays)
        )
        output, pushed = self._pair("jvp", returned, "its tangent")
        results = self._results(output)
        return results, self._derivatives("tangent", pushed, self.paths, results)

    def reverse(self, operands: Nodes) -> tuple[Nodes, Callable[[Nodes], Nodes]]:
        results: list[Node] = []

        def push(tangents: Nodes) -> Nodes:
            results[:], pushed = self.forward(operands, tangents)
            return pushed

        _, transposed, _ = linearized(push, list(map(zeros_like, operands)))
        return results, transposed


def _copied(tree: Any) -> Any:
    return trees.replaced(tree, {}, lambda x: x.copy() if isinstance(x, Array) else x)


def _is_none(tree: Any, path: trees.Path) -> bool:
    """Whether the path leads to None, or through it."""
    for key in path:
        parts = trees.children(tree)
        if tree is None or parts is None or key not in parts:
            break
        tree = parts[key]
    return tree is None
