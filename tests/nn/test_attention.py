import tracemalloc

import numpy as np
import pytest

import webtensor as wt
from tests.checks import assert_close, assert_equal
from tests.nn.attending import OPTIONS, draw, gradients, reference, single, some_options
from webtensor import nn
from webtensor.graph.attention import blocks

# batch, heads, KV heads, queries, keys, dim, value dim
TALL, WIDE, SQUARE = (2, 4, 2, 9, 5, 4, 3), (2, 6, 1, 3, 11, 5, 8), (1, 3, 3, 7, 7, 8, 8)
PREFILL, DECODE = (2, 4, 2, 37, 70, 4, 4), (2, 6, 2, 1, 300, 8, 4)


@pytest.fixture
def cpu():
    with wt.use("cpu"):
        yield


@pytest.fixture
def one_gpu(engine, monkeypatch):
    """For code that the variants share: the one that compiles faster, with the fewest bindings."""
    monkeypatch.setattr(engine, "target", engine.target._replace(software=True, max_buffers=8))
    with wt.use("gpu"):
        yield


def check(operands, options, transposed=False):
    result = nn.attention(*(single(x, transposed) for x in operands), **options)
    assert_close(result, reference(np, *operands, **options))


def kernels_of(work):
    with wt.profile() as profile:
        wt.synchronize(work())
    return [dispatch.kernel for dispatch in profile.dispatches]


@pytest.mark.parametrize("shape", [TALL, WIDE, SQUARE])
@pytest.mark.parametrize("scores", [20, 1 << 20])
def test_each_option_and_combinations_of_them(cpu, monkeypatch, shape, scores):
    monkeypatch.setattr(blocks, "_MOST_SCORES", scores)
    choices = [(), *([name] for name in OPTIONS), *map(some_options, range(12)), OPTIONS]
    for seed, names in enumerate(choices):
        operands, options = draw(*shape, names, seed)
        expected = reference(np, *operands, **options)
        np.testing.assert_allclose(nn.attention(*operands, **options), expected, atol=1e-13)


@pytest.mark.desktop
@pytest.mark.parametrize("shape", [TALL, WIDE, SQUARE])
def test_gradients_are_torchs(cpu, monkeypatch, shape):
    monkeypatch.setattr(blocks, "_MOST_SCORES", 40)
    for seed, names in enumerate([(), *map(some_options, range(10)), OPTIONS]):
        for ours, theirs in gradients(*draw(*shape, names, seed), wt.float64):
            np.testing.assert_allclose(ours, theirs, atol=1e-12)


@pytest.mark.parametrize("shape", [TALL, WIDE])
def test_a_tangent_is_the_slope_of_the_reference(cpu, shape):
    for seed, names in enumerate([*map(some_options, range(4)), OPTIONS]):
        (operands, options), (steps, _) = draw(*shape, names, seed), draw(*shape, seed=99)
        _, tangent = wt.jvp(lambda *x, o=options: nn.attention(*x, **o), operands, steps)
        moved = [x + 1e-20j * step for x, step in zip(operands, steps, strict=True)]
        np.testing.assert_allclose(
            tangent, reference(np, *moved, **options).imag * 1e20, atol=1e-12
        )


@pytest.mark.kernels
@pytest.mark.parametrize("shape", [(2, 4, 2, 37, 70, 5, 3), (2, 3, 1, 1, 300, 8, 4)])
def test_kernels_with_every_option(gpu, shape):
    operands, options = draw(*shape, [name for name in OPTIONS if name != "top_left"])
    options["bias"].flat[1::3] = -np.inf
    check(operands, options, transposed=True)


@pytest.mark.desktop
@pytest.mark.parametrize("shape", [PREFILL, (2, 4, 2, 70, 37, 4, 4), (2, 2, 2, 66, 66, 4, 4)])
def test_kernels_skip_only_what_is_hidden(gpu, shape):
    for seed, names in enumerate(
        [[], ["causal"], ["top_left"], ["window"], ["top_left", "window"]]
    ):
        check(*draw(*shape, names, seed))
        check(*draw(*shape, [*names, "kv_lengths"], seed), transposed=True)


@pytest.mark.desktop
@pytest.mark.parametrize("shape", [(1, 1, 1, 9, 40, 36, 36), (1, 1, 1, 1, 70, 36, 36)])
def test_heads_wider_than_a_tile(gpu, shape):
    check(*draw(*shape, ["causal"]))


@pytest.mark.desktop
def test_gradient_kernels_skip_only_what_is_hidden(gpu):
    for shape in (PREFILL, (2, 4, 2, 70, 37, 4, 4)):
        for names in ([], ["causal"], ["window"], ["top_left", "window"]):
            for ours, theirs in gradients(*draw(*shape, names), wt.float32):
                assert_close(ours, theirs, 2e-5)


@pytest.mark.desktop
def test_the_key_gradient_kernel_with_every_option(one_gpu):
    names = [name for name in OPTIONS if name != "top_left"]
    assert_close(*gradients(*draw(*PREFILL, names), wt.float32)[1], 2e-5)


