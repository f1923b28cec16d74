"""The CPU's heavy operations against float64: by the SIMD kernels in Pyodide, else by NumPy."""

import os
import sys
from itertools import product

import numpy as np
import pytest

import webtensor as wt
from tests.checks import assert_close, assert_equal, normal
from tests.nn.gguf_blocks import NAMES, stored
from webtensor import nn
from webtensor.graph import simd
from webtensor.graph.packing import FORMATS

pytestmark = pytest.mark.simd

COMPILED = sys.platform == "emscripten" and os.environ.get("WEBTENSOR_WHEEL") != "pure"
SPECIAL = [np.nan, np.inf, -np.inf, 0.0, -0.0, 1e-40, -1e-40, 3e38, -3e38, 88.8, -104.5]
#: Each gives the same values, lying otherwise in memory.
LAYOUTS = [
    np.ascontiguousarray,
    lambda x: x.mT.copy().mT,
    lambda x: np.repeat(x, 2, -1)[..., ::2],
    lambda x: x[..., ::-1, ::-1].copy()[..., ::-1, ::-1],
]
#: Tiny, thin and blocked products, on both sides of each length at which a kernel starts anew.
SIZES = [
    *[(1, 1, 1), (3, 3, 3), (2, 5, 7), (4, 4, 15), (1030, 3, 3), (3, 2, 50), (300, 1, 1)],
    *[(1, 2051, 1), (1, 1027, 9), (2, 259, 1029), (3, 64, 7), (9, 261, 2), (1029, 9, 3)],
    *[(4, 17, 4), (8, 8, 8), (5, 1, 99), (67, 259, 13), (6, 5, 1033), (7, 513, 10)],
]


@pytest.fixture(autouse=True)
def cpu():
    with wt.use("cpu"), np.errstate(all="ignore"):
        yield


@pytest.fixture
def only_kernels(monkeypatch):
    """Where there are kernels, fails a test that reaches none, or leaves any work to NumPy."""
    kernels, taken = simd._kernels, []

    class Watched:
        def __getattr__(self, name):
            return lambda *operands: taken.append(getattr(kernels, name)(*operands)) or taken[-1]

    monkeypatch.setattr(simd, "_kernels", Watched())
    yield
    assert set(taken) == ({True} if COMPILED else set())


def whole(*shape, dtype=np.float32):
    """Their sums of products are exact in any order."""
    return np.random.default_rng(shape).integers(-9, 10, shape).astype(dtype)


def assert_product(a, b):
    expected = np.matmul(a.astype(np.float64), b.astype(np.float64))
    np.testing.assert_array_equal(simd.matmul(a, b), np.asarray(expected, a.dtype), strict=True)


def test_the_kernels_are_in_the_compiled_wheel_and_nowhere_else():
    assert simd.AVAILABLE == COMPILED, "without clang and lld, the wheel has no kernels"


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_products_of_every_size_and_layout(dtype, only_kernels):
    for (m, k, n), left, right in product(SIZES, LAYOUTS, LAYOUTS):
        assert_product(left(whole(m, k, dtype=dtype)), right(whole(k, n, dtype=dtype)))


def test_products_of_vectors_stacks_and_nothing(only_kernels):
    vectors = [(9,), (2, 1, 1, 9), (0, 9)]
    for a, b in product(
        [*vectors, (3, 5, 9), (2, 3, 1, 9), (2, 1, 5, 9)], [(9,), (9, 6), (3, 9, 6)]
    ):
        assert_product(whole(*a), whole(*b))
    stack, matrix = whole(4, 6, 7, 9), whole(9, 8)
    for a in (stack[:, :, :5], stack[::-1, :5], stack.swapaxes(0, 1), stack[::2, ::-1, :1]):
        assert_product(a, matrix)
    assert_product(np.broadcast_to(stack[0, 0, 0], (3, 40, 9)), np.broadcast_to(matrix[0], (9, 8)))
    for m, k, n in SIZES[1::3]:
        assert_product(whole(2, 1, 3, m, k), whole(2, 3, k, n))
    assert_product(whole(2, 5, 0), whole(0, 7))
    assert_product(whole(0, 5, 9), whole(1, 9, 7))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_nan_and_infinity_reach_only_their_own_rows_and_columns(dtype, only_kernels):
    for (m, k, n), layout in product(SIZES, LAYOUTS[:2]):
        a, b = whole(m, k, dtype=dtype), whole(k, n, dtype=dtype)
        a[-1, 0], b[-1, -1], b[0, 0] = np.inf, np.nan, -np.inf
        expected = (a[:, :, None] * b).sum(1)
        np.testing.assert_array_equal(simd.matmul(layout(a), layout(b)), expected)


