"""Matrices that stay packed: the file formats, their layout in memory, and operations on them."""

from webtensor.graph.packing.encoding import encode
from webtensor.graph.packing.formats import FORMATS, Format, decode

__all__ = ["FORMATS", "Format", "decode", "encode"]
