"""How a quantised matrix lies in memory: the file's bits, regrouped in two arrays of words.

Every format's rows are cut into units of 32 weights, so that wgsl/packed.wgsl reads them alike.

The first plane holds aligned vectors. With 8 bits, a unit is its 32 levels in order. With fewer, it
is 16 bytes: the low nibbles are those of the first 16 levels, and the high ones of the others.

A row of the second plane starts with a word for each unit and each bit past the fourth, where level
`i` has bit `i // 4` of byte `i % 4`. Then come the row's headers, padded to a whole word.
"""

import numpy as np

from webtensor.graph import simd
from webtensor.graph.dtypes import FLOAT32, HostArray
from webtensor.graph.packing.formats import Format, split, weights

UNIT = 32

_BIT_OF_QUAD = np.arange(8, dtype=np.uint32)
_EACH_BYTE = 0x01010101
#: Sixteen bytes as one element, which NumPy moves several times as fast.
_HALF_UNIT = np.dtype("V16")


def high_bits(form: Format) -> int:
    """How many bits of a level are in the second plane."""
    return form.bits % 4


def plane_widths(form: Format, columns: int) -> tuple[int, int]:
    """The words in a row of each plane."""
    units, headers = columns // UNIT, columns // form.block * form.header_bytes
    return units * (form.bits - high_bits(form)), units * high_bits(form) + -(-headers // 4)


def columns_of(form: Format | None, width: int) -> int:
    """The weights in a row, given the width of the first plane. Floats have no `form`."""
    return width // (form.bits - high_bits(form)) * UNIT if form else width


def format_of(form: Format | None, first: HostArray) -> str:
    """The format's name. That of floats is their dtype's."""
    return form.name if form else first.dtype.name


def to_planes(rows: HostArray, form: Format) -> tuple[HostArray, HostArray]:
    """From one or more rows of a file's bytes."""
    count, blocks = len(rows), rows.reshape(-1, form.block_bytes)
    rest = []
    if form.block == UNIT and form.bits == 4:  # The file's order is the plane's.
        headers, first = np.hsplit(blocks, [form.header_bytes])
    else:
        levels, headers = split(blocks, form)
        first = units = levels.reshape(-1, UNIT)
        if form.bits < 8:
            first = units[:, :16] & 15 | units[:, 16:] << 4
        if high_bits(form):
            quads = units.view(np.uint32)
            words = [(quads >> bit & _EACH_BYTE) << _BIT_OF_QUAD for bit in range(4, form.bits)]
            high = np.stack([np.bitwise_or.reduce(each, axis=1) for each in words], axis=1)
            rest.append(high.view(np.uint8).reshape(count, -1))
    rest.append(headers.reshape(count, -1))
    rest.append(np.zeros((count, -rest[-1].shape[1] % 4), np.uint8))
    first = np.ascontiguousarray(first).reshape(count, -1)
    return first.view(np.uint32), np.hstack(rest).view(np.uint32)


def from_planes(form: Format | None, *planes: HostArray) -> HostArray:
    """The float32 weights of one or more rows."""
    if planes[0].dtype == FLOAT32:
        return planes[0]
    count, columns = len(planes[0]), columns_of(form, planes[0].shape[1])
    if (unpacked := simd.unpack(columns, format_of(form, planes[0]), *planes)) is not None:
        return unpacked
    if form is None:
        return planes[0].astype(FLOAT32)
    first, second = map(np.ascontiguousarray, planes)
    if form.bits < 8:
        halves = [(words & 15 * _EACH_BYTE).view(_HALF_UNIT) for words in (first, first >> 4)]
        first = np.stack(halves, axis=-1).view(np.uint32)
    quads, start = first.reshape(count, -1, 8), columns // UNIT * high_bits(form)
    for bit in range(high_bits(form)):
        words = second[:, bit : start : high_bits(form), None]
        quads |= (words >> _BIT_OF_QUAD & _EACH_BYTE) << 4 + bit
    headers = second[:, start:].view(np.uint8)[:, : columns // form.block * form.header_bytes]
    levels = quads.view(np.uint8).reshape(-1, form.block)
    return weights(levels, headers.reshape(len(levels), -1), form).reshape(count, columns)
