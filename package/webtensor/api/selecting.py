"""Functions that choose each element from one of several operands."""

from collections.abc import Sequence
from typing import Any, overload

import numpy as np

from webtensor.api.arguments import as_array, as_operands, deliver
from webtensor.api.array import Array, value_of, wrap, write
from webtensor.api.datatypes import finfo
from webtensor.api.searching import nonzero
from webtensor.graph import elementwise as recording, functions
from webtensor.graph.dtypes import BOOL, DType, promote
from webtensor.graph.elementwise import Operand, cast, elementwise
from webtensor.graph.node import Node, apply


@overload
def where(condition: Any, /) -> tuple[Array, ...]: ...
@overload
def where(condition: Any, x: Any, y: Any, /) -> Array: ...
def where(condition: Any, x: Any = None, y: Any = None, /) -> Array | tuple[Array, ...]:
    """Elements of `x` where the condition holds, and of `y` elsewhere. With neither, `nonzero`."""
    if x is None and y is None:
        return nonzero(condition)
    if x is None or y is None:
        raise ValueError("where: either both or neither of x and y should be given")
    return wrap(recording.where(*as_operands((condition, x, y))), scalar=False)


def select(condlist: Sequence[Any], choicelist: Sequence[Any], default: Any = 0) -> Array:
    """For each element, the choice of the first condition that holds, or else the default."""
    count = len(condlist)
    if count != len(choicelist):
        raise ValueError(f"select: {count} conditions do not match {len(choicelist)} choices")
    if not count:
        raise ValueError("select: the list of conditions is empty")
    operands = as_operands([*condlist, *choicelist, default])
    conditions, choices = operands[:count], operands[count:]
    for position, condition in enumerate(conditions):
        if (dtype := _common_dtype([condition])) != BOOL:
            raise TypeError(f"select: condition {position} has dtype {dtype}, not bool")
    dtype = _common_dtype(choices)
    result = cast(choices.pop(), dtype)
    for condition, choice in zip(conditions[::-1], choices[::-1], strict=True):
        result = recording.where(condition, cast(choice, dtype), result)
    return wrap(result, scalar=False)


def clip(
    a: Any,
    min: Any = None,
    max: Any = None,
    out: Array | None = None,
    *,
    a_min: Any = None,
    a_max: Any = None,
) -> Array:
    """The elements, limited to an interval. Either end may be None, and has two spellings."""
    if (a_min is not None and min is not None) or (a_max is not None and max is not None):
        raise ValueError("clip: give each bound once, as a_min or min, and as a_max or max")
    low, high = (min if a_min is None else a_min), (max if a_max is None else a_max)
    given = {functions.maximum: low, functions.minimum: high}
    given = {op: bound for op, bound in given.items() if bound is not None}
    x, *bounds = as_operands([a, *given.values()])
    dtype = _common_dtype([x, *bounds])
    result = cast(x, dtype)
    for op, bound in zip(given, bounds, strict=True):
        if dtype.kind in "iu" and isinstance(bound, int):
            # A bound beyond the dtype's own range limits nothing, and need not fit in it.
            limits = np.iinfo(dtype)
            if bound < limits.min if op is functions.maximum else bound > limits.max:
                continue
        result = elementwise(op, result, cast(bound, dtype))
    return deliver("clip", result, out)


def nan_to_num(
    x: Any, copy: bool = True, nan: Any = 0.0, posinf: Any = None, neginf: Any = None
) -> Array:
    """Replaces NaN, and infinities by the dtype's extremes or the values given, in each part."""
    array = as_array(x)
    result = value_of(array)
    if array.dtype.kind == "c":
        parts = (apply(part, result) for part in (functions.real, functions.imag))
        result = apply(functions.make_complex, *(_finite(p, nan, posinf, neginf) for p in parts))
    elif array.dtype.kind == "f":
        result = _finite(result, nan, posinf, neginf)
    if copy:
        return wrap(result)
    write(array, result)
    return array


def _finite(x: Node, nan: Any, posinf: Any, neginf: Any) -> Node:
    largest = finfo(x.dtype).max
    given = [nan, largest if posinf is None else posinf, -largest if neginf is None else neginf]
    _, *replacements = as_operands([wrap(x), *given])
    for_nan, above, below = (cast(value, x.dtype) for value in replacements)
    for_infinity = recording.where(apply(functions.signbit, x), below, above)
    result = recording.where(apply(functions.isinf, x), for_infinity, x)
    result = recording.where(apply(functions.isnan, x), for_nan, result)
    if result.shape != x.shape:
        raise ValueError(f"nan_to_num: the replacements do not broadcast to shape {x.shape}")
    return result


def _common_dtype(operands: Sequence[Operand]) -> DType:
    return promote(*(x.dtype if isinstance(x, Node) else x for x in operands))
