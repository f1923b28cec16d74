"""Rounds weights to a format, to the same bits as GGUF's reference quantisers."""

import numpy as np

from webtensor.graph.dtypes import FLOAT32, HostArray
from webtensor.graph.packing.formats import FORMATS, Format, format_named

_ENCODED = [name for name, form in FORMATS.items() if form.block <= 32]


def encodable(name: str) -> Format:
    form = format_named(name)
    if name not in _ENCODED:
        raise ValueError(
            f"{name} can be loaded from a GGUF file but not made here; "
            f"quantise to one of {', '.join(_ENCODED)}"
        )
    return form


def encode(rows: HostArray, format: str) -> HostArray:
    """The bytes that a file would hold for float32 weights, along the last axis."""
    form, rows = encodable(format), np.ascontiguousarray(rows, FLOAT32)
    shape = (*rows.shape[:-1], form.row_bytes(rows.shape[-1]))
    with np.errstate(all="ignore"):
        if form.header:
            data = _quantised(rows.reshape(-1, form.block), form)
        else:
            data = _bfloat16(rows) if format == "bfloat16" else rows.astype(format)
    return data.view(np.uint8).reshape(shape)


def _bfloat16(values: HostArray) -> HostArray:
    bits = values.view(np.uint32)
    upper = bits >> 16
    nearest_even = (bits + (0x7FFF + (upper & 1))) >> 16
    return np.where(np.isnan(values), upper | 0x40, nearest_even).astype(np.uint16)


def _quantised(blocks: HostArray, form: Format) -> HostArray:
    top = (1 << form.bits) - 1
    if form.bits == 8:
        factors = [np.abs(blocks).max(axis=1, keepdims=True) / 127]
    elif form.zero:  # The weight of largest magnitude gets level 0, whichever its sign.
        extreme = np.take_along_axis(blocks, np.abs(blocks).argmax(axis=1, keepdims=True), 1)
        factors = [extreme / -form.zero]
    else:
        lowest = blocks.min(axis=1, keepdims=True)
        factors = [(blocks.max(axis=1, keepdims=True) - lowest) / top, lowest]
        blocks = blocks - lowest
    header = np.hstack(factors).astype(np.float16)
    if not np.isfinite(header).all():
        raise ValueError(
            f"{form.name} cannot hold these weights: one is NaN, infinite, "
            "or too large for a float16 scale"
        )
    steps = blocks * np.where(factors[0] == 0, 0, 1 / factors[0])
    if form.bits == 8:
        whole = np.trunc(steps)
        body = [(whole + np.trunc(2 * (steps - whole))).astype(np.int8).view(np.uint8)]
    else:
        levels = np.minimum((steps + (form.zero + 0.5)).astype(np.uint8), top)
        body = [levels[:, :16] & 15 | levels[:, 16:] << 4]
        if form.bits == 5:
            body.insert(0, np.packbits(levels >> 4, axis=1, bitorder="little"))
    return np.hstack([header.view(np.uint8), *body])
