"""The table of kernel variants, and the choice among them by adapter class, features and shape.

Hardware wants workgroups that share tiles and neighbours that load adjacent memory. A software
adapter runs invocations as SIMD lanes, where barriers and workgroup memory only cost: it wants
much independent work in each invocation.
"""

from math import prod
from typing import Any, NamedTuple

from webtensor.compiler.program import Target
from webtensor.graph import attention
from webtensor.graph.conv2d import Conv2d, Role
from webtensor.graph.dtypes import BFLOAT16, FLOAT16, FLOAT32
from webtensor.graph.fourier import Chirp, Fft
from webtensor.graph.matmul import Matmul
from webtensor.graph.node import Node
from webtensor.graph.normalise import Normalising
from webtensor.graph.order import Search, Sort
from webtensor.graph.packing.operations import PackedProduct, PackedRows
from webtensor.graph.pooling import Pool, Unpool
from webtensor.graph.reduction import Reduce
from webtensor.graph.scan import Scan
from webtensor.graph.scatter import Scatter
from webtensor.graph.softmax import Softmax
from webtensor.graph.user_kernel import UserKernel

#: The most loop iterations for one invocation. lavapipe silently stops one at 65,535, and the
#: watchdogs of hardware drivers ask for short kernels too.
MAX_ITERATIONS = 4096
#: The most points that one invocation transforms, and so the largest prime factor of an FFT pass.
REGISTER_POINTS = 32
#: Large tiles load less, but a product needs this many elements for them to occupy a big GPU.
LARGE_PRODUCT = 128 * 128 * 128


class Variant(NamedTuple):
    name: str
    template: str
    options: tuple[tuple[str, Any], ...]

    def __call__(self, option: str) -> Any:
        return dict(self.options)[option]


#: Those that run on every backend.
VARIANTS: dict[str, Variant] = {}


def _variant(name: str, template: str, **options: Any) -> Variant:
    VARIANTS[name] = Variant(name, template, tuple(options.items()))
    return VARIANTS[name]


