"""Whether anything else still needs a value, from the interpreter's own reference counts.

Counting by hand would slow every operation, and a mistake there would corrupt data. Here a
stray reference, such as a debugger's, only costs a copy. The counts include references that the
call itself makes, which differ between Python versions, so each is measured once on a probe.
"""

from collections.abc import Sequence
from sys import getrefcount
from types import SimpleNamespace


def _counts(items: Sequence[object]) -> list[int]:
    return list(map(getrefcount, items))


def _count(owner: object, attribute: str) -> int:
    return getrefcount(getattr(owner, attribute))


_LISTED_ONLY = _counts([object()])[0]
_OWNED_ONLY = _count(SimpleNamespace(probe=object()), "probe")


def references_beyond(items: Sequence[object]) -> list[int]:
    """For each item, the references to it other than this sequence's."""
    return [count - _LISTED_ONLY for count in _counts(items)]


def is_sole_owner(owner: object, attribute: str) -> bool:
    """Whether nothing but `owner` refers to the attribute's value."""
    return _count(owner, attribute) == _OWNED_ONLY
