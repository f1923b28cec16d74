"""Calls of the built-in functions that native/builtins.wgsl defines."""

from collections.abc import Callable, Sequence
from functools import cache

from webtensor import resources
from webtensor.translator import predeclared, syntax, text
from webtensor.translator.builtins import as_float
from webtensor.translator.datatypes import FLOATS, I32, INT, NUMBERS, U32, Vector, lane
from webtensor.translator.errors import Refusal
from webtensor.translator.printer import Printer
from webtensor.translator.scopes import Meaning
from webtensor.translator.values import Value, alike, concrete, convert, converts

#: The scalars of each family of types.
_FAMILIES = {
    "Float": FLOATS,
    "Floats": FLOATS,
    "Integer": (I32, U32),
    "Signed": (INT, I32, *FLOATS),
    "Number": NUMBERS,
}


@cache
def overloads() -> dict[str, list[syntax.Function]]:
    source = (resources.folder("native") / "builtins.wgsl").read_text(encoding="utf-8")
    found: dict[str, list[syntax.Function]] = {}
    for _, declaration in text.declarations(text.without_comments(source)):
        _, function = syntax.parse(declaration)
        assert isinstance(function, syntax.Function)
        found.setdefault(function.name, []).append(function)
    return found


def call(
    printer: Printer,
    name: str,
    given: Sequence[Value],
    evaluate: Callable[[syntax.Node, dict[str, Meaning]], Value],
) -> Value | None:
    """`evaluate` gives the value of an expression that sees only the given names and WGSL's."""
    for function in overloads()[name]:
        if arguments := _fitted([each.type.name for each in function.parameters], given):
            break
    else:
        return None

    def build(*values: Value) -> Value:
        names: dict[str, Meaning] = {}
        for parameter, value in zip(function.parameters, values, strict=True):
            names[parameter.name] = value
            if parameter.type.name in _FAMILIES:
                names |= {"T": value.type, "U": value.type.with_leaf(U32)}
        (statement,) = function.body.statements
        assert isinstance(statement, syntax.Jump) and statement.value
        try:
            return evaluate(statement.value, names)
        except Refusal:  # It speaks of another file.
            raise Refusal(f"`{name}` has no value for these constants") from None

    return printer.outlined(name, arguments, build)


def _fitted(types: Sequence[str], given: Sequence[Value]) -> list[Value] | None:
    """The arguments converted for parameters of these types, if they can be."""
    if len(types) != len(given):
        return None
    pairs = list(zip(types, given, strict=True))
    generic = [value for type, value in pairs if type in _FAMILIES]
    unified = iter((alike(generic) or []) if generic else [])
    arguments = []
    for type, value in pairs:
        if type in _FAMILIES:
            fitted = _of_family(next(unified, None), type)
        else:
            wanted = predeclared.TYPES[type]
            fitted = convert(value, wanted) if converts(value.type, wanted) else None
        if fitted is None:
            return None
        arguments.append(fitted)
    return arguments


def _of_family(value: Value | None, family: str) -> Value | None:
    if value is None or (family == "Floats" and not isinstance(value.type, Vector)):
        return None
    if INT not in _FAMILIES[family]:
        value = concrete(value) if family == "Integer" else as_float(value)
    return value if lane(value.type) in _FAMILIES[family] else None
