"""Matrix products, and the permission to compute them in TF32."""

from typing import Any

import numpy as np

from webtensor.api.arguments import as_nodes, finish
from webtensor.api.array import Array
from webtensor.graph import matmul as recording
from webtensor.runtime import backlog

__all__ = ["allow_tf32", "matmul"]

_tf32 = False


class allow_tf32:
    """Lets CUDA's tensor cores round the operands of float32 products to 11 significant bits: from
    now on, or for the length of a `with` block.

    A product keeps the setting under which it was written, whenever it runs, and so do its
    derivatives. The setting belongs to the process, not to a thread. Other devices ignore it.
    """

    def __init__(self, allowed: bool = True) -> None:
        global _tf32
        if not isinstance(allowed, bool | np.bool_):
            raise TypeError(f"allow_tf32 takes True or False, not {allowed!r}")
        self._previous, _tf32 = _tf32, bool(allowed)

    def __enter__(self) -> None:
        pass

    def __exit__(self, *exception: object) -> None:
        global _tf32
        _tf32 = self._previous

    def _ipython_display_(self) -> None:
        """As the last line of a notebook cell, it shows nothing."""


def tf32_is_allowed() -> bool:
    return _tf32


def matmul(x1: Any, x2: Any, /, out: Array | None = None) -> Array:
    """`x1 @ x2`: the last two axes are matrices, and the others broadcast."""
    a, b = as_nodes((x1, x2))
    result = recording.matmul(a, b, _tf32)
    backlog.note_summary(result, a if a.size > b.size else b)
    return finish("matmul", result, out)
