"""What an expression gives: a typed constant, or a typed piece of C++."""

import math
import re
import struct
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from webtensor.translator.datatypes import (
    BOOL,
    F32,
    FLOAT,
    FLOATS,
    I32,
    INT,
    U32,
    Indexed,
    Scalar,
    Type,
    part_types,
)
from webtensor.translator.errors import Refusal

_RANGES: dict[Type, range] = {
    INT: range(-(2**63), 2**63),
    I32: range(-(2**31), 2**31),
    U32: range(2**32),
}
#: The types that an abstract one converts to unasked.
_WIDER: dict[Type, tuple[Type, ...]] = {INT: (I32, U32, FLOAT, F32), FLOAT: (F32,)}
_CONCRETE: dict[Type, Type] = {INT: I32, FLOAT: F32}
_SUFFIXES = {"i": I32, "u": U32, "f": F32}

_INTEGER = re.compile(r"(0|[1-9][0-9]{0,63}|0[xX][0-9a-fA-F]+)([iu]?)")
_DECIMAL = re.compile(r"([0-9.]+(?:[eE][+-]?[0-9]+)?)([fh]?)")
_HEXADECIMAL = re.compile(r"(0[xX][0-9a-fA-F.]+(?:[pP][+-]?[0-9]+)?)([fh]?)")

NO_F16 = "f16 is not supported; float16 arrays are passed as f32"


@dataclass(slots=True)
class Value:
    type: Type
    #: C++ that has no side effect, and binds as tightly as a name. Constants have none.
    code: str = ""
    #: A number, a bool, or a tuple of constants. None if it is known only at run time.
    constant: Any = None
    #: Whether `code` costs nothing, and means the same whatever is written meanwhile.
    stable: bool = False
    #: For a view of a guarded kernel's buffer: C++ for the bytes from there to the buffer's end.
    extent: str = ""


def literal(text: str) -> Value:
    return Value(*_literal(text))


@lru_cache(maxsize=4096)
def _literal(text: str) -> tuple[Type, str, Any]:
    if text in ("true", "false"):
        return BOOL, "", text == "true"
    if found := _INTEGER.fullmatch(text):
        type = _SUFFIXES.get(found[2], INT)
        return type, "", exactly(int(found[1], 0), type)
    found = _DECIMAL.fullmatch(text) or _HEXADECIMAL.fullmatch(text)
    if found and not re.fullmatch(r"0[0-9]+[fh]?", text):
        if found[2] == "h":
            raise Refusal(NO_F16)
        type = _SUFFIXES.get(found[2], FLOAT)
        try:
            number = (float if found.re is _DECIMAL else float.fromhex)(found[1])
            return type, "", exactly(number, type)
        except (ValueError, OverflowError):
            pass
    raise Refusal(f"`{text}` is not a valid number")


def exactly(number: Any, type: Type) -> Any:
    """A number as a constant of a scalar type, whose range must hold it."""
    if type is BOOL:
        return bool(number)
    if type in FLOATS:
        # From here a number rounds to infinity.
        if abs(number) < (2.0**128 - 2.0**103 if type is F32 else math.inf):
            return struct.unpack("f", struct.pack("f", number))[0] if type is F32 else float(number)
    elif int(number) in _RANGES[type]:
        return int(number)
    shown = number if isinstance(number, float) or abs(number) < 2**128 else "this number"
    raise Refusal(f"{shown} does not fit {type}")


def wrapped(number: Any, type: Type) -> Any:
    """The result of an operation as a constant. Only i32 and u32 wrap around."""
    if type is I32 or type is U32:
        first = _RANGES[type].start
        return (int(number) - first) % 2**32 + first
    return exactly(number, type)


def zero(type: Type) -> Value:
    if isinstance(type, Scalar):
        return Value(type, constant=exactly(0, type))
    if isinstance(type, Indexed):
        return Value(type, constant=(zero(type.element).constant,) * type.count)
    return Value(type, constant=tuple(zero(part).constant for part in part_types(type)))


def converts(source: Type, target: Type) -> bool:
    if source == target:
        return True
    return target.leaf in _WIDER.get(source.leaf, ()) and source.with_leaf(target.leaf) == target


def convert(value: Value, target: Type) -> Value:
    """Applies the conversions that need not be written, which are those of abstract types."""
    if value.type == target:
        return value
    if not converts(value.type, target):
        raise Refusal(f"expected {target}, found {value.type}")
    return Value(target, constant=_converted(value.constant, target.leaf))


def _converted(constant: Any, leaf: Type) -> Any:
    if isinstance(constant, tuple):
        return tuple(_converted(part, leaf) for part in constant)
    return exactly(constant, leaf)


def with_leaf(value: Value, leaf: Type) -> Value:
    return value if value.type.leaf is leaf else convert(value, value.type.with_leaf(leaf))


def concrete(value: Value) -> Value:
    leaf = value.type.leaf
    return with_leaf(value, _CONCRETE[leaf]) if leaf is INT or leaf is FLOAT else value


def common_leaf(values: Sequence[Value]) -> Type | None:
    """The type that the leaves of all convert to, if there is one."""
    common = values[0].type.leaf
    for value in values[1:]:
        leaf = value.type.leaf
        if leaf == common or common in _WIDER.get(leaf, ()):
            continue
        if leaf not in _WIDER.get(common, ()):
            return None
        common = leaf
    return common


def alike(values: Sequence[Value]) -> list[Value] | None:
    """The values converted to one type, if they can be."""
    leaf = common_leaf(values)
    if leaf is None:
        return None
    converted = [with_leaf(value, leaf) for value in values]
    return converted if all(each.type == converted[0].type for each in converted) else None


def mismatch(name: object, arguments: Sequence[Value]) -> Refusal:
    types = ", ".join(str(argument.type) for argument in arguments)
    return Refusal(f"`{name}` cannot be applied to ({types})")
