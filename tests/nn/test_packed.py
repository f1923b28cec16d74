"""Packed matrices, against the weights that the `gguf` package reads from the same bytes."""

import copy
import pickle
import tracemalloc

import numpy as np
import pytest

import webtensor as wt
from tests.checks import assert_close, assert_equal, normal
from tests.nn.gguf_blocks import NAMES, sample, stored
from tests.transforms.oracles import check_derivatives, check_vmap
from webtensor import nn
from webtensor.graph.packing import operations

desktop, kernels = pytest.mark.desktop, pytest.mark.kernels


def packed(name, rows, columns, device=None):
    """Loaded three rows at a time."""
    data, weights = sample(name, rows, columns)
    chunks = (data[i : i + 3].tobytes() for i in range(0, rows, 3))
    return nn.PackedMatrix.from_bytes(chunks, (rows, columns), name, device), weights


def width(name):
    """An odd number of blocks, so that a row does not end on a word."""
    return 768 if name.endswith("k") else 96 if name.startswith("q") else 77


@pytest.mark.parametrize("name", NAMES)
def test_every_format_on_the_host(name, monkeypatch):
    monkeypatch.setattr(operations, "_HOST_WEIGHTS", 300)
    matrix, weights = packed(name, 11, width(name), "cpu")
    assert (matrix.shape, matrix.format, matrix.device) == (weights.shape, name, "cpu")
    assert_equal(matrix.unpack(), weights.astype(np.float32))
    assert_equal(nn.embedding([[10, 0]], matrix), weights[None, [10, 0]].astype(np.float32))
    x = np.random.default_rng(0).standard_normal((2, 3, width(name)))
    np.testing.assert_allclose(nn.linear(x, matrix).numpy(), x @ weights.T, rtol=1e-9)


@kernels
@pytest.mark.parametrize("name", NAMES)
def test_every_format_is_looked_up_exactly_on_the_gpu(name, engine):
    matrix, weights = packed(name, 11, width(name), "gpu")
    ids = [10, 0, 3, 3, *range(11)]
    assert_equal(nn.embedding(ids, matrix), weights[ids].astype(np.float32))


@pytest.mark.parametrize(
    ("name", "tokens", "rows"),
    [
        pytest.param("q4_0", 1, 36, marks=kernels),
        pytest.param("q5_1", 67, 70, marks=kernels),
        pytest.param("q6_k", 3, 70, marks=desktop),
    ],
)
def test_a_product_and_its_ending_are_one_kernel(gpu, name, tokens, rows):
    columns = 256 if name.endswith("k") else width(name)
    matrix, weights = packed(name, rows, columns)
    (x, a), (bias, b), (skip, c) = normal(tokens, columns), normal(rows), normal(tokens, rows)
    with wt.profile() as profile:
        result = nn.relu(nn.linear(x, matrix, bias)) + skip
        assert_close(result, np.maximum(a @ weights.T + b, 0) + c)
    assert len(profile.dispatches) == 1


@desktop
def test_a_tiled_product_of_floats_may_end_inside_a_unit(engine):
    engine.target = engine.target._replace(software=False)
    with wt.use("gpu"):
        (matrix, weights), (x, a) = packed("float16", 68, 1001), normal(1001, 9)
        assert_close(nn.linear(x.T, matrix), a.T @ weights.T)


@desktop
def test_a_very_deep_product_is_split(gpu):
    matrix, weights = packed("float32", 4, 1 << 19)
    x, a = normal(1 << 19)
    assert_close(nn.linear(x, matrix), a @ weights.T)


@desktop
@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_a_narrow_array_is_not_widened(engine, dtype):
    with wt.use("gpu"):
        weights = sample(dtype, 40, 24)[1]
        table, (x, a) = wt.asarray(weights.astype(np.float32)).astype(dtype), normal(3, 23)
        wt.eval(table)
        with wt.profile() as profile:
            assert_close(nn.linear(x[1:], table[5:, 1:]), a[1:] @ weights[5:, 1:].T)
    assert [each.ops for each in profile.dispatches] == [("linear",)]


