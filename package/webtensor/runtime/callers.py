"""Finds the user's line that led to a call, for an error or a warning."""

import linecache
import sys
from opcode import opname
from types import FrameType


def caller() -> tuple[FrameType, int]:
    """The innermost frame outside webtensor and NumPy, and its `stacklevel` for our caller."""
    frame, level = sys._getframe(1), 1
    while frame.f_back and _package(frame) in ("webtensor", "numpy"):
        frame, level = frame.f_back, level + 1
    return frame, level


def where_called() -> str:
    frame, _ = caller()
    file, line = frame.f_code.co_filename, frame.f_lineno
    text = linecache.getline(file, line).strip()
    return f"{file}, line {line}" + (f", `{text}`" if text else "")


def opens_a_block(frame: FrameType) -> bool:
    """Whether the call that the frame is making is the subject of a `with` statement."""
    start = frame.f_lasti + 2
    # An instruction takes two bytes, and the zeros after a call are its cache.
    following = [opname[code] for code in frame.f_code.co_code[start : start + 32 : 2] if code]
    return following[:1] == ["BEFORE_WITH"] or following[:2] == ["COPY", "LOAD_SPECIAL"]


def _package(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__", "")).partition(".")[0]
