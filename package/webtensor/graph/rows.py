"""The kinds of row in the table of elementwise functions, and the dtype rules that they add."""

from collections.abc import Callable
from typing import Any

import numpy as np

from webtensor.graph.dtypes import INT32, DType, gpu_type
from webtensor.graph.elementwise import Derivative, Elementwise
from webtensor.graph.node import Node

INTEGERS = "i32 u32 i64 u64"
EXACT = f"{INTEGERS} bool"


def unchanged(g: Node) -> Node:
    """The rule for a partial derivative of 1."""
    return g


class ComplexPart(Elementwise):
    """A real number from a complex one."""

    def result_dtype(self, *operands: DType) -> DType:
        return np.finfo(operands[0]).dtype


class FromParts(Elementwise):
    """A complex number from two float32 or two float64 operands."""

    def result_dtype(self, *operands: DType) -> DType:
        return np.result_type(*operands, np.complex64)


class Exponent(Elementwise):
    """An int32 from a float."""

    def result_dtype(self, *operands: DType) -> DType:
        return INT32


class Scaling(Elementwise):
    """A float from a float and an int32."""

    def result_dtype(self, *operands: DType) -> DType:
        return operands[0]

    def runs_on_gpu(self, *dtypes: DType) -> bool:
        return gpu_type(dtypes[0]) == "f32"


def inexact(
    name: str,
    ufunc: np.ufunc,
    cost: int,
    complex_cost: int = 0,
    numpy: Callable[..., Any] | None = None,
    *,
    derivative: Derivative,
) -> Elementwise:
    """A function with only inexact loops, which wgsl/lib defines as `{name}_f32`.

    With a `complex_cost`, it also defines `{name}_c64`. `numpy` replaces the ufunc on the CPU.
    """
    operands = ", ".join(("{x}", "{y}")[: ufunc.nin])
    wgsl = {"f32": f"opaque({name}_f32({operands}))"}
    if complex_cost:
        wgsl["c64"] = f"opaque_c64({name}_c64({operands}))"
    return Elementwise(
        name,
        numpy or ufunc,
        wgsl,
        cost=cost,
        complex_cost=complex_cost,
        typed_like=ufunc,
        derivative=derivative,
    )


def real_function(
    name: str, numpy: Callable[..., Any], cost: int, *, derivative: Derivative
) -> Elementwise:
    """The same for a function of one real operand that is not a ufunc of NumPy's."""
    wgsl = {"f32": f"opaque({name}_f32({{x}}))"}
    return Elementwise(name, numpy, wgsl, cost=cost, typed_like=np.cbrt, derivative=derivative)
