"""Types each expression, and folds it or prints it."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from webtensor.translator import access, constructors, derived, operators, predeclared, syntax
from webtensor.translator.builtins import BUILTINS
from webtensor.translator.datatypes import (
    BOOL,
    INTEGERS,
    VOID,
    Pointer,
    Type,
)
from webtensor.translator.errors import Position, Refusal
from webtensor.translator.memory import EFFECTS, array_length_of
from webtensor.translator.printer import Printer, indented
from webtensor.translator.scopes import Function, Meaning, Resource, Scopes
from webtensor.translator.values import Value, convert, converts, literal, mismatch

#: As in C. WGSL asks for parentheses around some of these, but wgpu does not, so neither do we.
_LEVELS = ("|", "^", "&", "== !=", "< <= > >=", "<< >>", "+ -", "* / %")
_PRECEDENCE = {symbol: level for level, each in enumerate(_LEVELS) for symbol in each.split()}

#: Longer code gets a temporary, which keeps brackets well within the 256 levels that clang takes.
_LONGEST_CODE = 600

_PRIMITIVES = {**BUILTINS, **EFFECTS, "arrayLength": array_length_of}
_PREDECLARED = frozenset({*_PRIMITIVES, *predeclared.TYPES, *predeclared.GENERATORS, "bitcast"})

#: The function in hand, within native/builtins.wgsl.
_BUILTIN = Function("")


class Expressions:
    """The expressions of one function, or of one declaration outside any."""

    def __init__(
        self, printer: Printer, module: Callable[[str], Meaning | None], function: Function
    ) -> None:
        self.printer, self.scopes, self.function = printer, Scopes(module), function

    def evaluate(self, node: syntax.Node) -> Value:
        """Leaves a reference as it is."""
        with Position(node.at):
            return self._short(self._evaluate(node))

    def value(self, node: syntax.Node, type: Type | None = None) -> Value:
        with Position(node.at):
            value = access.load(self._short(self._evaluate(node)))
            return convert(value, type) if type else value

    def _short(self, value: Value) -> Value:
        return self.printer.pin(value) if len(value.code) > _LONGEST_CODE else value

    def constant(self, node: syntax.Node, what: str, type: Type | None = None) -> Value:
        value = self.value(node, type)
        if value.constant is None:
            raise Refusal(f"{what} must be a constant", node.at)
        return value

    def whole_number(self, node: syntax.Node, what: str, least: int) -> int:
        value = self.constant(node, what)
        if value.type not in INTEGERS or value.constant < least:
            raise Refusal(f"{what} must be an integer of at least {least}", node.at)
        return int(value.constant)

    def type(self, node: syntax.Node) -> Type:
        with Position(node.at):
            if not isinstance(node, syntax.Name):
                raise Refusal("expected a type")
            meaning = self.scopes.find(node.name)
            if meaning is None and node.name in predeclared.GENERATORS:
                return predeclared.generated(node.name, node.template, self)
            meaning = meaning or predeclared.TYPES.get(node.name)
            if meaning is None:
                raise predeclared.unknown(node.name)
            if not isinstance(meaning, Type) or node.template:
                raise Refusal(f"`{node.name}` is not a type")
            return meaning

    def _evaluate(self, node: syntax.Node) -> Value:
        printer = self.printer
        match node:
            case syntax.Name():
                return self._named(node)
            case syntax.Call():
                return self.call(node)
            case syntax.Literal():
                return literal(node.text)
            case syntax.Chain():
                return self._chain(node)
            case syntax.Member():
                return access.member(printer, self._composite(node.base), node.name)
            case syntax.Index():
                printer.held.append(self._composite(node.base))
                position = self.value(node.index)
                return access.index(printer, printer.held.pop(), position)
            case syntax.Unary(_, "&", operand):
                return access.address_of(self.evaluate(operand))
            case syntax.Unary(_, "*", operand):
                return access.dereference(self.value(operand))
        assert isinstance(node, syntax.Unary)
        return operators.unary(printer, node.operator, self.value(node.operand))

    def _composite(self, node: syntax.Node) -> Value:
        value = self.evaluate(node)
        return access.dereference(value) if isinstance(value.type, Pointer) else value

    def _named(self, node: syntax.Name) -> Value:
        meaning = self.scopes.find(node.name)
        if isinstance(meaning, Value) and not node.template:
            return meaning
        if isinstance(meaning, Resource) and not node.template:
            self.function.resources[meaning] = None
            return access.dereference(Value(meaning.type, meaning.name, None, True, meaning.extent))
        if meaning is None:
            self._check_predeclared(node.name)
        raise Refusal(f"`{node.name}` is not a value")

    def _chain(self, node: syntax.Chain) -> Value:
        symbols = {symbol for _, symbol, _ in node.rest}
        loosest = "||" if "||" in symbols else "&&"
        if loosest not in symbols:
            return self._arithmetic(node)
        terms = [syntax.Chain(node.at, node.first, [])]
        for at, symbol, operand in node.rest:
            if symbol == loosest:
                terms.append(syntax.Chain(operand.at, operand, []))
            else:
                terms[-1].rest.append((at, symbol, operand))
        value = self.value(terms[0], BOOL)
        for term in terms[1:]:
            value = self._short_circuit(value, loosest, term)
        return value

    def _short_circuit(self, left: Value, symbol: str, node: syntax.Node) -> Value:
        printer = self.printer
        with printer.apart() as lines:
            right = self.value(node, BOOL)
        if left.constant is not None and right.constant is not None:
            return left if left.constant == (symbol == "||") else right
        if not lines and len(left.code) <= _LONGEST_CODE:
            return Value(BOOL, f"({printer.code(left)} {symbol} {printer.code(right)})")
        name = printer.fresh("t")
        printer.emit(
            f"bool {name} = {printer.code(left)};",
            f"if ({'!' * (symbol == '||')}{name}) {{",
            *indented([*lines, f"{name} = {printer.code(right)};"]),
            "}",
        )
        return Value(BOOL, name, stable=True)

    def _arithmetic(self, node: syntax.Chain) -> Value:
        printer = self.printer
        operands = printer.held
        waiting: list[tuple[int, str]] = []

        def reduce_to(level: int) -> None:
            while waiting and _PRECEDENCE[waiting[-1][1]] >= level:
                (at, symbol), right, left = waiting.pop(), operands.pop(), operands.pop()
                with Position(at):
                    operands.append(self._short(operators.binary(printer, symbol, left, right)))

        operands.append(self.value(node.first))
        for at, symbol, operand in node.rest:
            reduce_to(_PRECEDENCE[symbol])
            waiting.append((at, symbol))
            operands.append(self.value(operand))
        reduce_to(0)
        return operands.pop()

    def _arguments(self, nodes: Sequence[syntax.Node]) -> list[Value]:
        held = self.printer.held
        start = len(held)
        for node in nodes:
            held.append(self.value(node))
        arguments = held[start:]
        del held[start:]
        return arguments

    def call(self, node: syntax.Call, used: bool = True) -> Value:
        printer, callee = self.printer, node.callee
        name, meaning = callee.name, self.scopes.find(callee.name)
        if isinstance(meaning, Value | Resource):
            raise Refusal(f"`{name}` is not a function")
        if meaning is None:
            self._check_predeclared(name)
        arguments = self._arguments(node.arguments)
        if isinstance(meaning, Function) and not callee.template and (used or not meaning.must_use):
            return self._call_function(meaning, node, arguments)
        if not used and (meaning or name not in EFFECTS):
            raise Refusal(f"the result of `{name}` must be used")
        if meaning is None and constructors.INFERRED.fullmatch(name) and not callee.template:
            return constructors.infer(printer, name, arguments)
        if meaning or name in predeclared.TYPES or name in predeclared.GENERATORS:
            return constructors.construct(printer, self.type(callee), arguments)
        if name == "bitcast":
            if len(callee.template) != 1:
                raise Refusal("`bitcast` needs one type, as in bitcast<u32>(x)")
            return constructors.bitcast(printer, self.type(callee.template[0]), arguments)
        self.function.has_effects |= name in EFFECTS
        if name in _PRIMITIVES:
            value = _PRIMITIVES[name](printer, arguments)
        else:
            value = derived.call(printer, name, arguments, self._within_builtin)
        if value is None:
            raise mismatch(name, arguments)
        return value

    def _call_function(self, callee: Function, node: syntax.Call, given: list[Value]) -> Value:
        printer, caller = self.printer, self.function
        if len(given) != len(callee.parameters):
            wanted = f"{len(callee.parameters)} argument{'s' * (len(callee.parameters) != 1)}"
            raise Refusal(f"`{node.callee.name}` takes {wanted}, not {len(given)}")
        arguments = []
        for value, type, argument in zip(given, callee.parameters, node.arguments, strict=True):
            if not converts(value.type, type) and not _only_reads(callee, value.type, type):
                raise Refusal(f"expected {type}, found {value.type}", argument.at)
            arguments.append(
                printer.code(value if isinstance(type, Pointer) else convert(value, type))
            )
            if passes_extent(printer, type):
                arguments.append(value.extent)
        # The library's measured errors rest on its own functions, so it keeps calling those.
        if callee.native and not caller.in_library:
            return Value(callee.result, callee.native.format(*arguments))
        caller.resources |= callee.resources
        caller.callees.add(callee)
        caller.has_effects |= callee.has_effects
        for resource in callee.resources:
            arguments += filter(None, (resource.name, resource.extent))
        code = f"{callee.name}({', '.join(arguments)})"
        if callee.result is VOID:
            printer.emit(f"{code};")
            return Value(VOID)
        if callee.has_effects:
            return printer.let("t", callee.result, code)
        return Value(callee.result, code)

    def _within_builtin(self, node: syntax.Node, names: dict[str, Meaning]) -> Value:
        return Expressions(self.printer, names.get, _BUILTIN).value(node)

    def _check_predeclared(self, name: str) -> None:
        hidden = name[0] == "_" and self.function is not _BUILTIN
        if hidden or (name not in _PREDECLARED and name not in derived.overloads()):
            raise predeclared.unknown(name)


def passes_extent(printer: Printer, type: Type) -> bool:
    """Whether an argument of this type is followed by its length in bytes."""
    layout = type.store.layout if isinstance(type, Pointer) else None
    return printer.guarded and layout is not None and not layout.sized


def _only_reads(callee: Function, given: Type, wanted: Type) -> bool:
    """An intrinsic takes a writable pointer for a read-only one."""
    is_intrinsic = not callee.definition
    return (
        is_intrinsic
        and isinstance(given, Pointer)
        and wanted == Pointer(given.space, given.store, False)
    )