def test_a_narrow_array_has_derivatives_and_can_be_mapped():
    with wt.use("cpu"):
        (x, a), (g, c), b = normal(3, 8), normal(3, 5), sample("float16", 5, 8)[1]
        w = wt.asarray(b.astype(np.float16))
        dx, dw = wt.grad(lambda x, w: (nn.linear(x, w) * g).sum(), argnums=(0, 1))(x, w)
        assert_close(dx, c @ b)
        assert_equal(dw, (c.T @ a).astype(np.float16))
        assert_close(wt.jvp(nn.linear, (x, w), (x, w))[1], 2 * a @ b.T)
        mapped = wt.vmap(nn.linear, in_axes=(None, 0))(x, wt.stack([w, -w]))
        assert_close(mapped, [a @ b.T, -a @ b.T])
        assert nn.linear(x.astype("float16"), w).dtype == np.float16


@pytest.mark.parametrize("name", ["q4_1", "bfloat16"])
def test_derivatives_and_vmap(name, monkeypatch):
    monkeypatch.setattr(operations, "_BACKWARD_WEIGHTS", 64)
    with wt.use("cpu"):
        matrix, weights = packed(name, 5, 32)
        x = normal(2, 3, 32)[1]
        check_derivatives(lambda x: wt.sin(nn.linear(x, matrix) / 9), x)
        check_vmap(lambda x: nn.linear(x, matrix), x)
        rows = wt.vmap(lambda ids: nn.embedding(ids, matrix))(wt.asarray([[4, 0], [1, 1]]))
        assert_close(rows, weights[np.array([[4, 0], [1, 1]])])


@desktop
def test_a_matrix_in_parts_is_one_program_under_jit(engine, monkeypatch):
    engine.target = engine.target._replace(max_bytes=1024)
    with wt.use("gpu"):
        matrix, weights = packed("q4_0", 50, 96)
        step = wt.jit(lambda ids, table: nn.linear(nn.embedding(ids, table), matrix))
        step(wt.asarray([0, 1]), matrix).numpy()
        runs, run = [], engine.backend.run
        monkeypatch.setattr(engine.backend, "run", lambda *args: runs.append(run(*args)))
        for ids in ([20, 21], [49, 41], [42, 0]):
            assert_close(step(wt.asarray(ids), matrix), weights[ids] @ weights.T)
        assert len(runs) == 3
        with pytest.raises(IndexError, match="from 0 to 49"):
            step(wt.asarray([0, 50]), matrix).numpy()


@desktop
def test_operands_and_results_may_pass_the_binding_limit(engine):
    engine.target = engine.target._replace(max_bytes=1024)
    with wt.use("gpu"):
        (matrix, weights), (x, a) = packed("q4_0", 72, 32), normal(12, 32)
        assert_close(matrix.unpack(), weights)
        assert_close(nn.linear(x, matrix), a @ weights.T)
        weights = sample("float16", 72, 32)[1]
        assert_close(nn.linear(x, wt.asarray(weights.astype(np.float16))), a @ weights.T)


@desktop
def test_the_gradient_stays_on_the_gpu(engine):
    with wt.use("gpu"):
        (matrix, weights), (x, _), (g, c) = packed("q4_0", 8, 96), normal(96), normal(8)
        assert_close(wt.grad(lambda x: nn.linear(x, matrix) @ g)(x), c @ weights)


@pytest.mark.host_memory
def test_loading_holds_one_chunk_and_the_size_of_the_file(engine):
    chunk = sample("q4_0", 128, 576)[0].tobytes()
    before = wt.memory().live
    tracemalloc.start()
    matrix = nn.PackedMatrix.from_bytes([chunk] * 57, (128 * 57, 576), "q4_0", "gpu")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * len(chunk)
    assert matrix.nbytes == 57 * len(chunk)
    assert wt.memory().live - before <= matrix.nbytes + 512


def test_under_auto_work_goes_to_the_gpu_that_holds_the_matrix(engine, monkeypatch):
    monkeypatch.setattr(engine.backend, "adapter", engine.backend.adapter._replace(software=False))
    with wt.use("auto"):
        matrix, weights = packed("q4_0", 700, 96)
        with wt.profile() as profile:
            assert_close(nn.embedding([5], matrix), weights[[5]])
    assert sum(each.nbytes for each in profile.transfers) < 1000


