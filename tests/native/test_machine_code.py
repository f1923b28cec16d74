"""What NVIDIA's compiler makes of the kernels, for the oldest supported card and for an H100."""

from functools import cache

import pytest

import webtensor as wt
from tests.native.catalogue import CASES, packed
from tests.native.emulator import EmulatedBackend
from tests.native.machine_code import compiled, count
from webtensor import nn
from webtensor.api.array import value_of, wrap
from webtensor.compiler import compile_program
from webtensor.compiler.program import Target
from webtensor.compiler.source import source_of
from webtensor.compiler.variants import MATRIX_UNITS, USER, VARIANTS
from webtensor.graph.dtypes import as_dtype
from webtensor.graph.node import Node
from webtensor.graph.signature import describe
from webtensor.runtime import devices
from webtensor.runtime.gpu import Gpu

pytestmark = pytest.mark.cuda

FEATURES = {"sm_75": {"mma.f16"}, "sm_90": {"mma.f16", "mma.bf16", "mma.tf32"}}
FLOAT64 = r"D(ADD|FMA|MUL|MNMX|SETP|MMA)|.*\.F64|MUFU.*64H"
#: An integer division begins with a reciprocal.
DIVISION = "MUFU.RCP"
#: From global memory, to registers or to shared memory.
LOAD, WIDE_LOAD = r"LDG(STS)?\.", r"LDG(STS)?\..*\.128"
REGISTERS_OF_A_MULTIPROCESSOR = 1 << 16

on_both = pytest.mark.parametrize("architecture", FEATURES)


class Idle(EmulatedBackend):
    """Lets work be planned, and does none."""

    def compile(self, source, writable, guarded=False):
        return 0

    def run(self, prepared, buffers, parameters):
        pass


@cache
def catalogued():
    """Each variant's first kernel in the catalogue, and whether only software adapters run it."""
    gpu, found = Gpu(Idle("cuda"), "cuda"), {}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(devices, "_found", {"cuda": gpu})
        for case in sorted(CASES, key=lambda case: case.software):
            gpu.target = gpu.target._replace(software=case.software)
            with wt.use("cuda"), wt.profile(timed=False) as profile:
                wt.eval([ours for ours, _ in case.compute()])
            for dispatch in profile.dispatches:
                found.setdefault(dispatch.kernel, (dispatch.source, case.software))
    return found


def array(*shape, dtype="float32"):
    """It has no data, which planning does not need."""
    return wrap(Node(None, (), shape, as_dtype(dtype), "auto"))


def product(side, dtype):
    return array(side, side, dtype=dtype) @ array(side, side, dtype=dtype)


def first_kernel(result, architecture):
    target = Target(False, 29, 1 << 31, frozenset(FEATURES[architecture]))
    kernel = compile_program(describe([value_of(result)]).signature, target).dispatches[0].kernel
    return kernel.name, compiled(source_of(kernel), architecture)


def assert_stays_in_registers(code):
    assert code.figure("bytes spill stores") == code.figure("bytes stack frame") == 0


@on_both
@pytest.mark.parametrize("name", VARIANTS)
def test_every_variant_compiles(name, architecture):
    source, is_for_software = catalogued()[name]
    code = compiled(source, architecture, name == USER.name)
    assert code.cubin.startswith(b"\x7fELF")
    if not is_for_software:
        assert_stays_in_registers(code)


STREAMS = {
    "elementwise": lambda x: nn.gelu(x * array(*x.shape) + array(*x.shape), approximate="tanh"),
    "softmax": nn.softmax,
    "sum": wt.sum,
}


@on_both
@pytest.mark.parametrize("name", STREAMS)
def test_memory_is_streamed_in_128_bits(name, architecture):
    _, code = first_kernel(STREAMS[name](array(65536, 1024)), architecture)
    assert_stays_in_registers(code)
    assert count(code.instructions, WIDE_LOAD) >= 3
    if name != "sum":
        assert count(code.instructions, r"STG\.E\.128") == count(code.instructions, "STG") > 0
    assert not count(code.instructions, FLOAT64)
    for loop in code.loops_with(WIDE_LOAD):
        assert count(loop, WIDE_LOAD) == count(loop, LOAD)
        assert not count(loop, DIVISION)


