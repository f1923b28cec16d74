"""How an elementwise function is called, and those that do more than their row of the table."""

import math
from typing import Any

import numpy as np

from webtensor.api import folding, indexing, shortcuts
from webtensor.api.arguments import (
    Axis,
    as_array,
    as_node,
    as_nodes,
    as_operands,
    deliver,
    finish,
    writable,
)
from webtensor.api.array import Array, wrap
from webtensor.api.following import held, is_followed
from webtensor.graph import functions
from webtensor.graph.dtypes import BOOL, as_dtype, host_dtype, promote
from webtensor.graph.elementwise import Elementwise, Operand, cast, elementwise, loop_dtypes, where
from webtensor.graph.movement import constant
from webtensor.graph.node import Node, apply
from webtensor.graph.require import require
from webtensor.runtime import LOCK, devices
from webtensor.runtime.fallbacks import count_fallback


class Ufunc:
    """An elementwise function: `f(*operands, out=None, dtype=None, where=True)`, as in NumPy."""

    def __init__(self, op: Elementwise) -> None:
        self.__name__, self.__module__ = op.name, "webtensor"
        self._op = op
        self.nin: int = op.ufunc.nin
        self._is_plain = type(self) is Ufunc

    def __repr__(self) -> str:
        return f"<webtensor ufunc {self.__name__!r}>"

    def __reduce__(self) -> str:
        return self.__name__

    def __call__(
        self, *args: Any, out: Array | None = None, dtype: Any = None, where: Any = True
    ) -> Array:
        if len(args) != self.nin:
            if len(args) != self.nin + 1 or out is not None:
                raise TypeError(f"{self.__name__}() takes {self.nin} operands, not {len(args)}")
            args, out = args[:-1], args[-1]
        if self._is_plain and out is None and dtype is None and where is True:
            result = shortcuts.elementwise(self._op, args)
            if result is not None:
                return result
        elif where is not True and is_followed(args):
            args = tuple(_held_outside(as_node(where, "auto"), x) for x in args)
        node = self._record(*as_operands(args)) if dtype is None else self._typed(args, dtype)
        if where is not True:
            return _deliver_where(self.__name__, node, out, as_node(where, "auto"))
        return deliver(self.__name__, node, out)

    def outer(self, a: Any, b: Any, /, **options: Any) -> Array:
        """The function of every pair of elements."""
        self._need_two("outer")
        x, y = map(wrap, as_nodes((a, b)))
        return self(x[(..., *(None,) * y.ndim)], y, **options)

    def reduce(
        self,
        array: Any,
        axis: Axis = 0,
        dtype: Any = None,
        out: Array | None = None,
        keepdims: bool = False,
        **options: Any,
    ) -> Array:
        """Combines the elements along axes. `options` are `initial` and `where`."""
        self._need_two("reduce")
        result = folding.reduce(self._op, as_array(array), axis, dtype, keepdims, **options)
        return finish(self.__name__, as_node(result), out)

    def accumulate(
        self, array: Any, axis: int = 0, dtype: Any = None, out: Array | None = None
    ) -> Array:
        """The running results of `reduce` along an axis."""
        self._need_two("accumulate")
        result = folding.accumulate(self._op, as_array(array), axis, dtype)
        return finish(self.__name__, as_node(result), out)

    def at(self, a: Array, indices: Any, b: Any = None, /) -> None:
        """Applies the function in place, once for every time that an index occurs."""
        a = writable(f"{self.__name__}.at", a)
        if (b is None) != (self.nin == 1):
            raise ValueError(
                f"{self.__name__}.at takes {'no' if self.nin == 1 else 'a'} second operand"
            )
        other = None if b is None else as_operands((a, b))[1]
        if other is not None and loop_dtypes(self._op, as_node(a), other)[0].kind == a.dtype.kind:
            indexing.combine_at(a, indices, b, self._op)
            return
        if devices.is_gpu(a.device):
            count_fallback(f"{self.__name__}.at", "each step needs the one before")
        key = indices if isinstance(indices, tuple) else (indices,)
        key = tuple(each.numpy() if isinstance(each, Array) else each for each in key)
        with LOCK:
            values = a.numpy()
            self._op.ufunc.at(values, key, *([] if b is None else [np.asarray(b)]))
            a[...] = values

    def _need_two(self, method: str) -> None:
        if self.nin != 2:
            raise ValueError(f"{method} is only for functions of two operands, not {self.__name__}")

    def _record(self, *operands: Operand) -> Node:
        return elementwise(self._op, *operands)

    def _typed(self, args: tuple[Any, ...], dtype: Any) -> Node:
        """NumPy picks the loop whose result has this dtype."""
        operands, dtype = as_operands(args), as_dtype(dtype)
        if dtype.kind == "b":
            return cast(self._record(*operands), dtype)
        given = [
            host_dtype(x.dtype if isinstance(x, Node) else promote(x, dtype)) for x in operands
        ]
        signature = (None,) * self.nin + (host_dtype(dtype),)
        loop = self._op.ufunc.resolve_dtypes((*given, None), signature=signature)
        return cast(self._record(*map(cast, operands, loop)), dtype)


def _held_outside(mask: Node, operand: Any) -> Any:
    """Keeps `divide(a, b, where=b != 0)` from having a derivative of NaN where it is not used."""
    if not is_followed(operand):
        return operand
    node = as_node(operand)
    return wrap(where(mask, node, held(node)))


def _deliver_where(name: str, result: Node, out: Array | None, mask: Node) -> Array:
    """Elsewhere `out` keeps its values. A new array has zeros there."""
    if mask.dtype != BOOL:
        raise TypeError(f"{name}: where must be boolean, not {mask.dtype}")
    if out is None:
        return wrap(where(mask, result, False))
    out = writable(name, out)
    computed = deliver(name, result, out.copy())
    with LOCK:
        return deliver(name, where(mask, as_node(computed), as_node(out)), out)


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
        if shortcut and (dtype.kind in "fc" or shortcut is functions.square):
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
