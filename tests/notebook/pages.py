"""Reads what the notebook layer draws, with a parser and a PNG decoder that are not its own."""

import base64
import struct
import zlib
from html.parser import HTMLParser

import numpy as np

HOSTILE = "</pre></td>\"'><img src=x onerror=alert(1)><script>alert(1)</script> $x$ {{ 7*7 }} &lt;"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.elements, self.raw, self.rows, self._in_cell = [], "", [], False
        self.feed(html)
        self.text = " ".join(self.raw.split())

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))
        if tag == "tr":
            self.rows.append([])
        if tag in ("td", "th"):
            self.rows[-1].append("")
            self._in_cell = True

    def handle_endtag(self, tag):
        self._in_cell &= tag not in ("td", "th")

    def handle_data(self, data):
        self.raw += data
        if self._in_cell:
            self.rows[-1][-1] = " ".join(f"{self.rows[-1][-1]} {data}".split())

    def all(self, tag):
        return [attributes for name, attributes in self.elements if name == tag]

    @property
    def images(self):
        """The pixels of each figure. A colour scale is not one."""
        return [decoded(each["src"]) for each in self.all("img") if each["alt"] != "to"]

    def assert_inert(self):
        assert HOSTILE in self.raw
        assert not self.all("script")
        assert all(each["src"].startswith("data:image/png") for each in self.all("img"))
        assert not [name for _, each in self.elements for name in each if name.startswith("on")]


def decoded(address):
    """By the PNG specification, for 8-bit colour and its first and third filters."""
    data, chunks = base64.b64decode(address.removeprefix("data:image/png;base64,")), {}
    assert data[:8] == b"\x89PNG\r\n\x1a\n"
    data = data[8:]
    while data:
        end = 8 + int.from_bytes(data[:4])
        assert zlib.crc32(data[4:end]) == int.from_bytes(data[end : end + 4])
        chunks[data[4:8]], data = data[8:end], data[end + 4 :]
    width, height, _, kind = struct.unpack(">IIBB", chunks[b"IHDR"][:10])
    lines = np.frombuffer(zlib.decompress(chunks[b"IDAT"]), np.uint8).reshape(height, -1).copy()
    for row in range(1, height):
        lines[row, 1:] += {0: 0, 2: lines[row - 1, 1:]}[lines[row, 0]]
    return lines[:, 1:].reshape(height, width, {2: 3, 6: 4}[kind]).astype(int)


def block_means(values, down, across):
    rows, columns = range(0, len(values), down), range(0, values.shape[1], across)
    wide = values.astype(np.float64)
    return np.array([[wide[i : i + down, j : j + across].mean() for j in columns] for i in rows])


def moved(profile, direction):
    return sum(each.nbytes for each in profile.transfers if each.direction == direction)
