"""NumPy's format for one array: a signature, a version, a Python dict, then the elements."""

import re
from typing import IO

import numpy as np
from numpy.lib.format import MAGIC_PREFIX as SIGNATURE, write_array_header_1_0

from webtensor.graph.dtypes import BFLOAT16, DEFAULTS, DType, HostArray
from webtensor.graph.view import Shape
from webtensor.io.contents import NOT_NUMBERS, Item
from webtensor.io.elements import byte_count, read_bytes, read_elements, write_elements

__all__ = ["SIGNATURE", "check", "read", "write"]

#: NumPy's own limit.
_LONGEST_HEADER = 10_000
#: By version, the size of the field that holds the header's length.
_LENGTH_BYTES = {b"\1\0": 2, b"\2\0": 4, b"\3\0": 4}

# The header is matched, and not evaluated: nesting can overflow the stack of Python's parser.
_FIELD = r"'(descr|fortran_order|shape)':('[^']*'|True|False|\((?:\d+L?,)*(?:\d+L?)?\))"
_HEADER = re.compile(rf"\{{{_FIELD},{_FIELD},{_FIELD},?\}}", re.ASCII)
_DESCRIPTION = re.compile(r"'([<>|=]?[biufcUSMmOV]\d*(?:\[\w+\])?)'", re.ASCII)


def check(item: Item, label: str) -> None:
    if item.dtype is BFLOAT16:
        raise TypeError(
            f"{label} is bfloat16, which npy and npz lack; "
            "save to .safetensors, or convert with .astype(wt.float32)"
        )


def write(stream: IO[bytes], item: Item) -> None:
    values = item.values()
    header = {"descr": item.dtype.str, "fortran_order": False, "shape": item.shape}
    write_array_header_1_0(stream, header)
    write_elements(stream, values, item.dtype)


def read(stream: IO[bytes], size: int) -> HostArray:
    """The next array of a stream that has `size` bytes left. It stops just after the array."""
    start = read_bytes(stream, len(SIGNATURE) + 2)
    if not start.startswith(SIGNATURE):
        raise ValueError("it is not an npy array")
    version = start[len(SIGNATURE) :]
    if len(version) == 2 and version not in _LENGTH_BYTES:
        raise ValueError(f"npy version {version[0]}.{version[1]} is unknown")
    width = _LENGTH_BYTES.get(version, 2)
    length = int.from_bytes(read_bytes(stream, width), "little")
    if length > _LONGEST_HEADER:
        raise ValueError(f"the header claims {length:,} bytes; the limit is {_LONGEST_HEADER:,}")
    left = size - len(start) - width - length
    if left < 0:
        raise ValueError("it is truncated within the header")
    shape, dtype, fortran = _parse(read_bytes(stream, length).decode("latin1"))
    if (needed := byte_count(shape, dtype)) > left:
        raise ValueError(
            f"it is truncated: {dtype} of shape {shape} takes {needed:,} bytes, and {left:,} follow"
        )
    if fortran:
        return np.asarray(read_elements(stream, shape[::-1], dtype).T, order="C")
    return read_elements(stream, shape, dtype)


def _parse(header: str) -> tuple[Shape, DType, bool]:
    text = "".join(header.replace('"', "'").split())
    if "'descr':[" in text:
        raise ValueError("it has a structured dtype; read it with numpy.load and take its fields")
    parts = match.groups() if (match := _HEADER.fullmatch(text)) else ()
    fields = dict(zip(parts[::2], parts[1::2], strict=True))
    if len(fields) < 3 or fields["shape"][0] != "(" or fields["fortran_order"][0] not in "TF":
        raise ValueError(f"the npy header is corrupt: {header.strip()!r:.100}")
    shape = tuple(map(int, re.findall(r"\d+", fields["shape"])))
    return shape, _dtype(fields["descr"]), fields["fortran_order"] == "True"


def _dtype(description: str) -> DType:
    match = _DESCRIPTION.fullmatch(description)
    try:
        dtype = np.dtype(match[1] if match else "unknown")
    except TypeError:
        raise ValueError(f"the dtype {description:.40} is unknown") from None
    if dtype.hasobject:
        raise ValueError(
            "it holds pickled Python objects. Unpickling can run code, so webtensor never does, "
            "whatever allow_pickle says. If you trust the file, read it with numpy.load."
        )
    if not dtype.itemsize or not (dtype.kind in DEFAULTS or dtype.kind in NOT_NUMBERS):
        raise ValueError(f"its dtype {dtype} is raw bytes; read it with numpy.load and view it")
    return dtype
