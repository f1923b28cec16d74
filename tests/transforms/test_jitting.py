import dataclasses
import gc
import itertools
import tracemalloc
import weakref

import numpy as np
import pytest

import webtensor as wt
from tests.checks import assert_close, assert_equal, normal, whole


def counted(f):
    """The jitted function, whose `traces` has an item for each time that `f` ran."""

    def recording(*args, **kwargs):
        traces.append(None)
        return f(*args, **kwargs)

    traces, jitted = [], wt.jit(recording)
    jitted.traces = traces
    return jitted


def test_it_traces_once_for_each_signature(device):
    f = counted(lambda x, power=1: {"y": [x.sum(0) ** power], "power": power})
    x, a = whole(4, 3)
    forms = [(x, a), (x[::-1] + 1, a + 1), (x.T.copy().T, a), (x.reshape(12).reshape(4, 3), a)]
    for ours, theirs in [*forms, (x.ravel().copy().reshape(4, 3), a)]:
        assert_equal(f(ours)["y"][0], theirs.sum(0))
    assert len(f.traces) == 1
    for i in range(3):
        assert_equal(f(x[i : i + 2])["y"][0], a[i : i + 2].sum(0))
    assert len(f.traces) == 2
    assert_equal(f(a)["y"][0], a.sum(0))
    assert [repr(f(x, power=p)["power"]) for p in (2, 2.0, 2, True)] == ["2", "2.0", "2", "True"]
    assert len(f.traces) == 6


def test_a_replay_is_one_program_that_compiles_and_allocates_nothing(gpu, engine, monkeypatch):
    (w, b), (x, a) = normal(16, 16), normal(32, 16)

    @wt.jit
    def step(x):
        loss, gradient = wt.value_and_grad(lambda w: ((x @ w) ** 2).mean())(w)
        w[...] -= 0.1 * gradient
        return loss

    for _ in range(3):
        step(x)
    calls = []
    for name in ("run", "allocate", "compile", "write", "read"):
        method = getattr(engine.backend, name)
        monkeypatch.setattr(
            engine.backend, name, lambda *a, n=name, m=method: calls.append(n) or m(*a)
        )
    step(x)
    assert calls == ["run"]
    for _ in range(4):
        b -= 0.1 * 2 * a.T @ (a @ b) / (32 * 16)
    assert_close(w, b)


def test_state_is_updated_in_its_own_memory(gpu, engine):
    w, m = wt.ones(1 << 14), wt.zeros(1 << 14)

    @wt.jit
    def step(g):
        m[...] = 0.5 * m + g
        w[...] -= m

    g = wt.ones(1 << 14)
    step(g)
    before = engine.pool.peak = wt.memory().live
    with wt.profile() as profile:
        step(g)
    assert (wt.memory().peak, len(profile.dispatches)) == (before, 1)
    earlier, pending = w.copy(), m * 2
    step(g)
    assert [float(x.mean()) for x in (earlier, pending, w, m)] == [-1.5, 3, -3.25, 1.75]


def test_old_values_survive_an_update(device):
    @wt.jit
    def f(a, b):
        old = a.copy()
        a += b[::-1]
        b[...] = old * 2
        return old, a.sum()

    a, b = wt.arange(4.0), wt.arange(4.0) * 10
    x, y = a.numpy(), b.numpy()
    for _ in range(3):
        old, total = f(a, b)
        assert_equal(old, x)
        x, y = x + y[::-1], x * 2
        assert_equal(total, x.sum())
    assert_equal(a, x)
    assert_equal(b, y)


def test_closed_over_arrays_are_read_as_they_are_now(device):
    w = wt.ones(4)
    half, snapshot = w[2:], w.copy()
    f = counted(lambda x: x * half + snapshot[0])
    assert_equal(f(wt.ones(2)), [2, 2])
    w[3] = 5
    assert_equal(f(wt.ones(2)), [2, 6])
    half = wt.zeros(2)
    assert_equal(f(wt.ones(2)), [2, 6])
    assert len(f.traces) == 1


def update(a, b):
    a += 1
    b *= a
    return a, b[::-1]


ALIASES = ["x, y", "x, x", "x[:2], x[2:]", "x[1:], x[:-1]", "x[:], x[:]", "x[::2], y[1::2]"]


