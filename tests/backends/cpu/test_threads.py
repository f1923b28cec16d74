"""The pool: how many threads work, and errors, interrupts, forks and the interpreter's exit."""

import os
import signal
import subprocess
import sys
import threading
import warnings
import weakref

import numpy as np
import pytest

import webtensor as wt
from tests.checks import assert_equal, normal, whole
from webtensor.backends.cpu import threads

pytestmark = pytest.mark.desktop

PATIENCE = 60


@pytest.mark.parametrize(
    ("setting", "cores", "expected"),
    [
        ("3", 16, 3),
        ("12,2", 16, 12),
        ("4", 2, 2),
        ("", 2, 2),
        ("", 64, 8),
        ("0", 4, 4),
        ("x", 4, 4),
    ],
)
def test_the_count_follows_the_setting_and_the_affinity(setting, cores, expected, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", setting)
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: range(cores), raising=False)
    monkeypatch.setattr(os, "cpu_count", lambda: 128 if sys.platform == "linux" else cores)
    assert threads.count() == expected


@pytest.fixture
def meeting(tiny_blocks, use_threads, monkeypatch):
    """`wt.sign` runs in three threads, which all meet in their first block and then call `then`."""
    use_threads(3)
    barrier, met = threading.Barrier(3, timeout=PATIENCE), set()

    def arrange(then):
        def sign(x, out=None):
            if threading.get_ident() not in met:
                met.add(threading.get_ident())
                barrier.wait()
                then(threading.current_thread().name == "webtensor")
            return np.sign(x, out=out)

        monkeypatch.setattr(wt.sign._op, "function", sign)

    return arrange


def test_no_thread_warns_of_floating_point_errors(meeting):
    meeting(lambda is_helper: None)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert_equal(1 / wt.sign(wt.asarray(np.zeros(200))), np.full(200, np.inf))


def test_a_helpers_error_reaches_the_caller(meeting):
    def fail(is_helper):
        if is_helper:
            raise MemoryError("in a helper")

    meeting(fail)
    x, a = whole(20, 10)
    result = wt.sign(x + 1) * x
    with pytest.raises(MemoryError, match="in a helper"):
        wt.eval(result)
    assert_equal(result, np.sign(a + 1) * a)


def test_an_interrupt_waits_for_no_helper_and_spoils_nothing(meeting):
    released = threading.Event()
    meeting(lambda helps: released.wait(PATIENCE) if helps else signal.raise_signal(signal.SIGINT))
    x, a = whole(20, 10)
    result = wt.sign(x + 1) * x
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            wt.eval(result)
        assert_equal(result, np.sign(a + 1) * a)
    finally:
        released.set()
        signal.signal(signal.SIGINT, previous)
    assert_equal(result, np.sign(a + 1) * a)


def test_no_helper_keeps_an_array_alive(meeting):
    meeting(lambda is_helper: None)
    result = wt.sign(whole(20, 10)[0]) + 1
    wt.eval(result)
    memory = weakref.ref(result._cell.node.host)
    del result
    assert memory() is None


@pytest.mark.large
def test_large_results_are_the_same_bits_for_any_number_of_threads(use_threads):
    x, results = normal(700, 1001)[0], set()
    for count in (1, 2, 3):
        use_threads(count)
        values = wt.nn.softmax(x), wt.nn.layer_norm(x * x), wt.nn.silu(x).sum(), wt.exp(x).sum(0)
        results.add(b"".join(each.numpy().tobytes() for each in values))
    assert len(results) == 1


LIFE = """
import atexit, os, signal, threading, time
import numpy as np
import webtensor as wt
from webtensor.backends.cpu import threads
from webtensor.runtime import LOCK

threads.count = lambda: 3
wt.use("cpu")

def work(when):
    result = wt.sqrt(wt.asarray(np.full(1 << 19, 9.0))) + 1
    print(when, np.unique(result.numpy()), flush=True)

def hold():
    with LOCK:
        held.set()
        forking.wait()
        time.sleep(0.1)

work("first")
held, forking = threading.Event(), threading.Event()
os.register_at_fork(before=forking.set)
threading.Thread(target=hold).start()
held.wait()
if not (child := os.fork()):
    signal.alarm(10)
    work("child")
    print("helpers", sum(each.name == "webtensor" for each in threading.enumerate()), flush=True)
    os._exit(0)
os.waitpid(child, 0)
work("parent")
atexit.register(work, "exit")
threading.Thread(target=lambda: (threading.main_thread().join(), work("late"))).start()
"""


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no fork")
def test_work_goes_on_after_a_fork_and_during_the_exit():
    done = subprocess.run(
        [sys.executable, "-c", LIFE], capture_output=True, text=True, timeout=PATIENCE, check=True
    )
    assert done.stdout.splitlines() == [
        "first [4.]", "child [4.]", "helpers 2", "parent [4.]", "late [4.]", "exit [4.]",
    ]  # fmt: skip