MAP_SINGLE = _variant("map/single", "map.wgsl", workgroup=256, loops=False)
MAP_RUNS = _variant("map/runs", "map.wgsl", workgroup=8, loops=True)
REDUCE_TEAM = _variant("reduce/team", "reduce.wgsl", workgroup=256, cooperates=True)
REDUCE_SOLO = _variant("reduce/solo", "reduce.wgsl", workgroup=64, cooperates=False)
SOFTMAX_TEAM = _variant("softmax/team", "softmax.wgsl", workgroup=256, cooperates=True)
SOFTMAX_SOLO = _variant("softmax/solo", "softmax.wgsl", workgroup=16, cooperates=False)
NORMALISE_TEAM = _variant("normalise/team", "normalise.wgsl", workgroup=256, cooperates=True)
NORMALISE_SOLO = _variant("normalise/solo", "normalise.wgsl", workgroup=16, cooperates=False)
MATMUL_TILED_128 = _variant("matmul/tiled128", "matmul_tiled.wgsl", rows=128, columns=128, depth=16)
MATMUL_TILED_64 = _variant("matmul/tiled64", "matmul_tiled.wgsl", rows=64, columns=64, depth=32)
MATMUL_REGISTERS = _variant(
    "matmul/registers", "matmul_registers.wgsl", rows=16, columns=64, depth=4, workgroup=8
)
SCAN_TEAM = _variant("scan/team", "scan.wgsl", workgroup=256, cooperates=True)
SCAN_SOLO = _variant("scan/solo", "scan.wgsl", workgroup=64, cooperates=False)
SCATTER = _variant("scatter", "scatter.wgsl", workgroup=256)
SEARCH = _variant("search", "search.wgsl", workgroup=256)
USER = _variant("user", "user.wgsl")
# 512 of the widest items, and the bookkeeping beside them, fit the default 16 KiB.
SORT_TEAM = _variant("sort/team", "sort_blocks.wgsl", workgroup=256, block=512, cooperates=True)
SORT_SOLO = _variant("sort/solo", "sort_blocks.wgsl", workgroup=32, block=16, cooperates=False)
#: The variant that merges the blocks of each.
MERGES = {
    SORT_TEAM: _variant("merge/team", "sort_merge.wgsl", workgroup=128, span=512, cooperates=True),
    SORT_SOLO: _variant("merge/solo", "sort_merge.wgsl", workgroup=32, span=256, cooperates=False),
}
# `near` is the largest radix for a transform whose points lie close together, and `far` for any
# other. There a workgroup must hold 8 butterflies to load whole cache lines, and a CPU prefetches
# only so many streams.
FFT_TEAM = _variant("fft/team", "fft.wgsl", cooperates=True, near=1024, far=256)
FFT_SOLO = _variant("fft/solo", "fft.wgsl", cooperates=False, near=32, far=16)
FFT_CHIRP = _variant("fft/chirp", "fft_chirp.wgsl", workgroup=256)
# `channels` and `sums` are the most that an invocation takes, and `runs` the numbers of pixels that
# it may. With fewer than `enough` workgroups, a long sum is split to make more.
CONV_TILED = _variant("conv/tiled", "conv_tiled.wgsl", enough=512)
CONV_THIN = _variant(
    "conv/thin", "conv_registers.wgsl", workgroup=128, channels=8, runs=(2,), enough=256
)
CONV_REGISTERS = _variant(
    "conv/registers", "conv_registers.wgsl", workgroup=8, channels=16, runs=(4, 7, 8), enough=16
)
FILTERS_THIN = _variant(
    "conv/filters_thin", "conv_filters.wgsl",
    workgroup=64, channels=8, sums=49, longest_run=1, enough=1024,
)  # fmt: skip
FILTERS_REGISTERS = _variant(
    "conv/filters", "conv_filters.wgsl",
    workgroup=8, channels=16, sums=144, longest_run=4, enough=32,
)  # fmt: skip
POOL_SINGLE = _variant("pool/single", "pool.wgsl", workgroup=64, channels=1, enough=1024)
POOL_RUNS = _variant("pool/runs", "pool.wgsl", workgroup=32, channels=16, enough=16)
UNPOOL_SINGLE = _variant("unpool/single", "unpool.wgsl", workgroup=64, channels=1, enough=1024)
UNPOOL_RUNS = _variant("unpool/runs", "unpool.wgsl", workgroup=32, channels=16, enough=16)
# An iteration has up to `products` multiplications, or in a decode `loads` vectors of K or V.
ATTENTION_TILED = _variant("attention/tiled", "attention_tiled.wgsl", enough=256)
ATTENTION_REGISTERS = _variant(
    "attention/registers", "attention_registers.wgsl",
    workgroup=8, products=1024, longest_step=4, most_owners=2, enough=1,
)  # fmt: skip
DECODE_WIDE = _variant(
    "attention/decode_wide", "attention_decode.wgsl",
    workgroup=64, largest_team=32, keys=1, loads=8, enough=1024,
)  # fmt: skip
DECODE_DEEP = _variant(
    "attention/decode_deep", "attention_decode.wgsl",
    workgroup=32, largest_team=8, keys=4, loads=16, enough=3,
)  # fmt: skip
ATTENTION_MERGE = _variant("attention/merge", "attention_merge.wgsl", workgroup=64)
# A workgroup's tile is `rows` by `columns`, or narrower where up to `team` invocations share a sum.
# `float_unit` is how many unquantised weights are read in a step.
PACKED_TEAM = _variant(
    "packed/matvec_team", "packed_matvec.wgsl",
    workgroup=128, rows=1, columns=512, team=32, float_unit=8, enough=0,
)  # fmt: skip
PACKED_SOLO = _variant(
    "packed/matvec_solo", "packed_matvec.wgsl",
    workgroup=8, rows=1, columns=32, team=1, float_unit=16, enough=0,
)  # fmt: skip
PACKED_TILED = _variant(
    "packed/tiled", "packed_tiled.wgsl", rows=64, columns=64, team=1, float_unit=32, enough=128
)
PACKED_REGISTERS = _variant(
    "packed/registers", "packed_registers.wgsl",
    workgroup=8, rows=16, columns=64, team=1, float_unit=4, enough=0,
)  # fmt: skip
PACKED_ROWS = _variant("unpack", "packed_rows.wgsl", workgroup=64)


def _tensor_cores(element: str, side: int, depth: int) -> Variant:
    options = {"element": element, "rows": side, "columns": side, "depth": depth}
    return Variant(f"matmul/mma_{element}_{side}", "matmul_mma.wgsl", tuple(options.items()))


_SIMDGROUP = Variant(
    "matmul/simdgroup", "matmul_simdgroup.wgsl", (("rows", 64), ("columns", 64), ("depth", 16))
)
#: The variants that need a feature, which no WebGPU adapter has: for small products and for large.
MATRIX_UNITS = {
    "mma.f16": (_tensor_cores("f16", 64, 32), _tensor_cores("f16", 128, 32)),
    "mma.bf16": (_tensor_cores("bf16", 64, 32), _tensor_cores("bf16", 128, 32)),
    "mma.tf32": (_tensor_cores("tf32", 64, 16), _tensor_cores("tf32", 128, 16)),
    "simdgroup": (_SIMDGROUP, _SIMDGROUP),
}


def choose_map(size: int, target: Target) -> Variant:
    """The kernel for a task with no core."""
    return MAP_RUNS if target.software and size >= 1 << 16 else MAP_SINGLE


