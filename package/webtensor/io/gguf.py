"""The header of a GGUF file: typed key-values, then where each tensor is.

It is read from the front and never seeks, so it can be checked as a download begins.
"""

import struct
from collections.abc import Callable
from math import prod
from typing import Any, NamedTuple

import numpy as np

from webtensor.graph.packing.formats import FORMATS
from webtensor.graph.view import Shape
from webtensor.io import signatures

SIGNATURE = b"GGUF"

# The largest vocabularies take 15 MB, and a million values with their merges.
_LONGEST_HEADER = 1 << 25
_MOST_VALUES = 1 << 21
_MOST_ENTRIES = 1 << 16
_DEEPEST = 8
_MOST_AXES = 4
_READ_AHEAD = 1 << 18

_BOOL, _STRING, _ARRAY = 7, 8, 9
_NUMBERS = dict(zip((0, 1, 2, 3, 4, 5, 6, _BOOL, 10, 11, 12), "BbHhIifBQqd", strict=True))
_LENGTH = struct.Struct("<Q")

#: By ggml's number.
_FORMATS = {0: "float32", 1: "float16", 30: "bfloat16", 2: "q4_0", 3: "q4_1", 6: "q5_0", 7: "q5_1"}
_FORMATS |= {8: "q8_0", 12: "q4_k", 13: "q5_k", 14: "q6_k"}
_UNSUPPORTED = {4: "Q4_2", 5: "Q4_3", 9: "Q8_1", 10: "Q2_K", 11: "Q3_K", 15: "Q8_K"}
_UNSUPPORTED |= {16: "IQ2_XXS", 17: "IQ2_XS", 18: "IQ3_XXS", 19: "IQ1_S", 20: "IQ4_NL"}
_UNSUPPORTED |= {21: "IQ3_S", 22: "IQ2_S", 23: "IQ4_XS", 24: "I8", 25: "I16", 26: "I32"}
_UNSUPPORTED |= {27: "I64", 28: "F64", 29: "IQ1_M", 31: "Q4_0_4_4", 32: "Q4_0_4_8"}
_UNSUPPORTED |= {33: "Q4_0_8_8", 34: "TQ1_0", 35: "TQ2_0", 39: "MXFP4", 40: "NVFP4", 41: "Q1_0"}


class Tensor(NamedTuple):
    """At bytes `start` to `stop` of the file. `shape` has rows first, unlike the file's."""

    name: str
    format: str
    shape: Shape
    start: int
    stop: int


class Header(NamedTuple):
    """The values of `metadata` are Python's numbers, strings and lists."""

    tensors: dict[str, Tensor]
    metadata: dict[str, Any]


def read_header(read: Callable[[int], bytes], file_size: int) -> Header:
    """What a file holds. `read(n)` gives its next n bytes, or all that are left.

    Raises ValueError unless every tensor lies within the file, apart from the others.
    """
    cursor = _Cursor(read, file_size)
    _check_version(cursor)
    tensor_count = cursor.count("tensors", 24, _MOST_ENTRIES)
    metadata: dict[str, Any] = {}
    for _ in range(cursor.count("keys", 13, _MOST_ENTRIES)):
        key = _new_name(cursor, metadata)
        try:
            metadata[key] = cursor.value(cursor.number("I"))
        except ValueError as error:
            raise ValueError(f"{error}, at key {key!r:.100}") from None
    if metadata.get("split.count", 1) not in (0, 1):
        raise ValueError(
            f"it is one part of a GGUF file split in {metadata['split.count']!r:.20}; "
            "join the parts with `llama-gguf-split --merge`"
        )
    alignment = metadata.get("general.alignment", 32)
    if type(alignment) is not int or alignment <= 0 or alignment % 8:
        raise ValueError(f"general.alignment is {alignment!r:.40}, not a multiple of 8")
    tensors: dict[str, Tensor] = {}
    for _ in range(tensor_count):
        name = _new_name(cursor, tensors)
        tensors[name] = _tensor(cursor, name, alignment)
    origin = cursor.position + -cursor.position % alignment
    for name, tensor in tensors.items():
        tensors[name] = tensor._replace(start=origin + tensor.start, stop=origin + tensor.stop)
    _check_layout(tensors, origin, alignment, file_size)
    return Header(tensors, metadata)


