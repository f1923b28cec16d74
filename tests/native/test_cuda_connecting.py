"""Finding the card, and each way that it can fail."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from cuda.bindings import nvrtc as real_nvrtc

import webtensor as wt
from tests.native.cuda_driver import in_use, installed, library
from tests.native.cuda_driver.results import Result
from webtensor.backends.cuda import connect, nvrtc
from webtensor.runtime import devices

pytestmark = pytest.mark.cuda

TENSOR_CORES = {"mma.f16", "mma.bf16", "mma.tf32"}


@pytest.mark.parametrize(
    ("capability", "features"),
    [((7, 5), {"mma.f16"}), ((8, 0), TENSOR_CORES), ((9, 0), TENSOR_CORES)],
)
def test_the_adapter_describes_the_card(capability, features):
    with installed(capability=capability, memory=1 << 30, version=13020):
        adapter = connect().adapter
    name = "NVIDIA Stand-in, compute capability {}.{} (CUDA 13.2)".format(*capability)
    assert (adapter.description, adapter.features) == (name, features)
    assert (adapter.software, adapter.max_bytes) == (False, 1 << 30)


def test_a_card_gets_code_for_the_nearest_earlier_member_of_its_family():
    with in_use(capability=(9, 7)):
        assert (wt.asarray([1.0, 2.0]) + 1).tolist() == [2, 3]


@pytest.mark.parametrize(
    ("knobs", "message"),
    [
        ({"cards": 0}, "finds no NVIDIA card.*CUDA_VISIBLE_DEVICES"),
        ({"version": 12040}, r"supports CUDA 12.4.*need CUDA 13.*580.*webtensor\[cuda12\]"),
        ({"version": 11080}, r"Update the driver to version 580 or later\.$"),
        ({"capability": (6, 1)}, r"6.1, which is too old.*webgpu.*webtensor\[cuda12\]"),
        ({"capability": (3, 5)}, r'3.5, which is too old.*"webgpu"\.$'),
        ({"capability": (31, 0)}, "too new for NVRTC 13.*--upgrade nvidia-cuda-nvrtc"),
        ({"memory": 1000}, "out of memory.*close other programs"),
    ],
)
def test_an_unusable_card_is_refused_with_the_remedy(knobs, message):
    with installed(**knobs), pytest.raises(wt.DeviceError, match=message):
        connect()


@pytest.mark.parametrize(
    ("function", "result", "message"),
    [
        ("cuInit", Result.STUB_LIBRARY, "Install NVIDIA's driver"),
        ("cuInit", Result.SYSTEM_DRIVER_MISMATCH, "Reboot"),
        ("cuInit", Result.NOT_INITIALIZED, "spawn"),
        ("cuInit", Result.OUT_OF_MEMORY, "out of memory"),
        ("cuDevicePrimaryCtxRetain", Result.DEVICE_UNAVAILABLE, "Another process"),
    ],
)
def test_a_drivers_refusal_is_explained(function, result, message):
    with installed() as driver, pytest.raises(wt.DeviceError, match=message):
        driver.fail(function, result)
        connect()


@pytest.mark.parametrize("module", ["cuda", "lark", "platformdirs", "cuda.bindings"])
def test_a_missing_package_names_the_extra(module, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(wt.DeviceError, match=r'pip install "webtensor\[cuda13\]"'):
        connect()


def test_a_missing_library_is_explained(monkeypatch):
    def absent(*arguments):
        raise RuntimeError("Failed to dlopen")

    with installed():
        monkeypatch.setattr(real_nvrtc, "nvrtcVersion", absent)
        with pytest.raises(wt.DeviceError, match=r"NVRTC.*cannot be loaded.*pip install"):
            connect()
        monkeypatch.setattr(library.bindings(), "cuInit", absent)
        with pytest.raises(wt.DeviceError, match=r"No NVIDIA driver.*nvidia-smi"):
            connect()


def test_without_a_card_connecting_is_quiet_and_loads_no_compiler():
    script = """
import sys, webtensor as wt
try:
    wt.use("cuda")
except wt.DeviceError as error:
    print(error, {"lark", "cuda.bindings.nvrtc"} & sys.modules.keys())
"""
    hidden = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    done = subprocess.run(
        [sys.executable, "-c", script], env=hidden, capture_output=True, text=True
    )
    assert "nvidia-smi" in done.stdout and done.stdout.endswith("set()\n") and not done.stderr


def test_the_stand_in_does_not_show_outside_its_block():
    with installed():
        connect()
    try:
        found = connect().adapter.description
    except wt.DeviceError as error:
        found = str(error)
    assert "Stand-in" not in found and "stub" not in found


def test_a_compiler_error_carries_its_log():
    with pytest.raises(wt.DeviceError, match=r'(?s)sm_90.*identifier "y" is undefined'):
        nvrtc.compile_cubin("__global__ void f(int* x) { *x = y; }", "sm_90")


def test_any_thread_can_call_and_keeps_its_own_context():
    with in_use() as driver, ThreadPoolExecutor(3) as threads:

        def work(n):
            return (wt.asarray([n, 1.0]) + 1).tolist(), list(driver.contexts)

        assert list(threads.map(work, range(6))) == [([n + 1, 2], []) for n in range(6)]


def test_a_forked_child_is_told_to_spawn(monkeypatch):
    with in_use() as driver:
        x, calls = wt.asarray([1.0, 2.0]) + 1, driver.calls.total()
        monkeypatch.setattr(os, "getpid", lambda: -1)
        with pytest.raises(wt.DeviceError, match=r'get_context\("spawn"\)'):
            x.numpy()
        assert driver.calls.total() == calls


def test_exhausted_memory_names_the_remedy_and_is_survived():
    with in_use(memory=5 << 20):
        ones = np.ones(3 << 18, np.float32)
        first, second = wt.asarray(ones), wt.asarray(ones[1 << 16 :])
        wt.eval(first)
        with pytest.raises(MemoryError, match=r"already in use\. Delete arrays"):
            wt.eval(second)
        del first
        wt.eval(second)
        assert wt.memory().pooled == 0


def test_a_launch_that_fails_stops_all_later_work():
    with in_use() as driver:
        x = wt.asarray([1.0, 2.0]) + 1
        driver.fail("cuLaunchKernel", Result.LAUNCH_OUT_OF_RESOURCES)
        with pytest.raises(wt.DeviceError, match=r"cuLaunchKernel.*LAUNCH_OUT_OF_RESOURCES"):
            x.numpy()
        with pytest.raises(wt.DeviceError, match="restart Python"):
            x.numpy()


def test_a_fault_in_a_kernel_is_reported_by_the_next_read():
    with in_use() as driver:
        driver.fail("cuStreamSynchronize", Result.ILLEGAL_ADDRESS)
        with pytest.raises(wt.DeviceError, match=r"ILLEGAL_ADDRESS.*restart Python"):
            (wt.asarray([1.0, 2.0]) + 1).numpy()


def test_auto_and_gpu_prefer_cuda():
    with in_use():
        assert devices.resolve("gpu") == "cuda"
        with wt.use("auto"):
            assert "NVIDIA Stand-in" in wt.info().gpu
