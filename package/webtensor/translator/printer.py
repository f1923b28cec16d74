"""Writes C++: names, types, constants, and the lines of the function in hand.

The code of a value has no side effect, so C++ may evaluate it in any order. Whatever has one is
written as a line of its own. Operands that WGSL evaluates earlier are `held` meanwhile, and get
temporaries ahead of that line.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

from webtensor.translator.datatypes import (
    BOOL,
    F32,
    I32,
    U32,
    VOID,
    Array,
    Atomic,
    Indexed,
    Opaque,
    Pointer,
    Reference,
    Scalar,
    Struct,
    Type,
    Vector,
    View,
    part_types,
)
from webtensor.translator.dialects import Dialect
from webtensor.translator.values import Value, concrete

_SCALARS: dict[Type, str] = {BOOL: "bool", I32: "int", U32: "uint", F32: "float", VOID: "void"}


class Printer:
    def __init__(self, dialect: Dialect, guarded: bool) -> None:
        self.dialect, self.guarded = dialect, guarded
        #: Structs, tables and helper functions, each after those that it needs.
        self.definitions: list[str] = []
        self.lines: list[str] = []
        self.held: list[Value] = []
        self._counts = Counter[str]()
        self._types = dict(_SCALARS)
        self._fields: dict[Type, dict[str, str]] = {}
        self._tables: dict[tuple[Type, str], str] = {}
        self._helpers: dict[tuple[Any, ...], tuple[str, Type]] = {}

    def fresh(self, name: str) -> str:
        """A name in lower-case ASCII that ends with a number, as no keyword or macro does."""
        stem = _stem(name)
        self._counts[stem] += 1
        return f"{stem}_{self._counts[stem] - 1}"

    def type(self, type: Type) -> str:
        code = self._types.get(type)
        if code is None:
            code = self._types[type] = self._new_type(type)
        return code

    def _new_type(self, type: Type) -> str:
        match type:
            case Vector(element, count):
                return f"vec{count}{str(element)[0]}"
            case Indexed(element, count):
                inner = f"wgsl_padded<{self.type(element)}>" if type.padded else self.type(element)
                # An array as long as its buffer is known by its first element.
                return f"wgsl_array<{inner}, {count}>" if count else inner
            case Atomic(element):
                return self.type(element)
            case View(space, store, writable):
                code = f"{self.dialect.spaces[space]}{self.type(store)}*"
                return code if writable else f"const {code}"
            case Opaque():
                return type.code
        assert isinstance(type, Struct)
        name, lines = self.fresh(type.name), []
        fields = self._fields[type] = {}
        for position, member in enumerate(type.members.values()):
            field = fields[member.name] = f"{_stem(member.name)}_{position}"
            align = f"alignas({member.align}) " if member.align > 4 else ""
            lines.append(f"{align}{self.type(member.type)} {field};")
            if member.padding:
                lines.append(f"char {field}_padding[{member.padding}];")
        self.definitions.append(braced(f"struct {name}", lines) + ";")
        return name

    def field(self, struct: Struct, name: str) -> str:
        self.type(struct)
        return self._fields[struct][name]

    def code(self, value: Value) -> str:
        if value.constant is None:
            return value.code
        value = concrete(value)
        code = self._literal(value.type, value.constant)
        if not isinstance(value.type, Array) or code.endswith("{}"):
            return code
        # A local array that is indexed at run time would be filled by every invocation.
        if (value.type, code) not in self._tables:
            name = self._tables[value.type, code] = self.fresh("table")
            self.definitions.append(f"WGSL_CONSTANT {self.type(value.type)} {name} = {code};")
        return self._tables[value.type, code]

    def _literal(self, type: Type, constant: Any) -> str:
        if isinstance(type, Scalar):
            return _scalar_literal(type, constant)
        if _is_zero(constant):
            return self.zero(type)
        pairs = zip(part_types(type), constant, strict=True)
        return self._aggregate(type, [self._literal(*pair) for pair in pairs])

    def zero(self, type: Type) -> str:
        return type.zero if isinstance(type, Opaque) else f"{self.type(type)}{{}}"

    def _aggregate(self, type: Type, parts: list[str]) -> str:
        if isinstance(type, Struct):
            pairs = zip(parts, type.members.values(), strict=True)
            inner = ", ".join(part + ", {}" * bool(member.padding) for part, member in pairs)
            return f"{self.type(type)}{{{inner}}}"
        assert isinstance(type, Indexed)
        inner = ", ".join(f"{{{part}}}" for part in parts) if type.padded else ", ".join(parts)
        return f"{self.type(type)}{{{{{inner}}}}}"

    def compose(self, type: Type, parts: Sequence[Value]) -> Value:
        if all(part.constant is not None for part in parts):
            return Value(type, constant=tuple(part.constant for part in parts))
        return Value(type, self._aggregate(type, [self.code(part) for part in parts]))

    def part(self, value: Value, position: int) -> Value:
        """An element of a vector, a matrix or an array."""
        type = value.type
        assert isinstance(type, Indexed)
        if value.constant is not None:
            return Value(type.element, constant=value.constant[position])
        return Value(type.element, element(type, value.code, str(position)), stable=value.stable)

    def parts(self, value: Value) -> list[Value]:
        """Each repeats the value's code, so that should be stable."""
        assert isinstance(value.type, Indexed)
        return [self.part(value, position) for position in range(value.type.count)]

    def emit(self, *lines: str) -> None:
        if self.held:
            held, self.held = self.held, []
            for value in held:
                self.pin(value)
            self.held = held
        self.lines += lines

    def let(self, name: str, type: Type, code: str) -> Value:
        name = self.fresh(name)
        declared = (
            f"{self.type(type)} const" if isinstance(type, View) else f"const {self.type(type)}"
        )
        self.emit(f"{declared} {name} = {code};")
        return Value(type, name, stable=True)

    def pin(self, value: Value) -> Value:
        """Makes a value stable by evaluating it now. Of a reference, that fixes the address."""
        if not value.stable and value.constant is None:
            value.stable = True
            if isinstance(value.type, Reference):
                pointer = Pointer(value.type.space, value.type.store, value.type.writable)
                value.code = f"(*{self.let('t', pointer, address(value.code)).code})"
            else:
                value.code = self.let("t", value.type, value.code).code
        return value

    @contextmanager
    def apart(self) -> Iterator[list[str]]:
        """Collects the lines that are written inside it, for the caller to place."""
        outer = self.lines, self.held
        self.lines, self.held = [], []
        try:
            yield self.lines
        finally:
            self.lines, self.held = outer

    def outlined(self, name: str, arguments: Sequence[Value], build: Callable[..., Value]) -> Value:
        """`build(*arguments)`: folded if they are constants, and otherwise as a helper's call.

        There is one helper for each name and types, so `build` must depend on nothing else.
        """
        if all(argument.constant is not None for argument in arguments):
            return build(*arguments)
        arguments = [concrete(argument) for argument in arguments]
        key = (name, *(argument.type for argument in arguments))
        if key not in self._helpers:
            parameters = [Value(x.type, f"a{i}", stable=True) for i, x in enumerate(arguments)]
            with self.apart() as lines:
                result = concrete(build(*parameters))
                lines.append(f"return {self.code(result)};")
            declared = ", ".join(f"{self.type(each.type)} {each.code}" for each in parameters)
            self._helpers[key] = self.fresh(name), result.type
            head = f"WGSL_FUNCTION {self.type(result.type)} {self._helpers[key][0]}({declared})"
            self.definitions.append(braced(head, lines))
        helper, type = self._helpers[key]
        return Value(type, f"{helper}({', '.join(map(self.code, arguments))})")


