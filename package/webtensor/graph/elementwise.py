"""Elementwise work: what a row of the table is, promotion of operands, casts and `where`."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache, lru_cache, partial
from inspect import signature
from typing import Any, TypeAlias

import numpy as np

from webtensor.graph.dtypes import (
    BFLOAT16,
    BOOL,
    FLOAT32,
    DType,
    HostArray,
    gpu_type,
    host_dtype,
    prefer_single,
    promote,
    to_host,
)
from webtensor.graph.movement import aligned
from webtensor.graph.node import FUNCTIONS, Node, apply, leaf
from webtensor.graph.primitive import Primitive, Pullbacks, Tangents
from webtensor.graph.view import Shape, broadcast_shapes

#: A Python number is weak: it takes the dtype of the arrays beside it.
Operand: TypeAlias = Node | complex
Derivative: TypeAlias = Callable[..., Node] | Sequence[Callable[..., Node] | None]

_TYPES = ("f32", "i32", "u32", "i64", "u64", "bool", "c64")


class Elementwise(Primitive):
    """A function of one element from each broadcast operand: a row of the table in `functions`.

    `wgsl` maps GPU types of the last operand, separated by spaces, to an expression in `{x}`,
    `{y}` and `{z}`; `{t}` stands for the type. A type that is missing runs on NumPy.
    `typed_like` is the ufunc whose dtype rules apply when `numpy` is not a ufunc itself.
    `cost` is the work for one element, where an addition is 1; `complex_cost` is for complex ones.

    `derivative` has a function for each operand, or None where the derivative is zero. It
    multiplies `g` by the partial derivative, which serves both modes. Its other parameters, from
    `x`, `y`, `z` and `out`, say which values the backward pass must keep.
    """

    fuses = True

    def __init__(
        self,
        name: str,
        numpy: Callable[..., Any],
        wgsl: Mapping[str, str],
        *,
        cost: int = 1,
        complex_cost: int = 0,
        typed_like: np.ufunc | None = None,
        derivative: Derivative | None = None,
    ) -> None:
        self.name = name
        self.function = numpy
        self.ufunc: Any = typed_like or numpy
        self.wgsl = {kind: code for kinds, code in wgsl.items() for kind in kinds.split()}
        self.cost = cost
        self.complex_cost = complex_cost or cost
        self.partials = [derivative] if callable(derivative) else derivative
        self._result_dtype = cache(self.result_dtype)
        FUNCTIONS.setdefault(name, self)

    def __call__(self, *operands: Operand) -> Node:
        return elementwise(self, *operands)

    def __repr__(self) -> str:
        return self.name

    def result_dtype(self, *operands: DType) -> DType:
        dtype: DType = self.ufunc.resolve_dtypes((*map(host_dtype, operands), None))[-1]
        return BFLOAT16 if operands[0] is BFLOAT16 and dtype == FLOAT32 else dtype

    def infer(self, *operands: Node) -> tuple[Shape, DType]:
        shape = operands[0].shape
        for operand in operands:
            if operand.shape != shape and operand.shape:
                shape = broadcast_shapes(self.name, *(operand.shape for operand in operands))
                break
        return shape, self._result_dtype(*[operand.dtype for operand in operands])

    def numpy(self, *operands: HostArray) -> HostArray:
        return np.asarray(self.function(*operands))

    def runs_on_gpu(self, *dtypes: DType) -> bool:
        return len(set(dtypes)) == 1 and gpu_type(dtypes[-1]) in self.wgsl

    def pushforward(self, tangents: Tangents, result: Node, *operands: Node) -> Node | None:
        pairs = zip(self._scalings(result, operands), tangents, strict=True)
        terms = [scale(t) for scale, t in pairs if scale and t]
        return sum(terms[1:], terms[0]) if terms else None

    def pullbacks(self, result: Node, *operands: Node) -> Pullbacks:
        return self._scalings(result, operands)

    def batched(self, mapped: Sequence[bool], *operands: Node) -> Node:
        return apply(self, *aligned(mapped, operands))

    def _scalings(
        self, result: Node, operands: Sequence[Node]
    ) -> list[Callable[[Node], Node] | None]:
        if self.partials is None:
            raise NotImplementedError(f"{self.name} has no derivative")
        values = dict(zip("xyz", operands, strict=False), out=result)
        return [
            rule and partial(rule, **{name: values[name] for name in _needs(rule)})
            for rule in self.partials
        ]


@cache
def _needs(rule: Callable[..., Node]) -> tuple[str, ...]:
    return tuple(signature(rule).parameters)[1:]


class Cast(Elementwise):
    def __init__(self, dtype: DType) -> None:
        to = gpu_type(dtype)
        wgsl = {t: "{x}" if t == to else _conversion(t, to) for t in _TYPES} if to else {}
        super().__init__(
            "astype", lambda x: x.astype(host_dtype(dtype)), wgsl, derivative=lambda g: g
        )
        self.dtype = dtype

    def result_dtype(self, *operands: DType) -> DType:
        return self.dtype


class Where(Elementwise):
    def __init__(self) -> None:
        super().__init__(
            "where",
            np.where,
            dict.fromkeys(_TYPES, "select({z}, {y}, {x})"),
            derivative=(None, lambda g, x: where(x, g, 0), lambda g, x: where(x, 0, g)),
        )

    def __call__(self, *operands: Operand) -> Node:
        return where(*operands)

    def result_dtype(self, *operands: DType) -> DType:
        return operands[-1]

    def runs_on_gpu(self, *dtypes: DType) -> bool:
        return super().runs_on_gpu(*dtypes[1:])


def _conversion(source: str, to: str) -> str:
    """Complex numbers convert through their real part, except to bool."""
    if source == "c64":
        if to == "bool":
            return "bool_from_f32({x}.x) | bool_from_f32({x}.y)"
        return "{x}.x" if to == "f32" else f"{to}_from_f32({{x}}.x)"
    if to == "c64":
        return "vec2({x}, 0.0)" if source == "f32" else f"vec2(f32_from_{source}({{x}}), 0.0)"
    return f"{to}_from_{source}({{x}})"


cast_to = cache(Cast)
_where = Where()


def cast(operand: Operand, dtype: DType) -> Node:
    if not isinstance(operand, Node):
        return leaf(to_host(operand, dtype), "auto", dtype)
    return operand if operand.dtype == dtype else apply(cast_to(dtype), operand)


def elementwise(op: Elementwise, *operands: Operand) -> Node:
    """`op` of operands of any dtypes."""
    return apply(op, *map(cast, operands, loop_dtypes(op, *operands)))


def loop_dtypes(op: Elementwise, *operands: Operand) -> tuple[DType, ...]:
    """What NumPy would cast the operands to, with float32 and int64 as the defaults."""
    kinds: list[Any] = [each.dtype if isinstance(each, Node) else type(each) for each in operands]
    return _loop_dtypes(op, *kinds)


def where(condition: Operand, chosen: Operand, otherwise: Operand) -> Node:
    dtype = promote(*(x.dtype if isinstance(x, Node) else x for x in (chosen, otherwise)))
    return apply(_where, cast(condition, BOOL), cast(chosen, dtype), cast(otherwise, dtype))


@lru_cache(maxsize=None, typed=True)  # Untyped, `float` would equal the dtype float64.
def _loop_dtypes(op: Elementwise, *kinds: Any) -> tuple[DType, ...]:
    """Each kind is an array's dtype, or the type of a Python number."""
    if op.name.startswith("logical_"):
        return (BOOL,) * len(kinds)
    strong = [kind for kind in kinds if not isinstance(kind, type)]
    common = promote(*(kind() if isinstance(kind, type) else kind for kind in kinds))
    if common is BFLOAT16:
        loop = _loop_dtypes(op, *(FLOAT32,) * len(kinds))
        return tuple(BFLOAT16 if dtype == FLOAT32 else dtype for dtype in loop)
    # NumPy compares int64 with uint64 exactly, which no common dtype could.
    mixed_signs = {kind.kind for kind in strong} == {"i", "u"} and common.kind == "f"
    given = kinds if mixed_signs else (common,) * len(kinds)
    loop = op.ufunc.resolve_dtypes((*given, None))[:-1]
    return tuple(prefer_single(dtype, common) for dtype in loop)