@on_both
def test_a_float32_product_is_mostly_multiplication_and_has_no_tensor_cores(architecture):
    name, code = first_kernel(product(4096, "float32"), architecture)
    assert name == "matmul/tiled128"
    assert_stays_in_registers(code)
    assert not count(code.instructions, f"HMMA|{FLOAT64}")
    assert 2 * 256 * code.figure("registers") <= REGISTERS_OF_A_MULTIPROCESSOR
    inner, step = code.loops_with("FFMA")
    assert count(inner, "FFMA") >= 0.85 * inner.total()
    assert count(step, WIDE_LOAD) == 8  # A block of A or of B.
    assert not count(step, DIVISION)


@pytest.mark.parametrize("is_large", [False, True], ids=["small", "large"])
@pytest.mark.parametrize(
    ("architecture", "feature", "dtype", "instruction"),
    [
        ("sm_75", "mma.f16", "float16", r"HMMA\.1688\.F32$"),
        ("sm_90", "mma.f16", "float16", r"HMMA\.16816\.F32$"),
        ("sm_90", "mma.bf16", "bfloat16", r"HMMA\.16816\.F32\.BF16"),
        ("sm_90", "mma.tf32", "float32", r"HMMA\.1688\.F32\.TF32"),
    ],
    ids=["sm_75-f16", "sm_90-f16", "sm_90-bf16", "sm_90-tf32"],
)
def test_tensor_cores_do_the_multiplying(architecture, feature, dtype, instruction, is_large):
    with wt.allow_tf32(feature == "mma.tf32"):
        name, code = first_kernel(product(4096 if is_large else 512, dtype), architecture)
    assert name == MATRIX_UNITS[feature][is_large].name
    assert_stays_in_registers(code)
    assert not count(code.instructions, FLOAT64)
    (loop,) = code.loops_with("HMMA")
    assert count(loop, instruction) == count(loop, "HMMA")
    # A stage is 8 or 16 KiB, and each of 128 invocations moves 16 bytes at a time.
    assert count(loop, WIDE_LOAD) == (8 if is_large else 4)
    if architecture == "sm_90":
        assert count(loop, "LDGSTS") == count(loop, LOAD)
    assert count(loop, "LDSM") > 0
    assert count(loop, "BAR") == count(loop, "BRA") == 1
    assert not count(loop, f"FFMA|{DIVISION}")


DECODING = {
    "packed/matvec_team": lambda: nn.linear(array(1, 576), packed("q4_0", 64, 576)[0]),
    "attention/decode_wide": lambda: nn.attention(
        array(1, 9, 1, 64), array(1, 3, 1024, 64), array(1, 3, 1024, 64)
    ),
}


@on_both
@pytest.mark.parametrize("variant", DECODING)
def test_decoding_loads_vectors_and_stays_in_registers(variant, architecture):
    name, code = first_kernel(DECODING[variant](), architecture)
    assert name == variant
    assert_stays_in_registers(code)
    assert not count(code.instructions, FLOAT64)
    loop = code.loops_with(WIDE_LOAD)[0]
    assert count(loop, "FFMA") > 0
    assert not count(loop, DIVISION)


def test_the_checks_see_what_they_look_for():
    """A kernel with an array in local memory, and a division in its loop."""
    code = compiled(
        """
        @group(0) @binding(1) var<storage, read_write> data: array<u32>;
        @compute @workgroup_size(1)
        fn main() {
          var counts: array<u32, 64>;
          for (var i = 1u; i < data[0]; i++) { counts[data[i] % 64u] += data[0] / data[i]; }
          data[1] = counts[data[2] % 64u];
        }
        """,
        "sm_90",
    )
    assert code.figure("bytes stack frame") == 256
    assert code.loops_with(DIVISION)
