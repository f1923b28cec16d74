"""Reaching into values and memory: loads, pointers, indices, members and swizzles."""

from functools import reduce

from webtensor.translator.datatypes import (
    INTEGERS,
    VOID,
    Array,
    Atomic,
    Indexed,
    Pointer,
    Reference,
    Struct,
    Type,
    Vector,
    View,
    constructible,
    layout_of,
)
from webtensor.translator.errors import Refusal
from webtensor.translator.printer import Printer, address, element
from webtensor.translator.values import Value, concrete


def load(value: Value) -> Value:
    """The value that a reference names. Any other value is itself."""
    if value.type is VOID:
        raise Refusal("this call returns no value")
    if not isinstance(value.type, Reference):
        return value
    store = value.type.store
    if isinstance(store, Atomic):
        raise Refusal("an atomic is read with atomicLoad(&...)")
    if not constructible(store):
        raise Refusal(f"{store} cannot be read as a whole")
    return Value(store, value.code)


def address_of(value: Value) -> Value:
    type = value.type
    if not isinstance(type, Reference):
        raise Refusal("`&` needs a variable, or a part of one")
    pointer = Pointer(type.space, type.store, type.writable)
    return Value(pointer, address(value.code), None, value.stable, value.extent)


def dereference(value: Value) -> Value:
    type = value.type
    if not isinstance(type, Pointer):
        raise Refusal(f"`*` needs a pointer, not {type}")
    reference = Reference(type.space, type.store, type.writable)
    return Value(reference, f"(*{value.code})", None, value.stable, value.extent)


def stored(value: Value) -> Type:
    return value.type.store if isinstance(value.type, View) else value.type


def _within(base: Value, type: Type) -> Type:
    """The type of a part of `base`, which is a reference if that is one."""
    outer = base.type
    return Reference(outer.space, type, outer.writable) if isinstance(outer, Reference) else type


def array_length(value: Value) -> str:
    type = stored(value)
    assert isinstance(type, Array)
    return f"({value.extent} / {layout_of(type.element).stride}u)"


def index(printer: Printer, base: Value, position: Value) -> Value:
    type = stored(base)
    if not isinstance(type, Indexed):
        raise Refusal(f"{type} cannot be indexed")
    if position.type not in INTEGERS:
        raise Refusal(f"an index must be i32 or u32, not {position.type}")
    known = position.constant
    if known is not None and not 0 <= known < (type.count or 2**32):
        raise Refusal(f"the index {known} is outside {type}")
    if base.constant is not None:
        if known is not None:
            return printer.part(base, known)
        base = concrete(base)
        return _at_run_time(printer, base, position)
    if known is None or not type.count:
        return _at_run_time(printer, base, position)
    code = element(type, base.code, str(known))
    return Value(_within(base, type.element), code, stable=base.stable)


def _at_run_time(printer: Printer, base: Value, position: Value) -> Value:
    type = stored(base)
    assert isinstance(type, Indexed)
    if isinstance(base.type, Vector):
        # Indexing would move the vector from registers to memory.
        def choose(vector: Value, at: Value) -> Value:
            *lanes, last = (f"{vector.code}.e[{i}]" for i in range(type.count))
            tests = [f"{at.code} == {i} ? {code}" for i, code in enumerate(lanes)]
            return Value(type.element, reduce("{} : {}".format, [*tests, last]))

        return printer.outlined("lane", [base, position], choose)
    at = printer.code(position) if position.constant is None else f"{position.constant}u"
    if printer.guarded:
        last = f"{type.count - 1}u" if type.count else f"{array_length(base)} - 1u"
        at = f"wgsl_min(uint({at}), {last})"
    return Value(_within(base, type.element), element(type, printer.code(base), at))


def member(printer: Printer, base: Value, name: str) -> Value:
    type = stored(base)
    if isinstance(type, Vector):
        return _swizzle(printer, base, type, name)
    if not isinstance(type, Struct) or name not in type.members:
        raise Refusal(f"{type} has no member `{name}`")
    found = type.members[name]
    if base.constant is not None:
        return Value(found.type, constant=base.constant[list(type.members).index(name)])
    code = f"{base.code}.{printer.field(type, name)}"
    extent = base.extent and f"({base.extent} - {found.offset}u)"
    return Value(_within(base, found.type), code, None, base.stable, extent)


def _swizzle(printer: Printer, base: Value, type: Vector, name: str) -> Value:
    letters = ("xyzw" if name[0] in "xyzw" else "rgba")[: type.count]
    positions = [letters.find(letter) for letter in name]
    if -1 in positions or len(name) > 4:
        raise Refusal(f"{type} has no member `{name}`")
    if len(name) > 1:

        def build(vector: Value) -> Value:
            lanes = [printer.part(vector, position) for position in positions]
            return printer.compose(Vector(type.element, len(name)), lanes)

        return printer.outlined(name, [load(base)], build)
    if base.constant is not None:
        return printer.part(base, positions[0])
    code = element(type, base.code, str(positions[0]))
    return Value(_within(base, type.element), code, stable=base.stable)
