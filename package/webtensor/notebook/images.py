"""`show`: images, grids of them, and frames that replace each other."""

import operator
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from webtensor.api.array import Array
from webtensor.api.printing import glimpse
from webtensor.graph import interpreters
from webtensor.graph.dtypes import HostArray
from webtensor.notebook import page, pixels, shrinking
from webtensor.notebook.shrinking import Values

Channels = Literal["first", "last", "none"]

_MOST_IMAGES = 100
_LARGEST = 2048


def show(
    images: Any,
    captions: Any = None,
    *,
    cmap: str = "gray",
    vmin: float | None = None,
    vmax: float | None = None,
    size: int | None = None,
    columns: int | None = None,
    channels: Channels | None = None,
) -> "Picture":
    """Draws an image, or a list or batch of them, in a notebook. The result can `update` it.

    An image is a matrix, or has 1, 3 (RGB) or 4 (RGBA) channels, last or first. Where a shape could
    be read in two ways, `channels` says which. Matrices are coloured by `cmap` from `vmin` to
    `vmax`, which default to the range of all of them. Colours go from 0 to 1, or to 255 for
    integers. `size` is an image's longer side in pixels, and a larger one is reduced on its device.
    """
    if cmap not in pixels.COLOUR_MAPS:
        raise ValueError(f"show: cmap is one of {', '.join(pixels.COLOUR_MAPS)}, not {cmap!r}")
    if channels not in (None, "first", "last", "none"):
        raise ValueError(f"show: channels is 'first', 'last' or 'none', not {channels!r}")
    if size is not None and not 1 <= operator.index(size) <= _LARGEST:
        raise ValueError(f"show: size is from 1 to {_LARGEST} pixels, not {size}")
    if columns is not None and operator.index(columns) < 1:
        raise ValueError(f"show: columns must be at least 1, not {columns}")
    vmin, vmax = (None if end is None else float(end) for end in (vmin, vmax))
    picture = Picture(cmap, vmin, vmax, size, columns, channels)
    picture.update(images, captions)
    return picture


@dataclass(eq=False)
class Picture:
    """What `show` drew, and its settings."""

    cmap: str
    vmin: float | None
    vmax: float | None
    size: int | None
    columns: int | None
    channels: Channels | None
    #: The latest frame, as a fragment of HTML that holds its own images.
    html: str = field(default="", repr=False)
    _output: page.Output = field(default_factory=page.Output, repr=False)

    def update(self, images: Any, captions: Any = None) -> None:
        """Draws these in the place of the last ones."""
        is_list = isinstance(images, list | tuple) and all(_rank(x) >= 2 for x in images)
        values = [_located(x) for x in images] if is_list else _located(images)
        interpreters.only((), self._draw, values, _labels(captions))

    def _ipython_display_(self) -> None:
        """It is on the page already, so as the last line of a cell it adds nothing."""

    def _draw(self, images: list[Values] | Values, labels: list[str] | None) -> None:
        if isinstance(images, list):
            batches = [self._batch(x, None) for x in images]
        else:
            batches = [self._batch(images, None if labels is None else len(labels))]
        count = sum(map(len, batches))
        if labels is not None and len(labels) != count:
            raise ValueError(f"show: there are {count} images and {len(labels)} captions")
        figures = self._figures(batches, count, labels or [""] * _MOST_IMAGES)
        hidden = count - len(figures)
        self.html = page.render("images", figures=figures, columns=self.columns, hidden=hidden)
        text = f"<{count} image{'s' * (count != 1)}, which a notebook would show>"
        if page.is_open():
            self._output.draw(self.html, text)
        else:
            print(text)

    def _batch(self, x: Values, captions: int | None) -> Values:
        """A view with the axes (image, channel, row, column)."""
        shape, channels = x.shape, self.channels
        if channels is None and x.ndim in (3, 4):
            if x.ndim == 3 and captions == len(x) and (captions > 1 or shape[-1] not in (3, 4)):
                channels = "none"
            elif shape[-1] in (1, 3, 4):
                channels = "last"
            else:
                channels = "first" if x.ndim == 4 or len(x) in (3, 4) else "none"
        if x.ndim == 2 or (x.ndim == 3 and channels == "none"):
            x = x[..., None, :, :]
        elif x.ndim > 2 and channels == "last":
            x = x.swapaxes(-1, -2).swapaxes(-2, -3)
        x = x[None] if x.ndim == 3 else x
        is_known = x.ndim == 4 and (channels != "none" or len(shape) < 4)
        if not is_known or x.shape[1] not in (1, 3, 4) or 0 in x.shape[2:]:
            raise ValueError(
                f"show: shape {shape} is not an image or a batch of them. An image is (rows, "
                "columns), with at most an axis of 1, 3 or 4 channels before or after those."
            )
        return x

    def _figures(self, batches: list[Values], count: int, labels: list[str]) -> list[Any]:
        # Each image's cells, its full brightness, and its height and width on the page.
        drawn: list[tuple[HostArray, int, int, int]] = []
        least, most = (256, 512) if count <= 2 else (128, 256) if count <= 6 else (56, 128)
        for whole in batches:
            if len(batch := whole[: _MOST_IMAGES - len(drawn)]):
                longer = max(batch.shape[2:])
                size = self.size or min(max(longer, least), most)
                block = -(-longer // size)
                height, width = (max(round(n * size / longer), 1) for n in batch.shape[2:])
                top = 255 if batch.dtype.kind in "iu" else 1
                cells = shrinking.shrunk(shrinking.real(batch), block, block)
                drawn += [(image, top, height, width) for image in cells]
        planes = [image for image, *_ in drawn if len(image) == 1]
        ends = self._range(*pixels.finite_range(planes)) if planes else (0, 1)
        figures = []
        for (image, top, height, width), caption in zip(drawn, labels, strict=False):
            if len(image) == 1:
                colours = pixels.mapped(image[0], self.cmap, *ends)
            else:
                colours = pixels.direct(image, *self._range(0, top))
            address = pixels.address(colours, height, width)
            figures.append(
                {"address": address, "height": height, "width": width, "caption": caption}
            )
        return figures

    def _range(self, low: float, high: float) -> tuple[float, float]:
        """A bound that was given holds even where all the data lies beyond it."""
        if self.vmin is not None:
            return self.vmin, max(high, self.vmin) if self.vmax is None else self.vmax
        return (low, high) if self.vmax is None else (min(low, self.vmax), self.vmax)


def _rank(x: Any) -> int:
    return x.ndim if isinstance(x, Array) else np.ndim(x)


def _located(x: Any) -> Values:
    if isinstance(x, Array):
        return shrinking.located(x)
    values = np.asarray(x)
    if values.dtype.kind not in "biufc":
        raise TypeError(f"show: an image is an array of numbers, not {type(x).__name__}")
    return values


def _labels(captions: Any) -> list[str] | None:
    if isinstance(captions, Array):
        captions = glimpse(*captions._source())[()]
    if captions is None:
        return None
    is_one = isinstance(captions, str) or not isinstance(captions, Iterable)
    return [str(captions)] if is_one else [str(each) for each in captions]
