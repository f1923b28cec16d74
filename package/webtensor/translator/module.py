"""The declarations of a module, which may come in any order."""

import graphlib
import re
from functools import cache
from typing import NamedTuple

from webtensor import resources
from webtensor.translator import predeclared, syntax, text
from webtensor.translator.constructors import check_value_type
from webtensor.translator.datatypes import VOID, Array, Pointer, Struct, Type
from webtensor.translator.errors import Position, Refusal, located
from webtensor.translator.expressions import Expressions, passes_extent
from webtensor.translator.intrinsics import INTRINSICS
from webtensor.translator.printer import Printer, braced
from webtensor.translator.scopes import Function, Meaning, Resource
from webtensor.translator.statements import Exit, Statements, check_assertion, initial_value
from webtensor.translator.values import NO_F16, Value

_WORD = re.compile(r"([\w\x80-\U0010ffff]+)(\s*\()?")
_ATTRIBUTES = {
    syntax.Function: {"compute", "workgroup_size", "must_use", "diagnostic"},
    syntax.Variable: {"group", "binding", "id"},
}
_LAST_BINDING = 255


class Declaration(NamedTuple):
    start: int
    text: str
    attributes: syntax.Attributes
    node: syntax.Node


class Module:
    def __init__(self, source: str, printer: Printer) -> None:
        self.source, self.printer = source, printer
        self.named: dict[str, Declaration] = {}
        #: Callees come before their callers.
        self.functions: list[Function] = []
        self.bindings: dict[int, Resource] = {}
        self.uses_intrinsics = False
        self._intrinsics = {} if printer.guarded else _intrinsics(printer.dialect.name)
        self._meanings: dict[str, Meaning] = {}
        self._begun: set[str] = set()
        unnamed = self._read()
        for name in self._in_order_of_calls():
            self.find(name)
        for declaration in unnamed:
            with located(source, declaration.start):
                self._check_unnamed(declaration.node)

    def expressions(self, function: Function | None = None) -> Expressions:
        return Expressions(self.printer, self.find, function or Function(""))

    def reached_from(self, root: Function) -> list[Function]:
        reached = {root}
        for function in reversed(self.functions):
            if function in reached:
                reached |= function.callees
        return [function for function in self.functions if function in reached]

    def _read(self) -> list[Declaration]:
        """Fills `named`, and returns the other declarations."""
        with located(self.source):
            code = text.without_comments(self.source)
        unnamed = []
        for start, each in text.declarations(code):
            with located(self.source, start):
                declaration = Declaration(start, each, *syntax.parse(each))
                node = declaration.node
                check_attributes(declaration.attributes, _ATTRIBUTES.get(type(node), set()), 0)
            if isinstance(node, syntax.Function | syntax.Variable | syntax.Struct | syntax.Alias):
                with located(self.source, start + node.at):
                    text.check_name(node.name)
                    if self.named.setdefault(node.name, declaration) is not declaration:
                        raise Refusal(f"`{node.name}` is declared twice")
            elif isinstance(node, syntax.Directive):
                with located(self.source, start):
                    self._check_unnamed(node)
            else:
                unnamed.append(declaration)
        return unnamed

    def _check_unnamed(self, node: syntax.Node) -> None:
        if isinstance(node, syntax.Assertion):
            check_assertion(self.expressions(), node)
        elif isinstance(node, syntax.Directive) and node.keyword == "enable":
            name = predeclared.word(node.arguments[0])
            raise Refusal(NO_F16 if name == "f16" else f"the extension `{name}` is not supported")

    def _in_order_of_calls(self) -> list[str]:
        """`find` would get there by itself, but a long chain of calls would exhaust the stack."""
        functions = {
            name: each
            for name, each in self.named.items()
            if isinstance(each.node, syntax.Function)
        }
        calls = {}
        for name, each in functions.items():
            words = _WORD.findall(each.text, each.text.index("{"))
            calls[name] = [word for word, bracket in words if bracket and word in functions]
        try:
            ordered = list(graphlib.TopologicalSorter(calls).static_order())
        except graphlib.CycleError as error:
            cycle = error.args[1][::-1]
            with located(self.source, functions[cycle[0]].start):
                raise Refusal(f"functions cannot be recursive: {' calls '.join(cycle)}") from None
        return [name for name in self.named if name not in functions] + ordered

    def find(self, name: str) -> Meaning | None:
        if name not in self._meanings:
            declaration = self.named.get(name)
            if declaration is None:
                return self._intrinsic(name)
            if name in self._begun:
                raise Refusal(f"`{name}` is defined in terms of itself")
            self._begun.add(name)
            start, at = declaration.start, declaration.node.at
            with located(self.source, start), Position(at), self.printer.apart():
                self._meanings[name] = self._define(declaration)
        return self._meanings[name]

    def _intrinsic(self, name: str) -> Meaning | None:
        found = self._intrinsics.get(name)
        self.uses_intrinsics |= found is not None
        if not isinstance(found, syntax.Function):
            return found
        type = self.expressions().type
        parameters = [type(parameter.type) for parameter in found.parameters]
        result = type(found.result) if found.result else VOID
        self._meanings[name] = Function(name, parameters, result, has_effects=True)
        return self._meanings[name]

    def _define(self, declaration: Declaration) -> Meaning:
        match declaration.node:
            case syntax.Alias(_, _, type):
                return self.expressions().type(type)
            case syntax.Struct() as node:
                return self._struct(node)
            case syntax.Variable() as node:
                return self._variable(node, declaration.attributes)
        assert isinstance(declaration.node, syntax.Function)
        return self._function(declaration.node, declaration)

    def _struct(self, node: syntax.Struct) -> Struct:
        expressions = self.expressions()
        fields: dict[str, tuple[str, Type, int, int]] = {}
        for field in node.fields:
            check_attributes(field.attributes, {"align", "size"}, field.at)
            type = expressions.type(field.type)
            layout, may_grow = type.layout, field is node.fields[-1] and isinstance(type, Array)
            if layout is None or not (layout.sized or may_grow):
                raise Refusal(f"this member cannot be {type}", field.at)
            align = _number(expressions, field.attributes, "align", layout.align) or 0
            size = _number(expressions, field.attributes, "size", layout.size) or 0
            if align & (align - 1) or max(align, size) > 2**16 or (size and not layout.sized):
                raise Refusal("this `@align` or `@size` is not possible", field.at)
            with Position(field.at):
                text.check_name(field.name)
                if field.name in fields:
                    raise Refusal(f"`{field.name}` is declared twice")
            fields[field.name] = field.name, type, align, size
        if not fields:
            raise Refusal("a struct needs a member")
        struct = Struct(node.name, fields.values())
        self.printer.type(struct)
        return struct

    def _variable(self, node: syntax.Variable, attributes: syntax.Attributes) -> Meaning:
        expressions = self.expressions()
        if node.keyword == "let":
            raise Refusal("`let` is for functions; write `const`")
        type, value = initial_value(expressions, node)
        if value and value.constant is None:
            raise Refusal(f"the value of `{node.name}` must be a constant")
        if node.keyword != "var":  # Nothing overrides an `override`.
            assert value is not None
            return value
        if (
            not node.template
            or (pointer := predeclared.view(node.template, type)).space == "function"
        ):
            raise Refusal(f"`{node.name}` needs an address space, as in var<private>")
        _check_storable(pointer)
        if value and pointer.space != "private":
            raise Refusal(f"a var<{pointer.space}> cannot have an initial value")
        name = self.printer.fresh(node.name)
        resource = Resource(name, pointer, _number(expressions, attributes, "binding", 0), value)
        if pointer.space in ("storage", "uniform"):
            self._bind(resource, _number(expressions, attributes, "group", 0))
        elif attributes:
            raise Refusal(f"a var<{pointer.space}> takes no attributes")
        if passes_extent(self.printer, pointer):
            resource.extent = f"{name}_bytes"
        return resource

    def _bind(self, resource: Resource, group: int | None) -> None:
        binding = resource.binding
        if group != 0 or binding is None or binding > _LAST_BINDING:
            raise Refusal(f"a buffer needs @group(0), and a @binding of at most {_LAST_BINDING}")
        if (binding == 0) != (resource.type.space == "uniform"):
            raise Refusal("binding 0 is the uniform buffer, and the others are storage buffers")
        if self.bindings.setdefault(binding, resource) is not resource:
            raise Refusal(f"binding {binding} is declared twice")

    def _function(self, node: syntax.Function, declaration: Declaration) -> Function:
        printer = self.printer
        function = Function(printer.fresh(node.name), must_use="must_use" in declaration.attributes)
        function.in_library = not printer.guarded and declaration.text in _library()
        if function.in_library:
            function.native = printer.dialect.natives.get(node.name)
        expressions, declared = self.expressions(function), []
        function.parameters = [expressions.type(parameter.type) for parameter in node.parameters]
        if node.result:
            function.result = expressions.type(node.result)
            check_value_type(function.result)
        allowed = {"builtin"} if "compute" in declaration.attributes else set()
        for parameter, type in zip(node.parameters, function.parameters, strict=True):
            check_attributes(parameter.attributes, allowed, parameter.at)
            value = Value(type, printer.fresh(parameter.name), stable=True)
            with Position(parameter.at):
                if isinstance(type, Pointer):
                    function.has_effects |= type.space == "function"
                else:
                    check_value_type(type)
                expressions.scopes.declare(parameter.name, value)
            declared.append(f"{printer.type(type)} {value.code}")
            if passes_extent(printer, type):
                value.extent = f"{value.code}_bytes"
                declared.append(f"uint {value.extent}")
        exits = Statements(expressions).run(node.body.statements)
        if node.result and Exit.NEXT in exits:
            raise Refusal(f"`{node.name}` can end without returning a value")
        for resource in function.resources:
            declared.append(f"{printer.type(resource.type)} {resource.name}")
            if resource.extent:
                declared.append(f"uint {resource.extent}")
        head = (
            f"WGSL_FUNCTION {printer.type(function.result)} {function.name}({', '.join(declared)})"
        )
        function.definition = braced(head, printer.lines)
        self.functions.append(function)
        return function


