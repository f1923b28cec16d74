"""Functions and types of one dialect, which our own kernels may use as if WGSL had them.

A user's kernel sees none of them.
"""

from typing import NamedTuple

from webtensor.translator.datatypes import Opaque


class Intrinsics(NamedTuple):
    #: The file of native/ that defines them. It follows common.h, in kernels that use any.
    header: str
    #: Signatures, as `fn name(a: vec4<u32>, p: ptr<storage, f32>) -> f32`. The C++ function has
    #: the same name. Calls are never reordered or dropped. A `read` pointer takes a writable one.
    functions: tuple[str, ...] = ()
    types: tuple[Opaque, ...] = ()


_CHUNK = "ptr<workgroup, vec4<u32>>"
_CORNER = "ptr<workgroup, vec4<f32>>"

INTRINSICS = {
    "cuda": Intrinsics(
        "cuda_matrix.cuh",
        (
            f"fn copy_floats(to: {_CHUNK}, source: ptr<storage, f32>, bytes: u32)",
            f"fn copy_words(to: {_CHUNK}, source: ptr<storage, u32>, bytes: u32)",
            f"fn copy_half(to: {_CHUNK}, half: u32, source: ptr<storage, u32>, bytes: u32)",
            "fn commit_copies()",
            "fn await_older_copies()",
            "fn await_all_copies()",
            f"fn load_matrices(row: {_CHUNK}) -> vec4<u32>",
            f"fn load_matrices_transposed(row: {_CHUNK}) -> vec4<u32>",
            "fn round_to_tf32(x: vec4<u32>) -> vec4<u32>",
            "fn mma_f16(a: vec4<u32>, b: vec2<u32>, c: vec4<f32>) -> vec4<f32>",
            "fn mma_bf16(a: vec4<u32>, b: vec2<u32>, c: vec4<f32>) -> vec4<f32>",
            "fn mma_tf32(a: vec4<u32>, b: vec2<u32>, c: vec4<f32>) -> vec4<f32>",
        ),
    ),
    "metal": Intrinsics(
        "metal_matrix.h",
        (
            "fn zero_matrix() -> Matrix",
            f"fn load_matrix(corner: {_CORNER}, pitch: u32) -> Matrix",
            f"fn store_matrix(m: Matrix, corner: {_CORNER}, pitch: u32)",
            "fn multiply_matrices(a: Matrix, b: Matrix, c: Matrix) -> Matrix",
        ),
        (Opaque("Matrix", "matrix8x8", "zero_matrix()"),),
    ),
}
