"""Turns numbers on the host into colours, and colours into a PNG."""

import base64
import struct
import zlib

import numpy as np

from webtensor.graph.dtypes import HostArray

#: Colours at even steps from low to high. The last three are samples of matplotlib's.
COLOUR_MAPS = {
    "gray": "000000 ffffff",
    "gray_r": "ffffff 000000",
    "viridis": "440154 482475 414487 355f8d 2a788e 21918c 22a884 44bf70 7ad151 bddf26 fde725",
    "inferno": "000004 160b39 420a68 6a176e 932667 bc3754 dd513a f37819 fca50a f6d746 fcffa4",
    "coolwarm": "3b4cc0 5977e3 7b9ff9 9ebeff c0d4f5 dddcdc f2cbb7 f7ac8e ee8468 d65244 b40426",
}
#: No colour map has these.
MARKS = {"NaN": "ff00ff", "+inf": "ff0000", "-inf": "00ffff"}


def finite_range(planes: list[HostArray]) -> tuple[float, float]:
    finite = np.concatenate([plane[np.isfinite(plane)] for plane in planes])
    return (float(finite.min()), float(finite.max())) if finite.size else (0.0, 1.0)


def mapped(plane: HostArray, cmap: str, low: float, high: float) -> HostArray:
    """The RGB bytes of a matrix under a colour map."""
    colours, shares = _colours(COLOUR_MAPS[cmap]), _shares(plane, low, high)
    steps = np.linspace(0, 1, len(colours))
    rgb = np.stack([np.interp(shares, steps, channel) for channel in colours.T], axis=-1)
    marked = np.isnan(plane), plane == np.inf, plane == -np.inf
    for where, colour in zip(marked, MARKS.values(), strict=True):
        rgb[where] = _colours(colour)
    return rgb.round().astype(np.uint8)


def direct(channels: HostArray, low: float, high: float) -> HostArray:
    """The RGB or RGBA bytes of an image whose channels come first."""
    image = np.moveaxis(channels, 0, -1)
    result = (255 * _shares(image, low, high)).round().astype(np.uint8)
    result[np.isnan(image).any(axis=-1)] = _colours(MARKS["NaN"] + "ff")[0, : len(channels)]
    return result


def address(image: HostArray, height: int, width: int) -> str:
    """A data URL of RGB or RGBA bytes that will be drawn at the given size.

    Pixels are repeated, or they would blur where a sanitiser drops `image-rendering`.
    """
    for axis, length in enumerate((height, width)):
        image = image.repeat(max(length // image.shape[axis], 1), axis)
    rows, columns, channels = image.shape
    # PNG's filter 2 takes the row above from each, so a repeated row is all zeros.
    flat = image.reshape(rows, -1)
    lines = np.insert(np.diff(flat, axis=0, prepend=np.zeros_like(flat[:1])), 0, 2, axis=1)
    chunks = [
        b"IHDR" + struct.pack(">IIBBBBB", columns, rows, 8, 2 if channels == 3 else 6, 0, 0, 0),
        b"IDAT" + zlib.compress(lines.tobytes(), 3),
        b"IEND",
    ]
    png = b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
        for chunk in chunks
    )
    return "data:image/png;base64," + base64.b64encode(png).decode()


def _colours(text: str) -> HostArray:
    return np.array([list(bytes.fromhex(colour)) for colour in text.split()])


def _shares(values: HostArray, low: float, high: float) -> HostArray:
    """Where each value lies, from 0 to 1. Halves keep the widest range from overflowing."""
    with np.errstate(all="ignore"):
        shares: HostArray = (values / 2 - low / 2) / (high / 2 - low / 2)
    return np.nan_to_num(shares).clip(0, 1)
