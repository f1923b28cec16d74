"""Arrays past the binding limit stay on the GPU. The limit is lowered, so that small ones are."""

import gc
import os
import warnings

import numpy as np
import pytest

import webtensor as wt
from tests.checks import assert_close, assert_equal, normal, whole
from tests.compiler.programs import Program

LIMIT = 2048

#: For a longer search, set WEBTENSOR_SEEDS to a range such as 100:2000.
SEEDS = range(*map(int, os.environ.get("WEBTENSOR_SEEDS", "0:4").split(":")))


@pytest.fixture(autouse=True)
def limited(engine, monkeypatch):
    """The GPU as the default device, refusing to allocate more than its limit."""
    engine.target = engine.target._replace(max_bytes=LIMIT)
    take = engine.pool.take

    def checked(sizes, *args, **options):
        assert max(sizes, default=0) <= engine.target.max_bytes
        return take(sizes, *args, **options)

    monkeypatch.setattr(engine.pool, "take", checked)
    with wt.use("gpu"):
        yield


def on_device(*shape, dtype="float32", seed=0):
    """An array that the host has no copy of, and NumPy's twin."""
    x, a = whole(*shape, dtype=dtype, seed=seed)
    x = x + x
    wt.eval(x)
    return x, a + a


def peak_of(engine, work):
    """The device bytes that a call needs beyond what is live already."""
    gc.collect()
    before = engine.pool.peak = wt.memory().live
    work()
    return wt.memory().peak - before


@pytest.mark.parametrize("shape", [(1001,), (70, 12), (3, 600), (2, 30, 20)])
def test_an_elementwise_chain_is_one_kernel_for_each_shard(shape):
    (x, a), (y, b) = whole(*shape), whole(shape[-1], dtype="int32")
    with wt.profile() as profile:
        assert_equal(wt.where(x > 0, x * x, -x), np.where(a > 0, a * a, -a))
    assert 1 < len(profile.dispatches) < 2 * a.size / (LIMIT // 8) + 1
    assert all("where" in each.ops and "greater" in each.ops for each in profile.dispatches)
    assert_equal(x.astype("int32") + y, a.astype("int32") + b)


@pytest.mark.parametrize("dtype", ["int8", "float16", "bool", "int64", "complex64"])
def test_every_width_of_dtype_goes_there_and_back(dtype):
    x, a = on_device(29, 77, dtype=dtype)
    assert_equal(x, a)
    assert_equal(x.T[::-1].copy(), a.T[::-1])


VIEWS = {
    "transposed": lambda x: x.T,
    "reversed": lambda x: x[::-1, ::-1],
    "shifted": lambda x: x[1:, 3:],
    "column": lambda x: x[:, 7],
    "element": lambda x: x[33, 5, ...],
    "flat": lambda x: x.reshape(-1)[100:1100:3],
    "reshaped": lambda x: x.reshape(8, 10, 15).transpose(2, 0, 1),
}


@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
def test_views_are_read_and_written(view):
    x, a = on_device(40, 30)
    assert_equal(view(x), view(a))
    assert_equal(view(x) + 1, view(a) + 1)
    value, b = whole(*view(a).shape, seed=1)
    view(x)[...], view(a)[...] = value, b
    assert_equal(x, a)


def test_a_view_that_strides_cannot_express():
    x, a = on_device(40, 30)
    assert_equal(x.T.reshape(24, 50)[1:] + 1, a.T.reshape(24, 50)[1:] + 1)


def test_a_write_reads_the_old_values_and_spares_a_copy():
    x, a = on_device(40, 30)
    before, b = x.copy(), a.copy()
    for array in (x, a):
        for _ in range(3):
            array[1:-1] = array[2:] - array[:-2]
    assert_equal(x, a)
    assert_equal(before, b)


def test_a_small_write_is_in_place(engine):
    x, a = on_device(100, 30)
    with wt.profile() as profile:
        for row in (0, 50, 99):
            x[row, 3:9] = a[row, 3:9] = row
            assert peak_of(engine, lambda: wt.eval(x)) == 0
    assert [each.shape for each in profile.dispatches] == [(6,)] * 3
    assert_equal(x, a)


@pytest.mark.parametrize("name", ["sum", "max", "any", "argmax", "argmin"])
@pytest.mark.parametrize("axis", [None, 0, 1, 2])
def test_reductions(name, axis):
    x, a = on_device(3, 40, 12)
    for ours, theirs, keepdims in ((x, a, False), (x.T, a.T, True)):
        expected = getattr(theirs, name)(axis, keepdims=keepdims)
        # NumPy's positions are int32 under Pyodide.
        expected = expected.astype("int64") if name.startswith("arg") else expected
        assert_equal(getattr(ours, name)(axis, keepdims=keepdims), expected)


def test_a_reduction_may_be_oversize_too():
    x, a = on_device(2, 700, 2)
    assert_equal(x.sum(0), a.sum(0))
    assert_equal(x.sum((0, 2)), a.sum((0, 2)))


@pytest.mark.parametrize("special", [9, -9, np.nan])
def test_the_first_of_equal_extremes_wins(special):
    a = np.zeros(2000, "float32")
    a[[300, 900, 1700]] = 5, special, special
    x = wt.asarray(a)
    for name in ("argmax", "argmin", "max", "min"):
        assert_equal(getattr(x, name)(), np.asarray(getattr(a, name)()).item())


def test_partial_sums_of_float16_are_not_rounded():
    a = np.zeros(2048, "float16")
    a[[0, 1, -2, -1]] = 2048, 1, -2048, 0
    assert_equal(wt.asarray(a).sum(), np.float16(1))
    assert_equal(wt.asarray(a) @ wt.ones(2048, "float16"), np.float16(1))


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ((80, 12), (12, 12)),
        ((12, 80), (80, 12)),
        ((40, 4), (4, 40)),
        ((700,), (700,)),
        ((80, 12), (12,)),
        ((12,), (3, 12, 20)),
        ((5, 1, 12, 12), (2, 12, 12)),
    ],
)
def test_matmul(left, right):
    (x, a), (y, b) = whole(*left), whole(*right, seed=1)
    assert_equal(x @ y, a @ b)