def element(type: Indexed, base: str, index: str) -> str:
    code = f"{base}.e[{index}]" if type.count else f"{address(base)}[{index}]"
    return f"{code}.v" if type.padded else code


def address(reference: str) -> str:
    found = re.fullmatch(r"\(\*(\w+)\)", reference)
    return found[1] if found else f"(&{reference})"


def indented(lines: Sequence[str]) -> list[str]:
    return ["  " + line for line in lines]


def braced(head: str, lines: Sequence[str]) -> str:
    return "\n".join([head + " {", *indented(lines), "}"])


@lru_cache(maxsize=4096)
def _stem(name: str) -> str:
    return re.sub(r"^[0-9_]+", "", "_".join(re.findall("[a-z0-9]+", name[:40].lower()))) or "v"


def _scalar_literal(type: Type, constant: Any) -> str:
    if type is BOOL:
        return "true" if constant else "false"
    if type is U32:
        return f"{constant}u"
    if type is I32:
        # C++ reads 2147483648 as a long before it negates it.
        code = "-2147483647 - 1" if constant == -(2**31) else str(constant)
    else:
        code = f"{constant:.9g}"
        code += "f" if "." in code or "e" in code else ".0f"
    return f"({code})" if code[0] == "-" else code


def _is_zero(constant: Any) -> bool:
    if isinstance(constant, tuple):
        return all(map(_is_zero, constant))
    return not constant and str(constant) != "-0.0"
