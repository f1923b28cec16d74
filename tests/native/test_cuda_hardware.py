"""On a real NVIDIA card, beside torch and CuPy. Without a card, these are skipped."""

import shutil
import subprocess
import warnings
from functools import cache

import numpy as np
import pytest

import webtensor as wt
from tests import manual
from tests.checks import assert_close, assert_equal, normal
from webtensor.runtime import devices

pytestmark = [pytest.mark.cuda, pytest.mark.hardware]

VALUES = np.arange(24, dtype=np.float32).reshape(4, 6)


@cache
def has_card():
    """Not asked of our backend, whose failure to connect must fail these tests."""
    tool = shutil.which("nvidia-smi")
    return bool(tool) and b"GPU 0" in subprocess.run([tool, "-L"], capture_output=True).stdout


@pytest.fixture(autouse=True)
def card(monkeypatch):
    if not has_card():
        pytest.skip("there is no NVIDIA card")
    monkeypatch.setattr(devices, "_found", {})
    with wt.use("cuda"), warnings.catch_warnings():
        warnings.simplefilter("error", wt.FallbackWarning)
        yield


@pytest.fixture
def torch():
    import torch

    assert torch.cuda.is_available(), "install a build of torch that has CUDA"
    return torch


@pytest.fixture
def cupy():
    import cupy

    return cupy


def test_a_large_array_comes_back_intact():
    values = np.random.default_rng(0).integers(0, 1 << 30, 10_000_001, np.int32)
    assert_equal(wt.asarray(values) + 1, values + 1)


def test_queued_replays_each_keep_their_buffers_and_parameters():
    x, a = normal(512, 512)
    step = wt.jit(lambda x, shift: wt.tanh((x - x.mean(0) + shift).sum(1) / 512).sum())
    results = [step(x + 0, wt.asarray(i / 300)) for i in range(300)]
    means = (a - a.mean(0)).mean(1)
    assert_close(wt.stack(results), [np.tanh(means + i / 300).sum() for i in range(300)], 1e-4)


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16", "int64", "uint8", "complex64"])
def test_torch_shares_memory_both_ways(torch, dtype):
    t = torch.tensor(VALUES, device="cuda").to(getattr(torch, dtype))
    x = wt.from_dlpack(t.T[1:], copy=False)
    before = x + x
    t += 1
    x += 1
    assert (str(x.dtype), before.tolist()) == (dtype, (2 * VALUES.T[1:]).tolist())
    assert t.tolist() == (VALUES + 1 + (np.arange(6) > 0)).tolist()
    assert torch.from_dlpack(x).data_ptr() == t.T[1:].data_ptr()

    ours = torch.from_dlpack(before)
    ours.zero_()
    assert ours.is_cuda and not before.any()


def test_torch_takes_the_interface_and_a_copy_of_bools(torch):
    x = wt.asarray(VALUES) + 1
    assert torch.as_tensor(x, device="cuda").data_ptr() == x.__cuda_array_interface__["data"][0]
    mask = torch.from_dlpack(x > 9)
    assert mask.tolist() == wt.from_dlpack(mask).tolist() == (VALUES > 8).tolist()


def test_torchs_side_streams_are_waited_for(torch):
    with torch.cuda.stream(torch.cuda.Stream()):
        t = torch.zeros(1 << 24, device="cuda")
        for _ in range(100):
            t += 1
        assert torch.from_dlpack(wt.from_dlpack(t) + 1).min().item() == 101


def test_cupy_shares_memory_both_ways(cupy):
    x = wt.asarray(VALUES) + 1
    c = cupy.asarray(x)
    assert c.data.ptr == cupy.from_dlpack(x).data.ptr
    c += 1
    assert_equal(x, VALUES + 2)

    c = cupy.asarray(VALUES)
    snapshot, shared = wt.asarray(c), [wt.asarray(c[::-1], copy=False), wt.from_dlpack(c[::-1])]
    c += 1
    assert_equal(snapshot, VALUES)
    for each in shared:
        assert_equal(each, VALUES[::-1] + 1)


def test_the_manuals_example_holds(torch):
    manual.run(manual.PAGES["cuda.md"])
