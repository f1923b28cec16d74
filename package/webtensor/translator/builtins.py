"""The built-in functions of values, but for those that native/builtins.wgsl builds on these."""

import math
import struct
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import cache, partial
from typing import Any, TypeAlias

from webtensor.translator.datatypes import (
    BOOL,
    F32,
    FLOAT,
    FLOATS,
    I32,
    INT,
    NUMBERS,
    U32,
    Matrix,
    Scalar,
    Struct,
    Type,
    Vector,
    lane,
)
from webtensor.translator.operators import Operation, apply, binary, combined, dot, unary
from webtensor.translator.printer import Printer
from webtensor.translator.values import Value, alike, concrete, converts, with_leaf

#: Gives None for arguments that it does not take.
Builtin: TypeAlias = Callable[[Printer, Sequence[Value]], Value | None]


def as_float(value: Value) -> Value:
    return with_leaf(value, FLOAT) if value.type.leaf is INT else value


def _lanewise(
    operation: Operation, arity: int, printer: Printer, given: Sequence[Value]
) -> Value | None:
    arguments = alike(given) if len(given) == arity else None
    if arguments is None:
        return None
    if F32 not in operation.code:  # Functions of bits have no abstract form.
        arguments = [concrete(x) for x in arguments]
    elif I32 not in operation.code:
        arguments = [as_float(x) for x in arguments]
    accepted = operation.accepts(lane(arguments[0].type))
    return apply(printer, operation, arguments) if accepted else None


def _row(
    name: str, arity: int, code: dict[Type, str], fold: Any, result: Type | None = None
) -> tuple[str, Builtin]:
    return name, partial(_lanewise, Operation(name, code, fold, result), arity)


def _of_floats(name: str, fold: Any = None, arity: int = 1) -> tuple[str, Builtin]:
    code = f"wgsl_{name}({', '.join(['{}'] * arity)})"
    return _row(name, arity, {F32: code}, fold or getattr(math, name))


def _rounding(name: str, fold: Any) -> tuple[str, Builtin]:
    return _of_floats(name, lambda x: math.copysign(fold(x), x))


def _of_bits(name: str, fold: Callable[[str], int]) -> tuple[str, Builtin]:
    code: dict[Type, str] = {U32: f"wgsl_{name}({{}})", I32: f"int(wgsl_{name}(uint({{}})))"}
    return _row(name, 1, code, lambda x: fold(f"{x % 2**32:032b}"))


def _extreme(name: str, fold: Any) -> tuple[str, Builtin]:
    whole = f"wgsl_{name}({{}}, {{}})"
    return _row(name, 2, {F32: f"wgsl_f{name}({{}}, {{}})", I32: whole, U32: whole}, fold)


def _to_half(x: float) -> Any:
    return struct.unpack("H", struct.pack("e", x))[0]


def _from_half(bits: int) -> Any:
    return struct.unpack("e", struct.pack("H", bits))[0]


_SELECT = Operation(
    "select",
    {
        scalar: f"wgsl_select<{name}>({{}}, {{}}, {{}})"
        for scalar, name in ((BOOL, "bool"), (I32, "int"), (U32, "uint"), (F32, "float"))
    },
    lambda no, yes, condition: yes if condition else no,
)
_LDEXP = Operation("ldexp", {F32: "wgsl_ldexp({}, {})"}, math.ldexp)
_EXPONENT = Operation("exponent", {F32: "wgsl_exponent({})"}, lambda x: math.frexp(x)[1], I32)


def _select(printer: Printer, given: Sequence[Value]) -> Value | None:
    match given:
        case [no, yes, condition] if pair := alike([no, yes]):
            type = pair[0].type
            if isinstance(lane(type), Scalar) and condition.type in (BOOL, type.with_leaf(BOOL)):
                return apply(printer, _SELECT, [*pair, condition])
    return None


