"""Fused groups on the CPU: their values, their passes over memory and what they allocate."""

import math
import tracemalloc
import warnings
from types import SimpleNamespace

import numpy as np
import pytest

import webtensor as wt
from tests.checks import assert_close, assert_equal, normal, whole
from webtensor.backends.cpu import tiles
from webtensor.graph import simd


def softmax(x, axis=-1):
    powers = np.exp(x - x.max(axis, keepdims=True))
    return powers / powers.sum(axis, keepdims=True)


def rms_norm(x, weight):
    return x / np.sqrt(np.mean(x * x, -1, keepdims=True) + 2.0**-23) * weight


def layer_norm(x, weight):
    return (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5) * weight


REFERENCE = SimpleNamespace(
    softmax=softmax,
    log_softmax=lambda x, axis=-1: np.log(softmax(x, axis)),
    rms_norm=rms_norm,
    layer_norm=layer_norm,
    gelu=np.vectorize(lambda x: x * math.erfc(-x / math.sqrt(2)) / 2),
    silu=lambda x: x / (1 + np.exp(-x)),
    relu=lambda x: np.maximum(x, 0),
)

# For x and y of shape (7, 9, 10): the passes that each expression takes.
EXPRESSIONS = {
    "nn.gelu(x * y + 1)": 1,
    "x * y + (x - 1) * (y + 2)": 1,
    "xp.where(x > y, nn.silu(x), xp.expm1(y)) + nn.relu(y)": 1,
    "(x * 3).astype('int32').astype('float32') * y": 1,
    "x * y[0, 0] + y[:, :1, :1] - y[0, 0, 0]": 1,
    "xp.tanh(x[::-1, 1:, ::3] * y[:, :-1, 6:])": 1,
    "xp.exp(x.T) * y.T": 1,
    "x.transpose(1, 0, 2) * 2 + y.transpose(1, 0, 2).copy()": 1,
    "(x * y)[1:, ::-2] + 1": 1,
    "xp.exp(x * y[0]).reshape(7, 90) + 1": 1,
    "xp.exp(x * y[0, :, :1]).reshape(-1) + 1": 2,
    "(x * y).T + 1": 2,
    "nn.softmax(x * y) * 2": 1,
    "nn.softmax(x, 0)": 1,
    "nn.softmax(x.T, 1)": 1,
    "nn.log_softmax(x + y, 1)": 1,
    "nn.softmax(x.reshape(-1))": 3,
    "nn.log_softmax(x, (1, 2))": 3,
    "nn.rms_norm(x + y, y[0, 0])": 1,
    "nn.layer_norm(x, y[0, 0]) + y": 1,
    "(x - x.mean(-1, keepdims=True)) / x.std(-1, keepdims=True)": 1,
    "(x * y).sum()": 1,
    "(x * y).sum((0, 2), keepdims=True)": 1,
    "xp.abs(x).reshape(63, 10).sum(0)": 1,
    "(x.T * 2).max((0, 1))": 2,
    "(x + y).prod(0)": 2,
    "(x * y).argmax(1).astype('float32')": 2,
    "nn.softmax(x).min()": 1,
    "(x > y).sum().astype('float32')": 1,
}


@pytest.mark.parametrize(("expression", "passes"), EXPRESSIONS.items())
def test_an_expression_is_right_and_takes_few_passes(
    expression, passes, tiny_blocks, sweeps, monkeypatch
):
    monkeypatch.setattr(simd, "AVAILABLE", False)  # The SIMD softmax takes a long row in one call.
    (x, a), (y, b) = normal(7, 9, 10), normal(7, 9, 10, seed=1)
    result = eval(expression, {"xp": wt, "nn": wt.nn, "x": x, "y": y})
    assert_close(result, eval(expression, {"xp": np, "nn": REFERENCE, "x": a, "y": b}))
    assert 1 <= len(sweeps) <= passes


