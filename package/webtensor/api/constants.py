"""The dtypes and constants, which are NumPy's own but for bfloat16."""

from numpy import (
    False_,
    True_,
    bool,
    bool_,
    complex64,
    complex128,
    complexfloating,
    e,
    euler_gamma,
    exceptions,
    float16,
    float32,
    float64,
    floating,
    generic,
    inexact,
    inf,
    int8,
    int16,
    int32,
    int64,
    integer,
    nan,
    newaxis,
    number,
    pi,
    signedinteger,
    uint8,
    uint16,
    uint32,
    uint64,
    unsignedinteger,
)  # fmt: skip

from webtensor.api.array import Array
from webtensor.graph.dtypes import BFLOAT16

__all__ = [
    "False_", "True_", "bfloat16", "bool", "bool_", "cdouble", "complex64", "complex128",
    "complexfloating", "csingle", "double", "e", "euler_gamma", "exceptions", "float16", "float32",
    "float64", "floating", "generic", "half", "inexact", "inf", "int8", "int16", "int32", "int64",
    "int_", "intc", "integer", "intp", "nan", "ndarray", "newaxis", "number", "pi", "signedinteger",
    "single", "uint", "uint8", "uint16", "uint32", "uint64", "uintc", "uintp", "unsignedinteger",
]  # fmt: skip

ndarray = Array
bfloat16 = BFLOAT16

half, single, double = float16, float32, float64
csingle, cdouble = complex64, complex128
intc, uintc = int32, uint32
# NumPy's have 32 bits under Pyodide. Ours are the default integers, which have 64 on every host.
int_ = intp = int64
uint = uintp = uint64
