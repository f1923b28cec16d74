"""The safetensors format: the length of a JSON header, the header, then the tensors' bytes.

`header_size` and `parse_header` touch no file, so they serve a download as well.
"""

import json
import re
from collections.abc import Mapping
from typing import IO, Any, NamedTuple

import numpy as np

from webtensor.graph.dtypes import BFLOAT16, DType
from webtensor.graph.view import Shape
from webtensor.io import signatures
from webtensor.io.contents import Item
from webtensor.io.elements import byte_count, write_bytes, write_elements

_LENGTH_BYTES = 8
#: Room for some 200,000 tensors.
_LONGEST_HEADER = 25_000_000
#: The format needs three levels. Pyodide's stack does not survive thousands.
_DEEPEST = 16
_METADATA = "__metadata__"

_DTYPES: dict[str, DType] = {"BOOL": np.dtype(bool), "BF16": BFLOAT16, "C64": np.dtype("<c8")}
_DTYPES |= {f"F{8 * size}": np.dtype(f"<f{size}") for size in (2, 4, 8)}
_DTYPES |= {
    f"{k.upper()}{8 * size}": np.dtype(f"<{k}{size}") for k in "iu" for size in (1, 2, 4, 8)
}
_CODES = {dtype.name: code for code, dtype in _DTYPES.items()}


class Tensor(NamedTuple):
    """Little-endian elements in C order, at bytes `start` to `stop` of the whole file."""

    name: str
    dtype: DType
    shape: Shape
    start: int
    stop: int


class Header(NamedTuple):
    """`tensors` is in the header's order, which need not be that of the data."""

    tensors: dict[str, Tensor]
    metadata: dict[str, str]


def header_size(first: bytes, file_size: int) -> int:
    """How many bytes `parse_header` needs, from the file's first 8 or more."""
    length = int.from_bytes(first[:_LENGTH_BYTES], "little")
    size = _LENGTH_BYTES + length
    opens = first[_LENGTH_BYTES:].lstrip()[:1] in (b"{", b"")
    if opens and file_size >= size and length <= _LONGEST_HEADER:
        return size
    if other := signatures.explain(first):
        raise ValueError(other)
    if not opens or file_size < _LENGTH_BYTES:
        raise ValueError(f"its format is unknown: it starts with {first[:16]!r}")
    if length > _LONGEST_HEADER:
        raise ValueError(f"the header claims {length:,} bytes; the limit is {_LONGEST_HEADER:,}")
    raise ValueError(f"it is truncated: the header takes {size:,} bytes of the {file_size:,}")


def parse_header(first: bytes, file_size: int) -> Header:
    """What a file holds, from its first `header_size` bytes or more.

    Raises ValueError unless the tensors fill the rest of the file exactly.
    """
    size = header_size(first, file_size)
    if len(first) < size:
        raise ValueError(f"it is truncated: the header takes {size:,} bytes, not {len(first):,}")
    entries = _decode(first[_LENGTH_BYTES:size])
    metadata = entries.pop(_METADATA, None)
    if not (metadata is None or _is_metadata(metadata)):
        raise ValueError("the metadata is not a map from strings to strings")
    tensors = {}
    for name, entry in entries.items():
        try:
            tensors[name] = _tensor(name, entry, size)
        except ValueError as error:
            raise ValueError(f"tensor {name!r:.200}: {error}") from None
    end = size
    for tensor in sorted(tensors.values(), key=lambda tensor: (tensor.start, tensor.stop)):
        if tensor.stop > file_size:
            raise ValueError(
                f"it is truncated: tensor {tensor.name!r:.200} ends at byte {tensor.stop:,}, "
                f"and the file at {file_size:,}"
            )
        if tensor.start != end:
            fault = "overlaps another" if tensor.start < end else "comes after a gap"
            raise ValueError(f"tensor {tensor.name!r:.200} {fault}, at byte {tensor.start:,}")
        end = tensor.stop
    if end != file_size:
        raise ValueError(f"{file_size - end:,} bytes at its end belong to no tensor")
    return Header(tensors, metadata or {})