def check_attributes(attributes: syntax.Attributes, allowed: set[str], at: int) -> None:
    if others := attributes.keys() - allowed:
        raise Refusal(f"`@{min(others)}` is not supported here", at)


def _number(
    expressions: Expressions, attributes: syntax.Attributes, name: str, least: int
) -> int | None:
    if name not in attributes:
        return None
    if len(attributes[name]) != 1:
        raise Refusal(f"`@{name}` takes one number")
    return expressions.whole_number(attributes[name][0], f"`@{name}`", least)


def _check_storable(pointer: Pointer) -> None:
    layout, space = pointer.store.layout, pointer.space
    if space == "private":
        check_value_type(pointer.store)
    fits = (
        layout is not None
        and {
            "private": True,
            "workgroup": layout.sized,
            "storage": layout.shareable,
            "uniform": layout.shareable and layout.constructible,
        }[space]
    )
    if not fits:
        raise Refusal(f"a var<{space}> cannot hold {pointer.store}")


@cache
def _library() -> frozenset[str]:
    """The text of each declaration of wgsl/lib. A name alone could be another function's."""
    paths = (resources.folder("wgsl") / "lib").glob("*.wgsl")
    code = text.without_comments("\n".join(path.read_text(encoding="utf-8") for path in paths))
    return frozenset(each for _, each in text.declarations(code))


def _intrinsics(dialect: str) -> dict[str, syntax.Function | Type]:
    table = INTRINSICS[dialect]
    found: dict[str, syntax.Function | Type] = {each.name: each for each in table.types}
    for signature in table.functions:
        _, node = syntax.parse(signature + " {}")
        assert isinstance(node, syntax.Function)
        found[node.name] = node
    return found