def choose_variant(core: Node, target: Target) -> Variant | None:
    """The kernel for a task with this core, or None if the core is better decomposed."""
    match core.op:
        case Reduce():
            return REDUCE_SOLO if target.software else REDUCE_TEAM
        case Softmax(_, axes):
            return _softmax(core.size, prod(core.shape[axis] for axis in axes), target)
        case Normalising(axes):
            return _normalise(core.size, prod(core.shape[axis] for axis in axes), target)
        case Matmul(tf32):
            return _matmul(core, tf32, target)
        case Scan():
            return SCAN_SOLO if target.software else SCAN_TEAM
        case Sort():
            return SORT_SOLO if target.software else SORT_TEAM
        case Search():
            return SEARCH
        case UserKernel():
            return USER
        case Scatter(combine, settled):
            return SCATTER if combine or settled else None
        case Fft(length=length):
            if _has_large_prime(length):
                return None
            return FFT_SOLO if target.software else FFT_TEAM
        case Chirp():
            return FFT_CHIRP
        case Conv2d():
            return _conv(core, core.op, target)
        case attention.Attention():
            return _attention(core, core.op.role, target)
        case PackedProduct() if target.software:
            return PACKED_SOLO if core.shape[0] <= 4 else PACKED_REGISTERS
        case PackedProduct():
            return PACKED_TEAM if core.shape[0] <= 8 else PACKED_TILED
        case PackedRows():
            return PACKED_ROWS
        case Pool():
            return POOL_RUNS if target.software else POOL_SINGLE
        case Unpool():
            return UNPOOL_RUNS if target.software else UNPOOL_SINGLE
    return None


def _softmax(size: int, length: int, target: Target) -> Variant | None:
    """One invocation or one workgroup takes a whole row. A few long rows would leave most idle."""
    rows = size // length
    if target.software:
        return SOFTMAX_SOLO if length <= (MAX_ITERATIONS if rows < 8 else 16384) else None
    return SOFTMAX_TEAM if length <= (1 << 16 if rows < 64 else 256 * MAX_ITERATIONS) else None


def _normalise(size: int, length: int, target: Target) -> Variant | None:
    if target.software:
        return NORMALISE_SOLO if length <= 8192 else None
    return NORMALISE_TEAM if length <= (1 << 16 if size // length < 64 else 1 << 18) else None


def _matmul(core: Node, tf32: bool, target: Target) -> Variant | None:
    """A product with too few rows or columns to fill a tile runs as a fused reduction.

    The result is float32. Only matrix units take operands that are narrower.
    """
    a, b = core.inputs
    if core.dtype != FLOAT32 or a.ndim < 2 or b.ndim < 2:
        return None
    rows, columns = prod(a.shape[:-1]) if b.ndim == 2 else a.shape[-2], b.shape[-1]
    if min(rows, columns) <= 2 or rows * columns <= 64:
        return None
    if target.software:
        return MATMUL_REGISTERS if a.dtype == FLOAT32 else None
    is_large = min(rows, columns) >= 128 and core.size >= LARGE_PRODUCT
    mma = "mma.tf32" if tf32 else {FLOAT16: "mma.f16", BFLOAT16: "mma.bf16"}.get(a.dtype, "")
    for feature in (mma, "simdgroup"):
        if feature in target.features:
            return MATRIX_UNITS[feature][is_large]
    if a.dtype != FLOAT32:
        return None
    return MATMUL_TILED_128 if is_large else MATMUL_TILED_64


def _conv(core: Node, op: Conv2d, target: Target) -> Variant:
    """A group with few channels, as in a depthwise convolution, would leave most of a tile idle."""
    for_filters = op.result == Role.FILTERS
    if target.software:
        return FILTERS_REGISTERS if for_filters else CONV_REGISTERS
    if core.shape[0 if for_filters else 1] // op.groups >= 8:
        return CONV_TILED
    return FILTERS_THIN if for_filters else CONV_THIN


def _attention(core: Node, role: attention.Role, target: Target) -> Variant | None:
    """Sums are kept in registers, which bounds the width of a head."""
    (_, heads, queries, width), (_, groups, _, _), values = (x.shape for x in core.inputs[:3])
    if width > 1024 or values[3] > 512:
        return None
    if role == attention.Role.OUTPUT and (queries == 1 or queries * heads // groups <= 8):
        return DECODE_DEEP if target.software else DECODE_WIDE
    fits_registers = target.software and max(width, values[3]) <= 128
    return ATTENTION_REGISTERS if fits_registers else ATTENTION_TILED


def _has_large_prime(length: int) -> bool:
    for factor in range(2, REGISTER_POINTS + 1):
        while length % factor == 0:
            length //= factor
    return length > 1
