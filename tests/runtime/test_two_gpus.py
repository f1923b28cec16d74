"""Two GPUs open at once. A second WebGPU device plays the other, since the runtime cannot tell."""

import numpy as np
import pytest

import webtensor as wt
from tests.checks import assert_equal
from webtensor.backends import webgpu
from webtensor.runtime import devices
from webtensor.runtime.gpu import Gpu

pytestmark = [pytest.mark.desktop, pytest.mark.webgpu]
VALUES = np.arange(6, dtype="float32")


@pytest.fixture(scope="module")
def second():
    return Gpu(webgpu.connect(), "metal")


@pytest.fixture
def names(engine, second, monkeypatch):
    monkeypatch.setitem(devices._found, "metal", second)
    return engine.name, "metal"


def test_they_do_not_mix_but_arrays_move(names):
    here, there = (wt.asarray(VALUES, device=name) * 2 for name in names)
    with pytest.raises(wt.DeviceError, match="to_device"):
        here + there
    assert_equal(here.to_device(names[1]) + there, 4 * VALUES)
    assert_equal(there.to_device(names[0]) + here, 4 * VALUES)


def test_one_evaluation_serves_both_from_one_operand(names, second):
    shared = wt.asarray(VALUES, device="auto") + 1
    results = [shared * wt.full(6, 2.0, device=name) for name in names]
    with wt.profile() as profile:
        wt.synchronize(results)
    assert len(profile.dispatches) == 2
    assert second.pool.live
    for result in results:
        assert_equal(result, 2 * VALUES + 2)
    assert_equal(sum(result.to_device("cpu") for result in results), 4 * VALUES + 4)


def test_a_replay_takes_its_operand_back_from_the_other(names):
    shared = wt.asarray(VALUES, device="auto")
    scaled = wt.jit(lambda x: x * shared)
    both = wt.jit(lambda x, y: (x * shared, y + shared))
    twos = [wt.full(6, 2.0, device=name) for name in names]
    for two in twos * 2:
        assert_equal(scaled(two), 2 * VALUES)
    product, total = both(*twos)
    assert_equal(product, 2 * VALUES)
    assert_equal(total, 2 + VALUES)


def test_a_gradient_returns_to_its_own_gpu(names):
    x = wt.asarray(VALUES, device=names[0])
    gradient = wt.grad(lambda x: (x.to_device(names[1]) ** 2).sum())(x)
    assert gradient.device == names[0]
    assert_equal(gradient + x, 3 * VALUES)


def test_a_lost_gpus_buffer_is_not_taken_for_one_of_the_other(second, monkeypatch):
    first = Gpu(webgpu.connect(), "webgpu")
    monkeypatch.setattr(devices, "_found", {"webgpu": first, "metal": second})
    monkeypatch.setattr(devices, "_has_lost_one", False)
    x = wt.asarray(VALUES, device="webgpu")
    doubled = (x * 2).to_device("metal")
    x = x.to_device("metal")
    first.backend.lost = "It was unplugged."
    assert_equal(x + 1, VALUES + 1)
    with pytest.raises(wt.DeviceError, match="unplugged"):
        (doubled + 1).numpy()
