"""The table of kernel variants, and the choice among them by adapter class and shape.

Hardware wants workgroups that share tiles and neighbours that load adjacent memory. A software
adapter runs invocations as SIMD lanes, where barriers and workgroup memory only cost: it wants
much independent work in each invocation.
"""

from math import prod
from typing import Any, NamedTuple

from webtensor.compiler.program import Target
from webtensor.graph.dtypes import FLOAT32
from webtensor.graph.fourier import Chirp, Fft
from webtensor.graph.matmul import Matmul
from webtensor.graph.node import Node
from webtensor.graph.order import Search, Sort
from webtensor.graph.reduction import Reduce
from webtensor.graph.scan import Scan
from webtensor.graph.scatter import Scatter
from webtensor.graph.softmax import Softmax

#: The most loop iterations for one invocation. lavapipe silently stops one at 65,535, and the
#: watchdogs of hardware drivers ask for short kernels too.
MAX_ITERATIONS = 4096
#: The most points that one invocation transforms, and so the largest prime factor of an FFT pass.
REGISTER_POINTS = 32


class Variant(NamedTuple):
    name: str
    template: str
    options: tuple[tuple[str, Any], ...]

    def __call__(self, option: str) -> Any:
        return dict(self.options)[option]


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
MATMUL_TILED_128 = _variant("matmul/tiled128", "matmul_tiled.wgsl", rows=128, columns=128, depth=16)
MATMUL_TILED_64 = _variant("matmul/tiled64", "matmul_tiled.wgsl", rows=64, columns=64, depth=32)
MATMUL_REGISTERS = _variant(
    "matmul/registers", "matmul_registers.wgsl", rows=16, columns=64, depth=4, workgroup=8
)
SCAN_TEAM = _variant("scan/team", "scan.wgsl", workgroup=256, cooperates=True)
SCAN_SOLO = _variant("scan/solo", "scan.wgsl", workgroup=64, cooperates=False)
SCATTER = _variant("scatter", "scatter.wgsl", workgroup=256)
SEARCH = _variant("search", "search.wgsl", workgroup=256)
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
        case Matmul():
            return _matmul(core, target)
        case Scan():
            return SCAN_SOLO if target.software else SCAN_TEAM
        case Sort():
            return SORT_SOLO if target.software else SORT_TEAM
        case Search():
            return SEARCH
        case Scatter(combine, settled):
            return SCATTER if combine or settled else None
        case Fft(length=length):
            if _has_large_prime(length):
                return None
            return FFT_SOLO if target.software else FFT_TEAM
        case Chirp():
            return FFT_CHIRP
    return None


def _softmax(size: int, length: int, target: Target) -> Variant | None:
    """One invocation or one workgroup takes a whole row. A few long rows would leave most idle."""
    rows = size // length
    if target.software:
        return SOFTMAX_SOLO if length <= (MAX_ITERATIONS if rows < 8 else 16384) else None
    return SOFTMAX_TEAM if length <= (1 << 16 if rows < 64 else 256 * MAX_ITERATIONS) else None


def _matmul(core: Node, target: Target) -> Variant | None:
    """A product with too few rows or columns to fill a tile runs as a fused reduction."""
    a, b = core.inputs
    if core.dtype != FLOAT32 or a.ndim < 2 or b.ndim < 2:
        return None
    rows, columns = prod(a.shape[:-1]) if b.ndim == 2 else a.shape[-2], b.shape[-1]
    if min(rows, columns) <= 2 or rows * columns <= 64:
        return None
    if target.software:
        return MATMUL_REGISTERS
    # Large tiles load less, but there must be enough of them to occupy a big GPU.
    fills_large_tiles = min(rows, columns) >= 128 and core.size >= 128 * 128 * 128
    return MATMUL_TILED_128 if fills_large_tiles else MATMUL_TILED_64


def _has_large_prime(length: int) -> bool:
    for factor in range(2, REGISTER_POINTS + 1):
        while length % factor == 0:
            length //= factor
    return length > 1