@pytest.mark.kernels
def test_each_row_that_sees_a_key_gives_the_values_a_gradient_of_one(gpu):
    q, k, v = map(single, draw(2, 4, 2, 12, 9, 4, 4)[0])
    dv = wt.grad(lambda v: nn.attention(q, k, v, causal=True).sum())(v)
    np.testing.assert_allclose(dv.numpy().sum(2), 2 * 9, rtol=1e-5)


def test_a_row_that_sees_nothing_is_zero_and_so_is_its_gradient(cpu):
    operands, _ = draw(1, 1, 1, 12, 9, 4, 4)
    options = {"causal": True, "bias": np.zeros((12, 9)), "mask": np.arange(12)[:, None] != 7}
    options["bias"][5] = options["bias"][:, 2] = -np.inf
    result, pullback = wt.vjp(lambda *x: nn.attention(*x, **options), *operands)
    np.testing.assert_allclose(result, reference(np, *operands, **options), atol=1e-13)
    dq, dk, dv = (x.numpy()[0, 0] for x in pullback(wt.ones_like(result)))
    blind = [0, 1, 2, 5, 7]
    assert not any(x.any() for x in (result.numpy()[0, 0, blind], dq[blind], dk[2], dv[2]))
    assert all(np.isfinite(x).all() for x in (dq, dk, dv))