@pytest.mark.parametrize("order", [ALIASES, ALIASES[::-1]], ids=["apart", "aliased"])
def test_writes_reach_the_caller_however_arguments_alias(device, order):
    ours = {"f": wt.jit(update), "x": wt.arange(4.0), "y": wt.ones(4)}
    theirs = {"f": update, "x": np.arange(4, dtype="f"), "y": np.ones(4, "f")}
    for arguments in order:
        for names in (ours, theirs):
            _, view = eval(f"f({arguments})", names)
            view[0] = -1
        assert_equal(ours["x"], theirs["x"])
        assert_equal(ours["y"], theirs["y"])


@pytest.mark.parametrize("first", [0, 1])
def test_an_argument_may_also_be_closed_over(device, first):
    arrays = [wt.ones(2), wt.ones(2)]
    expected = np.ones((2, 2), "f")
    f = counted(lambda x: update(arrays[0], x)[0].sum())
    for i in (first, first, 1 - first, first):
        assert_equal(f(arrays[i]), update(expected[0], expected[i])[0].sum())
        assert_equal(wt.stack(arrays), expected)


def test_writes_reach_ndarrays_reshaped_arrays_and_containers(device):
    @wt.jit
    def f(state, host, square):
        state["w"] = state["w"] - 1
        state["log"][0] = (state["w"] * 2, "text")
        host += 1
        square[0] += 1
        return state

    state, host, flat = {"w": wt.ones(1), "log": [None]}, np.zeros(2, "f"), wt.zeros(4)
    for _ in range(4):
        assert f(state, host, flat.reshape(2, 2)) is state
    assert (state["w"].tolist(), state["log"][0][0].tolist()) == ([-3], [-6])
    assert (host.tolist(), flat.tolist()) == ([4, 4], [4, 4, 0, 0])
    with pytest.raises(ValueError, match="read-only"):
        f(state, host, wt.broadcast_to(flat[0], (2, 2)))


def test_results_are_independent_of_later_calls(device):
    f = wt.jit(lambda x: (x * 2, wt.zeros(2), x.copy()))
    x = wt.ones(2)
    for result in f(x):
        result += 1
    assert [each.tolist() for each in f(x)] == [[2, 2], [0, 0], [1, 1]]


def test_random_numbers_advance_as_in_a_plain_call(device):
    def draws(compiled):
        rng = wt.random.default_rng(5)
        f = compiled(
            lambda: rng.normal(size=3) + wt.random.rand(3) + wt.random.default_rng(1).random(3)
        )
        wt.random.seed(0)
        results = [f(), f(), rng.random(3), f()]
        wt.random.seed(0)
        return wt.stack([*results, f()]).numpy()

    assert_close(wt.asarray(draws(wt.jit)), draws(lambda f: f))
    unseeded = wt.jit(lambda: wt.random.default_rng().random(4))
    assert unseeded().tolist() != unseeded().tolist()


def test_an_index_is_a_value_and_is_checked_on_every_call(device):
    x = wt.arange(4.0)
    f = counted(lambda i: x[i])
    assert [float(f(wt.asarray(i))) for i in (1, -1)] == [1, 3]
    with pytest.raises(IndexError):
        float(f(wt.asarray(4)))
    assert (float(f(wt.asarray(2))), len(f.traces)) == (2, 1)


def test_reading_a_traced_value_names_the_line_and_changes_nothing(device):
    w = wt.ones(2)

    @wt.jit
    def f(x):
        w[0] = x.sum()
        assert "shape=(2,)" in str(x)
        if x.sum() > 0:
            w[1] = 0

    with pytest.raises(TypeError, match=r"test_jitting\.py, line \d+, `if x.sum\(\) > 0:`.*jit"):
        f(wt.ones(2))
    assert_equal(w, [1, 1])


def test_constants_can_be_read_while_tracing(device):
    f = wt.jit(lambda x: x[: int(wt.arange(3).sum())] + wt.cumsum(wt.ones(3)))
    assert_equal(f(wt.zeros(5)), [1, 2, 3])
    assert_equal(f(wt.ones(5)), [2, 3, 4])


def test_state_made_by_the_first_call_is_kept(device):
    state = {}

    def total(x):
        if not state:
            state["sum"] = wt.zeros(2)
        state["sum"] += x

    f = counted(total)
    for _ in range(4):
        f(wt.ones(2))
    assert (state["sum"].tolist(), len(f.traces)) == ([4, 4], 2)


