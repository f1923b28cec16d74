"""WebGPU's errors become Python exceptions, never zeros; and reads that cannot block.

The faults are provoked on a device of their own, which the census does not watch.
"""

import asyncio
import sys

import numpy as np
import pytest

import webtensor as wt
from tests.checks import assert_equal
from webtensor.backends import webgpu
from webtensor.runtime import devices, gpu as runtime

pytestmark = [pytest.mark.kernels, pytest.mark.webgpu]


@pytest.fixture
def spare(monkeypatch):
    gpu = runtime.Gpu(webgpu.connect(default_limits=True), "webgpu")
    monkeypatch.setattr(devices, "_found", {"webgpu": gpu})
    with wt.use("webgpu"):
        yield gpu


def test_a_shader_that_does_not_compile(spare, monkeypatch):
    result = wt.arange(4) * 2
    with monkeypatch.context() as patch, pytest.raises(wt.DeviceError):
        patch.setattr(runtime, "source_of", lambda kernel: "fn main( {")
        result.numpy()
    assert_equal(result, [0, 2, 4, 6])


def test_an_invalid_dispatch(spare, monkeypatch):
    prepare = spare.backend.prepare

    def with_too_many_workgroups(commands):
        return prepare([(*command[:3], (70_000, 1, 1)) for command in commands])

    monkeypatch.setattr(spare.backend, "prepare", with_too_many_workgroups)
    result = wt.arange(4) * 2
    for _ in range(2):
        with pytest.raises(wt.DeviceError):
            result.numpy()


def test_a_buffer_that_the_device_refuses(spare):
    spare.target = spare.target._replace(max_bytes=1 << 31)
    kept = wt.arange(4) * 2
    wt.eval(kept)
    with pytest.raises((wt.DeviceError, MemoryError)):
        (wt.ones(100_000_000) * 2).numpy()
    assert_equal(kept + 1, [1, 3, 5, 7])


def test_running_out_of_memory_empties_the_pool_and_then_names_the_size(spare, monkeypatch):
    allocate = spare.backend.allocate

    def within_a_budget(nbytes):
        if spare.pool.live + spare.pool.pooled + nbytes > 10_000:
            raise MemoryError
        return allocate(nbytes)

    monkeypatch.setattr(spare.backend, "allocate", within_a_budget)
    for length in (2048, 1024):
        assert_equal(wt.ones(length) * 2, np.full(length, 2, "float32"))
    with pytest.raises(MemoryError, match="16,384 bytes"):
        (wt.ones(4096) * 2).numpy()


def test_numpy_async(gpu):
    reading = (wt.arange(6) * 2)[::2].numpy_async()
    if sys.platform == "emscripten":
        from pyodide.ffi import run_sync

        values = run_sync(reading)
    else:
        values = asyncio.run(reading)
    np.testing.assert_array_equal(values, [0, 4, 8])


if sys.platform == "emscripten":

    def test_a_javascript_callback_cannot_block_but_can_await(gpu):
        from pyodide.code import run_js
        from pyodide.ffi import create_once_callable, run_sync

        x, seen = wt.arange(3) * 7, {}

        def callback():
            seen["repr"] = repr(x)
            with pytest.raises(wt.DeviceError, match="numpy_async"):
                x.numpy()
            seen["values"] = asyncio.ensure_future(x.numpy_async())

        later = run_js("(callback) => new Promise((go) => setTimeout(go)).then(() => callback())")
        run_sync(later(create_once_callable(callback)))
        assert seen["repr"] == "Array(shape=(3,), dtype=int64, device='webgpu')"
        np.testing.assert_array_equal(run_sync(seen["values"]), [0, 7, 14])

    def test_without_blocking_auto_stays_on_numpy_and_webgpu_still_opens(monkeypatch):
        """A callback stands for a browser without JSPI: in both, Python cannot wait."""
        from pyodide.code import run_js
        from pyodide.ffi import create_once_callable, run_sync

        monkeypatch.setattr(devices, "_found", {})
        ones, seen = np.ones((512, 512), "float32"), {}

        def callback():
            with wt.use("auto"), wt.profile() as profile:
                seen["auto"] = (wt.asarray(ones) @ ones).numpy()
                seen["why"] = profile.decisions[-1].reason, wt.info().reason
            with wt.use("webgpu"), wt.profile() as profile:
                result = wt.asarray(ones) @ ones + 1
                wt.eval(result)
                seen["dispatches"] = profile.dispatches
                seen["webgpu"] = asyncio.ensure_future(result.numpy_async())

        later = run_js("(callback) => new Promise((go) => setTimeout(go)).then(() => callback())")
        run_sync(later(create_once_callable(callback)))
        assert all("JSPI" in reason for reason in seen["why"])
        assert seen["dispatches"]
        np.testing.assert_array_equal(seen["auto"], 512 * ones)
        np.testing.assert_array_equal(run_sync(seen["webgpu"]), 513 * ones)
