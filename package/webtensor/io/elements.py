"""Moves an array's elements between the host and a stream, a piece at a time."""

import sys
from collections.abc import Sequence
from math import prod
from typing import IO, Any

import numpy as np

from webtensor.graph.dtypes import BFLOAT16, BOOL, DType, HostArray, from_device

_PIECE_BYTES = 1 << 22
_MOST_AXES = 64


def byte_count(shape: Sequence[Any], dtype: DType) -> int:
    """The size of an array that a file describes, provided that such an array can exist."""
    if len(shape) > _MOST_AXES:
        raise ValueError(f"the shape has {len(shape):,} axes, and the limit is {_MOST_AXES}")
    if not all(type(length) is int and length >= 0 for length in shape):
        raise ValueError(f"the shape {shape!r:.80} is not made of whole numbers from zero up")
    if prod(filter(None, shape)) * dtype.itemsize > sys.maxsize:
        raise ValueError(f"the shape {shape!r:.80} is larger than this host can address")
    return int(prod(shape)) * dtype.itemsize


def read_bytes(stream: IO[bytes], count: int) -> bytes:
    """That many, or all that are left. One `read` of an unbuffered stream may give fewer."""
    pieces = []
    while count and (piece := stream.read(min(count, _PIECE_BYTES))):
        pieces.append(piece)
        count -= len(piece)
    return b"".join(pieces)


def write_bytes(stream: IO[bytes], data: bytes) -> None:
    while data:
        written: int | None = stream.write(data)
        data = b"" if written is None else data[written:]


def read_elements(stream: IO[bytes], shape: Sequence[int], dtype: DType) -> HostArray:
    """Host values, in native byte order, of the elements that come next."""
    values = np.empty(shape, np.dtype("<u2") if dtype is BFLOAT16 else dtype.newbyteorder("="))
    raw = values.reshape(-1).view(np.uint8)
    for start in range(0, raw.size, _PIECE_BYTES):
        place = raw[start : start + _PIECE_BYTES]
        piece = read_bytes(stream, place.size)
        if len(piece) < place.size:
            raise ValueError("it is truncated: the data ends early")
        place[:] = np.frombuffer(piece, np.uint8)
    if dtype is BFLOAT16:
        return from_device(values, BFLOAT16)
    if dtype == BOOL:
        np.minimum(raw, 1, out=raw)  # Any other byte is true too, but would not add up as one.
    return values if dtype.isnative else values.byteswap(inplace=True)


def write_elements(stream: IO[bytes], values: HostArray, dtype: DType) -> None:
    """Writes host values as `dtype`, in C order."""
    flat = values.reshape(-1)
    step = max(_PIECE_BYTES // values.itemsize, 1)
    for start in range(0, flat.size, step):
        piece = flat[start : start + step]
        if dtype is BFLOAT16:
            piece = (piece.astype(np.float32).view(np.uint32) >> 16).astype("<u2")
        else:
            piece = piece.astype(dtype, copy=False)
        write_bytes(stream, piece.tobytes())