@pytest.mark.desktop
def test_results_are_the_same_bits_for_any_number_of_threads(tiny_blocks, use_threads):
    names = {"xp": wt, "nn": wt.nn, "x": normal(7, 9, 10)[0], "y": normal(7, 9, 10, seed=1)[0]}
    for expression in EXPRESSIONS:
        results = set()
        for count in (1, 2, 5):
            use_threads(count)
            results.add(eval(expression, names).numpy().tobytes())
        assert len(results) == 1, expression


def random_step(rng, xp, values):
    x = values[-1 - min(rng.geometric(0.6) - 1, len(values) - 1)]
    y, axis = values[rng.integers(len(values))], int(rng.integers(x.ndim))
    y = y if y.shape == x.shape else x[:1]
    start, step = int(rng.integers(2)) * (x.shape[axis] > 2), int(rng.choice([1, -1, 2]))
    match rng.integers(10):
        case 0:
            return x.T
        case 1:
            return x[(*[slice(None)] * axis, slice(start, None))][::step]
        case 2:
            return x.reshape(x.shape[0], -1) if rng.integers(2) else x.reshape(-1, x.shape[-1])
        case 3:
            return x - x.max(axis, keepdims=True)
        case 4:
            return x + x.sum(axis, keepdims=True) % 5
        case 5:
            return xp.where(x > y, x, -y)
        case 6:
            z = x + 0
            z[0] = y[-1]
            return z
        case 7:
            return x.astype("int8").astype("int64") + y.sum()
    return x * y % 7


@pytest.mark.parametrize("seed", range(8))
def test_random_programs_agree_with_numpy(seed, tiny_blocks):
    for case in range(20):
        results = []
        for xp, start in zip((wt, np), whole(5, 6, 7, dtype="int64"), strict=True):
            rng, values = np.random.default_rng([seed, case]), [start]
            for _ in range(10):
                values.append(random_step(rng, xp, values))
            results.append([x for x in values[:-1] if rng.random() < 0.2] + values[-1:])
            del values
        wt.eval(results[0][-2:])
        for result, expected in zip(*results, strict=True):
            assert_equal(result, expected)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float64", "complex64"])
def test_each_step_rounds_as_it_does_alone(dtype, tiny_blocks, monkeypatch):
    x = normal(9, 11)[0].astype(dtype)
    fused = (wt.log1p(x * x) + wt.expm1(x) * 3).numpy()
    monkeypatch.setattr(tiles, "SMALLEST", 1000)
    alone = (wt.log1p(x * x) + wt.expm1(x) * 3).numpy()
    np.testing.assert_array_equal(fused, alone, strict=True)


def test_random_draws_do_not_depend_on_blocks(tiny_blocks, monkeypatch):
    fused = wt.random.default_rng(3).gamma(2.0, size=(9, 11)).numpy()
    monkeypatch.setattr(tiles, "SMALLEST", 1000)
    assert_equal(wt.random.default_rng(3).gamma(2.0, size=(9, 11)), fused)


def test_a_gradient_goes_through_groups(tiny_blocks, sweeps):
    (x, a), labels = normal(9, 11), np.arange(9)
    loss, slope = wt.value_and_grad(lambda x: wt.nn.cross_entropy(2 * x, labels))(x)
    assert_close(loss, -np.log(softmax(2 * a))[labels, labels].mean())
    assert_close(slope, 2 * (softmax(2 * a) - np.eye(9, 11)) / 9)
    assert sweeps


def test_only_results_and_values_that_are_held_are_stored(tiny_blocks, sweeps):
    x, a = whole(9, 11)
    held = x * 2 + 1
    first, second = held * held - 1, (held + 3) * x
    wt.eval(first, second)
    assert sweeps == [(6, 3)]
    assert_equal(held, a * 2 + 1)
    assert_equal(first, (a * 2 + 1) ** 2 - 1)
    assert_equal(second, (a * 2 + 4) * a)
    assert len(sweeps) == 1


