"""The syntax tree of a declaration. `at` is a position within the declaration's text."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any, TypeAlias

import lark

from webtensor.translator.errors import Refusal
from webtensor.translator.text import mark_templates


@dataclass(slots=True)
class Node:
    at: int


@dataclass(slots=True)
class Name(Node):
    name: str
    template: list[Node]


@dataclass(slots=True)
class Literal(Node):
    text: str


@dataclass(slots=True)
class Call(Node):
    callee: Name
    arguments: list[Node]


@dataclass(slots=True)
class Index(Node):
    base: Node
    index: Node


@dataclass(slots=True)
class Member(Node):
    base: Node
    name: str


@dataclass(slots=True)
class Unary(Node):
    operator: str
    operand: Node


@dataclass(slots=True)
class Chain(Node):
    """`first`, then (position, operator, operand) for each binary operator that follows."""

    first: Node
    rest: list[tuple[int, str, Node]]


Attributes: TypeAlias = dict[str, list[Node]]


@dataclass(slots=True)
class Variable(Node):
    keyword: str
    template: list[Node]
    name: str
    type: Name | None
    value: Node | None


@dataclass(slots=True)
class Assignment(Node):
    """`operator` is empty for `=`. `_ = x` has no target, and `x++` has no value."""

    target: Node | None
    operator: str
    value: Node | None


@dataclass(slots=True)
class Jump(Node):
    """`break`, `continue`, `return` or `break if`."""

    keyword: str
    value: Node | None


@dataclass(slots=True)
class Assertion(Node):
    condition: Node


@dataclass(slots=True)
class Block(Node):
    statements: list[Node]


@dataclass(slots=True)
class Branch(Node):
    arms: list[tuple[Node, Block]]
    otherwise: Block | None


@dataclass(slots=True)
class Switch(Node):
    """A selector of None is `default`."""

    value: Node
    cases: list[tuple[list[Node | None], Block]]


@dataclass(slots=True)
class Loop(Node):
    """`loop`, whose body may end with a Continuing."""

    body: Block


@dataclass(slots=True)
class Continuing(Node):
    body: Block


@dataclass(slots=True)
class For(Node):
    """`for` or `while`."""

    start: Node | None
    condition: Node | None
    update: Node | None
    body: Block


@dataclass(slots=True)
class Field(Node):
    """A member of a struct, or a parameter."""

    attributes: Attributes
    name: str
    type: Name


@dataclass(slots=True)
class Function(Node):
    name: str
    parameters: list[Field]
    result: Name | None
    body: Block


@dataclass(slots=True)
class Struct(Node):
    name: str
    fields: list[Field]


@dataclass(slots=True)
class Alias(Node):
    name: str
    type: Name


@dataclass(slots=True)
class Directive(Node):
    keyword: str
    arguments: list[Node]


#: What is most often left out, by lark's names.
_MARKS = (("RPAR", ")"), ("RSQB", "]"), ("RBRACE", "}"), ("SEMICOLON", ";"), ("LBRACE", "{"))


@lru_cache(maxsize=2048)
def parse(declaration: str) -> tuple[Attributes, Node]:
    """Cached, because kernels have most of their declarations in common. Do not change a node."""
    try:
        parsed: Any = _parser().parse(mark_templates(declaration))
    except lark.UnexpectedCharacters as error:
        raise Refusal(f"unexpected character {error.char!r}", error.pos_in_stream) from None
    except lark.UnexpectedToken as error:
        start, end = error.token.start_pos, error.token.end_pos
        found = f"`{declaration[start:end]}`" if error.token else "end of the source"
        missing = [f"; is a `{mark}` missing?" for name, mark in _MARKS if name in error.accepts]
        raise Refusal(f"unexpected {found}{''.join(missing[:1])}", start) from None
    return parsed[0], parsed[1]


@cache
def _parser() -> lark.Lark:
    return lark.Lark.open("wgsl.lark", __file__, parser="lalr", lexer="basic", transformer=_Nodes())


class _Nodes:
    """A method for each rule of the grammar, which gets the rule's children."""

    start = arguments = template = fields = list

    def attributes(self, pairs: Any) -> Attributes:
        return dict(pairs)

    def attribute(self, parts: Any) -> tuple[str, list[Node]]:
        name, arguments = parts
        return str(name), arguments or []

    def directive(self, parts: Any) -> Node:
        keyword, *arguments = parts
        return Directive(keyword.start_pos, str(keyword), arguments)

    def alias(self, parts: Any) -> Node:
        name, type = parts
        return Alias(name.start_pos, str(name), type)

    def struct(self, parts: Any) -> Node:
        name, fields = parts
        return Struct(name.start_pos, str(name), fields)

    def function(self, parts: Any) -> Node:
        name, parameters, result, body = parts
        return Function(name.start_pos, str(name), parameters, result, body)

    def field(self, parts: Any) -> Node:
        attributes, name, type = parts
        return Field(name.start_pos, attributes, str(name), type)

    def variable(self, parts: Any) -> Node:
        keyword, template, name, type, value = parts
        return Variable(name.start_pos, str(keyword), template or [], str(name), type, value)

    def assertion(self, parts: Any) -> Node:
        keyword, condition = parts
        return Assertion(keyword.start_pos, condition)

    def block(self, statements: Any) -> Node:
        return Block(statements[0].at if statements else 0, statements)

    def assignment(self, parts: Any) -> Node:
        target, operator, value = parts
        target = target if isinstance(target, Node) else None
        return Assignment(operator.start_pos, target, operator[:-1], value)

    def step(self, parts: Any) -> Node:
        target, operator = parts
        return Assignment(operator.start_pos, target, operator[0], None)

    def jump(self, parts: Any) -> Node:
        keyword, *value = parts
        return Jump(keyword.start_pos, str(keyword), value[0] if value else None)

    def break_if(self, parts: Any) -> Node:
        keyword, condition = parts
        return Jump(keyword.start_pos, "break if", condition)

    def branch(self, parts: Any) -> Node:
        *arms, otherwise = parts
        return Branch(arms[0].at, list(zip(arms[::2], arms[1::2], strict=True)), otherwise)

    def switch(self, parts: Any) -> Node:
        value, *cases = parts
        return Switch(value.at, value, cases)

    def case(self, parts: Any) -> tuple[list[Node | None], Block]:
        *selectors, body = parts
        return [each if isinstance(each, Node) else None for each in selectors], body

    def loop(self, parts: Any) -> Node:
        keyword, body = parts
        return Loop(keyword.start_pos, body)

    def continuing(self, parts: Any) -> Node:
        keyword, body = parts
        return Continuing(keyword.start_pos, body)

    def while_loop(self, parts: Any) -> Node:
        keyword, condition, body = parts
        return For(keyword.start_pos, None, condition, None, body)

    def for_loop(self, parts: Any) -> Node:
        keyword, *rest = parts
        return For(keyword.start_pos, *rest)

    def expression(self, parts: Any) -> Node:
        first, pairs = parts[0], zip(parts[1::2], parts[2::2], strict=True)
        return Chain(first.at, first, [(op.start_pos, str(op), operand) for op, operand in pairs])

    def unary(self, parts: Any) -> Node:
        operator, operand = parts
        return Unary(operator.start_pos, str(operator), operand)

    def literal(self, parts: Any) -> Node:
        return Literal(parts[0].start_pos, str(parts[0]))

    def group(self, parts: Any) -> Any:
        return parts[0]

    def index(self, parts: Any) -> Node:
        base, index = parts
        return Index(base.at, base, index)

    def member(self, parts: Any) -> Node:
        base, name = parts
        return Member(name.start_pos, base, str(name))

    def name(self, parts: Any) -> Node:
        name, *template = parts
        return Name(name.start_pos, str(name), template[0] if template else [])

    def call(self, parts: Any) -> Node:
        callee, arguments = parts
        return Call(callee.at, callee, arguments)
