"""A kernel's WGSL: its template, rendered, and the declarations of wgsl/lib that it reaches."""

import re
from functools import cache
from typing import Any

from webtensor import resources
from webtensor.compiler.program import Kernel

_NAME = re.compile(r"[A-Za-z_]\w*")
_COMMENT = re.compile(r"//.*")
_DECLARATION = re.compile(
    r"^(?://.*\n)*(?:const (\w+)[^;]*;|fn (\w+)\((?:.*\}$|(?s:.*?)^\}))", re.MULTILINE
)


def source_of(kernel: Kernel) -> str:
    options = dict(kernel.options)
    text = _templates().get_template(kernel.template).render(options)
    if "verbatim" in options:  # A user's text keeps its lines, and has all names to itself.
        return f"{options['verbatim']}\n\n{text}\n"
    return _linked(re.sub(r"\n{3,}", "\n\n", text).strip())


def _linked(text: str) -> str:
    """Drivers parse all that they are given, so a kernel carries only what it uses."""
    library, parts, found = _library(), [text], set()
    for part in parts:
        for name in _NAME.findall(_COMMENT.sub("", part)):
            if name in library and name not in found:
                found.add(name)
                parts.append(library[name])
    return "\n\n".join(parts) + "\n"


@cache
def _library() -> dict[str, str]:
    paths = sorted((resources.folder("wgsl") / "lib").glob("*.wgsl"))
    text = "\n".join(path.read_text(encoding="utf-8") for path in paths)
    return {match[1] or match[2]: match[0] for match in _DECLARATION.finditer(text)}


@cache
def _templates() -> Any:
    import jinja2  # Slow to import under Pyodide, and not needed without a GPU.

    return jinja2.Environment(
        loader=jinja2.FileSystemLoader(resources.folder("wgsl")),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
