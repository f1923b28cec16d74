"""A call of a user's own WGSL.

A node has one value, so several outputs lie end to end in a vector, and are views of it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from itertools import accumulate
from math import prod
from typing import Any, NamedTuple

import numpy as np

from webtensor.errors import DeviceError
from webtensor.graph.dtypes import FLOAT32, DType, HostArray, gpu_type
from webtensor.graph.elementwise import Elementwise
from webtensor.graph.movement import strided
from webtensor.graph.node import Node, apply
from webtensor.graph.primitive import Primitive, Tangents
from webtensor.graph.signature import ALIGNMENT
from webtensor.graph.view import Shape, contiguous


@dataclass(frozen=True, eq=False)
class Definition:
    name: str
    source: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    params: dict[str, DType]
    atomic: tuple[str, ...]
    workgroup_size: int
    #: How many of the thread's three indices `main` takes.
    arity: int
    has_barrier: bool
    reference: Callable[..., Any] | None
    #: The Python file and line that made it.
    origin: tuple[str, int]

    def __str__(self) -> str:
        return f"kernel {self.name!r}"

    def need_reference(self, reason: str) -> Callable[..., Any]:
        if self.reference is None:
            raise DeviceError(
                f"{self} is WGSL, which only a GPU runs, and {reason} "
                "To run it without one, give wt.kernel a NumPy function as reference=."
            )
        return self.reference


class Layout(NamedTuple):
    shape: Shape
    dtype: DType


@dataclass(frozen=True)
class UserKernel(Primitive):
    """Its operands are the inputs, then the parameters and a zero, which are rank-0 host values."""

    definition: Definition
    outputs: tuple[Layout, ...]
    threads: int

    def __post_init__(self) -> None:
        vars(self).update(name=self.definition.name, direct_operands=len(self.definition.inputs))

    def starts(self) -> list[int]:
        """Where each of several outputs begins in the vector, and then the vector's length."""
        sizes = (prod(shape) for shape, _ in self.outputs)
        return [0, *accumulate(size + -size % ALIGNMENT for size in sizes)]

    def infer(self, *operands: Node) -> tuple[Shape, DType]:
        if len(self.outputs) == 1:
            return self.outputs[0]
        # Transforms do not follow integers, and would take a float made from them for a constant.
        dtypes = [dtype for _, dtype in self.outputs]
        return (self.starts()[-1],), FLOAT32 if FLOAT32 in dtypes else dtypes[0]

    def unpacked(self, result: Node) -> list[Node]:
        if len(self.outputs) == 1:
            return [result]
        parts = []
        for (shape, dtype), start in zip(self.outputs, self.starts(), strict=False):
            part = strided(result, contiguous(shape)._replace(offset=start))
            parts.append(part if part.dtype == dtype else apply(bits_as(dtype), part))
        return parts

    def numpy(self, *operands: HostArray) -> HostArray:
        values = self._from_reference(operands)
        if len(values) == 1:
            return values[0]
        packed = np.zeros(*self.infer())
        for value, start in zip(values, self.starts(), strict=False):
            packed.view(value.dtype)[start : start + value.size] = value.reshape(-1)
        return packed

    def pushforward(self, tangents: Tangents, result: Node, *operands: Node) -> Node | None:
        raise NotImplementedError(
            f"{self.definition} has no derivative. Give it one with wt.custom_vjp (or for forward "
            "mode, wt.custom_jvp), or pass its inputs through wt.stop_gradient."
        )

    def _from_reference(self, operands: tuple[HostArray, ...]) -> list[HostArray]:
        definition = self.definition
        reference = definition.need_reference("this call has to run on NumPy.")
        inputs, numbers = operands[: self.direct_operands], operands[self.direct_operands : -1]
        params = {name: x.item() for name, x in zip(definition.params, numbers, strict=True)}
        returned = reference(*(x.copy() for x in inputs), **params)
        several = len(self.outputs) > 1 and isinstance(returned, tuple | list)
        values = list(returned) if several else [returned]
        found, wanted = list(map(np.shape, values)), [shape for shape, _ in self.outputs]
        if found != wanted or returned is None:
            got = "None" if returned is None else f"shapes {found}"
            raise ValueError(f"{definition}: the reference returned {got}, not shapes {wanted}")
        return [
            np.array(x, out.dtype, order="C") for x, out in zip(values, self.outputs, strict=True)
        ]


class _Bits(Elementwise):
    def __init__(self, dtype: DType) -> None:
        wgsl = dict.fromkeys(("f32", "i32", "u32"), f"bitcast<{gpu_type(dtype)}>({{x}})")
        super().__init__("bitcast", lambda x: x.view(dtype), wgsl)
        self.dtype = dtype

    def result_dtype(self, *operands: DType) -> DType:
        return self.dtype


@cache
def bits_as(dtype: DType) -> Elementwise:
    """Reads the bits of one 32-bit dtype as another."""
    return _Bits(dtype)
