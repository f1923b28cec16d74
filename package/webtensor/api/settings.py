"""NumPy's settings. Printing follows them, and floating-point errors never warn or raise."""

from typing import Any

import numpy as np
from numpy import get_printoptions, geterr, printoptions, set_printoptions

__all__ = ["errstate", "get_printoptions", "geterr", "printoptions", "set_printoptions", "seterr"]


def errstate(**treatments: Any) -> np.errstate:
    """NumPy's `errstate`, for "ignore" and "warn". Our own arrays give NaN and infinity quietly."""
    _check("errstate", *treatments.values())
    return np.errstate(**treatments)


def seterr(
    all: Any = None, divide: Any = None, over: Any = None, under: Any = None, invalid: Any = None
) -> Any:
    """`errstate` from now on. It returns the previous settings."""
    _check("seterr", all, divide, over, under, invalid)
    return np.seterr(all, divide, over, under, invalid)


def _check(name: str, *treatments: Any) -> None:
    for treatment in treatments:
        if treatment in ("raise", "call", "print", "log"):
            raise NotImplementedError(
                f"{name}: a GPU reports no floating-point errors, so {treatment!r} cannot be "
                "honoured; test the result with isfinite instead"
            )
