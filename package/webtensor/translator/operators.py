"""WGSL's operators. Each is stated for scalars, as C++ and as Python, and applies lane by lane."""

import math
import operator
from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from typing import Any, NamedTuple

from webtensor.translator.datatypes import (
    BOOL,
    F32,
    FLOAT,
    I32,
    INT,
    U32,
    Matrix,
    Scalar,
    Type,
    Vector,
    lane,
    width,
)
from webtensor.translator.errors import Refusal
from webtensor.translator.printer import Printer
from webtensor.translator.values import (
    Value,
    common_leaf,
    concrete,
    converts,
    mismatch,
    with_leaf,
    wrapped,
)


class Operation(NamedTuple):
    name: str
    #: C++, by the concrete type of the first operand. It uses each operand once.
    code: Mapping[Type, str]
    #: The result for constants, before it is rounded or wrapped. None leaves it to run time.
    fold: Callable[..., Any]
    #: The type of the result, where that is not the first operand's.
    result: Type | None = None

    def accepts(self, scalar: Type) -> bool:
        return (I32 if scalar is INT else F32 if scalar is FLOAT else scalar) in self.code


def apply(printer: Printer, operation: Operation, operands: Sequence[Value]) -> Value:
    """The operands have the right types already. A scalar among vectors serves every lane."""
    count = max(width(operand.type) for operand in operands)
    if count > 1:

        def by_lanes(*whole: Value) -> Value:
            lanes = [printer.parts(x) if width(x.type) > 1 else [x] * count for x in whole]
            parts = [apply(printer, operation, each) for each in zip(*lanes, strict=True)]
            return printer.compose(Vector(parts[0].type, count), parts)

        return printer.outlined(operation.name, operands, by_lanes)
    constants = [operand.constant for operand in operands]
    if None not in constants:
        try:
            folded = operation.fold(*constants)
        except (ArithmeticError, ValueError):
            shown = ", ".join(map(str, constants))
            raise Refusal(f"{operation.name}({shown}) has no finite value") from None
        if folded is not None:
            type = operation.result or operands[0].type
            return Value(type, constant=wrapped(folded, type))
    type = concrete(operands[0]).type
    code = operation.code[type].format(*map(printer.code, operands))
    return Value(operation.result or type, code)


def _wrapping(name: str, symbol: str, fold: Callable[..., Any]) -> Operation:
    """C++ leaves the overflow of a signed integer undefined."""
    plain = f"({{0}} {symbol} {{1}})"
    signed = f"int(uint({{0}}) {symbol} uint({{1}}))"
    return Operation(name, {F32: plain, U32: plain, I32: signed}, fold)


def _comparison(name: str, symbol: str, *also: Type) -> Operation:
    code = dict.fromkeys((F32, I32, U32, *also), f"({{0}} {symbol} {{1}})")
    return Operation(name, code, getattr(operator, name), BOOL)


def _bitwise(name: str, symbol: str, fold: Callable[..., Any]) -> Operation:
    plain = f"({{0}} {symbol} {{1}})"
    logical: dict[Type, str] = {} if symbol == "^" else {BOOL: f"bool{plain}"}
    return Operation(name, {I32: plain, U32: plain, **logical}, fold)


def _quotient(a: Any, b: Any) -> Any:
    return a / b if isinstance(a, float) else abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def _remainder(a: Any, b: Any) -> Any:
    return math.fmod(a, b) if isinstance(a, float) else a - b * _quotient(a, b)


_BINARY = {
    "+": _wrapping("add", "+", operator.add),
    "-": _wrapping("subtract", "-", operator.sub),
    "*": _wrapping("multiply", "*", operator.mul),
    "/": Operation(
        "divide",
        {F32: "({0} / {1})", I32: "wgsl_divide({0}, {1})", U32: "wgsl_divide({0}, {1})"},
        _quotient,
    ),
    "%": Operation(
        "remainder",
        {
            F32: "wgsl_fmod({0}, {1})",
            I32: "wgsl_remainder({0}, {1})",
            U32: "wgsl_remainder({0}, {1})",
        },
        _remainder,
    ),
    "<<": Operation(
        "shift_left",
        {I32: "int(uint({0}) << ({1} & 31u))", U32: "({0} << ({1} & 31u))"},
        operator.lshift,
    ),
    ">>": Operation(
        "shift_right", dict.fromkeys((I32, U32), "({0} >> ({1} & 31u))"), operator.rshift
    ),
    "&": _bitwise("and", "&", operator.and_),
    "|": _bitwise("or", "|", operator.or_),
    "^": _bitwise("xor", "^", operator.xor),
    "==": _comparison("eq", "==", BOOL),
    "!=": _comparison("ne", "!=", BOOL),
    "<": _comparison("lt", "<"),
    "<=": _comparison("le", "<="),
    ">": _comparison("gt", ">"),
    ">=": _comparison("ge", ">="),
}
_UNARY = {
    "-": Operation("negate", {F32: "(-{0})", I32: "int(0u - uint({0}))"}, operator.neg),
    "!": Operation("not", {BOOL: "(!{0})"}, operator.not_),
    "~": Operation("invert", {I32: "(~{0})", U32: "(~{0})"}, operator.invert),
}


