"""Reads what `kernel` needs from a user's WGSL, and from a compiler's complaints about it."""

import keyword
import linecache
import re
from collections import Counter
from collections.abc import Sequence

from webtensor.errors import KernelError
from webtensor.graph.user_kernel import Definition

BARRIERS = frozenset({"workgroupBarrier", "storageBarrier", "workgroupUniformLoad"})

_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_]*")
_MAIN = re.compile(r"\bfn\s+main\s*\(([^)]*)\)")
# Chromium's Tint states a position. naga, in wgpu, Deno and Firefox, heads its report with the
# start of the function, and underlines declarations before the use that is at fault.
_TINT_LINE = re.compile(r":(\d+):\d+:? error: ")
_NAGA_LINE = re.compile(r"^ *(\d+) │.*\n *│[ │]*\^", re.MULTILINE)
_PREAMBLE = re.compile(r"\AWebGPU reported an error:(?:.*?Shader '?'? ?)?", re.DOTALL)


def check_names(arrays: Sequence[str], params: Sequence[str], taken: Sequence[str]) -> None:
    names = [*arrays, *params]
    for name in names:
        if not isinstance(name, str) or not _NAME.fullmatch(name) or keyword.iskeyword(name):
            raise ValueError(
                f"kernel: {name!r} is not a name in both WGSL and Python; "
                "several names go in a list"
            )
    fields = {f"{name}_{field}" for name in arrays for field in ("size", "shape", "ndim")}
    for name, count in Counter(names).items():
        if count > 1:
            raise ValueError(f"kernel: the name {name!r} is used twice; an input cannot be written")
        if name in ("main", "params", *taken) or name in fields or name.startswith("wt_"):
            raise ValueError(f"kernel: the name {name!r} is reserved")


def words_of(source: str) -> frozenset[str]:
    return frozenset(re.findall(r"\w+", _without_comments(source)))


def arity_of_main(source: str) -> int:
    code = _without_comments(source)
    if found := re.search(r"@\s*(compute|group|binding|builtin)\b", code):
        raise KernelError(
            f"kernel: leave out @{found[1]}. The bindings and the entry point are declared for "
            "you, and call your `fn main(i: u32)`."
        )
    main = _MAIN.search(code)
    if main is None or main[1].count(":") > 3:
        raise KernelError(
            "kernel: the source must define `fn main(i: u32)`, "
            "or `fn main(i: u32, local: u32, group: u32)`"
        )
    return main[1].count(":")


def explain(definition: Definition, report: str) -> str:
    """A compiler's report, after the line that it is about."""
    lines, (file, defined) = definition.source.split("\n"), definition.origin
    marked = [int(n) for n in _TINT_LINE.findall(report) or _NAGA_LINE.findall(report)[::-1]]
    number = next((n for n in marked if 1 <= n <= len(lines)), None)
    if number is None:
        place = f' (File "{file}", line {defined}).'
        if marked:
            place += (
                "\nThe compiler stopped after your source, in the declarations that follow it. "
                "Look for an unclosed bracket, a name that WGSL reserves, or a parameter of "
                "`main` that is not u32."
            )
    else:
        start = _first_line(definition)
        in_file = f"defined at line {defined}" if start is None else f"line {start + number - 1}"
        place = (
            f' at line {number} of its source (File "{file}", {in_file}):\n'
            f"    {lines[number - 1].strip()}"
        )
    return f"{definition} does not compile{place}\n\n{_PREAMBLE.sub('', report).strip()}"


def _first_line(definition: Definition) -> int | None:
    """Where the source stands, letter for letter, in its Python file or notebook cell."""
    file, defined = definition.origin
    text = "".join(linecache.getlines(file))
    matches = re.finditer(re.escape(definition.source), text)
    starts = [text.count("\n", 0, match.start()) + 1 for match in matches]
    return min(starts, key=lambda start: abs(start - defined), default=None)


def _without_comments(source: str) -> str:
    """Block comments nest."""
    kept, depth, in_line = [], 0, False
    for piece in re.split(r"(//|/\*|\*/|\n)", source):
        if in_line:
            in_line = piece != "\n"
        elif piece == "/*" or (depth and piece == "*/"):
            depth += 1 if piece == "/*" else -1
        elif not depth:
            in_line = piece == "//"
            kept.append("" if in_line else piece)
            continue
        kept.append(" ")
    return "".join(kept)