def make_header(items: Mapping[str, Item], metadata: Mapping[str, str] | None) -> bytes:
    if not (metadata is None or _is_metadata(metadata)):
        raise TypeError("metadata must map strings to strings; json.dumps makes one of other data")
    if _METADATA in items:
        raise ValueError(f"safetensors reserves the name {_METADATA!r}")
    entries: dict[str, Any] = {_METADATA: dict(metadata)} if metadata else {}
    for name, item in items.items():
        if item.dtype.name not in _CODES:
            remedy = "" if item.dtype.kind in "fc" else ", or put text in metadata="
            raise TypeError(
                f"{name!r} is {item.dtype}, which safetensors lacks; save to .npz{remedy}"
            )
        entries[name] = {"dtype": _CODES[item.dtype.name], "shape": item.shape}
    end = 0
    for name, item in _widest_first(items):
        start, end = end, end + byte_count(item.shape, item.dtype)
        entries[name]["data_offsets"] = start, end
    text = json.dumps(entries, ensure_ascii=False, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 8)
    if len(text) > _LONGEST_HEADER:
        raise ValueError(
            f"the names and metadata take {len(text):,} bytes; the limit is {_LONGEST_HEADER:,}"
        )
    return len(text).to_bytes(_LENGTH_BYTES, "little") + text


def write(stream: IO[bytes], header: bytes, items: Mapping[str, Item]) -> None:
    write_bytes(stream, header)
    for _, item in _widest_first(items):
        write_elements(stream, item.values(), _DTYPES[_CODES[item.dtype.name]])


def _widest_first(items: Mapping[str, Item]) -> list[tuple[str, Item]]:
    """In this order every tensor is aligned, for readers that map the file into memory."""
    return sorted(items.items(), key=lambda pair: -pair[1].dtype.itemsize)


def _decode(text: bytes) -> dict[str, Any]:
    if _depth(text) > _DEEPEST:
        raise ValueError(f"the header's JSON is nested over {_DEEPEST} levels deep")
    try:
        entries = json.loads(text.decode(), object_pairs_hook=_without_repeats)
    except (json.JSONDecodeError, UnicodeDecodeError) as error:
        raise ValueError(f"the header is not valid JSON ({error})") from None
    if not isinstance(entries, dict):
        raise ValueError("the header is not a JSON object")
    return entries


def _depth(text: bytes) -> int:
    unescaped = text.replace(b"\\\\", b"").replace(b'\\"', b"")
    others = bytes(set(range(256)).difference(b'"[]{}'))
    brackets = re.sub(b'"[^"]*"', b"", unescaped.translate(None, others).replace(b'""', b""))
    steps = np.frombuffer(brackets.translate(bytes.maketrans(b"[{]}", b"\1\1\xff\xff")), np.int8)
    # A depth past int8's range has to pass through its largest value first.
    return int(steps[steps != ord('"')].cumsum(dtype=np.int8).max(initial=0))


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = {}
    for name, value in pairs:
        if name in found:
            raise ValueError(f"the name {name!r:.200} occurs twice")
        found[name] = value
    return found


def _is_metadata(value: Any) -> bool:
    return isinstance(value, Mapping) and all(isinstance(x, str) for x in (*value, *value.values()))


def _tensor(name: str, entry: Any, origin: int) -> Tensor:
    match entry:
        case {"dtype": str(code), "shape": list(shape), "data_offsets": [start, stop]}:
            if code not in _DTYPES:
                raise ValueError(f"webtensor has no dtype {code!r:.40}")
            needed = byte_count(shape, _DTYPES[code])
            if not (type(start) is type(stop) is int and 0 <= start <= stop < 1 << 64):
                raise ValueError(f"the offsets {[start, stop]!r:.80} are not a range of bytes")
            if stop - start != needed:
                raise ValueError(
                    f"{code} of shape {shape} takes {needed:,} bytes, "
                    f"but its offsets span {stop - start:,}"
                )
            return Tensor(name, _DTYPES[code], tuple(shape), origin + start, origin + stop)
    raise ValueError("it needs a dtype, a shape and two data_offsets")