@pytest.mark.parametrize("shape", [PREFILL, DECODE])
def test_nan_is_harmless_past_the_lengths_and_spreads_from_a_visible_score(device, shape):
    (q, k, v), _ = draw(*shape)
    expected = reference(np, q, k, v, causal=True, kv_lengths=[41, 0])
    for x in (k, v):
        x[0, :, 41:] = x[1] = np.nan
    k[0, 1, 40, 0] = expected[0, shape[1] // 2 :, -1] = np.nan
    assert_close(nn.attention(*map(single, (q, k, v)), causal=True, kv_lengths=[41, 0]), expected)


def test_nan_past_the_lengths_stays_out_of_gradients(cpu):
    (q, k, v), _ = draw(*WIDE)
    gradient = wt.grad(
        lambda *x: nn.attention(*x[:3], bias=x[3], softcap=2, kv_lengths=6).sum(), (0, 1, 2, 3)
    )
    expected = gradient(q, k, v, np.zeros(11))
    k[:, :, 6:] = v[:, :, 6:] = np.nan
    for result, wanted in zip(gradient(q, k, v, np.zeros(11)), expected, strict=True):
        assert np.isfinite(result).all()
        assert_equal(result, wanted.numpy())


def test_large_scores_do_not_overflow(device):
    (q, k, v), _ = draw(*PREFILL)
    best = (q @ k.repeat(2, 1).mT).argmax(3)
    expected = np.take_along_axis(v.repeat(2, 1), best[..., None], 2)
    assert_close(nn.attention(*map(single, (q, k, v)), scale=1e9), expected)


def test_narrow_operands_are_summed_in_float32_with_no_copy(device):
    (q, k, v), _ = draw(*DECODE)
    q, k, v = single(q), wt.asarray(k, wt.float16), wt.asarray(v, wt.bfloat16)
    assert all(name.startswith("attention/") for name in kernels_of(lambda: nn.attention(q, k, v)))
    assert_close(
        nn.attention(q, k, v), reference(np, *(x.numpy().astype(float) for x in (q, k, v)))
    )


def test_the_result_has_the_dtype_of_q_k_and_v(cpu):
    x = np.ones((1, 1, 2, 4))
    for dtype in (wt.float16, wt.bfloat16, wt.float32, wt.float64):
        operands = [wt.asarray(x, dtype)] * 3
        assert nn.attention(*operands, alibi=np.ones(1)).dtype == dtype
        assert wt.grad(lambda *a: nn.attention(*a).sum(), 1)(*operands).dtype == dtype
    assert_equal(nn.attention(*[x.astype(int).tolist()] * 3), x.astype(np.float32))


def test_empty_operands(device):
    def ones(tokens, dim):
        return wt.ones((1, 2, tokens, dim))

    assert nn.attention(ones(0, 4), ones(3, 4), ones(3, 5)).shape == (1, 2, 0, 5)
    assert nn.attention(ones(2, 4), ones(3, 4), ones(3, 0)).shape == (1, 2, 2, 0)
    assert_equal(nn.attention(ones(2, 4), ones(0, 4), ones(0, 5)), np.zeros((1, 2, 2, 5), "f4"))


def test_heads_of_no_width_weigh_keys_equally(cpu):
    (q, k, v), _ = draw(1, 1, 1, 1, 5, 0, 3)
    np.testing.assert_allclose(nn.attention(q, k, v), v.mean(2, keepdims=True))


@pytest.mark.desktop
def test_a_head_too_wide_for_the_kernels_is_decomposed(one_gpu):
    check(*draw(1, 1, 1, 1, 3, 4, 516))


@pytest.mark.desktop
def test_long_streams_are_split(gpu):
    """Past an invocation's loop iterations: along the keys, and for their gradients the queries."""
    long_keys, long_queries = draw(1, 1, 1, 9, 17_000, 4, 4), draw(1, 2, 1, 25_000, 3, 4, 4)
    check(*long_keys)
    assert_close(*gradients(*long_keys, wt.float32)[0], 1e-4)
    assert_close(*gradients(*long_queries, wt.float32)[2], 1e-4)


def test_a_decode_step_compiles_nothing_as_the_cache_grows_and_copies_nothing(gpu, engine):
    @wt.jit
    def step(q, k, v, length):
        return nn.attention(q, k, v, causal=True, kv_lengths=length).swapaxes(1, 2).reshape(2, 24)

    for capacity, length in ((16, 1), (16, 16), (301, 70), (9000, 3), (9000, 8999)):
        operands, _ = draw(2, 6, 2, 1, capacity, 8, 4)
        with wt.profile() as profile:
            result = step(*map(single, operands), wt.asarray([length, 1]))
            wt.synchronize(result)
        assert_close(result, reference(np, *operands, kv_lengths=[length, 1]).reshape(2, 24))
        assert length == 1 or not profile.compiles
        assert len(profile.dispatches) == (1 if engine.target.software else 2)
        assert all(each.kernel.startswith("attention/") for each in profile.dispatches)


@pytest.mark.desktop
def test_views_and_broadcasts_are_not_copied(one_gpu):
    (q, k, v), _ = draw(*PREFILL)
    mask, bias = np.arange(70) % 3 > 0, np.linspace(0, 1, 37 * 70).reshape(70, 37)
    operands = [single(q, True), single(k.mT).mT, single(v[:, :, ::-1])[:, :, ::-1]]
    options = {"mask": wt.broadcast_to(wt.asarray(mask), (2, 4, 37, 70)), "bias": single(bias).T}
    assert len(kernels_of(lambda: nn.attention(*operands, **options))) == 1
    assert_close(nn.attention(*operands, **options), reference(np, q, k, v, mask=mask, bias=bias.T))


def backward(tokens):
    operands = map(single, draw(1, 1, 1, tokens, tokens, 4, 4)[0])
    loss = wt.grad(lambda *x: nn.attention(*x, causal=True, window=64).sum(), (0, 1, 2))
    wt.synchronize(loss(*operands))


@pytest.mark.desktop
def test_the_gpu_stores_no_scores(gpu, engine, monkeypatch):
    """No buffer may be larger than four of the operands, and a fallback is an error."""
    monkeypatch.setattr(engine, "target", engine.target._replace(max_bytes=8192 * 4 * 4 * 4))
    with wt.profile() as profile:
        backward(8192)
    assert len(profile.dispatches) < 16


@pytest.mark.desktop
def test_the_cpu_stores_no_scores(cpu):
    tracemalloc.start()
    try:
        backward(8192)
        assert tracemalloc.get_traced_memory()[1] < 8 << 20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"q": np.ones((4, 3, 8))}, ValueError, "must be .batch, heads, tokens, dim"),
        ({"q": np.ones((1, 4, 3, 8))}, ValueError, "batches differ"),
        ({"q": np.ones((2, 3, 3, 8))}, ValueError, "3 heads are not a multiple of k's 2"),
        ({"q": np.ones((2, 4, 3, 7))}, ValueError, "same dim"),
        ({"v": np.ones((2, 2, 6, 8))}, ValueError, "same batch, heads and tokens"),
        ({"v": np.ones((2, 2, 5, 8), complex)}, TypeError, "real numbers"),
        ({"causal": "upper"}, ValueError, "causal must be"),
        ({"alibi_mode": "diagonal"}, ValueError, "alibi_mode must be"),
        ({"scale": "1"}, TypeError, "scale must be a number"),
        ({"scale": np.nan}, ValueError, "scale must be finite"),
        ({"softcap": 0}, ValueError, "softcap must be finite and above 0"),
        ({"window": 0}, ValueError, "window must be at least 1"),
        ({"window": 2.5}, TypeError, "window must be an integer"),
        ({"mask": np.ones((3, 5))}, TypeError, "mask must be bool"),
        ({"mask": np.broadcast_to(True, (5, 3))}, ValueError, r"mask of shape \(5, 3\)"),
        ({"bias": np.ones((3, 5), bool)}, TypeError, "pass booleans as mask"),
        ({"alibi": [1.0, 2.0]}, ValueError, r"alibi of shape \(2,\)"),
        ({"alibi": True}, TypeError, "alibi must be real numbers"),
        ({"sinks": np.ones(3)}, ValueError, r"sinks of shape \(3,\)"),
        ({"kv_lengths": [1, 2, 3]}, ValueError, r"kv_lengths of shape \(3,\)"),
        ({"kv_lengths": 2.0}, TypeError, "kv_lengths must be integers"),
        ({"kv_lengths": [6, 1]}, ValueError, "from 0 to the 5 keys"),
        ({"kv_lengths": -1}, ValueError, "from 0 to the 5 keys"),
    ],
)
def test_bad_arguments(change, error, message):
    operands = dict(zip("qkv", draw(2, 4, 2, 3, 5, 8, 8)[0], strict=True))
    with pytest.raises(error, match=f"attention: .*{message}"):
        nn.attention(**operands | change)
