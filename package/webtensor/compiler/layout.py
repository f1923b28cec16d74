"""How a kernel's accesses lie in memory along a group of axes, and so how wide it can step."""

from collections.abc import Sequence
from typing import TypeAlias

from webtensor.compiler.expression import Access
from webtensor.graph.signature import ALIGNMENT
from webtensor.graph.view import View, collapse

Axes: TypeAlias = Sequence[int]


class Layout:
    """The accesses along `axes`, collapsed together to at least one axis.

    Four neighbours along the last axis are, for each access, a "vector" (adjacent and aligned),
    a "splat" (one element) or "strided".
    """

    def __init__(self, accesses: Sequence[Access], axes: Axes) -> None:
        views = [access.view for access in accesses]
        self.lengths, self.strides = collapse([v.pick(axes) for v in views]) if views else ([], [])
        if not self.lengths:
            self.lengths, self.strides = [1], [[0] for _ in views]
        self.kinds = [_kind(*pair, axes) for pair in zip(views, self.strides, strict=True)]

    def moving(self) -> tuple[int, ...]:
        """The accesses that are not broadcast. A length of 1 is spared a kernel of its own."""
        return tuple(i for i, steps in enumerate(self.strides) if any(steps) or self.lengths == [1])

    def width(self, may_overrun: bool = False) -> int:
        """How many neighbours an invocation takes at once.

        A kernel that `may_overrun` can ignore up to three elements past the end. They are safe to
        touch only as part of an aligned vector, which the padding of buffers covers.
        """
        if "vector" not in self.kinds:
            return 1
        overruns = may_overrun and len(self.lengths) == 1 and "strided" not in self.kinds
        return ALIGNMENT if overruns or self.lengths[-1] % ALIGNMENT == 0 else 1


def _kind(view: View, strides: list[int], axes: Axes) -> str:
    *outer, last = strides
    if last == 0:
        return "splat"
    outer += [stride for axis, stride in enumerate(view.strides) if axis not in axes]
    aligned = all(step % ALIGNMENT == 0 for step in (view.offset, *outer))
    return "vector" if last == 1 and aligned else "strided"
