"""A lost device and exhausted memory, on a WebGPU device of their own."""

import subprocess
import sys
from contextlib import suppress

import numpy as np
import pytest

import webtensor as wt
from tests.checks import assert_equal, whole
from webtensor.runtime import devices
from webtensor.runtime.gpu import Gpu

pytestmark = pytest.mark.webgpu


@pytest.fixture
def lose(monkeypatch):
    """Destroys the device under the backend, as a driver's reset does."""
    monkeypatch.setattr(devices, "_found", {"cuda": "The test is of WebGPU."})
    monkeypatch.setattr(devices, "_has_lost_one", False)
    if sys.platform == "emscripten":
        from pyodide.code import run_js
        from pyodide.ffi import run_sync

        spy = run_js(
            """(() => {
              const { prototype } = GPUAdapter, { requestDevice } = prototype, spy = {};
              prototype.requestDevice = async function (...options) {
                return spy.device = await requestDevice.apply(this, options);
              };
              return Object.assign(spy, { stop: () => prototype.requestDevice = requestDevice });
            })()"""
        )

        def destroy():
            spy.device.destroy()
            run_sync(spy.device.lost)
    else:

        def destroy():
            devices.open_gpu("webgpu").backend._device.destroy()

    with wt.use("webgpu"):
        yield destroy
    if sys.platform == "emscripten":
        spy.stop()


@pytest.mark.kernels
@pytest.mark.parametrize("first", ["read", "compute", "synchronize"])
def test_a_lost_device_takes_only_what_lived_there(lose, first):
    x, a = whole(40)
    doubled, was_read, pending = x * 2, x * 3, x * 4
    wt.synchronize(doubled, was_read)
    was_read.numpy()
    lose()
    if first == "compute":
        assert_equal(x + 1, a + 1)
    elif first == "synchronize":
        with suppress(wt.DeviceError):
            wt.synchronize()
    for needs_it in (doubled, doubled + 1, doubled):
        with pytest.raises(wt.DeviceError, match="lost"):
            needs_it.numpy()
    with wt.profile() as profile:
        assert_equal(pending + was_read, 7 * a)
    assert profile.dispatches
    assert_equal(x, a)
    wt.synchronize()


def test_an_array_moved_to_the_cpu_needs_the_gpu_no_more(lose):
    x, a = whole(40)
    saved, original = (x * 2).to_device("cpu"), x.to_device("cpu")
    del x
    assert wt.memory().live == 0
    lose()
    assert_equal(saved + original, 3 * a)


def test_a_jitted_function_goes_on_after_a_loss(lose):
    (x, a), (table, b) = whole(8), whole(8, seed=1)
    function = wt.jit(lambda x: x * table + np.arange(8, dtype="float32"))
    old = function(x)
    lose()
    with pytest.raises(wt.DeviceError, match="lost"):
        old.numpy()
    assert_equal(function(x), a * b + np.arange(8, dtype="float32"))
    with pytest.raises(wt.DeviceError, match="only on a GPU that has been lost"):
        function(old)


def test_memory_that_only_a_cycle_holds_is_freed_before_giving_up(lose, monkeypatch):
    gpu, (kept, a) = devices.open_gpu("webgpu"), whole(64)
    allocate = gpu.backend.allocate

    def within_a_budget(nbytes):
        if gpu.pool.live + gpu.pool.pooled + nbytes > 100_000:
            raise MemoryError
        return allocate(nbytes)

    monkeypatch.setattr(gpu.backend, "allocate", within_a_budget)
    cycle = [wt.ones(16_000) * 2]
    cycle.append(cycle)
    wt.eval(cycle[0])
    del cycle
    large = wt.ones(15_000) * 3
    wt.eval(large)
    kept[:2] = a[:2] = 7
    too_much = wt.concat([large, kept])
    with pytest.raises(MemoryError, match=r"allocate 61,440 bytes"):
        too_much.numpy()
    assert_equal(kept, a)
    assert_equal(large, np.full(15_000, 3, "float32"))


def test_no_buffer_is_rounded_up_past_the_binding_limit(lose, monkeypatch):
    """Adapters report limits such as 2 GiB less four bytes."""
    backend, limit, sizes = devices.open_gpu("webgpu").backend, (1 << 16) - 4, []
    backend.adapter, allocate = backend.adapter._replace(max_bytes=limit), backend.allocate
    monkeypatch.setattr(backend, "allocate", lambda size: sizes.append(size) or allocate(size))
    devices._found["webgpu"] = Gpu(backend, "webgpu")
    x, a = whole(16_000)
    assert_equal(x + 1, a + 1)
    assert max(sizes) <= limit


@pytest.mark.parametrize(
    "make", [wt.eye, lambda n: wt.zeros((n, n)), lambda n: wt.ones((n, 3)) @ wt.ones((3, n))]
)
def test_an_absurd_shape_is_refused_on_its_own_line(device, make):
    with pytest.raises(MemoryError, match="4,000,000,000,000 bytes"):
        make(10**6)


UNDER_A_CAP = """
import resource, webtensor as wt
kept = wt.arange(4) * 2
wt.synchronize(kept)
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + (1 << 30),) * 2)
try:
    wt.synchronize(wt.ones((50_000, 50_000)))
except MemoryError as error:
    print(error)
print(wt.memory().pooled < 1 << 28, (kept + 1).tolist())
"""

if sys.platform == "linux":

    def test_a_real_shortage_is_a_memory_error_and_leaves_the_rest_working(engine, monkeypatch):
        monkeypatch.setenv("WEBTENSOR_DEVICE", "webgpu" if engine.target.software else "cpu")
        output = subprocess.check_output([sys.executable, "-c", UNDER_A_CAP], text=True)
        assert "allocate" in output
        assert output.endswith("True [1, 3, 5, 7]\n")