def test_matmul_by_a_transposed_table_and_of_operands_that_outgrow_the_limit_when_widened():
    (x, a), (table, b) = whole(12, 12), on_device(80, 12)
    assert_equal(x @ table.T, a @ b.T)
    (x, a), (table, b) = whole(12, 12, dtype="float16"), whole(80, 12, dtype="float16")
    assert_equal(table @ x, b @ a)


@pytest.mark.parametrize(("axis", "count"), [(0, 5), (0, 100), (1, 40)])
def test_gathers(axis, count):
    x, a = on_device(70, 12)
    indices = np.random.default_rng(0).integers(-a.shape[axis], a.shape[axis], (count, 2))
    assert_equal(wt.take(x, wt.asarray(indices) + 0, axis), np.take(a, indices, axis))


def test_scatters():
    x, a = on_device(70, 12)
    rows = np.random.default_rng(0).integers(-70, 70, 50)
    values, b = whole(50, 12)
    x[rows], a[rows] = values, b
    assert_equal(x, a)
    counts = wt.zeros(17, "int32")
    wt.add.at(counts, x.astype("int32") + 8, 1)
    assert_equal(counts, np.bincount(a.astype("int32").ravel() + 8, minlength=17).astype("int32"))


@pytest.mark.parametrize("count", [3, 700])
def test_a_computed_index_out_of_range_raises_when_read(count):
    x, _ = on_device(70, 12)
    result = x[wt.arange(count) * 35 % 71] + 1
    wt.eval(result)
    with pytest.raises(IndexError, match="out of bounds"):
        result.numpy()


def test_concatenate_softmax_and_arange():
    (x, a), (y, b) = on_device(30, 20), on_device(30, 20, seed=1)
    for axis in (0, 1):
        assert_equal(wt.concat([x, y, x], axis), np.concatenate([a, b, a], axis))
        powers = np.exp(a.astype("float64"))
        assert_close(wt.nn.softmax(x, axis), powers / powers.sum(axis, keepdims=True))
    assert_equal(wt.arange(5, 3000, 2), np.arange(5, 3000, 2, dtype="int64"))


def test_a_norm_and_its_gradient():
    (x, a), (w, b) = on_device(70, 12), on_device(70, 12, seed=1)
    centred, spread = a - a.mean(1, keepdims=True), np.sqrt(a.var(1, keepdims=True) + 1e-5)
    assert_close(wt.nn.layer_norm(x), centred / spread)
    along = (b * centred).mean(1, keepdims=True) / spread**2
    slope = (b - b.mean(1, keepdims=True) - centred * along) / spread
    assert_close(wt.grad(lambda x: (wt.nn.layer_norm(x) * w).sum())(x), slope)