def test_a_function_that_keeps_storing_arrays_is_right_and_warns():
    history = []
    f = wt.jit(lambda x: history.append(x + 1))
    with pytest.warns(UserWarning, match="traced on every call"):
        for i in range(4):
            f(wt.asarray(i))
    assert [int(x) for x in history] == [1, 2, 3, 4]


def test_the_cache_is_bounded():
    class Setting:
        pass

    f, settings = wt.jit(lambda x, setting: x + 1), weakref.WeakSet()
    for _ in range(200):
        settings.add(setting := Setting())
        f(wt.ones(1), setting)
    gc.collect()
    assert len(settings) == 64


def test_work_that_the_gpu_lacks_is_still_a_counted_fallback(gpu):
    f = wt.jit(lambda x: (x.astype(wt.float64) + 1).astype(wt.float32) * 2)
    with pytest.warns(wt.FallbackWarning):
        f(wt.ones(2))
    with wt.profile() as profile:
        assert_equal(f(wt.zeros(2)), [2, 2])
    assert profile.fallbacks and profile.dispatches


def test_arrays_past_the_binding_limit_replay(gpu, engine):
    engine.target = engine.target._replace(max_bytes=1 << 14)
    x, a = whole(200, 64)
    f = wt.jit(lambda x: wt.add(x, 1, out=x).sum(1))
    for i in (1, 2):
        assert_equal(f(x), (a + i).sum(1))


def test_a_long_trace_replays(device):
    @wt.jit
    def count(x):
        for _ in range(4000):
            x = x + 1
        return x

    assert [int(count(wt.asarray(i, "int32"))) for i in (0, 5)] == [4000, 4005]


def test_an_unhashable_argument_is_named():
    with pytest.raises(TypeError, match="holds a bytearray"):
        wt.jit(len)(bytearray())


def derivative(mode):
    return lambda f: lambda x: mode(lambda x: f(x).sum())(x)


TRANSFORMS = {
    "jit": wt.jit,
    "checkpoint": wt.checkpoint,
    "vmap": wt.vmap,
    "grad": derivative(wt.grad),
    "jacfwd": derivative(wt.jacfwd),
}


@pytest.mark.parametrize("outermost", TRANSFORMS)
def test_transforms_compose_in_any_order(outermost):
    x = np.random.default_rng(0).standard_normal((2, 1, 2, 1))
    for inner in itertools.product(TRANSFORMS, repeat=3):
        f, names = wt.sin, (*inner, outermost)
        for name in names:
            f = TRANSFORMS[name](f)
        order = names.count("grad") + names.count("jacfwd")
        for shift in (0, 1):
            expected = np.sin(x + shift + order * np.pi / 2)
            np.testing.assert_allclose(
                f(wt.asarray(x + shift)), expected, atol=1e-12, err_msg=str(names)
            )


def test_a_bad_label_from_the_host_costs_nothing(device):
    w = wt.zeros((1, 2))

    @wt.jit
    def step(labels):
        w[...] -= wt.grad(wt.nn.cross_entropy)(w, labels)

    step(np.array([1]))
    with pytest.raises(IndexError, match="labels"):
        step(np.array([2]))
    assert_close(w, [[-0.5, 0.5]])


def test_dataclasses_are_trees_and_other_objects_are_told_by_their_arrays():
    @dataclasses.dataclass(frozen=True)
    class State:
        x: wt.Array

    class Holder:
        pass

    f, holder = counted(lambda state, holder: State(state.x + holder.y)), Holder()
    for y in (1.0, 5.0):
        holder.y = wt.asarray(y)
        assert [float(f(State(wt.asarray(x)), holder).x) for x in (1.0, 2.0)] == [1 + y, 2 + y]
    assert len(f.traces) == 2


def test_a_check_does_not_make_numpy_copy_what_is_written():
    cache, table = (
        wt.asarray(np.zeros(1 << 20, "float32"), device="cpu"),
        wt.arange(4.0, device="cpu"),
    )

    @wt.jit
    def store(index):
        cache[:4] += table[index + 1]

    store(wt.asarray(0, device="cpu"))
    tracemalloc.start()
    store(wt.asarray(1, device="cpu"))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    with pytest.raises(IndexError):
        store(wt.asarray(3, device="cpu"))
    assert peak < cache.nbytes / 4
    assert cache[:5].tolist() == [3, 3, 3, 3, 0]
