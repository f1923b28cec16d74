"""The built-in functions of memory: atomics, barriers and `arrayLength`."""

from collections.abc import Sequence
from functools import partial

from webtensor.translator.access import array_length
from webtensor.translator.builtins import Builtin, result_struct
from webtensor.translator.datatypes import BOOL, U32, VOID, Array, Atomic, Pointer, constructible
from webtensor.translator.errors import Refusal
from webtensor.translator.printer import Printer
from webtensor.translator.values import Value, convert


def _atomic(name: str, operands: int, printer: Printer, given: Sequence[Value]) -> Value | None:
    match given:
        case [Value(Pointer(space, Atomic(scalar), True), pointer), *rest] if len(rest) == operands:
            pass
        case _:
            return None
    result, types = scalar, [scalar]
    if name == "atomicCompareExchangeWeak":
        result = result_struct("exchange", ("old_value", scalar), ("exchanged", BOOL))
        types.append(result)
    dialect = printer.dialect
    pointer = dialect.atomic.format(
        space=dialect.spaces[space], type=printer.type(scalar), pointer=pointer
    )
    arguments = ", ".join([pointer, *(printer.code(convert(each, scalar)) for each in rest)])
    call = f"wgsl_{name}<{', '.join(map(printer.type, types))}>({arguments})"
    if name == "atomicStore":
        printer.emit(f"{call};")
        return Value(VOID)
    return printer.let("old", result, call)


def _barrier(space: str, printer: Printer, given: Sequence[Value]) -> Value | None:
    if given:
        return None
    printer.emit(printer.dialect.barriers[space])
    return Value(VOID)


def _uniform_load(printer: Printer, given: Sequence[Value]) -> Value | None:
    match given:
        case [Value(Pointer("workgroup", store)) as pointer]:
            type = store.element if isinstance(store, Atomic) else store
            if constructible(type):
                printer.pin(pointer)
                _barrier("workgroup", printer, [])
                value = printer.let("uniform", type, f"*{pointer.code}")
                _barrier("workgroup", printer, [])
                return value
    return None


def array_length_of(printer: Printer, given: Sequence[Value]) -> Value | None:
    match given:
        case [Value(Pointer("storage", Array(_, 0))) as pointer]:
            if not printer.guarded:
                raise Refusal(
                    "arrayLength needs a guarded kernel, since no other is told of lengths"
                )
            return Value(U32, array_length(pointer))
    return None


_OPERANDS = {"Load": 0, "CompareExchangeWeak": 2} | dict.fromkeys(
    ("Store", "Add", "Sub", "Max", "Min", "And", "Or", "Xor", "Exchange"), 1
)

#: The functions whose order matters.
EFFECTS: dict[str, Builtin] = {
    "workgroupBarrier": partial(_barrier, "workgroup"),
    "storageBarrier": partial(_barrier, "storage"),
    "workgroupUniformLoad": _uniform_load,
    **{f"atomic{name}": partial(_atomic, f"atomic{name}", n) for name, n in _OPERANDS.items()},
}
