"""The intrinsics of tensor cores, on the emulator, against CUTLASS's account of the hardware.

The emulator follows the PTX ISA's text. The shapes and strides here are those that CuTe gives for
the same instructions, in mma_traits_sm80.hpp and copy_traits_sm75.hpp.
"""

import numpy as np
import pytest

from tests.native.emulator import EmulationError, build
from webtensor.translator import translate

pytestmark = pytest.mark.cuda

#: For each operand, the shape and strides that take (lane, element) to its place, column-major.
SUMS = (4, 8, 2, 2), (32, 1, 16, 8)
HALVES = ((4, 8, 2, 2, 2), (32, 1, 16, 8, 128)), ((4, 8, 2, 2), (16, 1, 8, 64))
SINGLES = ((4, 8, 2, 2), (16, 1, 8, 64)), ((4, 8, 2), (8, 1, 32))

PROBE = """
@group(0) @binding(0) var<uniform> mode: u32;
@group(0) @binding(1) var<storage, read> given: array<vec4<u32>>;
@group(0) @binding(2) var<storage, read_write> found: array<vec4<u32>>;
var<workgroup> rows: array<vec4<u32>, 32>;

@compute @workgroup_size(32)
fn main(@builtin(local_invocation_index) lane: u32) {
  let a = given[lane];
  let b = given[32u + lane].xy;
  let c = bitcast<vec4<f32>>(given[64u + lane]);
  rows[lane] = a;
  workgroupBarrier();
  switch (mode) {
    case 0u: { found[lane] = bitcast<vec4<u32>>(mma_f16(a, b, c)); }
    case 1u: { found[lane] = bitcast<vec4<u32>>(mma_bf16(a, b, c)); }
    case 2u: { found[lane] = bitcast<vec4<u32>>(mma_tf32(a, b, c)); }
    case 3u: { found[lane] = load_matrices(&rows[lane]); }
    case 4u: { found[lane] = load_matrices_transposed(&rows[lane]); }
    default: { found[lane] = load_matrices(&rows[lane % 4u * 8u]); }
  }
}
"""


def places(shape, strides):
    """A CuTe layout as an array of (lane, element). Its first coordinate changes fastest."""
    coordinates = np.unravel_index(np.arange(np.prod(shape)), shape, order="F")
    return (np.array(strides) @ coordinates).reshape(-1, 32).T


def probe(mode, *registers):
    given, found = np.zeros((3, 32, 16), np.uint8), np.zeros(32 * 16, np.uint8)
    for operand, values in zip(given, registers, strict=False):
        operand[:, : values[0].nbytes] = np.ascontiguousarray(values).view(np.uint8)
    arguments = [np.uint32([mode]).view(np.uint8), given.reshape(-1), found]
    build(translate(PROBE, "cuda").source, "cuda").launch((1, 1, 1), (32, 1, 1), arguments)
    return found.reshape(32, 16)


@pytest.mark.parametrize(
    ("mode", "depth", "layouts", "encode"),
    [
        (0, 16, HALVES, np.float16),
        (1, 16, HALVES, lambda x: np.uint16(x.view(np.uint32) >> 16)),
        (2, 8, SINGLES, np.float32),
    ],
    ids=["f16", "bf16", "tf32"],
)
def test_the_fragments_of_a_product(mode, depth, layouts, encode):
    rng = np.random.default_rng(mode)
    a, b, c = (np.float32(rng.integers(-99, 99, s)) for s in ((16, depth), (8, depth), (16, 8)))
    factors = (encode(x.ravel("F")[places(*at)]) for x, at in zip((a, b), layouts, strict=True))
    found = probe(mode, *factors, c.ravel("F")[places(*SUMS)])
    np.testing.assert_array_equal(found.view(np.float32), (a @ b.T + c).ravel("F")[places(*SUMS)])


@pytest.mark.parametrize(
    ("mode", "layout"),
    [(3, ((32, 2, 4), (2, 1, 64))), (4, ((4, 8, 2, 4), (16, 1, 8, 64)))],
    ids=["plain", "transposed"],
)
def test_what_each_lane_loads(mode, layout):
    found = probe(mode, np.arange(256, dtype=np.uint16).reshape(32, 8))
    np.testing.assert_array_equal(found.view(np.uint16), places(*layout))


def test_the_emulator_reports_rows_that_share_banks():
    with pytest.raises(EmulationError, match="bank conflict"):
        probe(5)
