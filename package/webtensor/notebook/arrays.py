"""An array as HTML: its shape, dtype, device, range and values, beside a thumbnail."""

from itertools import islice, product
from math import prod
from typing import Any

import numpy as np

from webtensor.api import printing
from webtensor.api.array import Array, view_of
from webtensor.graph import interpreters
from webtensor.graph.dtypes import HostArray
from webtensor.graph.view import Shape, View
from webtensor.notebook import page, pixels, shrinking
from webtensor.notebook.shrinking import Extent, Values
from webtensor.runtime import reading

#: The longer side of a thumbnail, of each one of a stack, and of a vector's strip, in pixels.
_SIDE, _STACKED_SIDE, _STRIP = 160, 80, 320
_THINNEST, _LARGEST_CELL = 16, 24
_MATRICES = 4
#: A narrower array with three or four channels is more likely a table than a photograph.
_LEAST_IMAGE = 16


def to_html(array: Array) -> str:
    facts: dict[str, Any] = {"array": array, "notes": [], "figures": [], "scale": None, "text": ""}
    node = array._cell.node
    if node.abstract:
        facts["notes"] = ["a placeholder of jit or vmap, with no values"]
    elif not reading.can_read(node):
        facts["notes"] = ["Python cannot wait for the GPU here; use await x.numpy_async()"]
    else:
        facts["text"] = printing.to_str(array)
        if array.size > 1:
            facts |= interpreters.only((), _summary, _distinct(array), array.shape)
    return page.render("array", **facts)


def _distinct(array: Array) -> Values:
    """A broadcast view may repeat its elements more often than anything could visit them."""
    view = array._view
    shape = tuple(n if stride else 1 for n, stride in zip(view.shape, view.strides, strict=True))
    return shrinking.located(view_of(array, View(shape, view.strides, view.offset)))


def _summary(distinct: Values, shape: Shape) -> dict[str, Any]:
    values = shrinking.real(distinct)
    extent = shrinking.extent(values)
    image = _as_image(values, extent)
    facts = _heat_maps(values, shape, extent) if image is None else _photograph(image)
    repeats = prod(shape) // values.size
    notes = [f"{count * repeats:,} {name}" for name, count in extent.others.items()]
    if extent.low is not None:
        kind = "finite " * bool(notes) + ("magnitudes" if distinct.dtype.kind == "c" else "values")
        notes.insert(0, f"{kind} from {_number(extent.low)} to {_number(extent.high)}")
    return facts | {"notes": notes}


def _as_image(values: Values, extent: Extent) -> Values | None:
    """With its channels first, if it has the shape and the range of a colour image."""
    if values.ndim != 3 or extent.others:
        return None
    in_range = values.dtype.kind == "f" and extent.low >= 0 and extent.high <= 1
    if in_range or values.dtype == np.uint8:
        # Four channels in front are more often a batch.
        for image, counts in ((values.transpose(2, 0, 1), (3, 4)), (values, (3,))):
            if len(image) in counts and min(image.shape[1:]) >= _LEAST_IMAGE:
                return image
    return None


def _photograph(image: Values) -> dict[str, Any]:
    block = -(-max(image.shape[1:]) // _SIDE)
    top = 255 if image.dtype == np.uint8 else 1
    colours = pixels.direct(shrinking.shrunk(image, block, block), 0, top)
    return {"figures": [_figure(colours, image.shape[1:], _SIDE, "RGBA"[: len(image)])]}


def _heat_maps(values: Values, shape: Shape, extent: Extent) -> dict[str, Any]:
    """A vector, a matrix, or the first matrices of a stack. `shape` is that after broadcasting."""
    side = {1: _STRIP, 2: _SIDE}.get(len(shape), _STACKED_SIDE)
    if len(shape) == 1:
        values, shape = values[None], (1, *shape)
    down, across = (-(-length // side) for length in values.shape[-2:])
    indices = list(islice(product(*(range(min(n, _MATRICES)) for n in shape[:-2])), _MATRICES))
    planes = [
        shrinking.shrunk(values[tuple(map(min, index, np.add(values.shape, -1)))], down, across)
        for index in indices
    ]
    if not extent.others:  # Rounding must not take a mean out of range.
        planes = [plane.clip(float(extent.low), float(extent.high)) for plane in planes]
    low, high = pixels.finite_range(planes)
    figures = [
        _figure(
            pixels.mapped(plane, "viridis", low, high),
            shape[-2:],
            side,
            str(list(index)) if index else "",
        )
        for index, plane in zip(indices, planes, strict=True)
    ]
    scale = {
        "address": pixels.address(pixels.mapped(np.arange(64.0)[None], "viridis", 0, 63), 1, 64),
        "ends": None if extent.low is None else (_number(low), _number(high)),
        "marks": {name: pixels.MARKS[name] for name in extent.others},
        "block": (down, across),
    }
    return {"figures": figures, "scale": scale}


def _figure(colours: HostArray, shape: Shape, side: int, caption: str) -> dict[str, Any]:
    zoom = min(side / max(shape), _LARGEST_CELL)
    height, width = (max(round(zoom * length), _THINNEST) for length in shape)
    address = pixels.address(colours, height, width)
    return {"address": address, "height": height, "width": width, "caption": caption}


def _number(value: Any) -> str:
    return f"{value:.4g}" if isinstance(value, float | np.floating) else str(value)
