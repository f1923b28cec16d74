"""One primitive for attention and for each pass of its gradient."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from math import prod

from webtensor.graph.attention.blocks import in_blocks
from webtensor.graph.attention.formula import Formula, heads_and_tokens_swapped, precision
from webtensor.graph.attention.terms import Operands, Role, Rules, T
from webtensor.graph.dtypes import DType, HostArray
from webtensor.graph.elementwise import cast
from webtensor.graph.movement import broadcast, reshaped, strided
from webtensor.graph.node import Node, apply
from webtensor.graph.primitive import Composite, Pullbacks
from webtensor.graph.reduction import reduce
from webtensor.graph.view import Shape, contiguous

_GRADIENTS = {"q": Role.QUERY_GRADIENT, "k": Role.KEY_GRADIENT, "v": Role.VALUE_GRADIENT}


@dataclass(frozen=True)
class Attention(Composite):
    role: Role
    rules: Rules
    #: Which of `Operands` it has.
    names: tuple[str, ...]

    @property
    def name(self) -> str:  # type: ignore[override]
        return self.role.value

    @property
    def direct_operands(self) -> int:  # type: ignore[override]
        return 4 if self.role.is_gradient else 3

    @classmethod
    def of(cls, role: Role, rules: Rules, operands: Operands[Node]) -> Node:
        """For operands that fit each other, and are not empty."""
        given = operands.given()
        return apply(cls(role, rules, tuple(given)), *given.values())

    def named(self, operands: Sequence[T]) -> Operands[T]:
        return Operands(**dict(zip(self.names, operands, strict=True)))

    def infer(self, *operands: Node) -> tuple[Shape, DType]:
        return self.role.shape(*(x.shape for x in operands[:3])), precision(operands[0].dtype)

    def work(self, result: Shape, *operands: Shape) -> int:
        q, k, v = operands[:3]
        return prod(q[:3]) * k[2] * (k[3] + v[3])

    def numpy(self, *operands: HostArray) -> HostArray:
        return in_blocks(self.role, self.rules, self.named(operands))

    def decompose(self, *operands: Node) -> Node:
        return Formula(self.rules, self.named(operands)).result(self.role)

    def pullbacks(self, result: Node, *operands: Node) -> Pullbacks:
        if self.role != Role.OUTPUT:
            raise NotImplementedError
        x = self.named(operands)

        @lru_cache(maxsize=1)  # The operands' gradients share one pass for the statistics.
        def prepared(g: Node) -> Operands[Node]:
            statistics = self.of(Role.STATISTICS, self.rules, x)
            columns = contiguous(statistics.shape).pick((0, 2, 1, 3))
            return x._replace(
                g=heads_and_tokens_swapped(g),
                peaks=strided(statistics, columns.part(3, 0, 1)),
                totals=strided(statistics, columns.part(3, 1, 1)),
                means=heads_and_tokens_swapped(reduce("sum", g * result, (3,), keepdims=True)),
            )

        def pullback(name: str, g: Node) -> Node:
            return self._gradient(name, prepared(g))

        return [
            None if name in ("mask", "lengths") else partial(pullback, name) for name in self.names
        ]

    def batched(self, mapped: Sequence[bool], *operands: Node) -> Node:
        """The calls are more samples."""
        calls, batch = operands[mapped.index(True)].shape[0], operands[0].shape[-4]

        def folded(index: int, x: Node) -> Node:
            if not mapped[index] and index >= self.direct_operands and x.shape[0] == 1:
                return x
            each = x.shape[-3:]
            return reshaped(broadcast(x, (calls, batch, *each)), (calls * batch, *each))

        result = apply(self, *(folded(i, x) for i, x in enumerate(operands)))
        return reshaped(result, (calls, batch, *result.shape[1:]))

    def _gradient(self, name: str, x: Operands[Node]) -> Node:
        if name in _GRADIENTS:
            gradient = self.of(_GRADIENTS[name], self.rules, x._replace(sinks=None))
            return heads_and_tokens_swapped(cast(gradient, getattr(x, name).dtype))
        formula = Formula(self.rules, x)
        if name == "sinks":
            assert x.sinks and x.means
            return -formula.share(x.sinks) * x.means
        gradient = formula.score_gradient()
        return gradient if name == "bias" else gradient * formula.distances()