def test_float64_keeps_its_digits(only_kernels):
    for m, k, n in SIZES:
        a, b = whole(m, k, dtype=np.int64) + (1 << 30), whole(k, n, dtype=np.int64)
        assert_equal(wt.asarray(a * 1.0) @ wt.asarray(b * 1.0), (a @ b) * 1.0)


def test_other_operands_are_left_to_numpy():
    for dtype in (np.int32, np.float16, np.complex64, ">f4"):
        a, b = whole(5, 9, dtype=dtype), whole(9, 6, dtype=dtype)
        np.testing.assert_array_equal(simd.matmul(a, b), a @ b)
    unaligned = np.frombuffer(b"\0" + whole(5, 9).tobytes(), np.float32, offset=1).reshape(5, 9)
    assert_product(unaligned, whole(9, 6))
    assert simd.matmul(whole(5, 9), whole(9, 6, dtype=np.float64)).dtype == np.float64
    for a, b in [((5, 9), (8, 6)), ((2, 5, 9), (3, 9, 6)), ((), (9,))]:
        with pytest.raises(ValueError):
            simd.matmul(np.zeros(a, np.float32), np.zeros(b, np.float32))


def packed(name, rows, columns):
    """A matrix of the stored blocks, and the weights that the `gguf` package read from them."""
    form = FORMATS[name]
    blocks = stored()[name].reshape(-1, form.block_bytes)
    picks = np.random.default_rng(columns).integers(len(blocks), size=rows * columns // form.block)
    weights = stored()[f"{name} weights"].reshape(-1, form.block)[picks].reshape(rows, columns)
    return nn.PackedMatrix.from_bytes(blocks[picks], (rows, columns), name), weights


@pytest.mark.parametrize("name", NAMES)
def test_products_with_every_format(name, only_kernels):
    block = FORMATS[name].block
    for columns, tokens in product([block, 43 if block == 1 else 3 * block], [1, 3, 6]):
        (matrix, weights), (x, values) = packed(name, 11, columns), normal(columns, tokens)
        assert_close(nn.linear(x.T, matrix), values.T @ weights.T)


def test_products_with_an_array_of_float16(only_kernels):
    for tokens in (2, 5):
        x, weights = whole(tokens, 43), whole(6, 43, dtype=np.float16)
        assert_equal(nn.linear(x, weights), x @ weights.T)


@pytest.mark.parametrize("name", NAMES)
def test_every_format_unpacks_exactly(name):
    matrix, weights = packed(name, 5, 7 * FORMATS[name].block)
    assert_equal(nn.embedding([4, 0, 2], matrix), weights[[4, 0, 2]])


def test_every_float16_is_read_exactly_as_a_weight_and_as_a_scale(only_kernels):
    halves = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    weights = wt.asarray(np.repeat(halves, 9).reshape(-1, 9))
    for tokens in (1, 4):
        expected = np.tile(9 * halves.astype(np.float32), (tokens, 1))
        assert_equal(nn.linear(wt.ones((tokens, 9)), weights), expected)
    blocks = np.hstack([halves.view(np.uint8).reshape(-1, 2), np.ones((1 << 16, 32), np.uint8)])
    matrix = nn.PackedMatrix.from_bytes(blocks, (1 << 16, 32), "q8_0")
    assert_equal(nn.linear(wt.ones(32), matrix), 32 * halves.astype(np.float32))


@pytest.mark.parametrize("name", ["exp", "tanh"])
def test_exp_and_tanh_are_within_four_units_of_the_last_place(name):
    rng = np.random.default_rng(0)
    anywhere = rng.integers(1 << 32, size=20_000, dtype=np.uint32).view(np.float32)
    spread = [rng.uniform(-bound, bound, 20_001) for bound in (1, 10, 105)]
    x = np.concatenate([anywhere, *spread, SPECIAL], dtype=np.float32)
    result, exact = getattr(wt, name)(wt.asarray(x)).numpy(), getattr(np, name)(x.astype(float))
    rounded = exact.astype(np.float32)
    ordinary = np.isfinite(rounded) & (x != 0)
    assert np.max((abs(result - exact) / np.spacing(abs(rounded)))[ordinary]) <= 4
    np.testing.assert_array_equal(result[~ordinary], rounded[~ordinary])
    np.testing.assert_array_equal(np.signbit(result[x == 0]), np.signbit(rounded[x == 0]))


@pytest.mark.parametrize("name", ["exp", "tanh"])
def test_exp_and_tanh_take_what_a_ufunc_takes(name):
    function, x = getattr(simd, name), whole(5, 7) / 4
    expected = getattr(np, name)(x.astype(np.float64))

    def check(result, expected=expected):
        np.testing.assert_allclose(result, expected.astype(np.float32), 5e-7, strict=True)

    for left, right in product(LAYOUTS, LAYOUTS):
        out = right(np.zeros_like(x))
        assert function(left(x), out=out) is out
        check(out)
    check(function(same := x.copy(), out=same))
    check(function((shifted := x.flatten())[:-1], out=shifted[1:]), expected.ravel()[:-1])
    check(function(x[0], out=np.empty_like(x)), np.tile(expected[0], (5, 1)))
    check(function(x[0, 0, ...]), expected[0, 0])
    assert function(x[:0]).shape == (0, 7)
    np.testing.assert_array_equal(function(x.astype(np.float64)), expected)


def log_softmax(x, axis):
    shifted = x - x.max(axis, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis, keepdims=True))


