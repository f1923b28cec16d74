"""Several threads using the library at once, with a switch between them at every chance."""

import asyncio
import os
import random
import sys
import threading
import time
import warnings
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import numpy as np
import pytest

import webtensor as wt
from tests.checks import assert_close, assert_equal
from tests.llm import tiny
from webtensor.runtime import LOCK, devices

pytestmark = pytest.mark.desktop

PATIENCE = 60


@pytest.fixture(params=["cpu", "gpu"])
def where(request, engine):
    with wt.use(request.param):
        yield request.param


def race(work, device="cpu", count=3, restlessness=0.05):
    """`work(number)` in each of several threads, and its results.

    A busy machine seldom honours a short switch interval, so calls also give way at random.
    """
    start = threading.Barrier(count, timeout=PATIENCE)

    def run(number):
        chance = random.Random(number).random
        with wt.use(device):
            start.wait()
            sys.setprofile(lambda *event: chance() < restlessness and time.sleep(0))
            try:
                return work(number)
            finally:
                sys.setprofile(None)

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(count) as pool:
            return list(pool.map(run, range(count)))
    finally:
        sys.setswitchinterval(interval)


def elsewhere(work):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(work).result(PATIENCE)


def one_hot(i):
    return np.arange(24) == i


WRITES = [
    "a[i] = i + 1",
    "a[i : i + 1] += i + 1",
    "a[[i]] = i + 1",
    "a[one_hot(i)] = i + 1",
    "wt.add.at(a, [i], i + 1)",
    "wt.copyto(a, i + 1, where=one_hot(i))",
    "wt.add(i, 1, out=a, where=one_hot(i))",
    "a.reshape(4, 6).T.flat[i % 6 * 4 + i // 6] = i + 1",
    "a.view('int32')[i] = np.float32(i + 1).view('int32')",
    "z.real[i] = i + 1",
    "z[i] = i + 1; assert z_real[i] == i + 1",
    "a[i] = i + 1; assert a_bits[i] == np.float32(i + 1).view('int32')",
]


@pytest.mark.parametrize(
    ("where", "statement"),
    [*(("cpu", each) for each in WRITES), *(("gpu", each) for each in WRITES[:3])],
    indirect=["where"],
)
def test_writes_to_different_elements_all_arrive(statement, where):
    a, z = wt.zeros(24), wt.zeros(24, wt.complex64)
    names = globals() | {"a": a, "z": z, "z_real": z.real, "a_bits": a.view("int32")}

    def work(number):
        for i in range(number, 24, 3):
            exec(statement, names | {"i": i})

    race(work, where, restlessness=0.15)
    assert_equal(a + z.real, np.arange(1, 25, dtype=np.float32))


@pytest.mark.filterwarnings("ignore::webtensor.FallbackWarning")
def test_a_write_that_numpy_makes_loses_no_other():
    a = wt.full(24, 2.0, device="cpu")
    race(lambda number: [wt.square.at(a, [i]) for i in range(number, 24, 3)])
    assert_equal(a, [4] * 24)


def test_rows_of_a_large_array_are_read_and_written_by_their_owners(where):
    a = wt.zeros((48, 1024))

    def work(number):
        for turn in range(12):
            before = [a[row].copy() for row in range(number, 12, 3)]
            a[number] += 1
            assert_equal(before[0][:2], [turn] * 2)

    race(work, where)
    assert_equal(a[:4, 0], [12, 12, 12, 0])


def test_threads_may_read_the_same_pending_values(where):
    rows = wt.asarray(np.arange(9000, dtype=np.float32))
    shared, step = [(rows + i)[::-1].copy() for i in range(20)], threading.Barrier(3)

    def work(number):
        for x in shared:
            step.wait(PATIENCE)
            try:
                yield x.numpy()[0] if number else wt.eval(x)
            except BaseException:
                step.abort()
                raise

    _, *seen = race(lambda number: list(work(number)), where, restlessness=0.3)
    assert seen == [list(range(8999, 9019))] * 2


def test_an_error_is_raised_in_the_thread_that_made_it():
    x = wt.ones(1 << 14, wt.int32, device="cpu")
    wrong = (x ** (x - 2)).sum()
    totals = elsewhere(lambda: [(x + i).sum() for i in range(70)])
    assert float(totals[-1]) == 70 << 14
    with pytest.raises(ValueError, match="negative"):
        float(wrong)


def test_each_thread_has_its_own_transforms(where):
    a = np.linspace(1, 2, 4)
    x = wt.asarray(a, wt.float32)

    def cube(x):
        return x * x * x

    calls = [
        (lambda: wt.grad(lambda x: cube(x).sum())(x), 3 * a * a),
        (lambda: wt.jvp(cube, (x,), (x,))[1], 3 * a**3),
        (lambda: wt.vmap(wt.grad(wt.checkpoint(cube)))(x), 3 * a * a),
        (lambda: wt.jit(cube)(x), a**3),
        (lambda: cube(x), a**3),
    ]

    def work(number):
        for call, expected in calls[number:] + calls[:number]:
            assert_close(call(), expected)

    race(work, where, count=5)


