"""The types that WGSL names, and the meaning of their template arguments."""

import re
from collections.abc import Sequence
from typing import Protocol

from webtensor.translator import syntax
from webtensor.translator.datatypes import (
    BOOL,
    F32,
    I32,
    U32,
    Array,
    Atomic,
    Matrix,
    Pointer,
    Scalar,
    Type,
    Vector,
)
from webtensor.translator.errors import Refusal
from webtensor.translator.values import NO_F16

_SIZES = (2, 3, 4)
_SHAPES: dict[str, Type] = {f"vec{n}": Vector(F32, n) for n in _SIZES}
_SHAPES |= {f"mat{c}x{r}": Matrix(Vector(F32, r), c) for c in _SIZES for r in _SIZES}

TYPES: dict[str, Type] = {str(scalar): scalar for scalar in (BOOL, I32, U32, F32)}
TYPES |= {f"{name}f": type for name, type in _SHAPES.items()}
TYPES |= {f"vec{n}{str(scalar)[0]}": Vector(scalar, n) for n in _SIZES for scalar in (I32, U32)}

GENERATORS = frozenset({*_SHAPES, "array", "atomic", "ptr"})

_SPACES = ("function", "private", "workgroup", "storage", "uniform")


class Evaluator(Protocol):
    def type(self, node: syntax.Node) -> Type: ...

    def whole_number(self, node: syntax.Node, what: str, least: int) -> int: ...


def unknown(name: str) -> Refusal:
    if re.fullmatch(r"f16|vec[234]h|mat[234]x[234]h", name):
        return Refusal(NO_F16)
    if re.match(r"texture|sampler|subgroup|quad[A-Z]|dpd[xy]|fwidth", name):
        return Refusal(
            f"`{name}` is not supported: there are no textures, derivatives or subgroups"
        )
    return Refusal(f"`{name}` is not declared")


def generated(name: str, template: Sequence[syntax.Node], evaluator: Evaluator) -> Type:
    """The type of a name in GENERATORS with its template arguments."""
    least, most = {"array": (1, 2), "ptr": (2, 3)}.get(name, (1, 1))
    if not least <= len(template) <= most:
        raise Refusal(f"`{name}` takes {least if least == most else f'{least} or {most}'} in <...>")
    if name == "ptr":
        return view([template[0], *template[2:]], evaluator.type(template[1]))
    element = evaluator.type(template[0])
    if name == "array" and element.layout and element.layout.sized:
        count = evaluator.whole_number(template[1], "an array's length", 1) if template[1:] else 0
        type = Array(element, count)
        if type.layout.size >= 2**32:
            raise Refusal(f"{type} is too large")
        return type
    if name == "atomic" and element in (I32, U32):
        return Atomic(element)
    if name in _SHAPES and (element is F32 or (name[0] == "v" and isinstance(element, Scalar))):
        return _SHAPES[name].with_leaf(element)
    raise Refusal(f"`{name}` cannot hold {element}")


def view(template: Sequence[syntax.Node], store: Type) -> Pointer:
    """A pointer to `store`, from an address space and perhaps an access mode."""
    space, *access = (word(node) for node in template)
    if space not in _SPACES:
        raise Refusal(f"the address space must be one of {', '.join(_SPACES)}")
    if access and (space != "storage" or access not in (["read"], ["read_write"])):
        raise Refusal("only `storage` takes an access mode, which is `read` or `read_write`")
    return Pointer(space, store, access == ["read_write"] or space not in ("storage", "uniform"))


def word(node: syntax.Node) -> str:
    if not isinstance(node, syntax.Name) or node.template:
        raise Refusal("expected a plain word", node.at)
    return node.name
