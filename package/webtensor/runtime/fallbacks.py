"""Telling the user that work meant for a GPU ran on NumPy."""

import warnings

from webtensor.errors import FallbackWarning
from webtensor.runtime import profiling
from webtensor.runtime.callers import caller

_warned: set[str] = set()


def count_fallback(op: str, reason: str) -> None:
    for recording in profiling.active:
        recording.fallbacks.append(profiling.Fallback(op, reason))
    warn_once(op, reason)


def warn_once(op: str, reason: str) -> None:
    """Once for each reason, at the user's line that caused the evaluation."""
    if reason not in _warned:
        _warned.add(reason)
        warnings.warn(f"{op} ran on NumPy: {reason}", FallbackWarning, stacklevel=caller()[1])
