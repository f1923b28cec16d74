"""The geometry of a window that slides over images, which convolution and pooling share."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.lib.stride_tricks import as_strided

from webtensor.graph.dtypes import HostArray
from webtensor.graph.view import Shape

#: NumPy copies windows out of an image this many elements at a time.
_CHUNK = 1 << 19


class Slide(NamedTuple):
    """One axis. At stop `i`, tap `k` is over element `i * stride + k * dilation - padding`."""

    length: int
    stops: int
    taps: int
    stride: int
    dilation: int
    padding: int

    @property
    def reach(self) -> int:
        """How many elements one window spans."""
        return (self.taps - 1) * self.dilation + 1

    @property
    def margins(self) -> tuple[int, int]:
        """How far the windows go past each end."""
        end = (self.stops - 1) * self.stride + self.reach - self.padding
        return self.padding, max(end - self.length, 0)


class Window(NamedTuple):
    """Slides over the last two axes of an array of (samples, channels, rows, columns)."""

    down: Slide
    across: Slide

    @property
    def image(self) -> Shape:
        return self.down.length, self.across.length

    @property
    def stops(self) -> Shape:
        return self.down.stops, self.across.stops

    @property
    def taps(self) -> Shape:
        return self.down.taps, self.across.taps

    def padded(self, images: HostArray, mode: Literal["constant", "edge"]) -> HostArray:
        margins = self.down.margins, self.across.margins
        return np.pad(images, ((0, 0), (0, 0), *margins), mode) if np.any(margins) else images

    def patches(self, padded: HostArray) -> HostArray:
        """A view along (samples, channels, stops, stops, taps, taps)."""
        *outer, row, column = padded.strides
        stops = row * self.down.stride, column * self.across.stride
        taps = row * self.down.dilation, column * self.across.dilation
        shape = (*padded.shape[:2], *self.stops, *self.taps)
        # The step along an axis of length 1 is never taken, and might not fit a 32-bit host.
        steps = [s * (n > 1) for n, s in zip(shape, (*outer, *stops, *taps), strict=True)]
        return as_strided(padded, shape, steps)

    def cropped(self, padded: HostArray) -> HostArray:
        rows, columns = (slice(each.padding, each.padding + each.length) for each in self)
        return np.ascontiguousarray(padded[..., rows, columns])

    def accumulate(self, patches: HostArray, values: HostArray) -> None:
        """`patches += values`, which NumPy gets wrong where patches share elements."""
        values = np.broadcast_to(values, patches.shape)
        turns: list[Sequence[int | slice]] = [
            range(each.taps) if each.stops > 1 and each.reach > each.stride else [slice(None)]
            for each in self
        ]
        for row, column in product(*turns):
            patches[..., row, column] += values[..., row, column]


Chunk: TypeAlias = tuple[slice, slice, slice, slice]


def chunks(shape: Shape, cost: int) -> Iterator[Chunk]:
    """Boxes of a four-dimensional shape, small enough to expand each element to `cost`."""
    edges, room = [], _CHUNK // cost
    for length in reversed(shape):
        step = max(room, 1)
        edges.append([slice(start, start + step) for start in range(0, length, step)])
        room //= length
    columns, rows, channels, samples = edges
    return product(samples, channels, rows, columns)
