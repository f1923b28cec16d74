"""Choosing a device, and counted fallbacks."""

import os
import subprocess
import sys
import threading
import warnings

import numpy as np
import pytest

import webtensor as wt
from tests.checks import assert_equal, whole


def python(code, **variables):
    return subprocess.run(
        [sys.executable, "-c", f"import webtensor as wt\n{code}"],
        env=os.environ | variables,
        capture_output=True,
        text=True,
        timeout=120,
    )


def test_use_as_a_block_and_as_a_statement(engine):
    with wt.use("cpu"):
        with wt.use("gpu"):
            assert (wt.ones(2).device, wt.info().device) == (engine.name, engine.name)
        assert wt.ones(2).device == "cpu"
        wt.use("auto")
        assert wt.ones(2).device == "auto"


def test_results_follow_their_operands(engine):
    on_gpu, on_cpu, anywhere = (wt.ones(2, device=name) for name in ("gpu", "cpu", "auto"))
    assert [(x + anywhere).device for x in (on_gpu, on_cpu)] == [engine.name, "cpu"]
    assert_equal((on_gpu * 2).to_device("cpu") + on_cpu, [3, 3])
    with pytest.raises(wt.DeviceError, match="to_device"):
        on_gpu + on_cpu
    with pytest.raises(wt.DeviceError, match="to_device"):
        on_cpu[:] = on_gpu


def test_one_evaluation_serves_two_devices(engine):
    shared = wt.arange(3, device="auto") * 2
    results = [shared + wt.ones(3, int, device=name) for name in ("cpu", "gpu")]
    wt.eval({"both": results})
    for result in results:
        assert_equal(result, [1, 3, 5])


def test_names_that_are_absent_or_unknown(engine):
    absent = "metal" if engine.name == "cuda" else "cuda"
    with pytest.raises(wt.DeviceError, match=f"'{absent}' is not available"):
        wt.use(absent)
    with pytest.raises(ValueError, match="unknown device 'tpu'"):
        wt.zeros(1, device="tpu")


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
def test_other_dtypes_fall_back_are_counted_and_warn_once(gpu, dtype):
    x, a = whole(5, dtype=dtype)
    with wt.profile() as profile, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        assert_equal(x * x + x, a * a + a)
    assert [each.op for each in profile.fallbacks] == ["multiply", "add"]
    assert [(each.category, each.filename) for each in caught] == [
        (wt.FallbackWarning, assert_equal.__code__.co_filename)
    ]
    assert dtype in str(caught[0].message)


def test_a_fallback_with_no_kernel_at_all_says_so(gpu):
    with pytest.warns(wt.FallbackWarning, match="inv ran on NumPy: only NumPy implements it"):
        assert_equal(wt.linalg.inv(wt.eye(2) * 2), [[0.5, 0], [0, 0.5]])


def test_work_returns_to_the_gpu_after_a_fallback(gpu):
    x, a = whole(6)
    with wt.profile() as profile, pytest.warns(wt.FallbackWarning):
        assert_equal(((x + 1).astype("float64") * 2).astype("float32") - x, (a + 1) * 2 - a)
    assert [each.ops for each in profile.dispatches] == [("add",), ("subtract",)]


def test_converting_data_for_the_gpu_is_no_fallback(gpu):
    x, a = whole(4, 6, dtype="float64")
    assert_equal(x[1:].astype("float32") / 2, a[1:].astype("float32") / 2)


def test_a_profile_prints_what_ran(gpu):
    with wt.profile() as profile:
        wt.synchronize(wt.tanh(wt.asarray([1.0, 2.0]) * 2))
    assert "multiply tanh" in str(profile)
    assert "@compute" in profile.dispatches[0].source


@pytest.mark.desktop
def test_threads_may_share_the_gpu(gpu):
    totals = {}

    def work(start):
        x = wt.full(8, start, device=gpu)
        for _ in range(100):
            x[::2] += 1
            totals[start] = int(x.sum())

    threads = [threading.Thread(target=work, args=[start]) for start in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert totals == {start: 8 * start + 400 for start in range(4)}


@pytest.mark.desktop
def test_the_environment_names_the_default_device():
    without_cuda = {"WEBTENSOR_DEVICE": "gpu", "CUDA_VISIBLE_DEVICES": "-1"}
    assert python("print(wt.ones(1).device)", **without_cuda).stdout == "webgpu\n"
    assert "WEBTENSOR_DEVICE: unknown device" in python("wt.ones(1)", WEBTENSOR_DEVICE="x").stderr


@pytest.mark.desktop
def test_small_work_does_not_load_the_gpu_libraries():
    code = "import sys; print(wt.ones(3).sum(), {'wgpu', 'jinja2'} & set(sys.modules))"
    assert python(code, WEBTENSOR_DEVICE="auto").stdout == "3.0 set()\n"


@pytest.mark.desktop
@pytest.mark.skipif(sys.platform != "linux", reason="only Vulkan's adapters can be hidden")
def test_with_no_adapter_auto_runs_on_numpy(tmp_path):
    code = "x = wt.ones((500, 500)); print((x @ x).max(), wt.info().gpu); wt.use('gpu')"
    nowhere = dict.fromkeys(["VK_ICD_FILENAMES", "VK_DRIVER_FILES"], str(tmp_path / "none.json"))
    result = python(code, WEBTENSOR_DEVICE="auto", CUDA_VISIBLE_DEVICES="-1", **nowhere)
    assert result.stdout == "500.0 None\n"
    assert "DeviceError: No GPU is available" in result.stderr
    assert "Install your GPU's driver" in result.stderr


def test_results_are_the_same_from_run_to_run(gpu):
    x = wt.asarray(np.random.default_rng(0).standard_normal(300_000, np.float32))
    assert len({float((x * x).sum()) for _ in range(5)}) == 1


@pytest.mark.kernels
def test_a_profile_times_each_kernel_where_the_adapter_has_a_clock(gpu, pytestconfig):
    x, a = whole(64, 64)
    with wt.profile() as timed:
        assert_equal((x @ x).sum(0), (a @ a).sum(0))
    with wt.profile(timed=False) as untimed:
        wt.eval(x @ x)
    seconds = [each.seconds for each in timed.dispatches]
    if pytestconfig.getoption("--default-limits"):
        assert set(seconds) == {None}
    else:
        assert len(seconds) >= 2 and all(0 <= each < 60 for each in seconds)
    assert {each.seconds for each in untimed.dispatches} == {None}
