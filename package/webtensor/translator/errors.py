"""How WGSL is refused."""

from collections.abc import Iterator
from contextlib import contextmanager

from webtensor.errors import DeviceError


class TranslationError(DeviceError):
    """WGSL is invalid, or outside the subset that is translated."""


class Refusal(Exception):
    """A mistake inside a declaration. The innermost node around it supplies the position."""

    def __init__(self, message: str, at: int | None = None) -> None:
        super().__init__(message)
        self.at = at


class Position:
    """Gives a position to refusals that have none. Much quicker than a `contextmanager`."""

    __slots__ = ("at",)

    def __init__(self, at: int) -> None:
        self.at = at

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        if isinstance(error, Refusal) and error.at is None:
            error.at = self.at


@contextmanager
def located(source: str, start: int = 0) -> Iterator[None]:
    """Gives a line and a column to refusals, whose positions count from `start`."""
    try:
        yield
    except Refusal as refusal:
        raise _error(source, start + (refusal.at or 0), str(refusal)) from None
    except RecursionError:
        raise _error(source, start, "this declaration is nested too deeply") from None


def _error(source: str, at: int, message: str) -> TranslationError:
    line, column = source.count("\n", 0, at) + 1, at - source.rfind("\n", 0, at)
    return TranslationError(f"wgsl:{line}:{column}: error: {message}")
