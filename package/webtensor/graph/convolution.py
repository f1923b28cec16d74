"""The convolution of two sequences."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from math import prod
from typing import Literal, TypeAlias

import numpy as np

from webtensor.graph import functions
from webtensor.graph.dtypes import BOOL, DType, HostArray
from webtensor.graph.elementwise import cast, where
from webtensor.graph.movement import all_mapped, broadcast, flipped, reshaped, strided, update
from webtensor.graph.node import Node, apply
from webtensor.graph.primitive import Composite, Pullbacks, Tangents
from webtensor.graph.reduction import reduce
from webtensor.graph.view import Shape, View, contiguous

Mode: TypeAlias = Literal["full", "same", "valid"]


@dataclass(frozen=True)
class Convolve(Composite):
    """`np.convolve` of a signal with a kernel that is no longer. A third operand is a rank-0 zero.

    Both may be stacks of sequences, with the same leading axes.
    Only a GPU fuses the products of the decomposition into their sum. NumPy would store them all.
    """

    mode: Mode

    name = "convolve"

    def infer(self, *operands: Node) -> tuple[Shape, DType]:
        signal, kernel, _ = operands
        return (*signal.shape[:-1], self._count(signal.shape[-1], kernel.shape[-1])), signal.dtype

    def numpy(self, *operands: HostArray) -> HostArray:
        signal, kernel, _ = operands
        stack = signal.shape[:-1]
        result = np.empty((*stack, self._count(signal.shape[-1], kernel.shape[-1])), signal.dtype)
        for i in np.ndindex(stack):
            result[i] = np.convolve(signal[i], kernel[i], self.mode)
        return result

    def work(self, result: Shape, *operands: Shape) -> int:
        return prod(result) * operands[1][-1]

    def decompose(self, *operands: Node) -> Node:
        signal, kernel, zero = operands
        (*stack, length), taps = signal.shape, kernel.shape[-1]
        before, after = self._margins(taps)
        count = self._count(length, taps)

        def windows(middle: Node, margin: Node) -> Node:
            """A row for each result, of the padded sequence in the order that the kernel meets."""
            padded = _padded(middle, margin, signal.shape, before, after)
            steps = (*contiguous(padded.shape).strides[:-1], int(count > 1), -int(taps > 1))
            return strided(padded, View((*stack, count, taps), steps, taps - 1))

        rows = reshaped(kernel, (*stack, 1, taps)) if stack else kernel
        products = apply(functions.multiply, windows(signal, zero), rows)
        if before and signal.dtype.kind in "fc":
            # The margins add nothing, even where they meet an infinity or NaN in the kernel.
            false = cast(zero, BOOL)
            products = where(windows(apply(functions.logical_not, false), false), products, zero)
        return reduce("any" if signal.dtype == BOOL else "sum", products, (signal.ndim,))

    def pushforward(self, tangents: Tangents, result: Node, *operands: Node) -> Node | None:
        (signal, kernel, zero), (ds, dk, _) = operands, tangents
        terms = [apply(self, s, k, zero) for s, k in ((ds, kernel), (signal, dk)) if s and k]
        return sum(terms[1:], terms[0]) if terms else None

    def pullbacks(self, result: Node, *operands: Node) -> Pullbacks:
        signal, kernel, zero = operands
        taps = kernel.shape[-1]

        def correlated(other: Node, g: Node) -> Node:
            before, after = (taps - 1 - margin for margin in self._margins(taps))
            whole = _padded(g, zero, g.shape, before, after) if before or after else g
            return apply(Convolve("valid"), whole, flipped(other, other.ndim - 1), zero)

        def by_longer(mode: Mode, other: Node, g: Node) -> Node:
            pair = sorted((flipped(other, other.ndim - 1), g), key=lambda x: -x.shape[-1])
            return apply(Convolve(mode), *pair, zero)

        if self.mode == "valid":
            # A short result would be mostly padding, and the work on that could be most of all.
            return [partial(by_longer, "full", kernel), partial(by_longer, "valid", signal), None]
        return [partial(correlated, kernel), partial(correlated, signal), None]

    def batched(self, mapped: Sequence[bool], *operands: Node) -> Node:
        return apply(self, *all_mapped(mapped[:2], operands[:2]), operands[2])

    def _count(self, length: int, taps: int) -> int:
        return length + sum(self._margins(taps)) - taps + 1

    def _margins(self, taps: int) -> tuple[int, int]:
        """How many zeros go before the signal, and how many after."""
        if self.mode == "same":
            return taps // 2, (taps - 1) // 2
        return (taps - 1, taps - 1) if self.mode == "full" else (0, 0)


def _padded(middle: Node, margin: Node, shape: Shape, before: int, after: int) -> Node:
    """`middle` in this shape, with a rank-0 `margin` on both sides along the last axis."""
    blank = broadcast(margin, (*shape[:-1], before + shape[-1] + after))
    return update(blank, contiguous(blank.shape).part(blank.ndim - 1, before, shape[-1]), middle)
