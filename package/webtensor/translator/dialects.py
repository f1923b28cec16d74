"""All that the printer must know of CUDA and of Metal. The rest is in their preludes."""

from collections.abc import Mapping
from typing import NamedTuple


class Dialect(NamedTuple):
    name: str
    #: A file of native/.
    prelude: str
    #: What precedes the type of a pointer's target, by WGSL's address space.
    spaces: Mapping[str, str]
    #: What precedes the declaration of a workgroup's variable.
    workgroup: str
    #: A pointer to an integer, as the prelude's atomic functions take it.
    atomic: str
    barriers: Mapping[str, str]
    #: The head of the entry point, and its parameter for a binding. `bounds` is `threads`, and
    #: then RESIDENT_WORKGROUPS if the module has that.
    entry: str
    binding: str
    #: What follows the `*` of a binding that is only read.
    unaliased: str
    #: A guarded kernel's parameter for the length of a binding, and that length.
    lengths: str
    length: str
    #: Parameters for the three vectors that follow.
    position_parameters: tuple[str, ...]
    local: str
    group: str
    groups: str
    #: C++ for the functions of wgsl/lib that the vendor computes as well as docs/numerics.md says.
    natives: Mapping[str, str]


# The library's exp2, log2, log10, cbrt and pow stay, because they are exact where the result can
# be, which neither vendor promises. Comments give the documented error in ULP; the limit of 1e-6
# is 8 ULP at the least.
_EXACT = {
    "divide_f32": "(wgsl_flushed({0}) / wgsl_flushed({1}))",
    "sqrt_f32": "wgsl_sqrt(wgsl_flushed({0}))",
}

CUDA = Dialect(
    name="cuda",
    prelude="cuda.cuh",
    spaces=dict.fromkeys(("function", "private", "workgroup", "storage", "uniform"), ""),
    workgroup="__shared__",
    atomic="{pointer}",
    barriers={"workgroup": "__syncthreads();", "storage": "__syncthreads();"},
    entry='extern "C" __global__ void __launch_bounds__({bounds}) entry_point',
    binding="{type} {name}",
    unaliased=" __restrict__",
    lengths="uint bytes{binding}",
    length="bytes{binding}",
    position_parameters=(),
    local="threadIdx",
    group="blockIdx",
    groups="gridDim",
    # CUDA C++ Programming Guide, "Mathematical Functions", single precision.
    natives=_EXACT
    | {
        "decode_f16": "wgsl_decode_f16({0})",  # 0
        "encode_f16": "wgsl_encode_f16({0})",  # 0
        "acos_f32": "acosf({0})",  # 3
        "acosh_f32": "acoshf({0})",  # 4
        "asin_f32": "asinf({0})",  # 4
        "asinh_f32": "asinhf({0})",  # 3
        "atan_f32": "atanf({0})",  # 2
        "atan2_f32": "atan2f({0}, {1})",  # 3
        "atanh_f32": "atanhf({0})",  # 3
        "cos_f32": "cosf({0})",  # 2
        "cosh_f32": "coshf({0})",  # 2
        "erf_f32": "erff({0})",  # 2
        "exp_f32": "expf({0})",  # 2
        "expm1_f32": "expm1f({0})",  # 1
        "hypot_f32": "hypotf({0}, {1})",  # 3
        "log_f32": "logf({0})",  # 1
        "log1p_f32": "log1pf({0})",  # 1
        "sin_f32": "sinf({0})",  # 2
        "sinh_f32": "sinhf({0})",  # 3
        "tan_f32": "tanf({0})",  # 4
        "tanh_f32": "tanhf({0})",  # 2
    },
)

METAL = Dialect(
    name="metal",
    prelude="metal.h",
    spaces={
        "function": "thread ",
        "private": "thread ",
        "workgroup": "threadgroup ",
        "storage": "device ",
        "uniform": "constant ",
    },
    workgroup="threadgroup",
    atomic="({space}metal::atomic_{type}*){pointer}",
    barriers={
        "workgroup": "threadgroup_barrier(mem_flags::mem_threadgroup);",
        "storage": "threadgroup_barrier(mem_flags::mem_device);",
    },
    entry="[[max_total_threads_per_threadgroup({threads})]] kernel void entry_point",
    binding="{type} {name} [[buffer({binding})]]",
    unaliased="",
    lengths="const constant uint* bytes [[buffer({buffers_end})]]",
    length="bytes[{binding} - 1]",
    position_parameters=(
        "uint3 local [[thread_position_in_threadgroup]]",
        "uint3 group [[threadgroup_position_in_grid]]",
        "uint3 groups [[threadgroups_per_grid]]",
    ),
    local="local",
    group="group",
    groups="groups",
    # Metal Shading Language Specification, table 8.1. Metal has no erf, expm1, log1p or hypot,
    # and does not say what atan2 makes of zeros and infinities. Its sin is reported to miss the
    # table's bound, so the circular functions stay too.
    natives=_EXACT
    | {
        "acos_f32": "precise::acos({0})",  # 4
        "acosh_f32": "precise::acosh({0})",  # 4
        "asin_f32": "precise::asin({0})",  # 4
        "asinh_f32": "precise::asinh({0})",  # 4
        "atan_f32": "precise::atan({0})",  # 5
        "atanh_f32": "precise::atanh({0})",  # 5
        "cosh_f32": "precise::cosh({0})",  # 4
        "exp_f32": "precise::exp({0})",  # 4
        "log_f32": "precise::log({0})",  # 4
        "sinh_f32": "precise::sinh({0})",  # 4
        "tanh_f32": "precise::tanh({0})",  # 5
    },
)

DIALECTS = {dialect.name: dialect for dialect in (CUDA, METAL)}
