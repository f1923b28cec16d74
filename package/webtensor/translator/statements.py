"""Checks and prints the statements of a function."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from enum import Flag, auto

from webtensor.translator import access, operators, predeclared, syntax
from webtensor.translator.constructors import check_value_type
from webtensor.translator.datatypes import BOOL, I32, INT, U32, VOID, Atomic, Reference, Type
from webtensor.translator.errors import Position, Refusal
from webtensor.translator.expressions import Expressions
from webtensor.translator.printer import indented
from webtensor.translator.values import Value, alike, concrete, convert

#: WGSL promises 127 levels of braces. A level here can be three in C++, where clang takes 256.
_DEEPEST = 64


class Exit(Flag):
    """The ways in which control can leave a statement."""

    NEXT = auto()
    BREAK = auto()
    CONTINUE = auto()
    RETURN = auto()


def check_assertion(expressions: Expressions, node: syntax.Assertion) -> None:
    if not expressions.constant(node.condition, "a const_assert", BOOL).constant:
        raise Refusal("this const_assert is false")


def initial_value(expressions: Expressions, node: syntax.Variable) -> tuple[Type, Value | None]:
    """The type that a declaration has, stated or not, and its initialiser."""
    type = expressions.type(node.type) if node.type else None
    if node.keyword != "var" and (node.template or not node.value):
        raise Refusal(f"write `{node.keyword} {node.name} = ...`")
    if node.value is None:
        if type is None:
            raise Refusal(f"`{node.name}` needs a type or a value")
        return type, None
    if node.keyword == "const":
        value = expressions.constant(node.value, "the value of a const", type)
    else:
        value = concrete(expressions.value(node.value, type))
    return value.type, value


class Statements:
    def __init__(self, expressions: Expressions) -> None:
        self.expressions = expressions
        self.printer, self.scopes = expressions.printer, expressions.scopes
        #: C++ for each jump that is allowed here.
        self._jumps = {"return": "return"}

    def run(self, statements: Sequence[syntax.Node]) -> Exit:
        exits = Exit.NEXT
        for node in statements:
            exits = _then(exits, self._statement(node))
        return exits

    def _block(self, block: syntax.Block, **jumps: str) -> tuple[list[str], Exit]:
        with self._inside(**jumps), self.printer.apart() as lines:
            exits = self.run(block.statements)
        return lines, exits

    @contextmanager
    def _inside(self, **jumps: str) -> Iterator[None]:
        """A scope, and the jumps that differ in it. An empty one is not allowed."""
        if self.scopes.depth > _DEEPEST:
            raise Refusal(f"statements are nested more than {_DEEPEST} deep")
        outer, self._jumps = self._jumps, self._jumps | jumps
        with self.scopes.nested():
            yield
        self._jumps = outer

    def _statement(self, node: syntax.Node) -> Exit:
        with Position(node.at):
            match node:
                case syntax.Variable():
                    self._variable(node)
                case syntax.Assignment():
                    self._assignment(node)
                case syntax.Call():
                    self.expressions.call(node, used=False)
                case syntax.Assertion():
                    check_assertion(self.expressions, node)
                case syntax.Jump():
                    return self._jump(node)
                case syntax.Block():
                    lines, exits = self._block(node)
                    self.printer.emit("{", *indented(lines), "}")
                    return exits
                case syntax.Branch():
                    return self._branch(node)
                case syntax.Switch():
                    return self._switch(node)
                case syntax.For():
                    return self._for(node)
                case syntax.Loop():
                    return self._loop(node)
                case _:
                    raise Refusal("`continuing` must be the last statement of a `loop`")
        return Exit.NEXT

    def _variable(self, node: syntax.Variable) -> None:
        printer = self.printer
        type, value = initial_value(self.expressions, node)
        if node.keyword == "override" or (
            node.template and predeclared.view(node.template, type).space != "function"
        ):
            raise Refusal(f"declare `{node.name}` outside any function")
        if node.keyword == "var":
            check_value_type(type)
            name = printer.fresh(node.name)
            code = printer.code(value) if value else printer.zero(type)
            printer.emit(f"{printer.type(type)} {name} = {code};")
            value = Value(Reference("function", type, True), name, stable=True)
        assert value is not None
        if node.keyword == "let":
            extent, value = value.extent, printer.let(node.name, type, printer.code(value))
            value.extent = extent
        self.scopes.declare(node.name, value)

    def _assignment(self, node: syntax.Assignment) -> None:
        printer, expressions = self.printer, self.expressions
        if node.target is None:
            if node.operator or not node.value:
                raise Refusal("`_` takes only `=`")
            expressions.value(node.value)
            return
        target = expressions.evaluate(node.target)
        type = target.type
        if not isinstance(type, Reference):
            raise Refusal("only a `var`, or one part of it, can be assigned to", node.target.at)
        if not type.writable:
            raise Refusal("this is read-only, and cannot be assigned to", node.target.at)
        if isinstance(type.store, Atomic):
            raise Refusal("an atomic is written with atomicStore(&..., value)", node.target.at)
        if node.value is None and type.store not in (I32, U32):
            raise Refusal(f"`{node.operator * 2}` needs an i32 or a u32, not {type.store}")
        old = access.load(target)
        printer.held += [target, old] if node.operator else [target]
        wanted = None if node.operator else type.store
        value = expressions.value(node.value, wanted) if node.value else Value(INT, constant=1)
        printer.held.clear()
        if node.operator:
            value = convert(operators.binary(printer, node.operator, old, value), type.store)
        expressions.function.has_effects |= type.space != "function"
        printer.emit(f"{target.code} = {printer.code(value)};")

    def _jump(self, node: syntax.Jump) -> Exit:
        code, result = self._jumps.get(node.keyword), self.expressions.function.result
        if node.keyword == "break if":
            raise Refusal("`break if` must be the last statement of a `continuing` block")
        if not code:
            raise Refusal(f"`{node.keyword}` is not allowed here")
        if node.keyword == "return" and (node.value is None) != (result is VOID):
            raise Refusal(f"this function returns {result}")
        if node.value:
            code += f" {self.printer.code(self.expressions.value(node.value, result))}"
        self.printer.emit(f"{code};")
        return Exit[node.keyword.upper()]

    def _condition(self, node: syntax.Node) -> tuple[list[str], str]:
        """The lines that must run before a condition, and its code."""
        with self.printer.apart() as lines:
            return lines, self.printer.code(self.expressions.value(node, BOOL))

    def _branch(self, node: syntax.Branch) -> Exit:
        emit, exits, opened = self.printer.emit, Exit(0), 1
        for position, (condition, block) in enumerate(node.arms):
            before, code = self._condition(condition)
            if position and before:
                emit("} else {")
                opened += 1
                if opened > _DEEPEST:
                    raise Refusal("this chain of `else if` is too long", condition.at)
            emit(*before, f"{'} else ' * (position and not before)}if ({code}) {{")
            lines, own = self._block(block)
            emit(*indented(lines))
            exits |= own
        own = Exit.NEXT
        if node.otherwise:
            lines, own = self._block(node.otherwise)
            emit("} else {", *indented(lines))
        emit("}" * opened)
        return exits | own

    def _switch(self, node: syntax.Switch) -> Exit:
        printer, expressions = self.printer, self.expressions
        selectors = [selector for each, _ in node.cases for selector in each]
        if selectors.count(None) != 1:
            raise Refusal("a `switch` needs exactly one `default`")
        value = expressions.value(node.value)
        values = alike(
            [value, *(expressions.constant(each, "a case") for each in selectors if each)]
        )
        if not values or concrete(values[0]).type not in (I32, U32):
            raise Refusal("a `switch` and its cases must be all i32 or all u32")
        code, *labels = map(printer.code, values)
        if len(set(labels)) < len(labels):
            raise Refusal("two cases of this `switch` have the same value")
        printer.emit(f"switch ({code}) {{")
        exits, remaining = Exit(0), iter(labels)
        for each, block in node.cases:
            heads = [f"case {next(remaining)}:" if selector else "default:" for selector in each]
            lines, own = self._block(block, **{"break": "break"})
            printer.emit(" ".join([*heads, "{"]), *indented([*lines, "break;"]), "}")
            exits |= own
        printer.emit("}")
        return exits & ~Exit.BREAK | Exit.NEXT if Exit.BREAK in exits else exits

    def _for(self, node: syntax.For) -> Exit:
        printer = self.printer
        with self.scopes.nested():
            if node.start:
                self._statement(node.start)
            before, code = self._condition(node.condition) if node.condition else ([], "")
            with printer.apart() as update:
                if node.update:
                    self._statement(node.update)
            lines, exits = self._block(node.body, **{"break": "break", "continue": "continue"})
        if before:
            lines, code = [*before, f"if (!{code}) break;", *lines], ""
        if update and (len(update) > 1 or update[0].startswith("const ")):
            # C++ takes only an expression there, so the update opens every pass but the first.
            again = printer.fresh("again")
            lines = [
                f"if ({again}) {{",
                *indented(update),
                "}",
                *([f"if (!{code}) break;"] if code else []),
                *lines,
            ]
            head = f"bool {again} = false; ; {again} = true"
        else:
            head = f"; {code}; {''.join(update).removesuffix(';')}"
        printer.emit(f"for ({head}) {{", *indented(lines), "}")
        return _after_loop(exits | Exit.BREAK if node.condition else exits)

    def _loop(self, node: syntax.Loop) -> Exit:
        match node.body.statements:
            case [*body, syntax.Continuing(_, continuing)]:
                lines, exits = self._continued(body, continuing.statements)
            case _:
                lines, exits = self._block(node.body, **{"break": "break", "continue": "continue"})
        self.printer.emit("while (true) {", *indented(lines), "}")
        return _after_loop(exits)

    def _continued(
        self, body: Sequence[syntax.Node], continuing: Sequence[syntax.Node]
    ) -> tuple[list[str], Exit]:
        """Metal has no `goto`. So from the first statement that may `continue`, the body is inside
        `do { ... } while (false)`, whose end is where C++'s `continue` goes."""
        printer, left, exits = self.printer, self.printer.fresh("left"), Exit.NEXT
        jumps = {"break": f"{left} = true; break", "continue": "continue"}
        with self._inside(**jumps), printer.apart() as lines:
            printer.emit(f"bool {left} = false;")
            start, visible = None, set[str]()
            for node in body:
                before, own = len(lines), self._statement(node)
                if start is None and _continues(node):
                    start, visible = before, set(self.scopes.innermost)
                exits = _then(exits, own)
            if start is not None:
                lines[start:] = (
                    "do {",
                    *indented(lines[start:]),
                    "} while (false);",
                    f"if ({left}) break;",
                )
                for name in self.scopes.innermost.keys() - visible:
                    self.scopes.innermost[name] = Refusal(
                        f"a `continue` may skip the declaration of `{name}`"
                    )
            with self._inside(**dict.fromkeys(("break", "continue", "return"), "")):
                match continuing:
                    case [*rest, syntax.Jump(_, "break if", syntax.Node() as condition)]:
                        self.run(rest)
                        printer.emit(
                            f"if ({printer.code(self.expressions.value(condition, BOOL))}) break;"
                        )
                        exits |= Exit.BREAK
                    case _:
                        self.run(continuing)
        return lines, exits


def _continues(node: syntax.Node | None) -> bool:
    """Whether a statement holds a `continue` of the loop around it, even one never reached."""
    match node:
        case syntax.Block(_, statements):
            return any(map(_continues, statements))
        case syntax.Branch(_, arms, otherwise):
            return any(_continues(block) for _, block in arms) or _continues(otherwise)
        case syntax.Switch(_, _, cases):
            return any(_continues(block) for _, block in cases)
    return isinstance(node, syntax.Jump) and node.keyword == "continue"


def _then(first: Exit, second: Exit) -> Exit:
    return first & ~Exit.NEXT | second if Exit.NEXT in first else first


def _after_loop(exits: Exit) -> Exit:
    if not exits & (Exit.BREAK | Exit.RETURN):
        raise Refusal("this loop never ends")
    return exits & Exit.RETURN | (Exit.NEXT if Exit.BREAK in exits else Exit(0))
