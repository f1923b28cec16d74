"""Recording elementwise work: promotion of the operands, casts and `where`."""

from functools import cache, lru_cache
from typing import Any, TypeAlias

import numpy as np

from webtensor.graph.dtypes import (
    BFLOAT16,
    BOOL,
    FLOAT32,
    DType,
    gpu_type,
    host_dtype,
    prefer_single,
    promote,
    to_host,
)
from webtensor.graph.node import Node, apply, leaf
from webtensor.graph.primitive import Elementwise

#: A Python number is weak: it takes the dtype of the arrays beside it.
Operand: TypeAlias = Node | complex

_TYPES = ("f32", "i32", "u32", "i64", "u64", "bool", "c64")


class Cast(Elementwise):
    def __init__(self, dtype: DType) -> None:
        to = gpu_type(dtype)
        wgsl = {t: "{x}" if t == to else _conversion(t, to) for t in _TYPES} if to else {}
        super().__init__("astype", lambda x: x.astype(host_dtype(dtype)), wgsl)
        self.dtype = dtype

    def result_dtype(self, *operands: DType) -> DType:
        return self.dtype


class Where(Elementwise):
    def __init__(self) -> None:
        super().__init__("where", np.where, dict.fromkeys(_TYPES, "select({z}, {y}, {x})"))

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