def test_quantising_rounds_as_gguf_does(engine):
    values, data = stored()["awkward"], stored()["q5_0 awkward"]
    expected = nn.PackedMatrix.from_bytes(data, values.shape, "q5_0", "cpu").unpack().numpy()
    for weight in (values.tolist(), wt.asarray(values.T, device="gpu").T):
        matrix = nn.quantize(weight, "q5_0")
        assert matrix.device == wt.asarray(weight).device
        assert_equal(matrix.unpack(), expected)


def test_empty_matrices_and_inputs(device):
    for rows, columns in ((0, 32), (3, 0)):
        matrix = nn.quantize(np.ones((rows, columns)), "q8_0")
        assert_equal(matrix.unpack(), np.ones((rows, columns), np.float32))
        assert_equal(nn.linear(wt.ones((2, columns)), matrix), np.zeros((2, rows), np.float32))
    matrix, _ = packed("q8_0", 3, 32)
    assert nn.linear(wt.ones((0, 32)), matrix).numpy().shape == (0, 3)
    assert nn.embedding([], matrix).numpy().shape == (0, 32)


def test_layers_take_one_as_a_frozen_weight_and_refuse_to_save_it(tmp_path):
    with wt.use("cpu"):
        matrix, weights = packed("q8_0", 6, 32)
        model = nn.Sequential(nn.Embedding(6, 32, padding_idx=0), nn.Linear(32, 6))
        model[0].weight = model[1].weight = matrix
        expected = weights[[2, 0]] @ weights.T + model[1].bias.numpy()
        assert_close(copy.deepcopy(model)([2, 0]), expected)
        assert [name for name, _ in model.named_parameters()] == ["1.bias"]
        assert_equal(wt.jit(wt.grad(lambda m: m([2, 0]).sum()))(model)[1].bias, [2] * 6)
    for save in (
        model.state_dict,
        lambda: wt.save(tmp_path / "model.safetensors", model),
        lambda: wt.save(tmp_path / "model.npz", {"weight": matrix}),
        lambda: pickle.dumps(model),
    ):
        with pytest.raises(TypeError, match=r"PackedMatrix.*unpack"):
            save()
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("code", "error", "message"),
    [
        ("load(bytes(18), (1, 32), 'q3_k')", ValueError, "unknown format 'q3_k'"),
        ("load(bytes(18), (32,), 'q4_0')", ValueError, r"shape \(out, in\)"),
        ("load(bytes(18), (1, 33), 'q4_0')", ValueError, "blocks of 32"),
        ("load(bytes(18), (1 << 40, 32), 'q4_0')", ValueError, "the data has 18"),
        ("load([bytes(18)], (2, 32), 'q4_0')", ValueError, "ends after 18"),
        ("load([bytes(18)] * 2, (1, 32), 'q4_0')", ValueError, "has more"),
        ("load([bytes(9)] * 2, (1, 32), 'q4_0')", ValueError, "splits a row"),
        ("nn.quantize(np.ones((1, 256)), 'q4_k')", ValueError, "loaded from a GGUF file"),
        ("nn.quantize(np.ones(32), 'q4_0')", ValueError, "matrix"),
        ("nn.quantize([[1j]], 'float16')", TypeError, "real numbers"),
        ("nn.linear([1.0], matrix)", ValueError, "expected 32 features"),
        ("nn.linear([1j] * 32, matrix)", TypeError, "real numbers"),
        ("nn.linear([1.0], [1.0])", ValueError, "must be a matrix"),
        ("nn.embedding([-1], matrix)", IndexError, "from 0 to 2"),
        ("nn.embedding([1 << 32], matrix)", IndexError, "from 0 to 2"),
        ("nn.embedding([1.0], matrix)", TypeError, "integers"),
        ("wt.asarray(matrix)", TypeError, "use nn.linear"),
    ],
)
def test_bad_input_is_named(code, error, message):
    names = {"nn": nn, "np": np, "wt": wt, "load": nn.PackedMatrix.from_bytes}
    with wt.use("cpu"), pytest.raises(error, match=message):
        eval(code, names | {"matrix": packed("q4_0", 3, 32)[0]})
