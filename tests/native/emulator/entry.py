"""The C++ that calls a kernel's entry point as its driver would, written from its signature."""

import re

_SIGNATURE = re.compile(r"\bentry_point\s*\((.*?)\)\s*\{", re.DOTALL)
_ATTRIBUTED = re.compile(r"(?P<type>.*?)\w+\s*\[\[(?P<attribute>\w+)(?:\((?P<index>\d+)\))?\]\]")


def launcher(source, dialect):
    """The text to append to the source, and how many arguments a launch must give."""
    parameters = [part.strip() for part in _split(_SIGNATURE.search(source)[1])]
    if dialect == "cuda":
        types = [re.sub(r"\w+$|__restrict__", "", parameter) for parameter in parameters]
        values, count = [_argument(type, i) for i, type in enumerate(types)], len(types)
    else:
        parts = [_ATTRIBUTED.fullmatch(" ".join(parameter.split())) for parameter in parameters]
        values = [_metal_argument(**part.groupdict()) for part in parts]
        count = max(int(part["index"] or -1) for part in parts) + 1
    return f"\n#define ARGUMENTS {', '.join(values)}\n#include <module.h>\n", count


def _split(parameters):
    """At each comma that is not among a template's arguments."""
    part = ""
    for piece in parameters.split(","):
        part += piece
        if part.count("<") == part.count(">"):
            yield part
            part = ""
        else:
            part += ","


def _metal_argument(type, attribute, index):
    return _argument(type, index) if attribute == "buffer" else f"emulator::{attribute}()"


def _argument(type, index):
    type = type.strip()
    if type.endswith("&"):
        return f"*{_argument(type[:-1] + '*', index)}"
    return f"({type})emulator_arguments[{index}].value"
