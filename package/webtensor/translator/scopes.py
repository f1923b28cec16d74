"""What a name can mean, and the scopes that are searched for it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TypeAlias

from webtensor.translator.datatypes import VOID, Pointer, Type
from webtensor.translator.errors import Refusal
from webtensor.translator.text import check_name
from webtensor.translator.values import Value


@dataclass(eq=False)
class Resource:
    """A variable of the module. The entry point has it, and passes on a pointer to it."""

    name: str
    type: Pointer
    binding: int | None = None
    initial: Value | None = None
    #: The name of its length in bytes, if that is passed with it.
    extent: str = ""


@dataclass(eq=False)
class Function:
    #: In C++.
    name: str
    parameters: list[Type] = field(default_factory=list)
    result: Type = VOID
    #: Its own and its callees', as an ordered set.
    resources: dict[Resource, None] = field(default_factory=dict)
    callees: set[Function] = field(default_factory=set)
    #: Whether a call can change anything outside it, or wait at a barrier.
    has_effects: bool = False
    must_use: bool = False
    in_library: bool = False
    #: The vendor's equal of a library function, as C++ with places for the arguments.
    native: str | None = None
    definition: str = ""


#: A Refusal is raised when the name is used.
Meaning: TypeAlias = Value | Type | Resource | Function | Refusal


class Scopes:
    def __init__(self, module: Callable[[str], Meaning | None]) -> None:
        self._module = module
        self._stack: list[dict[str, Meaning]] = [{}]

    @property
    def innermost(self) -> dict[str, Meaning]:
        return self._stack[-1]

    @property
    def depth(self) -> int:
        return len(self._stack)

    @contextmanager
    def nested(self) -> Iterator[None]:
        self._stack.append({})
        yield
        self._stack.pop()

    def declare(self, name: str, meaning: Meaning) -> None:
        check_name(name)
        if name in self.innermost:
            raise Refusal(f"`{name}` is declared twice")
        self.innermost[name] = meaning

    def find(self, name: str) -> Meaning | None:
        """None for a name that is WGSL's own, or unknown."""
        for scope in reversed(self._stack):
            if name in scope:
                meaning = scope[name]
                if isinstance(meaning, Refusal):
                    raise meaning
                return meaning
        return self._module(name)
