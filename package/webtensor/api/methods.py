"""Gives Array its operators and methods, which are the functions of the other modules."""

from collections.abc import Callable
from typing import Any

import numpy as np

from webtensor.api import (
    attributes,
    contractions,
    creation,
    cumulative,
    diagonals,
    elementwise,
    gathering,
    indexing,
    printing,
    products,
    reductions,
    reinterpreting,
    rounding,
    searching,
    shapes,
    sorting,
    tiling,
)
from webtensor.api.array import Array

_Function = Callable[..., Any]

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
#: Each takes the array first, and so serves as the method of its name.
_METHODS = (
    *(getattr(reductions, name) for name in reductions.__all__),
    contractions.dot, creation.copy, creation.to_device, cumulative.cumprod, cumulative.cumsum,
    diagonals.diagonal, diagonals.trace, elementwise.clip, elementwise.round, gathering.choose,
    gathering.put, indexing.take, reinterpreting.view, searching.nonzero, searching.searchsorted,
    shapes.flatten, shapes.ravel, shapes.squeeze, shapes.swapaxes, sorting.argpartition,
    sorting.argsort, tiling.repeat,
)  # fmt: skip


def _is_scalar(array: Array) -> bool:
    """Whether it stands for a NumPy scalar. A view of one that has axes does not."""
    return array._cell.scalar and not array.shape


def _unary(function: _Function) -> _Function:
    return lambda self: function(self)


def _forward(function: _Function) -> _Function:
    def method(self: Array, other: Any) -> Any:
        # A masked array handles the operation itself, and keeps its mask.
        if type(other) is Array or (
            isinstance(other, _OPERAND_TYPES) and not hasattr(other, "mask")
        ):
            return function(self, other)
        return NotImplemented

    return method


def _reflected(function: _Function) -> _Function:
    return _forward(lambda self, other: function(other, self))


def _in_place(function: _Function) -> _Function:
    def update(self: Array, other: Any) -> Any:
        # A NumPy scalar cannot change, so `total += x` must not alter other names for it.
        return function(self, other, out=None if _is_scalar(self) else self)

    return _forward(update)


def _or_repetition(multiply: _Function) -> _Function:
    """`[0] * labels.max()` repeats the list, as it does for a NumPy scalar."""

    def method(self: Array, other: Any) -> Any:
        if isinstance(other, list | tuple) and _is_scalar(self):
            return NotImplemented
        return multiply(self, other)

    return method


def _or_unlike(compare: _Function, verdict: bool) -> _Function:
    """No element equals None or a string."""

    def method(self: Array, other: Any) -> Any:
        if other is None or isinstance(other, str):
            return creation.full(self.shape, verdict, device=self.device)
        return compare(self, other)

    return method


def _hash(self: Array) -> int:
    """What stands for a NumPy scalar can be a key, as in `counts[labels[i]]`."""
    if not _is_scalar(self):
        raise TypeError("unhashable type: 'webtensor.Array'")
    return hash(self.item())


def _reduce(self: Array) -> tuple[Any, ...]:
    """A pickle names only the public `asarray`, so it opens in any release and on any device."""
    return creation.asarray, (self.numpy(), self.dtype.name)


def attach() -> None:
    creation.asarray.__module__ = "webtensor"
    members: dict[str, Any] = {
        "conj": _unary(elementwise.conj),
        "conjugate": _unary(elementwise.conj),
        "__divmod__": _forward(rounding.divmod),
        "__rdivmod__": _reflected(rounding.divmod),
        "__hash__": _hash,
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
        "_repr_html_": printing.to_html,
    }
    members |= attributes.MEMBERS | {function.__name__: function for function in _METHODS}
    members |= {f"__{name}__": _unary(function) for name, function in _UNARY.items()}
    members |= {f"__{name}__": _forward(function) for name, function in _COMPARISONS.items()}
    for name, function in _ARITHMETIC.items():
        members[f"__{name}__"] = _forward(function)
        members[f"__r{name}__"] = _reflected(function)
        members[f"__i{name}__"] = _in_place(function)
    members |= {name: _or_repetition(members[name]) for name in ("__mul__", "__rmul__")}
    members |= {name: _or_unlike(members[name], name == "__ne__") for name in ("__eq__", "__ne__")}
    for name, member in members.items():
        setattr(Array, name, member)
