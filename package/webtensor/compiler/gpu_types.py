"""How each dtype is written in WGSL, in a variable and in a buffer."""

from functools import cache
from typing import NamedTuple

import numpy as np

from webtensor.graph.dtypes import BFLOAT16, DType, gpu_type, stored_dtype, widened
from webtensor.graph.node import Node

#: A value's sort key with its position: what argmax and argmin accumulate.
RANKED: DType = np.dtype("V16")


class GpuType(NamedTuple):
    """`decode` and `encode` turn a stored `{}` into a value and back; `unpack` reads two words.

    A narrow type has the name of the one it is computed in, and its own number of `bits`.
    """

    name: str
    value: str
    stored: str
    unpack: str
    decode: str = "{}"
    encode: str = "{}"
    bits: int | None = None

    @property
    def packs(self) -> bool:
        """Whether four elements can be loaded as one vector."""
        return not self.stored.startswith("vec")


_TYPES = {
    each.name: each
    for each in (
        GpuType("f32", "f32", "f32", "bitcast<f32>({0})"),
        GpuType("i32", "i32", "i32", "bitcast<i32>({0})"),
        GpuType("u32", "u32", "u32", "{0}"),
        GpuType("bool", "bool", "u32", "{0} != 0u", "{} != 0u", "u32({})"),
        GpuType("i64", "vec2<u32>", "vec2<u32>", "vec2({0}, {1})"),
        GpuType("u64", "vec2<u32>", "vec2<u32>", "vec2({0}, {1})"),
        GpuType("c64", "vec2<f32>", "vec2<f32>", "bitcast<vec2<f32>>(vec2({0}, {1}))"),
        GpuType("ranked", "vec4<u32>", "vec4<u32>", "vec4({0}, {1}, 0u, 0u)"),
    )
}


@cache
def type_of(dtype: DType) -> GpuType:
    wide = _TYPES["ranked" if dtype == RANKED else str(gpu_type(dtype))]
    if widened(dtype) == dtype:
        return wide
    bits = 8 * dtype.itemsize
    name = "bf16" if dtype is BFLOAT16 else f"{dtype.kind}{bits}"
    return wide._replace(
        stored="u32", decode=f"decode_{name}({{}})", encode=f"encode_{name}({{}})", bits=bits
    )


def nbytes(node: Node) -> int:
    return node.size * stored_dtype(node.dtype).itemsize