@pytest.mark.parametrize("shape", [(3, 1), (3, 6), (2, 3, 19), (2, 1031), (70_001,)])
def test_softmax_of_rows(shape, only_kernels):
    x, values = normal(*shape)
    assert_close(nn.softmax(x * 4), np.exp(log_softmax(values * 4, -1)), 2e-6)
    assert_close(nn.log_softmax(x * 4), log_softmax(values * 4, -1), 2e-6)


def test_softmax_within_a_fused_group(only_kernels):
    x, values = normal(300, 1001)
    assert_close(nn.softmax(wt.tanh(x)), np.exp(log_softmax(np.tanh(values), -1)), 2e-6)


@pytest.mark.parametrize("axis", [0, 1, (1, 2), (0, 2), (0, 1, 2)])
def test_softmax_along_other_axes_of_a_view(axis):
    x, values = normal(5, 3, 6)
    assert_close(nn.softmax(x.T, axis), np.exp(log_softmax(values.T, axis)), 2e-6)


def test_softmax_of_special_values_follows_the_formula(only_kernels):
    x = np.array([[a, 1, 2, 3, b] for a, b in product(SPECIAL, SPECIAL)] + [[-np.inf] * 5], "f")
    expected = log_softmax(x.astype(np.float64), -1)
    np.testing.assert_allclose(nn.log_softmax(x).numpy(), expected.astype("f"), 1e-6, 1e-7)
    np.testing.assert_allclose(nn.softmax(x).numpy(), np.exp(expected), 1e-5, 1e-38)


def test_convolution_and_attention_reach_the_kernels(only_kernels):
    (images, i), (filters, f) = normal(2, 3, 6, 6), normal(5, 3, 3, 3)
    patches = np.lib.stride_tricks.sliding_window_view(i, (3, 3), (2, 3))
    assert_close(nn.conv2d(images, filters), np.einsum("ncyxij,ocij->noyx", patches, f))
    (q, a), (k, b), (v, c) = (normal(1, 2, 9, 16, seed=seed) for seed in range(3))
    assert_close(nn.attention(q, k, v), np.exp(log_softmax(a @ b.mT / 4, -1)) @ c)


if COMPILED:

    def test_a_kernel_refuses_sizes_that_do_not_fit():
        def zeros(*shape, dtype=np.float32):
            return np.zeros(shape, dtype)

        kernels, out, x = simd._kernels, np.full((2, 3), 7, np.float32), zeros(2, 64)
        first, second = zeros(3, 16, dtype=np.uint32), zeros(3, 1, dtype=np.uint32)
        assert kernels.packed_product(out.copy(), x, "q8_0", first, second)
        assert not any(
            [
                kernels.matmul(out, x, zeros(64, 4)),
                kernels.matmul(out, zeros(2, 2, 64), zeros(64, 3)),
                kernels.matmul(out.T, zeros(3, 64), zeros(64, 2)),
                kernels.matmul(np.broadcast_to(out, (2, 3)), x, zeros(64, 3)),
                kernels.packed_product(out, x, "q8_0", first),
                kernels.packed_product(out, x, "q8_0", first, second[:2]),
                kernels.packed_product(out, x, "q8_0", first[:, :8], second),
                kernels.packed_product(out, x, "q4_k", first, second),
                kernels.packed_product(out, x, "q9", first, second),
                kernels.packed_product(out, x[:1], "q8_0", first, second),
                kernels.unpack(out, "q8_0", first[:2], second[:2]),
                kernels.exp(out, x),
                kernels.softmax(out, zeros(2, 3), 4, False),
                kernels.softmax(out, zeros(2, 3), 0, False),
            ]
        )
        assert (out == 7).all()

    def test_a_product_with_no_room_for_its_scratch_raises_memory_error():
        """A strided vector is copied first, and this one would take 2 GiB."""
        vector = np.broadcast_to(np.float32(1), (1 << 29) - 1)
        with pytest.raises(MemoryError):
            simd.matmul(vector, vector)
