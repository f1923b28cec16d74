"""Which dtypes exist, which of them the GPU holds, and how they promote."""

from typing import Any, TypeAlias

import numpy as np

DType: TypeAlias = np.dtype[Any]
HostArray: TypeAlias = np.ndarray[Any, DType]

BOOL: DType = np.dtype(np.bool_)
INT64: DType = np.dtype(np.int64)
UINT64: DType = np.dtype(np.uint64)
FLOAT32: DType = np.dtype(np.float32)
COMPLEX64: DType = np.dtype(np.complex64)

_GPU_TYPES: dict[DType, str] = {
    BOOL: "bool",
    np.dtype(np.int32): "i32",
    np.dtype(np.uint32): "u32",
    INT64: "i64",
    UINT64: "u64",
    FLOAT32: "f32",
    COMPLEX64: "c64",
}

#: What Python's own numbers become, by kind. NumPy would choose int32 under Pyodide.
DEFAULTS: dict[str, DType] = {"b": BOOL, "i": INT64, "u": UINT64, "f": FLOAT32, "c": COMPLEX64}


def gpu_type(dtype: DType) -> str | None:
    """The dtype's name in kernels, or None if only NumPy can compute with it."""
    return _GPU_TYPES.get(dtype)


def stored_dtype(dtype: DType) -> DType:
    """How elements lie in device memory. A bool takes a word, the least a kernel can write."""
    return np.dtype(np.uint32) if dtype == BOOL else dtype


def as_dtype(name: Any) -> DType:
    """The dtype that a user means by a type, a string or a dtype."""
    dtype: DType = INT64 if name is int or (type(name) is str and name == "int") else np.dtype(name)
    if dtype.kind not in DEFAULTS:
        raise TypeError(f"webtensor arrays hold numbers and booleans, not dtype {dtype}")
    return dtype if dtype.isnative else dtype.newbyteorder("=")


def prefer_single(chosen: DType, *operands: DType) -> DType:
    """NumPy's choice of dtype, unless it is a float width that no operand brought."""
    if chosen.kind not in "fc":
        return chosen
    widths = [np.finfo(dtype).bits for dtype in operands if dtype.kind in "fc"]
    return chosen if np.finfo(chosen).bits in widths else DEFAULTS[chosen.kind]


def promote(*operands: DType | complex) -> DType:
    """The dtype in which arrays of these dtypes, and these weak Python scalars, combine."""
    strong = [operand for operand in operands if isinstance(operand, np.dtype)]
    chosen = np.result_type(*operands)
    if chosen.kind == "i" and all(dtype == BOOL for dtype in strong):
        return INT64
    return prefer_single(chosen, *strong)
