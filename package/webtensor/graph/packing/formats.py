"""The formats of weights in GGUF and safetensors files, and reading them on the host.

A quantised block is a header of scales, and an unsigned level for each weight. Each run of 16 or
32 weights is `scale * (level - zero) + minimum`.
"""

from typing import Literal, NamedTuple

import numpy as np

from webtensor.graph.dtypes import FLOAT32, HostArray, as_dtype, from_device, stored_dtype


class Format(NamedTuple):
    """`block` weights take `block_bytes`, of which each has `bits` to itself."""

    name: str
    block: int
    block_bytes: int
    bits: int
    #: What the header holds. Floats have none.
    header: Literal["scale", "scale_minimum", "six_bit_pairs", "signed_bytes"] | None = None
    zero: int = 0

    @property
    def header_bytes(self) -> int:
        return self.block_bytes - self.block * self.bits // 8

    def row_bytes(self, columns: int) -> int:
        if columns % self.block:
            raise ValueError(
                f"{self.name} packs rows in blocks of {self.block}, which does not divide {columns}"
            )
        return columns // self.block * self.block_bytes


FORMATS = {
    each.name: each
    for each in (
        Format("float32", 1, 4, 32),
        Format("float16", 1, 2, 16),
        Format("bfloat16", 1, 2, 16),
        Format("q8_0", 32, 34, 8, "scale", zero=128),
        Format("q4_0", 32, 18, 4, "scale", zero=8),
        Format("q4_1", 32, 20, 4, "scale_minimum"),
        Format("q5_0", 32, 22, 5, "scale", zero=16),
        Format("q5_1", 32, 24, 5, "scale_minimum"),
        Format("q4_k", 256, 144, 4, "six_bit_pairs"),
        Format("q5_k", 256, 176, 5, "six_bit_pairs"),
        Format("q6_k", 256, 210, 6, "signed_bytes", zero=32),
    )
}


def format_named(name: str) -> Format:
    if not isinstance(name, str) or name not in FORMATS:
        raise ValueError(f"unknown format {name!r}; the formats are {', '.join(FORMATS)}")
    return FORMATS[name]


def decode(rows: HostArray, format: str) -> HostArray:
    """New float32 weights, from uint8 with whole blocks along the last axis."""
    form, rows = format_named(format), np.ascontiguousarray(rows)
    blocks, spare = divmod(rows.shape[-1], form.block_bytes)
    if rows.dtype != np.uint8 or spare:
        raise ValueError(
            f"{format} comes in blocks of {form.block_bytes} bytes, "
            f"not in rows of {rows.shape[-1]} {rows.dtype}"
        )
    shape = (*rows.shape[:-1], blocks * form.block)
    if not rows.size:
        return np.empty(shape, FLOAT32)
    if form.header is None:
        dtype = as_dtype(format)
        return np.array(from_device(rows.view(stored_dtype(dtype)), dtype), FLOAT32)
    return weights(*split(rows.reshape(-1, form.block_bytes), form), form).reshape(shape)


def split(blocks: HostArray, form: Format) -> tuple[HostArray, HostArray]:
    """The levels and the header of each block, as bytes."""
    count, size = len(blocks), form.header_bytes
    if form.header == "signed_bytes":
        levels = _fields(blocks[:, :128], 4, 64) | _fields(blocks[:, 128:192], 2, 32) << 4
        return levels, blocks[:, -size:]
    header, body = blocks[:, :size], blocks[:, size:]
    if form.bits == 8:
        return body ^ 0x80, header
    nibbles = form.block // 2
    levels = _fields(body[:, -nibbles:], 4, min(nibbles, 32))
    if form.bits == 5 and form.block == 32:
        levels |= np.unpackbits(body[:, :4], axis=1, bitorder="little") << 4
    elif form.bits == 5:
        levels |= _fields(body[:, :32], 1, 32) << 4
    return levels.reshape(count, form.block), header


def weights(levels: HostArray, headers: HostArray, form: Format) -> HostArray:
    """Each block's weights."""
    scales, minima = _factors(np.ascontiguousarray(headers), form)
    centred = (levels - np.uint8(form.zero)).view(np.int8)
    values = centred.astype(FLOAT32).reshape(*scales.shape, -1)
    values *= scales[..., None]
    if minima is not None:
        values += minima[..., None]
    return values.reshape(levels.shape)


def _fields(data: HostArray, bits: int, run: int) -> HostArray:
    """Each `run` of bytes gives the lowest `bits` of them all, then the next `bits`, and so on."""
    runs = data.reshape(len(data), -1, 1, run)
    shifts = np.arange(0, 8, bits, dtype=np.uint8)[:, None]
    fields: HostArray = runs >> shifts & (1 << bits) - 1
    return fields.reshape(len(data), -1)


def _factors(headers: HostArray, form: Format) -> tuple[HostArray, HostArray | None]:
    """The scale and the minimum of each run of each block."""

    def half(at: int) -> HostArray:
        return headers.view(np.float16)[:, at // 2, None].astype(FLOAT32)

    if form.header == "signed_bytes":
        return half(16) * headers[:, :16].view(np.int8), None
    if form.header == "six_bit_pairs":
        # The first four runs have six bits of a byte. The rest have a nibble, and the spare two.
        first, second, nibbles = headers[:, 4:8], headers[:, 8:12], headers[:, 12:]
        scales = np.hstack([first & 63, nibbles & 15 | first >> 6 << 4])
        minima = np.hstack([second & 63, nibbles >> 4 | second >> 6 << 4])
        return half(0) * scales, -half(2) * minima
    return half(0), half(2) if form.header == "scale_minimum" else None
