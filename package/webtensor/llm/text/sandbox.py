"""Runs a chat template, which is a program from whoever published the model.

Jinja's sandbox keeps a template away from Python. The meter here keeps it from running for ever,
or filling memory.
"""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from functools import lru_cache
from typing import Any, NoReturn

from jinja2 import Template, TemplateError, nodes, pass_context
from jinja2.exceptions import SecurityError
from jinja2.ext import Extension, loopcontrols
from jinja2.parser import Parser
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.visitor import NodeTransformer

# No template can spell this name.
_METER = "the meter"
_CHARACTERS_A_STEP = 100
_LONGEST_TEMPLATE = 200_000
_WIDTH = re.compile(r"(?:%|\{\w*:)[-+ #0.<>^=]{0,4}([1-9]\d*)")


class Refusal(TemplateError):
    """A template's own complaint about the messages."""


def run(source: str, variables: dict[str, Any]) -> str:
    """Renders a template, with what transformers offers one."""
    meter = _Meter(len(repr(variables)), len(variables["messages"]))
    return str(meter.spend(_compile(source).render(variables | {_METER: meter})))


class _Meter:
    """Both allowances grow with the input, so that no conversation is too long for them."""

    def __init__(self, characters: int, messages: int) -> None:
        self._longest = 1_000_000 + 20 * characters
        # Some templates look through all the messages for each one.
        self._steps = 200_000 + 10 * characters + 20 * messages**2

    def spend(self, value: Any) -> Any:
        """Charges for a value by its size as text, in which a shared part counts each time."""
        pending, size = [value], 0
        while pending:
            part = pending.pop()
            length = len(part) if isinstance(part, str | bytes) else 1
            self._steps -= 1 + length // _CHARACTERS_A_STEP
            if self._steps < 0:
                raise SecurityError("it runs for too long")
            self.allow(size := size + length)
            if isinstance(part, list | tuple | dict):
                pending.extend(part.items() if isinstance(part, dict) else part)
        return value

    def allow(self, length: int) -> None:
        if length > self._longest:
            raise SecurityError("it makes a value that is too large")

    def foresee(self, name: str, subject: Any, arguments: list[Any]) -> None:
        """Refuses a filter or method that would make something huge in one go."""
        sizes = [_size(each) for each in arguments]
        if name in ("center", "ljust", "rjust", "zfill", "batch", "slice", "round", "to_bytes"):
            self.allow(max(sizes, default=0))
        elif name == "replace" and len(arguments) > 1:
            self.allow(str(subject).count(str(arguments[0])) * sizes[1])
        elif name in ("expandtabs", "indent", "join", "tojson", "translate", "wordwrap"):
            # Each repeats an argument along its subject, though seldom at every character.
            self.allow(max(sizes, default=0) * max(_size(subject), 1) // 100)
        elif name in ("%", "format", "format_map") and isinstance(subject, str):
            # A width is written in the pattern, or else taken from an argument.
            widths = [int(digits[:20]) for digits in _WIDTH.findall(subject)]
            self.allow(sum(widths + (sizes if "*" in subject or ":{" in subject else [])))


def _size(value: Any) -> int:
    if isinstance(value, int):
        return abs(value)
    return len(value) if isinstance(value, str | bytes | list | tuple | Mapping) else 0


@pass_context
def _spend(context: Context, value: Any) -> Any:
    return context[_METER].spend(value)


@pass_context
def _count(context: Context, items: Iterable[Any]) -> Iterator[Any]:
    meter = context[_METER]
    for item in items:
        meter.spend(None)
        yield item


@pass_context
def _apply(context: Context, subject: Any, name: str, /, *args: Any, **kwargs: Any) -> Any:
    meter = context[_METER]
    meter.foresee(name, subject, [*args, *kwargs.values()])
    if name == "map" and args:  # It runs the filter that it names.
        args = ("apply filter", *args)
    return meter.spend(context.environment.call_filter(name, subject, args, kwargs, context))


class _Metering(NodeTransformer):
    """Sends a template's loops, filters and results past the meter."""

    def generic_visit(self, node: nodes.Node, *args: Any, **kwargs: Any) -> nodes.Node:
        node = super().generic_visit(node, *args, **kwargs)
        if isinstance(node, nodes.For):
            node.iter = _through("count items", node.iter)
        elif isinstance(node, nodes.Output):
            node.nodes = [_through("spend on", each) for each in node.nodes]
        elif isinstance(node, nodes.Filter):
            node.name, node.args = "apply filter", [nodes.Const(node.name), *node.args]
        elif isinstance(node, nodes.Concat | nodes.List | nodes.Dict) or (
            isinstance(node, nodes.Tuple) and node.ctx == "load"
        ):
            return _through("spend on", node)
        return node


def _through(name: str, node: nodes.Node) -> nodes.Expr:
    return nodes.Filter(node, name, [], [], None, None, lineno=node.lineno)


class _Sandbox(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset(["+", "*", "**", "%"])

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        meter = context[_METER]
        if isinstance(left, int) and isinstance(right, int):
            times = right if operator == "**" else 1
            if left.bit_length() * times + right.bit_length() > 1000:
                raise SecurityError("it makes a number that is too large")
        elif operator == "*":
            meter.allow(_size(left) * _size(right))
        meter.foresee(operator, left, list(right) if isinstance(right, tuple) else [right])
        return meter.spend(super().call_binop(context, operator, left, right))

    def call(self, context: Context, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        meter = context[_METER]
        subject = getattr(getattr(function, "__wrapped__", function), "__self__", None)
        meter.foresee(getattr(function, "__name__", ""), subject, [*args, *kwargs.values()])
        return meter.spend(super().call(context, function, *args, **kwargs))

    def unsafe_undefined(self, obj: Any, attribute: str) -> NoReturn:
        # Jinja would print nothing in its place, and the prompt would be silently wrong.
        raise SecurityError(f"it reaches for {attribute!r} of a {type(obj).__name__}")


class _Generation(Extension):
    """`{% generation %}` marks the assistant's words for training, and here only renders them."""

    tags = {"generation"}  # noqa: RUF012

    def parse(self, parser: Parser) -> nodes.Node:
        line = next(parser.stream).lineno
        body = parser.parse_statements(("name:endgeneration",), drop_needle=True)
        return nodes.Scope(body, lineno=line)


def _raise_exception(message: str) -> NoReturn:
    raise Refusal(message)


def _tojson(
    value: Any,
    ensure_ascii: bool = False,
    indent: int | None = None,
    separators: tuple[str, str] | None = None,
    sort_keys: bool = False,
) -> str:
    """Jinja's own sorts the keys and escapes for HTML."""
    return json.dumps(
        value, ensure_ascii=ensure_ascii, indent=indent, separators=separators, sort_keys=sort_keys
    )


@lru_cache(maxsize=8)
def _compile(source: str) -> Template:
    if len(source) > _LONGEST_TEMPLATE:
        raise SecurityError(f"it is over {_LONGEST_TEMPLATE:,} characters long")
    sandbox = _Sandbox(trim_blocks=True, lstrip_blocks=True, extensions=[loopcontrols, _Generation])
    sandbox.filters.update(
        {"tojson": _tojson, "spend on": _spend, "count items": _count, "apply filter": _apply}
    )
    del sandbox.globals["lipsum"]
    sandbox.globals["raise_exception"] = _raise_exception
    sandbox.globals["strftime_now"] = lambda pattern: datetime.now().strftime(pattern)
    tree = _Metering().visit(sandbox.parse(source))
    return sandbox.from_string(tree.set_environment(sandbox))
