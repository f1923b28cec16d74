"""Matrix products."""

from typing import Any

from webtensor.api.arguments import as_nodes, finish
from webtensor.api.array import Array
from webtensor.graph import matmul as recording
from webtensor.runtime import backlog

__all__ = ["matmul"]


def matmul(x1: Any, x2: Any, /, out: Array | None = None) -> Array:
    """`x1 @ x2`: the last two axes are matrices, and the others broadcast."""
    a, b = as_nodes((x1, x2))
    result = recording.matmul(a, b)
    backlog.note_summary(result, a if a.size > b.size else b)
    return finish("matmul", result, out)
