"""Which dtypes exist, how the host and the GPU hold them, and how they promote."""

from typing import Any, TypeAlias, cast

import numpy as np

DType: TypeAlias = np.dtype[Any]
HostArray: TypeAlias = np.ndarray[Any, DType]


class _BFloat16:
    """Stands in for the dtype that NumPy lacks. On the host its values are held as float32."""

    __module__ = "webtensor"
    name = "bfloat16"
    kind = "f"
    itemsize = 2

    def __repr__(self) -> str:
        return self.name

    def __eq__(self, other: object) -> bool:
        return other is self or (isinstance(other, str) and other == self.name)

    def __hash__(self) -> int:
        return hash(self.name)

    def __reduce__(self) -> str:
        return self.name


BOOL: DType = np.dtype(np.bool_)
INT32: DType = np.dtype(np.int32)
UINT32: DType = np.dtype(np.uint32)
INT64: DType = np.dtype(np.int64)
UINT64: DType = np.dtype(np.uint64)
FLOAT16: DType = np.dtype(np.float16)
BFLOAT16 = cast(DType, _BFloat16())
FLOAT32: DType = np.dtype(np.float32)
COMPLEX64: DType = np.dtype(np.complex64)

_WIDENED: dict[DType, DType] = {
    np.dtype(np.int8): INT32,
    np.dtype(np.int16): INT32,
    np.dtype(np.uint8): UINT32,
    np.dtype(np.uint16): UINT32,
    FLOAT16: FLOAT32,
    BFLOAT16: FLOAT32,
}
_GPU_TYPES: dict[DType, str] = {
    BOOL: "bool",
    INT32: "i32",
    UINT32: "u32",
    INT64: "i64",
    UINT64: "u64",
    FLOAT32: "f32",
    COMPLEX64: "c64",
}
_GPU_TYPES |= {narrow: _GPU_TYPES[wide] for narrow, wide in _WIDENED.items()}

#: What Python's own numbers become, by kind. NumPy would choose int32 under Pyodide.
DEFAULTS: dict[str, DType] = {"b": BOOL, "i": INT64, "u": UINT64, "f": FLOAT32, "c": COMPLEX64}


def gpu_type(dtype: DType) -> str | None:
    """The type in which kernels compute with this dtype, or None if only NumPy can."""
    return _GPU_TYPES.get(dtype)


def widened(dtype: DType) -> DType:
    """The 32-bit dtype in which an 8- or 16-bit one is computed. Any other is its own."""
    return _WIDENED.get(dtype, dtype)


def host_dtype(dtype: DType) -> DType:
    """The dtype of the ndarray that holds these values."""
    return FLOAT32 if dtype is BFLOAT16 else dtype


def stored_dtype(dtype: DType) -> DType:
    """How elements lie in device memory. A bool takes a word, which is quickest to write."""
    return np.dtype(np.uint16) if dtype is BFLOAT16 else UINT32 if dtype == BOOL else dtype


def to_host(data: Any, dtype: DType) -> HostArray:
    """A new array of the data, converted to this dtype's values."""
    values = np.array(data, host_dtype(dtype), order="C")
    if dtype is BFLOAT16:
        bits = values.reshape(-1).view(np.uint32)
        nearest_even = (bits + (0x7FFF + (bits >> 16 & 1))) & 0xFFFF0000
        bits[...] = np.where(np.isnan(values.reshape(-1)), 0x7FC00000, nearest_even)
    return values


def to_device(values: HostArray, dtype: DType) -> HostArray:
    """The bytes that the GPU holds, in whole words."""
    if dtype is BFLOAT16:
        values = values.view(np.uint32) >> 16
    raw = np.ascontiguousarray(values, stored_dtype(dtype)).reshape(-1).view(np.uint8)
    return np.pad(raw, (0, -raw.size % 4)) if raw.size % 4 else raw


def scalar_bytes(value: HostArray) -> bytes:
    """A rank-0 value as a kernel's parameter."""
    return value.astype(widened(value.dtype), copy=False).tobytes()


def from_device(stored: HostArray, dtype: DType) -> HostArray:
    """Host values from an array of the stored dtype, whose memory they may share."""
    if dtype is BFLOAT16:
        return np.asarray(stored.astype(np.uint32) << 16).view(np.float32)
    return stored.astype(dtype, copy=False)


def as_dtype(name: Any) -> DType:
    """The dtype that a user means by a type, a string or a dtype."""
    if name is BFLOAT16 or (isinstance(name, str) and name == BFLOAT16.name):
        return BFLOAT16
    dtype: DType = INT64 if name is int or (type(name) is str and name == "int") else np.dtype(name)
    if dtype.kind not in DEFAULTS:
        if dtype.name == BFLOAT16.name:  # That of the package ml_dtypes.
            return BFLOAT16
        raise TypeError(f"webtensor arrays hold numbers and booleans, not dtype {dtype}")
    return dtype if dtype.isnative else dtype.newbyteorder("=")


def prefer_single(chosen: DType, *operands: DType) -> DType:
    """NumPy's choice of dtype, unless it is a float width that no operand brought."""
    if chosen.kind not in "fc":
        return chosen
    widths = [_precision(dtype) for dtype in operands if dtype.kind in "fc"]
    return chosen if _precision(chosen) in widths else DEFAULTS[chosen.kind]


def promote(*operands: DType | complex) -> DType:
    """The dtype in which arrays of these dtypes, and these weak Python scalars, combine."""
    strong = [operand for operand in operands if not isinstance(operand, int | float | complex)]
    if any(dtype is BFLOAT16 for dtype in strong):
        # It promotes as float16 does, except that neither of the two holds the other.
        chosen = promote(*(FLOAT16 if operand is BFLOAT16 else operand for operand in operands))
        return chosen if chosen != FLOAT16 else FLOAT32 if FLOAT16 in strong else BFLOAT16
    chosen = np.result_type(*operands)
    if chosen.kind == "i" and all(dtype == BOOL for dtype in strong):
        return INT64
    return prefer_single(chosen, *strong)


def _precision(dtype: DType) -> int:
    return dtype.itemsize // 2 if dtype.kind == "c" else dtype.itemsize
