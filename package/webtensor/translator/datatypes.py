"""WGSL's types, and their layout in memory."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple


class Layout(NamedTuple):
    """An array whose length is the buffer's counts as one element."""

    size: int
    align: int
    #: Whether its values can be copied: not if it holds an atomic, or is not sized.
    constructible: bool = True
    sized: bool = True
    #: Whether a buffer may hold it.
    shareable: bool = True

    @property
    def stride(self) -> int:
        return round_up(self.size, self.align)


def round_up(size: int, align: int) -> int:
    return -(-size // align) * align


class Type:
    @property
    def layout(self) -> Layout | None:
        """None for a type that memory cannot hold."""
        return None

    @property
    def leaf(self) -> Type:
        """The scalar of a vector or a matrix, or of an array of those. Otherwise itself."""
        return self

    def with_leaf(self, leaf: Type) -> Type:
        return leaf


@dataclass(frozen=True, eq=False)
class Scalar(Type):
    name: str

    def __str__(self) -> str:
        return self.name

    @property
    def layout(self) -> Layout:
        return Layout(4, 4, shareable=self is not BOOL)


BOOL, I32, U32, F32 = Scalar("bool"), Scalar("i32"), Scalar("u32"), Scalar("f32")

#: The types of literals without a suffix. Their values are always known while translating.
INT, FLOAT = Scalar("abstract-int"), Scalar("abstract-float")

INTEGERS, FLOATS = (INT, I32, U32), (FLOAT, F32)
NUMBERS = (*INTEGERS, *FLOATS)


@dataclass(frozen=True)
class Indexed(Type):
    element: Type
    count: int

    @property
    def layout(self) -> Layout:
        element = layout_of(self.element)
        return element._replace(
            size=element.stride * (self.count or 1),
            constructible=element.constructible and self.count > 0,
            sized=self.count > 0,
        )

    @property
    def leaf(self) -> Type:
        return self.element.leaf

    def with_leaf(self, leaf: Type) -> Type:
        return replace(self, element=self.element.with_leaf(leaf))

    @property
    def padded(self) -> bool:
        return isinstance(self.element, Vector) and self.element.count == 3


class Vector(Indexed):
    def __str__(self) -> str:
        return f"vec{self.count}<{self.element}>"

    @property
    def layout(self) -> Layout:
        align = 8 if self.count == 2 else 16
        return Layout(4 * self.count, align, shareable=self.element is not BOOL)


class Matrix(Indexed):
    """Its elements are its columns."""

    def __str__(self) -> str:
        return f"mat{self.count}x{width(self.element)}<{self.leaf}>"


class Array(Indexed):
    """With a count of 0, it is as long as its buffer allows."""

    def __str__(self) -> str:
        return f"array<{self.element}, {self.count}>" if self.count else f"array<{self.element}>"


@dataclass(frozen=True)
class Atomic(Type):
    element: Type

    def __str__(self) -> str:
        return f"atomic<{self.element}>"

    @property
    def layout(self) -> Layout:
        return Layout(4, 4, constructible=False)


class Member(NamedTuple):
    name: str
    type: Type
    offset: int
    align: int
    #: The bytes that `@size` adds after it.
    padding: int


class Struct(Type):
    def __init__(self, name: str, fields: Iterable[tuple[str, Type, int, int]]) -> None:
        """Each field has a name, a type, an alignment and a size, where 0 means the type's."""
        self.name = name
        self.members: dict[str, Member] = {}
        end, layouts = 0, []
        for field, type, align, size in fields:
            own = layout_of(type)
            align, size = align or own.align, size or own.size
            self.members[field] = Member(field, type, round_up(end, align), align, size - own.size)
            end = round_up(end, align) + size
            layouts.append(own)
        align = max(member.align for member in self.members.values())
        self._layout = Layout(
            round_up(end, align),
            align,
            all(each.constructible for each in layouts),
            all(each.sized for each in layouts),
            all(each.shareable for each in layouts),
        )

    def __str__(self) -> str:
        return self.name

    @property
    def layout(self) -> Layout:
        return self._layout


@dataclass(frozen=True)
class View(Type):
    space: str
    store: Type
    writable: bool


class Pointer(View):
    def __str__(self) -> str:
        access = ", read_write" if self.writable and self.space == "storage" else ""
        return f"ptr<{self.space}, {self.store}{access}>"


class Reference(View):
    """The type of a variable, or of a part of one, until it is loaded."""

    def __str__(self) -> str:
        return str(self.store)


@dataclass(frozen=True)
class Opaque(Type):
    """A vendor's type, for variables and parameters. `code` and `zero` are C++."""

    name: str
    code: str
    zero: str

    def __str__(self) -> str:
        return self.name


class _Void(Type):
    def __str__(self) -> str:
        return "no value"


VOID = _Void()


def layout_of(type: Type) -> Layout:
    layout = type.layout
    assert layout is not None
    return layout


def constructible(type: Type) -> bool:
    if isinstance(type, Scalar | Vector | Opaque):
        return True
    layout = type.layout
    return layout is not None and layout.constructible


def width(type: Type) -> int:
    return type.count if isinstance(type, Vector) else 1


def lane(type: Type) -> Type:
    """The scalar of a vector. Any other type is its own."""
    return type.element if isinstance(type, Vector) else type


def part_types(type: Type) -> list[Type]:
    if isinstance(type, Struct):
        return [member.type for member in type.members.values()]
    assert isinstance(type, Indexed)
    return [type.element] * type.count
