"""Keeps Ctrl-C out of the few stretches of code that must not stop halfway."""

# The module `signal` only adds enums, whose conversions would triple the cost of a block.
from _signal import SIGINT, getsignal, signal  # type: ignore[import-not-found]
from threading import get_ident, main_thread
from types import FrameType
from typing import Any

_missed: list[FrameType | None] = []


class deferred:
    """A block during which SIGINT waits. Its handler raises KeyboardInterrupt afterwards."""

    __slots__ = ("_handler",)

    def __enter__(self) -> None:
        handler: Any = getsignal(SIGINT)
        # Python runs handlers only in the main thread.
        defers = handler is not _note and callable(handler) and get_ident() == main_thread().ident
        self._handler = signal(SIGINT, _note) if defers else None

    def __exit__(self, *exception: object) -> None:
        if self._handler is not None:
            try:
                signal(SIGINT, self._handler)
            finally:
                frames, _missed[:] = _missed[:], ()
            if frames:
                self._handler(SIGINT, frames[0])


def _note(number: int, frame: FrameType | None) -> None:
    _missed.append(frame)