def _ldexp(printer: Printer, given: Sequence[Value]) -> Value | None:
    match given:
        case [x, power] if lane(x.type) in (INT, *FLOATS) and converts(
            power.type, x.type.with_leaf(I32)
        ):
            return apply(printer, _LDEXP, [as_float(x), with_leaf(power, I32)])
    return None


def _dot(printer: Printer, given: Sequence[Value]) -> Value | None:
    match alike(given) if given else None:
        case [Value(Vector(scalar)) as a, b] if scalar in NUMBERS:
            return dot(printer, a, b)
    return None


def _of_bools(name: str, symbol: str, printer: Printer, given: Sequence[Value]) -> Value | None:
    match given:
        case [value] if value.type is BOOL:
            return value
        case [value] if lane(value.type) is BOOL:
            return printer.outlined(
                name, given, lambda x: combined(printer, symbol, printer.parts(x))
            )
    return None


def _transpose(printer: Printer, given: Sequence[Value]) -> Value | None:
    def build(matrix: Value) -> Value:
        columns = [printer.parts(column) for column in printer.parts(matrix)]
        row = Vector(matrix.type.leaf, len(columns))
        rows = [printer.compose(row, each) for each in zip(*columns, strict=True)]
        return printer.compose(Matrix(row, len(rows)), rows)

    if len(given) == 1 and isinstance(given[0].type, Matrix):
        return printer.outlined("transpose", given, build)
    return None


@cache
def result_struct(function: str, *members: tuple[str, Type]) -> Struct:
    return Struct(f"__{function}_result", [(name, type, 0, 0) for name, type in members])


def _split(name: str, printer: Printer, given: Sequence[Value]) -> Value | None:
    def build(x: Value) -> Value:
        if name == "frexp":
            power = apply(printer, _EXPONENT, [x])
            parts = {"fract": apply(printer, _LDEXP, [x, unary(printer, "-", power)]), "exp": power}
        else:
            whole = BUILTINS["trunc"](printer, [x])
            assert whole is not None
            parts = {"fract": binary(printer, "-", x, whole), "whole": whole}
        type = result_struct(name, *((member, part.type) for member, part in parts.items()))
        return printer.compose(type, list(parts.values()))

    if len(given) == 1 and lane(given[0].type) in (INT, *FLOATS):
        return printer.outlined(name, [with_leaf(given[0], F32)], build)
    return None


BUILTINS: dict[str, Builtin] = dict(
    [
        *map(_of_floats, ("sin", "cos", "tan", "asin", "acos", "atan", "sqrt")),
        *map(_of_floats, ("sinh", "cosh", "tanh", "asinh", "acosh", "atanh")),
        *map(_of_floats, ("exp", "exp2", "log", "log2")),
        _of_floats("inverseSqrt", lambda x: 1 / math.sqrt(x)),
        _of_floats("atan2", arity=2),
        _of_floats("pow", arity=2),
        _of_floats("fma", lambda a, b, c: float(Fraction(a) * Fraction(b) + Fraction(c)), arity=3),
        _rounding("ceil", math.ceil),
        _rounding("floor", math.floor),
        _rounding("round", round),
        _rounding("trunc", math.trunc),
        _row("abs", 1, {F32: "wgsl_fabs({})", I32: "wgsl_abs({})", U32: "{}"}, abs),
        _extreme("min", min),
        _extreme("max", max),
        _of_bits("countOneBits", lambda digits: digits.count("1")),
        _of_bits("countLeadingZeros", lambda digits: 32 - len(digits.lstrip("0"))),
        _of_bits("reverseBits", lambda digits: int(digits[::-1], 2)),
        _row("_to_half", 1, {F32: "wgsl_to_half({})"}, _to_half, U32),
        _row("_from_half", 1, {U32: "wgsl_from_half({})"}, _from_half, F32),
        ("select", _select),
        ("ldexp", _ldexp),
        ("dot", _dot),
        ("all", partial(_of_bools, "all", "&")),
        ("any", partial(_of_bools, "any", "|")),
        ("transpose", _transpose),
        ("frexp", partial(_split, "frexp")),
        ("modf", partial(_split, "modf")),
    ]
)
