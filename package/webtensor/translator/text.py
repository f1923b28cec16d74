"""The parts of WGSL's syntax that a grammar cannot state. Characters never change position."""

import re
from collections.abc import Iterator

from webtensor.translator.errors import Refusal

#: These stand for the `<` and `>` around template arguments.
OPEN, CLOSE = "\x01", "\x02"

_RESERVED = """
    NULL Self abstract active alignas alignof as asm asm_fragment async attribute auto await become
    cast catch class co_await co_return co_yield coherent column_major common compile
    compile_fragment concept const_cast consteval constexpr constinit crate debugger decltype delete
    demote demote_to_helper do dynamic_cast enum explicit export extends extern external fallthrough
    filter final finally friend from fxgroup get goto groupshared highp impl implements import
    inline instanceof interface layout lowp macro macro_rules match mediump meta mod module move mut
    mutable namespace new nil noexcept noinline nointerpolation non_coherent noncoherent
    noperspective null nullptr of operator package packoffset partition pass patch pixelfragment
    precise precision premerge priv protected pub public readonly ref regardless register
    reinterpret_cast require resource restrict self set shared sizeof smooth snorm static
    static_assert static_cast std subroutine super target template this thread_local throw trait try
    type typedef typeid typename typeof union unless unorm unsafe unsized use using varying virtual
    volatile wgsl where while with writeonly yield
"""
RESERVED = frozenset(_RESERVED.split())

_UNWANTED = re.compile(
    r"(/\*)|([\x01\x02])|//[^\n\v\f\r\x85\u2028\u2029]*|[\v\f\r\x85\u200e\u200f\u2028\u2029]"
)
_NESTING = re.compile(r"/\*|\*/")
_ENDINGS = re.compile(r"[{};]")
_BRACKETS = re.compile(
    r"(\b(?:array|atomic|bitcast|ptr|var|vec[234]|mat[234]x[234]|texture_\w+)\s*<(?![<=]))"
    r"|[<!=]=|&&|\|\||[>()\[\]{;:=]"
)


def without_comments(source: str) -> str:
    """The source with spaces for its comments and its unusual blanks."""
    parts: list[str] = []
    done = 0
    while found := _UNWANTED.search(source, done):
        if found[2]:
            raise Refusal(f"unexpected character {found[2]!r}", found.start())
        end = _end_of_comment(source, found.start()) if found[1] else found.end()
        parts += source[done : found.start()], " " * (end - found.start())
        done = end
    return "".join([*parts, source[done:]])


def _end_of_comment(source: str, start: int) -> int:
    depth = 0
    for found in _NESTING.finditer(source, start):
        depth += 1 if found[0] == "/*" else -1
        if not depth:
            return found.end()
    raise Refusal("this comment is never closed", start)


def declarations(code: str) -> Iterator[tuple[int, str]]:
    """The position and the text of each declaration of a module that has no comments."""
    depth, cuts = 0, [0]
    for found in _ENDINGS.finditer(code):
        depth += {"{": 1, "}": -1, ";": 0}[found[0]]
        if depth <= 0:
            cuts.append(found.end())
    for start, end in zip(cuts, [*cuts[1:], len(code)], strict=True):
        text = code[start:end].lstrip(" \t\n")
        if text not in ("", ";"):
            yield end - len(text), text


def mark_templates(code: str) -> str:
    """Tells `array<f32, 4>` from comparisons, by the specification's template list discovery."""
    marked, depth = list(code), 0
    pending: list[tuple[int, int]] = []
    for found in _BRACKETS.finditer(code):
        token = found[0]
        if found[1]:
            pending.append((found.end() - 1, depth))
        elif token == ">":
            if pending and pending[-1][1] == depth:
                marked[pending.pop()[0]], marked[found.start()] = OPEN, CLOSE
        elif token in ("(", "["):
            depth += 1
        elif token in (")", "]", "&&", "||"):
            while pending and pending[-1][1] >= depth:
                pending.pop()
            depth -= token in (")", "]")
        elif token in ("{", ";", ":", "="):
            pending.clear()
    return "".join(marked)


def check_name(name: str) -> None:
    if name in RESERVED:
        raise Refusal(f"`{name}` is a reserved keyword")
    if not name.isidentifier() or name.startswith("__"):
        raise Refusal(f"{name!r} is not a valid name")
