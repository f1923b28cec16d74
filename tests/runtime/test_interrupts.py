"""Ctrl-C at the points where Python notices one: on entering a function, and after calling C."""

import signal
import sys
from itertools import count

import numpy as np
import pytest

import webtensor as wt
from tests.checks import assert_equal, whole
from tests.llm import tiny
from webtensor.graph import interpreters
from webtensor.runtime import pacing

MOST_POINTS = 40 if sys.platform == "emscripten" else 100


@pytest.fixture(autouse=True)
def as_in_a_terminal(monkeypatch):
    """A background job starts with SIGINT ignored. One that lands in a finaliser is always lost."""
    monkeypatch.setattr(sys, "unraisablehook", lambda lost: None)
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, inherited)


def interrupted(action, point):
    """Sends a real SIGINT at that point of the action. Returns the number of points passed."""
    passed = count()

    def hook(frame, event, argument):
        if event in ("call", "c_return") and next(passed) == point:
            sys.setprofile(None)
            signal.raise_signal(signal.SIGINT)

    try:
        sys.setprofile(hook)
        action()
        sys.setprofile(None)
    except KeyboardInterrupt:
        assert point >= 0
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    assert not interpreters.running
    return next(passed)


def at_every_stage(scenario, most=MOST_POINTS):
    """A scenario gives a new action, and a check of what must hold wherever that stopped."""
    for _ in range(2):  # The first compiles.
        action, check = scenario()
        points = interrupted(action, -1)
        check()
    for point in range(0, points, -(-points // most)):
        action, check = scenario()
        interrupted(action, point)
        check()


@pytest.fixture(params=["cpu", "gpu"])
def named(request, engine):
    with wt.use(request.param):
        yield request.param


@pytest.mark.parametrize("slice_work", [pacing.SLICE_WORK, 1])
def test_a_write_in_place_happens_once(named, engine, slice_work, monkeypatch):
    monkeypatch.setattr(pacing, "SLICE_WORK", slice_work)
    engine.plan.cache_clear()

    def scenario():
        x, a = whole(10_000)
        wt.synchronize(x := x + 0)
        wt.add.at(x, [1, 1, 2], 5)
        x[10:] *= 2
        total = x.sum()
        np.add.at(a, [1, 1, 2], 5)
        a[10:] *= 2
        return total.numpy, lambda: (assert_equal(x, a), assert_equal(total, a.sum()))

    at_every_stage(scenario)
    engine.plan.cache_clear()


def test_a_jitted_step_happens_whole_or_not_at_all(named):
    weights = [wt.zeros(4), wt.zeros(4)]

    @wt.jit
    def step():
        gradients = wt.grad(lambda pair: pair[0].sum() + 2 * pair[1].sum())(weights)
        for weight, gradient in zip(weights, gradients, strict=True):
            weight += gradient

    def scenario():
        before = float(weights[0][0])

        def check():
            first, second = (each.tolist() for each in weights)
            assert first in ([before] * 4, [before + 1] * 4)
            assert second == [2 * first[0]] * 4

        return step, check

    at_every_stage(scenario)


def test_no_transform_is_left_running(engine):
    x, a = whole(3)

    def scenario():
        function = wt.jit(wt.vmap(wt.grad(lambda x: x * x)))
        return lambda: function(x), lambda: assert_equal(function(x), 2 * a)

    at_every_stage(scenario, most=4 * MOST_POINTS)


def test_a_model_generates_the_same_afterwards(named, tmp_path):
    model = wt.llm.load(tiny.write(tmp_path), progress=False)

    def generate():
        return list(model.generate([5, 6, 7], max_tokens=3, stop=()))

    expected = generate()

    def check():
        assert generate() == expected

    at_every_stage(lambda: (generate, check), most=MOST_POINTS // 10)


def test_a_long_program_goes_in_slices_and_stops_between_them(gpu, engine, monkeypatch):
    x, a = whole(64, 64)
    monkeypatch.setattr(pacing, "SLICE_WORK", 2 * 64**3)
    monkeypatch.setattr(engine, "_pace", pacing.Pace())
    engine.plan.cache_clear()
    calls = []

    def spy(name):
        method = getattr(engine.backend, name)

        def called(*arguments):
            calls.append(name)
            if calls.count("run") == 2 and name == "run":
                signal.raise_signal(signal.SIGINT)
            return method(*arguments)

        monkeypatch.setattr(engine.backend, name, called)

    spy("run"), spy("wait")
    result, identity = x, wt.asarray(np.eye(64, dtype="float32"))
    for _ in range(8):
        result = result @ identity
    with pytest.raises(KeyboardInterrupt):
        wt.eval(result)
    assert calls == ["run", "wait", "run"]
    assert_equal(result, a)
    assert calls.count("run") == 2 + 4
    engine.plan.cache_clear()
