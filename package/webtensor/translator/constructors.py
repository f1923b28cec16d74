"""Calls of types: constructors and conversions, and `bitcast`."""

import math
import re
import struct
from collections.abc import Sequence
from typing import Any

from webtensor.translator.datatypes import (
    BOOL,
    F32,
    FLOAT,
    FLOATS,
    I32,
    INT,
    U32,
    Array,
    Matrix,
    Opaque,
    Scalar,
    Struct,
    Type,
    Vector,
    constructible,
    lane,
    part_types,
    width,
)
from webtensor.translator.errors import Refusal
from webtensor.translator.operators import Operation, apply
from webtensor.translator.printer import Printer
from webtensor.translator.values import (
    Value,
    alike,
    common_leaf,
    concrete,
    convert,
    converts,
    mismatch,
    with_leaf,
    zero,
)

#: The types whose template arguments a call may leave out.
INFERRED = re.compile(r"array|vec([234])|mat([234])x([234])")

#: Bytes. WebGPU promises 8 KiB for all of a function's variables together.
_LARGEST_VALUE = 64 << 10


def _saturated(low: int, high: int, high_f32: int) -> Any:
    """A float that is too large stops at the last integer that an f32 can hold."""

    def fold(x: Any) -> Any:
        return x if not isinstance(x, float) else high_f32 if x > high else int(max(x, low))

    return fold


def _conversion(target: Type, code: str, fold: Any, of_float: str = "") -> Operation:
    codes: dict[Type, str] = {BOOL: code, I32: code, U32: code, F32: of_float or code}
    return Operation(f"to_{target}", codes, fold, target)


_CONVERSIONS: dict[Type, Operation] = {
    BOOL: _conversion(BOOL, "({0} != 0)", bool, "({0} != 0.0f)"),
    F32: _conversion(F32, "float({0})", float),
    I32: _conversion(
        I32, "int({0})", _saturated(-(2**31), 2**31 - 1, 2**31 - 128), "wgsl_to_i32({0})"
    ),
    U32: _conversion(U32, "uint({0})", _saturated(0, 2**32 - 1, 2**32 - 256), "wgsl_to_u32({0})"),
}


def _bits(x: Any) -> Any:
    return struct.unpack("I", struct.pack("f", x))[0] if isinstance(x, float) else x


def _from_bits(bits: int) -> float | None:
    number: float = struct.unpack("f", struct.pack("I", bits % 2**32))[0]
    return number if math.isfinite(number) else None


_BITCASTS: dict[Type, Operation] = {
    U32: Operation("as_u32", {F32: "wgsl_bits({0})", I32: "uint({0})"}, _bits, U32),
    I32: Operation("as_i32", {F32: "int(wgsl_bits({0}))", U32: "int({0})"}, _bits, I32),
    F32: Operation(
        "as_f32", {U32: "wgsl_from_bits({0})", I32: "wgsl_from_bits(uint({0}))"}, _from_bits, F32
    ),
}


def bitcast(printer: Printer, target: Type, arguments: Sequence[Value]) -> Value:
    if len(arguments) == 1 and lane(target) in _BITCASTS:
        (value,) = arguments
        if lane(value.type) is INT:
            lanes = value.constant if width(value.type) > 1 else [value.constant]
            value = with_leaf(value, I32 if min(lanes) < 0 else U32)
        value = concrete(value)
        if value.type == target:
            return value
        if lane(value.type) in _BITCASTS and width(value.type) == width(target):
            return apply(printer, _BITCASTS[lane(target)], [value])
    raise mismatch(f"bitcast<{target}>", arguments)


def check_value_type(type: Type) -> None:
    if not constructible(type):
        raise Refusal(f"a value cannot have the type {type}")
    if isinstance(type, Array | Struct) and type.layout.size > _LARGEST_VALUE:
        raise Refusal(
            f"{type} takes {type.layout.size:,} bytes, and a value may take {_LARGEST_VALUE:,}"
        )


def infer(printer: Printer, name: str, arguments: Sequence[Value]) -> Value:
    """A call of `array`, `vec3` or `mat2x2` with no template arguments."""
    shape = INFERRED.fullmatch(name)
    assert shape is not None
    leaf = common_leaf(arguments) if arguments else INT
    if shape[1] and isinstance(leaf, Scalar):
        return construct(printer, Vector(leaf, int(shape[1])), arguments)
    if shape[2] and arguments and leaf in (INT, *FLOATS):
        column = Vector(F32 if leaf is F32 else FLOAT, int(shape[3]))
        return construct(printer, Matrix(column, int(shape[2])), arguments)
    if name == "array" and arguments and (parts := alike(arguments)) and parts[0].type.layout:
        return construct(printer, Array(parts[0].type, len(parts)), parts)
    raise mismatch(name, arguments)


def construct(printer: Printer, type: Type, arguments: Sequence[Value]) -> Value:
    check_value_type(type)
    if not arguments:
        return Value(type, type.zero) if isinstance(type, Opaque) else zero(type)
    first = arguments[0]
    if len(arguments) == 1 and isinstance(type, Scalar | Vector | Matrix):
        if converts(first.type, type):
            return convert(first, type)
        if isinstance(lane(first.type), Scalar) and first.type.with_leaf(type.leaf) == type:
            return apply(printer, _CONVERSIONS[type.leaf], [first])
    if isinstance(type, Vector):
        return _vector(printer, type, arguments)
    if isinstance(type, Scalar | Opaque):
        raise mismatch(type, arguments)
    if isinstance(type, Matrix) and len(arguments) == type.count * width(type.element):
        rows = width(type.element)
        columns = [arguments[start : start + rows] for start in range(0, len(arguments), rows)]
        arguments = [construct(printer, type.element, column) for column in columns]
    wanted = part_types(type)
    if len(arguments) != len(wanted):
        raise Refusal(f"{type} is made of {len(wanted)} values, not {len(arguments)}")
    return printer.compose(type, [convert(*pair) for pair in zip(arguments, wanted, strict=True)])


def _vector(printer: Printer, type: Vector, arguments: Sequence[Value]) -> Value:
    count = sum(width(argument.type) for argument in arguments)
    fitting = all(converts(lane(argument.type), type.element) for argument in arguments)
    if not fitting or count not in (1, type.count):
        raise mismatch(type, arguments)
    arguments = [with_leaf(argument, type.element) for argument in arguments]
    if len(arguments) == type.count:
        return printer.compose(type, arguments)

    def build(*pieces: Value) -> Value:
        lanes = [
            x for each in pieces for x in (printer.parts(each) if width(each.type) > 1 else [each])
        ]
        return printer.compose(type, lanes * (type.count // count))

    return printer.outlined(f"vec{type.count}", arguments, build)