class _Cursor:
    """Reads values in order. No length is acted on before it is compared with what is left."""

    def __init__(self, read: Callable[[int], bytes], file_size: int) -> None:
        self._read = read
        self._file_size = file_size
        self._values_left = _MOST_VALUES
        self.window = read(_READ_AHEAD)
        self._passed = self._at = 0

    @property
    def position(self) -> int:
        return self._passed + self._at

    def take(self, size: int) -> bytes:
        if (missing := self._at + size - len(self.window)) > 0:
            self._expect(size, f"a value of {size:,} bytes")
            self._passed += self._at
            self.window = self.window[self._at :] + self._read(max(missing, _READ_AHEAD))
            self._at = 0
            if len(self.window) < size:
                raise ValueError("it is truncated: the header ends early")
        self._at += size
        return self.window[self._at - size : self._at]

    def number(self, code: str) -> Any:
        return struct.unpack("<" + code, self.take(struct.calcsize("<" + code)))[0]

    def count(self, what: str, least_bytes: int, limit: int) -> int:
        count: int = self.number("Q")
        self._expect(count * least_bytes, f"{count:,} {what}")
        if count > limit:
            raise ValueError(f"the header claims {count:,} {what}; the limit is {limit:,}")
        return count

    def value(self, kind: int) -> Any:
        return self._values(kind, 1, 0)[0]

    def _values(self, kind: int, count: int, depth: int) -> list[Any]:
        if kind == _STRING:
            return self._strings(count)
        if kind == _ARRAY:
            return [self._array(depth + 1) for _ in range(count)]
        if kind not in _NUMBERS:
            raise ValueError(f"it is corrupt: GGUF has no type of value numbered {kind}")
        dtype = np.dtype("<" + _NUMBERS[kind])
        numbers = np.frombuffer(self.take(count * dtype.itemsize), dtype)
        if kind == _BOOL and numbers.max(initial=0) > 1:
            raise ValueError(f"it is corrupt: a boolean is {numbers.max()}")
        return list((numbers.view(bool) if kind == _BOOL else numbers).tolist())

    def _array(self, depth: int) -> list[Any]:
        if depth > _DEEPEST:
            raise ValueError(f"arrays are nested over {_DEEPEST} levels deep")
        kind, count = self.number("I"), self.count("elements", 1, _MOST_VALUES)
        self._values_left -= count * (32 if kind == _ARRAY else 1)  # An array is that much slower.
        if self._values_left < 0:
            raise ValueError(f"the header's arrays pass the limit of {_MOST_VALUES:,} elements")
        return self._values(kind, count, depth)

    def _strings(self, count: int) -> list[str]:
        """A vocabulary spends its time here, so strings within the window take no method call."""
        strings: list[str] = []
        append, unpack = strings.append, _LENGTH.unpack_from
        window, at, end = self.window, self._at, len(self.window)
        try:
            for _ in range(count):
                start = at + 8
                if start <= end and (stop := start + unpack(window, at)[0]) <= end:
                    append(window[start:stop].decode())
                    at = stop
                else:
                    self._at = at
                    append(self.take(self.number("Q")).decode())
                    window, at, end = self.window, self._at, len(self.window)
        except UnicodeDecodeError as error:
            raise ValueError(f"it is corrupt: {error.object[:40]!r} is not UTF-8") from None
        self._at = at
        return strings

    def _expect(self, size: int, claim: str) -> None:
        if self.position + size > self._file_size:
            raise ValueError(
                f"it is truncated or corrupt: the header claims {claim}, "
                f"with {max(self._file_size - self.position, 0):,} bytes left in the file"
            )
        if self.position + size > _LONGEST_HEADER:
            raise ValueError(f"the header claims {claim}; its limit is {_LONGEST_HEADER:,} bytes")


def _check_version(cursor: _Cursor) -> None:
    first = cursor.window[: signatures.TELLING_BYTES]
    if not first.startswith(SIGNATURE):
        if first[:4] in (b"lmgg", b"fmgg", b"tjgg"):
            raise ValueError("it is a GGML file, from before GGUF; convert the model again")
        unknown = f"it is not a GGUF file: it starts with {first[:16]!r}"
        raise ValueError(signatures.explain(first) or (unknown if first else "it is empty"))
    field = cursor.take(8)[4:]
    if int.from_bytes(field, "big") in (2, 3):
        raise ValueError("it is a big-endian GGUF file; convert it with `gguf-convert-endian`")
    if (version := int.from_bytes(field, "little")) not in (2, 3):
        raise ValueError(f"it is GGUF version {version}, and webtensor reads versions 2 and 3")


def _new_name(cursor: _Cursor, taken: dict[str, Any]) -> str:
    name: str = cursor.value(_STRING)
    if name in taken:
        raise ValueError(f"it is corrupt: the name {name!r:.100} occurs twice")
    return name


def _tensor(cursor: _Cursor, name: str, alignment: int) -> Tensor:
    """With its place counted from the start of the data."""
    label = f"tensor {name!r:.100}"
    if (rank := cursor.number("I")) > _MOST_AXES:
        raise ValueError(f"{label} claims {rank:,} axes, and GGUF allows {_MOST_AXES}")
    shape = struct.unpack(f"<{rank}Q", cursor.take(8 * rank))[::-1]
    kind, start = cursor.number("I"), cursor.number("Q")
    if kind not in _FORMATS:
        raise ValueError(
            f"{label} has the quantisation {_UNSUPPORTED.get(kind, f'numbered {kind}')}, which "
            f"webtensor lacks. It reads {', '.join(_FORMATS.values())}."
        )
    format, block, block_bytes, *_ = FORMATS[_FORMATS[kind]]
    if max(shape, default=0) >= 1 << 31:
        raise ValueError(f"it is corrupt: {label} claims the shape {shape}")
    if prod(shape[-1:]) % block:
        raise ValueError(f"the rows of {label}, of shape {shape}, are not whole blocks of {format}")
    if start % alignment:
        raise ValueError(f"it is corrupt: {label} is not aligned to {alignment} bytes")
    return Tensor(name, format, shape, start, start + prod(shape) // block * block_bytes)


def _check_layout(tensors: dict[str, Tensor], origin: int, alignment: int, file_size: int) -> None:
    """Like ggml, it allows no gap but padding: one means that a shape or a type is damaged."""
    end = origin
    for name, _, _, start, stop in sorted(tensors.values(), key=lambda each: each[-2:]):
        if stop > file_size:
            raise ValueError(
                f"it is truncated: tensor {name!r:.100} ends at byte {stop:,}, "
                f"and the file at {file_size:,}"
            )
        if not 0 <= start - end < alignment:
            fault = "overlaps another" if start < end else "comes after a gap"
            raise ValueError(f"it is corrupt: tensor {name!r:.100} {fault}, at byte {start:,}")
        end = stop