def test_a_chain_longer_than_a_group_goes_on_in_the_next(tiny_blocks, sweeps):
    x, a = whole(9, 11)
    for _ in range(100):
        x = x + 1
    assert_equal(x, a + 100)
    assert sweeps == [(64, 1), (36, 1)]


def test_small_arrays_make_no_groups(sweeps):
    x, a = normal(200, 300)
    assert_close(wt.nn.softmax(wt.tanh(x * 2)), softmax(np.tanh(a * 2)))
    assert not sweeps


def test_an_error_in_one_block_leaves_the_graph_valid(tiny_blocks, monkeypatch):
    x, a = whole(9, 11)
    held = x + 1
    result, calls = wt.sign(held) * x, []

    def failing(x, out=None):
        calls.append(None)
        if len(calls) == 3:
            raise KeyboardInterrupt
        return np.sign(x, out=out)

    monkeypatch.setattr(wt.sign._op, "function", failing)
    with pytest.raises(KeyboardInterrupt):
        wt.eval(result)
    assert_equal(result, np.sign(a + 1) * a)
    assert_equal(held, a + 1)


def peak_bytes(compute):
    tracemalloc.start()
    try:
        wt.eval(compute())
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.large
class TestAtFullSize:
    @pytest.fixture(autouse=True)
    def one_thread(self, use_threads):
        use_threads(1)

    def test_a_chain_allocates_little_but_its_result(self):
        x, a = normal(1 << 21)

        def compute():
            return wt.nn.gelu(x * x + x, approximate="tanh")

        assert peak_bytes(compute) < 1.25 * x.nbytes
        v = (a * a + a)[::1001]
        expected = v / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (v + 0.044715 * v**3)))
        assert_close(wt.asarray(compute().numpy()[::1001]), expected)

    def test_a_reduction_never_stores_its_operand(self):
        x, _ = normal(2048, 1024)
        assert peak_bytes(lambda: (x * x + 1).sum()) < x.nbytes / 8

    def test_a_write_after_a_group_is_in_place(self):
        x, _ = normal(1 << 21)
        y = x * x + 1
        wt.eval(y)

        def compute():
            total = (y * y + 1).sum()
            y[5] = total
            return y

        assert peak_bytes(compute) < x.nbytes / 8

    def test_a_product_copies_neither_its_operands_nor_its_result(self):
        x, _ = normal(32768, 32)  # Far more than the fixed blocks that the SIMD kernel packs.
        w, _ = normal(32, 32)
        assert peak_bytes(lambda: x @ w.T) < 1.05 * x.nbytes
        assert peak_bytes(lambda: x.T @ x) < 0.05 * x.nbytes

    @pytest.mark.parametrize("axis", [None, 0, 1])
    def test_long_sums_keep_their_digits(self, axis, sweeps):
        a = np.random.default_rng(0).random((4096, 520), np.float32) + 1
        total = wt.asarray(a).sum(axis)
        assert_close(total, a.sum(axis, np.float64), tolerance=2e-6 if axis == 0 else 2e-7)
        assert sweeps

    def test_special_values_pass_quietly(self, sweeps):
        x = wt.asarray(np.resize(np.float32([0, -1, np.nan, 1]), 1 << 18))
        with warnings.catch_warnings(), np.errstate(all="raise"):
            warnings.simplefilter("error")
            assert_equal(wt.log(x) * 2, np.resize(np.float32([-np.inf, np.nan, np.nan, 0]), x.size))
        assert sweeps

    def test_a_chain_and_its_softmax_take_one_pass(self, sweeps):
        x = wt.ones((1024, 1024), device="cpu")
        y = wt.nn.softmax(wt.tanh(x * 2 + 1))
        assert float(y[0, 0]) == 1 / 1024
        assert [stored for _, stored in sweeps] == [1]
