"""Pooling, and its transpose.

A maximum is differentiated as the sum of one element of each window, its winner. Winners are
positions in an image, counted in C order.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from math import prod
from typing import Literal

import numpy as np

from webtensor.graph.dtypes import INT64, DType, HostArray, widened
from webtensor.graph.movement import all_mapped, reshaped
from webtensor.graph.node import Node, apply
from webtensor.graph.primitive import Primitive, Pullbacks, Tangents
from webtensor.graph.sliding import Window, chunks
from webtensor.graph.view import Shape

#: NumPy is slow to reduce short axes, so up to this many taps are combined one at a time.
_FEW_TAPS = 32


@dataclass(frozen=True)
class Pooling(Primitive):
    """Treats every image of every sample alike. The window has no dilation."""

    window: Window

    widens = True

    @property
    def direct_operands(self) -> int:  # type: ignore[override]
        """Work that fused into the loads would be repeated for each window over an element."""
        return int(prod(self.window.taps) > 4 * prod(each.stride for each in self.window))

    def batched(self, mapped: Sequence[bool], *operands: Node) -> Node:
        operands = tuple(all_mapped(mapped, operands))
        outer = operands[0].shape[:2]
        result = apply(self, *(reshaped(x, (prod(outer), *x.shape[2:])) for x in operands))
        return reshaped(result, (*outer, *result.shape[1:]))


@dataclass(frozen=True)
class Pool(Pooling):
    """Reduces each window, without its padding. A sum that is given winners takes only those."""

    reduction: Literal["max", "argmax", "sum"]

    @property
    def name(self) -> str:  # type: ignore[override]
        return f"{self.reduction}_pool"

    def infer(self, *operands: Node) -> tuple[Shape, DType]:
        x = operands[0]
        return (*x.shape[:2], *self.window.stops), INT64 if self.reduction == "argmax" else x.dtype

    def work(self, result: Shape, *operands: Shape) -> int:
        return prod(result) * prod(self.window.taps)

    def numpy(self, *operands: HostArray) -> HostArray:
        x, *winners = operands
        if winners:
            return np.take(x, _in_whole_array(winners[0], self.window))
        # Repeating the edge changes no maximum, and suits every dtype.
        padded = self.window.padded(x, "constant" if self.reduction == "sum" else "edge")
        patches = self.window.patches(padded)
        if self.reduction == "argmax":
            return self._winners(patches)
        combine: np.ufunc = np.add if self.reduction == "sum" else np.maximum
        if prod(self.window.taps) > _FEW_TAPS:
            return np.asarray(combine.reduce(patches, (4, 5), widened(x.dtype)), x.dtype)
        first, *others = (patches[..., row, column] for row, column in np.ndindex(self.window.taps))
        return np.asarray(reduce(combine, others, first.astype(widened(x.dtype))), x.dtype)

    def pushforward(self, tangents: Tangents, result: Node, *operands: Node) -> Node | None:
        if self.reduction == "argmax" or tangents[0] is None:
            return None
        return apply(Pool(self.window, "sum"), tangents[0], *self._chosen(self._saved(operands)))

    def pullbacks(self, result: Node, *operands: Node) -> Pullbacks:
        if self.reduction == "argmax":
            return [None]
        saved = self._saved(operands)
        rules = [lambda g: apply(Unpool(self.window), g, *self._chosen(saved)), None]
        return rules[: len(operands)]

    def _saved(self, operands: Sequence[Node]) -> Sequence[Node]:
        return operands if self.reduction == "max" else operands[1:]

    def _chosen(self, saved: Sequence[Node]) -> Sequence[Node]:
        """The winners, if there are any."""
        return [apply(Pool(self.window, "argmax"), *saved)] if self.reduction == "max" else saved

    def _winners(self, patches: HostArray) -> HostArray:
        taps = np.empty(patches.shape[:4], INT64)
        for chunk in chunks(taps.shape, prod(self.window.taps)):
            taps[chunk] = patches[chunk].reshape(*taps[chunk].shape, -1).argmax(-1)
        places = zip(self.window, np.indices(self.window.stops, INT64, sparse=True), strict=True)
        row, column = (
            np.clip(stop * each.stride - each.padding + tap, 0, each.length - 1)
            for (each, stop), tap in zip(places, divmod(taps, self.window.across.taps), strict=True)
        )
        return np.asarray(row * self.window.across.length + column)


@dataclass(frozen=True)
class Unpool(Pooling):
    """Adds each value to all of its window, or, if given winners, to the winner alone."""

    name = "unpool"

    def infer(self, *operands: Node) -> tuple[Shape, DType]:
        return (*operands[0].shape[:2], *self.window.image), operands[0].dtype

    def work(self, result: Shape, *operands: Shape) -> int:
        return prod(operands[0]) * prod(self.window.taps)

    def numpy(self, *operands: HostArray) -> HostArray:
        values, *winners = operands
        result = np.zeros((*values.shape[:2], *self.window.image), widened(values.dtype))
        if winners:
            positions = _in_whole_array(winners[0], self.window)
            np.add.at(result.reshape(-1), positions.reshape(-1), values.reshape(-1))
        else:
            padded = self.window.padded(result, "constant")
            self.window.accumulate(self.window.patches(padded), values[..., None, None])
            result = self.window.cropped(padded)
        return result.astype(values.dtype, copy=False)

    def pushforward(self, tangents: Tangents, result: Node, *operands: Node) -> Node | None:
        return tangents[0] and apply(self, tangents[0], *operands[1:])

    def pullbacks(self, result: Node, *operands: Node) -> Pullbacks:
        winners = operands[1:]
        return [lambda g: apply(Pool(self.window, "sum"), g, *winners), None][: len(operands)]


def _in_whole_array(winners: HostArray, window: Window) -> HostArray:
    images = np.arange(prod(winners.shape[:2])).reshape(*winners.shape[:2], 1, 1)
    return np.asarray(winners + images * prod(window.image), np.intp)