def unary(printer: Printer, symbol: str, operand: Value) -> Value:
    if not _UNARY[symbol].accepts(lane(operand.type)):
        raise mismatch(symbol, [operand])
    return apply(printer, _UNARY[symbol], [operand])


def binary(printer: Printer, symbol: str, left: Value, right: Value) -> Value:
    if symbol in ("<<", ">>"):
        return _shift(printer, symbol, left, right)
    operation, leaf = _BINARY[symbol], common_leaf([left, right])
    if leaf is None or not operation.accepts(leaf):
        raise mismatch(symbol, [left, right])
    a, b = with_leaf(left, leaf), with_leaf(right, leaf)
    if isinstance(a.type, Matrix) or isinstance(b.type, Matrix):
        return _of_matrices(printer, symbol, a, b)
    spreads = symbol in "+-*/%" and leaf in (a.type, b.type)
    if lane(a.type) is not leaf or lane(b.type) is not leaf or not (spreads or a.type == b.type):
        raise mismatch(symbol, [left, right])
    if symbol in "/%" and a.type is b.type is U32 and a.constant is None and b.constant:
        return Value(U32, f"({a.code} {symbol} {printer.code(b)})")  # It needs no guard.
    return apply(printer, operation, [a, b])


def _lanes(value: Value) -> tuple[Any, ...]:
    return value.constant if isinstance(value.constant, tuple) else (value.constant,)


def _shift(printer: Printer, symbol: str, value: Value, count: Value) -> Value:
    operation = _BINARY[symbol]
    if not operation.accepts(lane(value.type)) or not converts(
        count.type, value.type.with_leaf(U32)
    ):
        raise mismatch(symbol, [value, count])
    count, bits = with_leaf(count, U32), 64 if value.type.leaf is INT else 32
    if count.constant is not None and max(_lanes(count)) >= bits:
        raise Refusal(f"a constant shift must be by less than {bits} bits")
    return apply(printer, operation, [value, count])


def combined(printer: Printer, symbol: str, values: Sequence[Value]) -> Value:
    return reduce(lambda a, b: binary(printer, symbol, a, b), values)


def _of_matrices(printer: Printer, symbol: str, left: Value, right: Value) -> Value:
    def columns(values: list[Value]) -> Value:
        return printer.compose(Matrix(values[0].type, len(values)), values)

    def build(a: Value, b: Value) -> Value:
        match symbol, a.type, b.type:
            case "+" | "-", _, _ if a.type == b.type:
                pairs = zip(printer.parts(a), printer.parts(b), strict=True)
                return columns([binary(printer, symbol, x, y) for x, y in pairs])
            case "*", Matrix(), Scalar():
                return columns([binary(printer, "*", x, b) for x in printer.parts(a)])
            case "*", Scalar() | Matrix(), Matrix(column) if not isinstance(
                a.type, Matrix
            ) or a.type.count == width(column):
                return columns([binary(printer, "*", a, y) for y in printer.parts(b)])
            case "*", Matrix(_, count), Vector(_, length) if count == length:
                pairs = zip(printer.parts(a), printer.parts(b), strict=True)
                return combined(printer, "+", [binary(printer, "*", x, y) for x, y in pairs])
            case "*", Vector(), Matrix(column, count) if column == a.type:
                sums = [dot(printer, a, y) for y in printer.parts(b)]
                return printer.compose(Vector(a.type.leaf, count), sums)
        raise mismatch(symbol, [left, right])

    return printer.outlined(_BINARY[symbol].name, [left, right], build)


def dot(printer: Printer, left: Value, right: Value) -> Value:
    def build(a: Value, b: Value) -> Value:
        pairs = zip(printer.parts(a), printer.parts(b), strict=True)
        return combined(printer, "+", [binary(printer, "*", x, y) for x, y in pairs])

    return printer.outlined("dot", [left, right], build)
