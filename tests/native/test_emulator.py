"""The emulator itself, on small kernels written by hand."""

import numpy as np
import pytest

from tests.native.emulator import DIALECTS, ORDERS, EmulationError, build

_ENTRY = {
    "cuda": """
        typedef unsigned uint;
        #define device
        #define SHARED __shared__
        #define BARRIER() __syncthreads()
        #define SHUFFLE(value, lane) __shfl_sync(~0u, value, lane)
        struct alignas(16) Four { int e[4]; };
        extern "C" __global__ void entry_point(const int* p, int* x) {
          uint i = threadIdx.x, group = blockIdx.x;
    """,
    "metal": """
        #include <metal_stdlib>
        using namespace metal;
        #define SHARED threadgroup
        #define BARRIER() threadgroup_barrier(mem_flags::mem_threadgroup)
        #define SHUFFLE(value, lane) simd_shuffle(value, lane)
        struct alignas(16) Four { int e[4]; };
        kernel void entry_point(constant int* p [[buffer(0)]], device int* x [[buffer(1)]],
            uint i [[thread_index_in_threadgroup]], uint3 at [[threadgroup_position_in_grid]]) {
          uint group = at.x;
    """,
}

#: The first parameter picks a line, so that one kernel serves for all.
MISTAKES = [
    ("x[n + 59] = 0;", "out of range: 4 bytes at offset 256 of argument 1, which has 256"),
    ("x[0] = x[4 - n];", "out of range: 4 bytes at offset -4 of argument 1"),
    ("x[0] = x[uint(-n)];", "out of range: 4 bytes at offset 17179869164 of argument 1"),
    ("x[0] = p[2];", "out of range: 4 bytes at offset 8 of argument 0"),
    ("Four four = tile[n - 1];", "out of range: index 4 of an array of 4"),
    ("tile[0].e[n - 1] = 0;", "out of range: index 4 of an array of 4"),
    ("int own[1] = {}; x[0] = own[n - 4];", "out of range: index 1 of an array of 1"),
    ("tile[0] = *(device Four*)&x[n];", "misaligned access"),
    ("if (i != 40) BARRIER();", "divergence: the barrier .* invocation 40 "),
    ("if (i < 32) BARRIER();\nelse BARRIER();", "divergence: the barrier .* invocation 32 "),
    ("if (i != 7) SHUFFLE(i, 0);", "divergence: the warp-wide operation .* invocation 7 "),
    ("x[0] = 0x7fffffff + n;", "signed overflow"),
    ("x[0] = 1 / (n - 5);", "undefined division"),
    ("x[0] = int(n * 1e10f);", "undefined conversion"),
    ("*(device int*)(long)(4 * n) = 0;", "Segmentation fault"),
]


@pytest.fixture(params=DIALECTS)
def dialect(request):
    return request.param


def run(dialect, body, order="forward", groups=1, parameters=(0, 0)):
    """What workgroups of 64 leave in `x`, which starts as 64 zeros."""
    arguments = [np.int32(parameters).view(np.uint8), np.zeros(256, np.uint8)]
    kernel = build(_ENTRY[dialect] + body + "}", dialect)
    kernel.launch((groups, 1, 1), (64, 1, 1), arguments, order)
    return arguments[1].view(np.int32)


@pytest.mark.parametrize("order", ORDERS)
def test_barriers_and_shuffles_exchange_values(dialect, order):
    body = "SHARED int all[64]; all[i] = i * i; BARRIER(); x[i] = SHUFFLE(all[63 - i], i % 32 ^ 1);"
    np.testing.assert_array_equal(run(dialect, body, order), (63 - (np.arange(64) ^ 1)) ** 2)


@pytest.mark.parametrize("waiting", ["", "BARRIER();"])
def test_the_order_is_of_both_invocations_and_workgroups(dialect, waiting):
    body = waiting + "x[0] = 100 * group + i + 1;"
    assert [run(dialect, body, order, groups=3)[0] for order in ORDERS] == [264, 1]


def test_memory_starts_poisoned_in_every_workgroup(dialect):
    body = "SHARED float all[64]; float own; x[i] += all[i] != all[i] && own != own; all[i] = 0;"
    np.testing.assert_array_equal(run(dialect, body, groups=3), 3)


@pytest.mark.parametrize("number", range(len(MISTAKES)))
def test_a_mistake_ends_the_launch_and_not_the_next(dialect, number):
    lines = [f"if (p[0] == {i}) {{ {line} }}" for i, (line, _) in enumerate(MISTAKES)]
    body = "\n".join(["SHARED Four tile[4]; int n = p[1];", *lines, "BARRIER(); x[i] = n;"])
    with pytest.raises(EmulationError, match=MISTAKES[number][1]):
        run(dialect, body, parameters=(number, 5))
    np.testing.assert_array_equal(run(dialect, body, parameters=(-1, 5)), 5)


@pytest.mark.cuda
def test_inline_ptx_converts_halves_as_numpy_does():
    source = """
        template <class T, int N> struct Few { T e[N]; };
        extern "C" __global__ void entry_point(Few<Few<float, 1>, 1>* x) {
          float& value = x[blockIdx.x].e[0].e[0];
          unsigned short half;
          asm("cvt.rn.f16.f32 %0, %1;" : "=h"(half) : "f"(value));
          asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(half));
        }
    """
    halves = np.arange(0x7C01, dtype=np.uint16).view(np.float16).astype(np.float32)
    ties = np.append((halves[:-2] + halves[1:-1]) / 2, np.float32(65520))
    values = np.concatenate([halves, -ties, np.nextafter(ties, 0), np.nextafter(ties, np.inf)])
    with np.errstate(over="ignore"):
        expected = values.astype(np.float16)
    build(source, "cuda").launch((values.size, 1, 1), (1, 1, 1), [values.view(np.uint8)])
    np.testing.assert_array_equal(values, expected)


@pytest.mark.metal
@pytest.mark.parametrize(
    ("body", "complaint"),
    [
        ("threadgroup int* other = x;", "cannot initialize"),
        ("int own = 0; device int* other = &own;", "cannot initialize"),
        ("const device int* other = p;", "cannot initialize"),
        ("p[0] = 1;", "read-only"),
        ("int* other = x;", "no address space"),
        ("if constexpr (true) x[0] = 1;", "before C\\+\\+17"),
    ],
)
def test_what_metal_would_refuse_does_not_compile(body, complaint):
    with pytest.raises(EmulationError, match=complaint):
        run("metal", body)
