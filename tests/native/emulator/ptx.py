"""Stands in for the assembler: each inline PTX instruction becomes a call of `ptx::its_name`."""

import re

_STRING = r'"(?:[^"\\]|\\.)*"'
_STATEMENT = re.compile(
    rf"\basm\b\s*(?:volatile\s*)?\(\s*(?P<text>(?:{_STRING}\s*)+)(?P<operands>[^;]*)\)\s*;"
)
_CONSTRAINT = re.compile(r'"[=+]?\w"\s*\(')


def with_calls_for_assembly(source):
    return _STATEMENT.sub(_as_call, source)


def _as_call(statement):
    """Operands are passed in the order in which the instruction names them."""
    text = "".join(string[1:-1] for string in re.findall(_STRING, statement["text"]))
    opcode, _, rest = text.replace("\\n", " ").strip().rstrip(";").partition(" ")
    operands = _operands(statement["operands"])
    named = re.sub(r"%(\d+)", lambda number: operands[int(number[1])], re.sub(r"[][{}]", "", rest))
    lost_lines = "\n" * statement[0].count("\n")
    return f"ptx::{re.sub(r'[.:]+', '_', opcode)}({' '.join(named.split())});{lost_lines}"


def _operands(text):
    operands = []
    for constraint in _CONSTRAINT.finditer(text):
        end, depth = constraint.end(), 1
        while depth:
            depth += {"(": 1, ")": -1}.get(text[end], 0)
            end += 1
        operands.append(text[constraint.end() - 1 : end])
    return operands
