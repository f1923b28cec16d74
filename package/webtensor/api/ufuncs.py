"""How an elementwise function is called, and those that do more than their row of the table."""

import math
from typing import Any

import numpy as np

from webtensor.api.arguments import as_operands, deliver
from webtensor.api.array import Array
from webtensor.graph import functions
from webtensor.graph.dtypes import as_dtype
from webtensor.graph.elementwise import Operand, cast, elementwise, loop_dtypes
from webtensor.graph.movement import constant
from webtensor.graph.node import Node, apply
from webtensor.graph.primitive import Elementwise
from webtensor.graph.require import require


class Ufunc:
    """An elementwise function: `f(*operands, out=None, dtype=None)`, as in NumPy."""

    def __init__(self, op: Elementwise) -> None:
        self.__name__ = op.name
        self._op = op
        self._arity: int = op.ufunc.nin

    def __repr__(self) -> str:
        return f"<webtensor ufunc {self.__name__!r}>"

    def __call__(self, *args: Any, out: Array | None = None, dtype: Any = None) -> Array:
        if len(args) != self._arity:
            if len(args) != self._arity + 1 or out is not None:
                raise TypeError(f"{self.__name__}() takes {self._arity} operands, not {len(args)}")
            args, out = args[:-1], args[-1]
        node = self._record(*as_operands(args)) if dtype is None else self._typed(args, dtype)
        return deliver(self.__name__, node, out)

    def _record(self, *operands: Operand) -> Node:
        return elementwise(self._op, *operands)

    def _typed(self, args: tuple[Any, ...], dtype: Any) -> Node:
        """NumPy picks the loop whose result has this dtype."""
        operands, dtype = as_operands(args), as_dtype(dtype)
        if dtype.kind == "b":
            return cast(self._record(*operands), dtype)
        given = [x.dtype if isinstance(x, Node) else np.result_type(x, dtype) for x in operands]
        signature = (None,) * self._arity + (dtype,)
        loop = self._op.ufunc.resolve_dtypes((*given, None), signature=signature)
        return self._record(*map(cast, operands, loop))


class Comparison(Ufunc):
    """Compares integers with any real scalar exactly, though neither dtype may hold the other."""

    def _record(self, *operands: Operand) -> Node:
        op, (x, y) = self._op, operands
        if not isinstance(x, Node):
            op, x, y = _MIRRORED.get(op, op), y, x
        if isinstance(x, Node) and x.dtype.kind in "iu" and isinstance(y, int | float):
            limits = np.iinfo(x.dtype)
            if not limits.min <= y <= limits.max or (y % 1 and op not in _MIRRORED):
                # Every integer of this dtype gets the same answer.
                side = -1.0 if y < 0 else 1.0 if y > 0 else math.nan
                return constant(x.shape, np.array(op.function(0.0, side)), x.device)
            y = math.ceil(y) if op in (functions.less, functions.greater_equal) else math.floor(y)
        return elementwise(op, x, y)


_MIRRORED = {
    functions.less: functions.greater,
    functions.greater: functions.less,
    functions.less_equal: functions.greater_equal,
    functions.greater_equal: functions.less_equal,
}


class Power(Ufunc):
    def _record(self, *operands: Operand) -> Node:
        base, exponent = operands
        dtype = loop_dtypes(self._op, *operands)[0]
        shortcut = None if isinstance(exponent, Node) else _SHORTCUTS.get(exponent)
        if shortcut and (dtype.kind == "f" or shortcut is functions.square):
            return apply(shortcut, cast(base, dtype))
        exponent = cast(exponent, dtype)
        if dtype.kind == "i" and exponent.size:
            exponent = _not_negative(exponent)
        return apply(self._op, cast(base, dtype), exponent)


#: The powers that NumPy too computes by a simpler function.
_SHORTCUTS: dict[complex, Elementwise] = {
    2: functions.square,
    0.5: functions.sqrt,
    -1: functions.reciprocal,
}


def _not_negative(exponent: Node) -> Node:
    message = "Integers to negative integer powers are not allowed."
    if exponent.host is None:
        return require(
            exponent, lambda x: elementwise(functions.greater_equal, x, 0), ValueError, message
        )
    if exponent.host.min() < 0:
        raise ValueError(message)
    return exponent
