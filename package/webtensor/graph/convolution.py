"""The convolution of two sequences."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from webtensor.graph import functions
from webtensor.graph.dtypes import BOOL, DType, HostArray
from webtensor.graph.elementwise import cast, where
from webtensor.graph.movement import strided, update
from webtensor.graph.node import Node, apply
from webtensor.graph.primitive import Composite
from webtensor.graph.reduction import reduce
from webtensor.graph.view import Shape, View, contiguous

Mode: TypeAlias = Literal["full", "same", "valid"]


@dataclass(frozen=True)
class Convolve(Composite):
    """`np.convolve` of a signal with a kernel that is no longer. A third operand is a rank-0 zero.

    Only a GPU fuses the products of the decomposition into their sum. NumPy would store them all.
    """

    mode: Mode

    name = "convolve"

    def infer(self, *operands: Node) -> tuple[Shape, DType]:
        signal, kernel, _ = operands
        return (signal.size + sum(self._margins(kernel.size)) - kernel.size + 1,), signal.dtype

    def numpy(self, *operands: HostArray) -> HostArray:
        signal, kernel, _ = operands
        return np.convolve(signal, kernel, self.mode)

    def work(self, result: Shape, *operands: Shape) -> int:
        return result[0] * operands[1][0]

    def decompose(self, *operands: Node) -> Node:
        signal, kernel, zero = operands
        before, after = self._margins(kernel.size)
        (count,), dtype = self.infer(*operands)

        def windows(middle: Node, margin: Node) -> Node:
            """A row for each result, of the padded sequence in the order that the kernel meets."""
            blank = strided(margin, contiguous(()).broadcast_to((before + signal.size + after,)))
            padded = update(blank, contiguous(signal.shape)._replace(offset=before), middle)
            steps = (int(count > 1), -int(kernel.size > 1))
            return strided(padded, View((count, kernel.size), steps, kernel.size - 1))

        products = apply(functions.multiply, windows(signal, zero), kernel)
        if before and dtype.kind in "fc":
            # The margins add nothing, even where they meet an infinity or NaN in the kernel.
            false = cast(zero, BOOL)
            products = where(windows(apply(functions.logical_not, false), false), products, zero)
        return reduce("any" if dtype == BOOL else "sum", products, (1,))

    def _margins(self, taps: int) -> tuple[int, int]:
        """How many zeros go before the signal, and how many after."""
        if self.mode == "same":
            return taps // 2, (taps - 1) // 2
        return (taps - 1, taps - 1) if self.mode == "full" else (0, 0)