def test_a_huge_value_beside_an_oversize_array_is_not_stored(engine):
    engine.target = engine.target._replace(max_bytes=1 << 18)
    (x, a), (centres, b) = on_device(300, 256), on_device(24, 256)
    distances = abs(x[:, None] - centres)
    totals = distances.sum(2), distances.T.sum((0, 2)), distances.argmax()
    assert peak_of(engine, lambda: wt.eval(totals)) < distances.nbytes / 8
    expected = abs(a[:, None] - b)
    assert_equal(totals[0], expected.sum(2))
    assert_equal(totals[1], expected.sum((0, 2)))
    assert_equal(totals[2], int(expected.argmax()))
    assert_equal(distances, expected)


def test_unnamed_intermediates_are_not_stored(engine):
    engine.target = engine.target._replace(max_bytes=1 << 18)
    (x, a), (y, b) = on_device(2048, 256), on_device(256)
    largest = (abs(x - (x @ y)[:, None]) * 2).max(1)
    assert peak_of(engine, lambda: wt.eval(largest)) < x.nbytes / 16
    assert_equal(largest, (abs(a - (a @ b)[:, None]) * 2).max(1))
    assert_equal((y[:, None] - x[:, 0]).ravel().max(), (b[:, None] - a[:, 0]).max())


def test_work_that_was_recorded_earlier_still_runs_afterwards():
    x, a = on_device(40, 30)
    doubled = x * 2
    total = doubled.sum(0)
    later = doubled[5] + total
    assert_equal(total, 2 * a.sum(0))
    assert_equal(later, 2 * a[5] + 2 * a.sum(0))
    assert_equal(doubled, 2 * a)


def test_a_loop_that_reads_only_a_summary_stays_flat():
    (x, a), levels = on_device(40, 30), []
    with wt.profile() as profile:
        for step in range(1, 21):
            x = x + 1
            assert float(x.max()) == a.max() + step
            levels.append(wt.memory().live)
    assert max(levels[10:]) <= max(levels[:10])
    assert max(len(each.ops) for each in profile.dispatches) <= 8


def test_a_long_chain_of_broadcasts():
    (x, a), (y, b) = whole(30, 1), whole(30)
    for _ in range(200):
        x, a = x + y, a + b
    assert_equal(x.sum(), a.sum())


def test_eval_uploads_once():
    x, a = whole(100, 30)
    with wt.profile() as profile:
        wt.eval(x)
        assert sum(each.nbytes for each in profile.transfers) == a.nbytes
        assert_equal(x.sum(), a.sum())
    assert sum(each.nbytes for each in profile.transfers) == a.nbytes + 4


def test_printing_reads_only_what_is_shown(engine):
    engine.target = engine.target._replace(max_bytes=1 << 18)
    x, a = on_device(600, 500)
    with wt.profile() as profile:
        assert str(x) == str(a)
    assert sum(each.nbytes for each in profile.transfers) < 1000


@pytest.mark.desktop
def test_reading_without_blocking():
    import asyncio

    x, a = on_device(40, 30)
    np.testing.assert_array_equal(asyncio.run(x.numpy_async()), a)


def test_moving_between_devices_shares_no_writes():
    x, a = on_device(40, 30)
    moved = x.to_device("cpu")
    x[0] = 7
    wt.eval(x)
    assert_equal(moved.to_device("gpu") + 1, a + 1)
    assert_equal(moved + 1, a + 1)


def test_auto_takes_over_an_array_whose_shards_are_partly_pending():
    x, a = on_device(40, 30)
    x = x.to_device("auto") * 2
    assert_equal(x[0] + wt.zeros(30), 2 * a[0])
    assert_equal(x, 2 * a)


def test_other_work_on_an_oversize_array_is_a_counted_fallback():
    x, a = normal(1000)
    with wt.profile() as profile, pytest.warns(wt.FallbackWarning, match="larger than"):
        assert_close(wt.sort(x * 2) + 1, np.sort(a * 2) + 1)
    assert [each.op for each in profile.fallbacks] == ["sort"]


def test_a_failed_evaluation_can_be_repeated(engine, monkeypatch):
    def refuse(*_):
        raise MemoryError

    x, a = on_device(40, 30)
    x[3] = a[3] = 1
    y = x.T * 2
    with monkeypatch.context() as patch, pytest.raises(MemoryError):
        patch.setattr(engine.pool, "take", refuse)
        wt.eval(y)
    assert_equal(y, a.T * 2)
    assert_equal(x, a)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_program_agrees_with_numpy(engine, seed):
    engine.target = engine.target._replace(max_bytes=256)
    warnings.filterwarnings("ignore", "(sort|scan) ran on NumPy")
    Program(seed).run(steps=40)
