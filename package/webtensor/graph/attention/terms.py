"""What attention takes, and what it can be asked for."""

from enum import Enum
from typing import Generic, NamedTuple, TypeVar

from webtensor.graph.view import Shape

T = TypeVar("T")


class Role(Enum):
    """Each result is (batch, tokens, heads, width), the order in which a projection reads it."""

    OUTPUT = "attention"
    #: Two columns: a row's largest score, and the sum of exp(score - largest).
    STATISTICS = "attention_statistics"
    QUERY_GRADIENT = "attention_query_gradient"
    KEY_GRADIENT = "attention_key_gradient"
    VALUE_GRADIENT = "attention_value_gradient"

    @property
    def is_gradient(self) -> bool:
        return self not in (Role.OUTPUT, Role.STATISTICS)

    @property
    def is_by_key(self) -> bool:
        return self in (Role.KEY_GRADIENT, Role.VALUE_GRADIENT)

    def shape(self, q: Shape, k: Shape, v: Shape) -> Shape:
        batch, heads, tokens, width = k if self.is_by_key else q
        widths = {Role.OUTPUT: v[3], Role.VALUE_GRADIENT: v[3], Role.STATISTICS: 2}
        return batch, tokens, heads, widths.get(self, width)


class Rules(NamedTuple):
    """`causal` is "bottom_right", "top_left" or None. Only a causal one has a window."""

    scale: float
    softcap: float | None
    causal: str | None
    window: int | None
    alibi_mode: str


class Operands(NamedTuple, Generic[T]):
    """All have four axes. From `mask` on, they broadcast to (batch, heads, queries, keys).

    `lengths` are floats, so that a kernel short of bindings can keep them with the other small
    operands.
    """

    q: T
    k: T
    v: T
    #: The output's cotangent.
    g: T | None = None
    mask: T | None = None
    bias: T | None = None
    slopes: T | None = None
    sinks: T | None = None
    lengths: T | None = None
    #: The two columns of the statistics.
    peaks: T | None = None
    totals: T | None = None
    #: Each row's dot product of the output and its cotangent.
    means: T | None = None

    def given(self) -> dict[str, T]:
        return {name: x for name, x in self._asdict().items() if x is not None}