def test_another_threads_transform_does_not_change_what_is_recorded(engine):
    def operations():
        x = wt.asarray([1.0, 2.0, 4.0], device="gpu")
        with wt.profile() as profile:
            wt.eval(x.std(where=x > 1))
        return [dispatch.ops for dispatch in profile.dispatches]

    seen = []
    wt.grad(lambda x: seen.append(elsewhere(operations)) or x)(1.0)
    assert seen == [operations()]


def test_calls_of_one_jitted_function_each_count(where):
    total = wt.zeros(4)

    @wt.jit
    def add(x):
        total[...] += x
        return 2 * x

    def work(number):
        for _ in range(10):
            assert_equal(add(wt.full(4, number + 1.0)), [2 * number + 2] * 4)

    race(work, where)
    assert_equal(total, [60] * 4)


def test_a_value_taken_during_a_replay_is_the_old_one_or_the_new(engine, monkeypatch):
    w, v = wt.ones(4, device="gpu"), wt.full(4, 2.0, device="gpu")

    @wt.jit
    def step():
        scaled = w * 100  # This takes the memory of `w`.
        w[...] = v.sum() / 4
        v[...] += 1
        return scaled

    step()
    taken, run = [], engine.backend.run

    def interrupted(*arguments):
        taken.append(elsewhere(w.copy))
        run(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(engine.backend, "run", interrupted)
        step()
    assert taken[0].tolist() in ([2] * 4, [3] * 4)


def test_a_generator_gives_each_number_to_one_thread(where):
    rng = wt.random.default_rng(1)
    jitted = wt.jit(lambda: rng.random(4))
    draws = race(lambda n: [jitted() if n else rng.random(4) for _ in range(8)], where)
    expected = wt.random.default_rng(1).random(96).numpy()
    assert_equal(wt.sort(wt.asarray(draws), None), np.sort(expected))


def test_a_block_names_the_device_of_its_own_thread_only(engine, monkeypatch):
    monkeypatch.setattr(devices, "_statements", deque([None]))
    wt.use("auto")

    def work(number):
        seen = set()
        for _ in range(100):
            if number:
                with wt.use(("cpu", "gpu")[number - 1]):
                    seen.add(wt.zeros(1).device)
            else:
                seen.add(elsewhere(lambda: wt.zeros(1).device))
        return seen

    assert race(work, restlessness=0.3) == [{"auto"}, {"cpu"}, {engine.name}]
    assert wt.zeros(1).device == "auto"


def test_a_statement_names_the_device_of_every_thread(monkeypatch):
    monkeypatch.setattr(devices, "_statements", deque([None]))
    wt.use("auto")
    with ExitStack() as stack:
        stack.enter_context(wt.use("cpu"))
        assert (wt.zeros(1).device, elsewhere(lambda: wt.zeros(1).device)) == ("cpu", "auto")
    kept = elsewhere(lambda: wt.use("cpu"))
    assert wt.zeros(1).device == "cpu"
    with wt.use("cpu"):
        wt.use("auto")  # Within a block, it lasts as long as the block.
        assert wt.zeros(1).device == "auto"
    assert wt.zeros(1).device == "cpu"
    del kept


def test_a_profile_records_its_own_thread_only(engine):
    def work(number):
        x = wt.asarray([1.0, 2.0])
        for _ in range(5):
            with wt.profile() as profile:
                for _ in range(number + 1):
                    wt.eval(x + 1)
            assert len(profile.dispatches) == number + 1

    race(work, "gpu")


def test_an_awaited_read_uses_the_device_under_the_lock_and_waits_without(engine, monkeypatch):
    x, read, free = wt.asarray([1.0, 2.0], device="gpu") * 2, engine.backend.read, []

    def is_free():
        return LOCK.acquire(blocking=False) and not LOCK.release()

    async def read_async(parts):
        free.append(elsewhere(is_free))
        asyncio.get_running_loop().call_soon(lambda: free.append(elsewhere(is_free)))
        await asyncio.sleep(0)
        free.append(elsewhere(is_free))
        return read(parts)

    monkeypatch.setattr(engine.backend, "read_async", read_async)
    assert asyncio.run(x.numpy_async()).tolist() == [2, 4]
    assert free == [False, True, False]


def test_a_model_generates_for_several_threads(where, tmp_path):
    model, prompts = wt.llm.load(tiny.write(tmp_path), device=where), [[5, 200], [17, 99]]
    replies = race(lambda n: list(model.generate(prompts[n], 3)), where, 2, restlessness=0.002)
    assert replies == [tiny.greedy(prompt, 3) for prompt in prompts]


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere a fork with threads is unsafe")
def test_a_forked_child_is_refused_its_parents_gpu(engine):
    x = wt.asarray([1.0, 2.0], device="gpu") * 2
    wt.eval(x)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # Of the driver's threads.
        child = os.fork()
    if not child:
        status = 1
        try:
            with pytest.raises(wt.DeviceError, match="spawn"):
                x.numpy()
            status = int(wt.ones(3, device="auto").sum()) - 3
        finally:
            os._exit(status)
    assert os.waitpid(child, 0)[1] == 0
    assert_equal(x, [2, 4])
