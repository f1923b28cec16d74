"""Gives Array its operators and methods, which are the functions of the other modules."""

from collections.abc import Callable
from typing import Any

import numpy as np

from webtensor.api import (
    creation,
    elementwise,
    indexing,
    printing,
    products,
    reductions,
    shapes,
)
from webtensor.api.array import Array

_Function = Callable[..., Array]

_OPERAND_TYPES = (Array, int, float, complex, list, tuple, range, np.ndarray, np.number, np.bool_)

_ARITHMETIC: dict[str, _Function] = {
    "add": elementwise.add,
    "sub": elementwise.subtract,
    "mul": elementwise.multiply,
    "truediv": elementwise.divide,
    "floordiv": elementwise.floor_divide,
    "mod": elementwise.remainder,
    "pow": elementwise.pow,
    "and": elementwise.bitwise_and,
    "or": elementwise.bitwise_or,
    "xor": elementwise.bitwise_xor,
    "lshift": elementwise.bitwise_left_shift,
    "rshift": elementwise.bitwise_right_shift,
    "matmul": products.matmul,
}
_COMPARISONS = {
    "eq": elementwise.equal,
    "ne": elementwise.not_equal,
    "lt": elementwise.less,
    "le": elementwise.less_equal,
    "gt": elementwise.greater,
    "ge": elementwise.greater_equal,
}
_UNARY = {
    "neg": elementwise.negative,
    "pos": elementwise.positive,
    "abs": elementwise.abs,
    "invert": elementwise.bitwise_invert,
}


def _unary(function: _Function) -> _Function:
    return lambda self: function(self)


def _forward(function: _Function) -> _Function:
    def method(self: Array, other: Any) -> Any:
        return function(self, other) if isinstance(other, _OPERAND_TYPES) else NotImplemented

    return method


def _reflected(function: _Function) -> _Function:
    return _forward(lambda self, other: function(other, self))


def _in_place(function: _Function) -> _Function:
    def update(self: Array, other: Any) -> Array:
        # A NumPy scalar cannot change, so `total += x` must not alter other names for it.
        return function(self, other, out=None if self._cell.scalar and not self.shape else self)

    return _forward(update)


def _reshape(self: Array, *shape: Any, copy: bool | None = None) -> Array:
    """The same elements in another shape, given as a tuple or as separate lengths."""
    return shapes.reshape(self, shape[0] if len(shape) == 1 else shape, copy=copy)


def _transpose(self: Array, *axes: Any) -> Array:
    """The axes in the order given, as a tuple or separately, or else reversed."""
    return shapes.transpose(self, axes[0] if len(axes) == 1 else axes or None)


def _astype(self: Array, dtype: Any, *, copy: bool = True) -> Array:
    """The elements converted to another dtype."""
    return creation.astype(self, dtype, copy=copy)


def _reduce(self: Array) -> tuple[Any, ...]:
    """A pickle names only the public `asarray`, so it opens in any release and on any device."""
    return creation.asarray, (self.numpy(),)


def attach() -> None:
    creation.asarray.__module__ = "webtensor"
    members: dict[str, Any] = {
        "T": property(shapes.transpose),
        "mT": property(shapes.matrix_transpose),
        "astype": _astype,
        "clip": elementwise.clip,
        "copy": creation.copy,
        "flatten": shapes.flatten,
        "ravel": shapes.ravel,
        "reshape": _reshape,
        "round": elementwise.round,
        "squeeze": shapes.squeeze,
        "swapaxes": shapes.swapaxes,
        "take": indexing.take,
        "to_device": creation.to_device,
        "transpose": _transpose,
        "__contains__": lambda self, value: bool(elementwise.equal(self, value).any()),
        "__copy__": creation.copy,
        "__deepcopy__": lambda self, memo: creation.copy(self),
        "__format__": printing.to_format,
        "__getitem__": indexing.getitem,
        "__reduce__": _reduce,
        "__repr__": printing.to_repr,
        "__round__": lambda self, ndigits=None: round(self._number(), ndigits),
        "__setitem__": indexing.setitem,
        "__str__": printing.to_str,
    }
    members |= {name: getattr(reductions, name) for name in reductions.__all__}
    members |= {f"__{name}__": _unary(function) for name, function in _UNARY.items()}
    members |= {f"__{name}__": _forward(function) for name, function in _COMPARISONS.items()}
    for name, function in _ARITHMETIC.items():
        members[f"__{name}__"] = _forward(function)
        members[f"__r{name}__"] = _reflected(function)
        members[f"__i{name}__"] = _in_place(function)
    for name, member in members.items():
        setattr(Array, name, member)
