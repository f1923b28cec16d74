"""The check that Metal makes of itself on first use, on sound and on faulty stand-in devices."""

import re
from unittest import mock

import pytest

import webtensor as wt
from tests.native.metal_device import installed
from webtensor.graph import interpreters
from webtensor.runtime import devices

pytestmark = [pytest.mark.metal, pytest.mark.filterwarnings("error::webtensor.FallbackWarning")]


@pytest.fixture
def machine(monkeypatch):
    monkeypatch.setattr(devices, "_found", {})
    with installed() as machine:
        yield machine


def test_a_sound_device_is_checked_once_and_leaves_no_trace(machine):
    with wt.profile() as profile:
        wt.asarray([1.0], device="metal")
    checked = machine.completed
    assert checked >= 10
    assert not (profile.dispatches or profile.compiles or profile.transfers)
    assert (wt.memory().live, wt.memory().peak) == (0, 0)
    with wt.use("metal"):
        assert (wt.info().gpu, machine.committed) == ("Stand-in (Metal)", checked)


def test_a_running_transform_sees_none_of_it(machine):
    transform = mock.create_autospec(interpreters.Interpreter, instance=True)
    interpreters.under(transform, devices.open_gpu, "metal")
    assert machine.completed >= 10
    assert not transform.mock_calls


def test_it_is_chosen_only_by_name(machine, engine):
    for name in ("gpu", "auto"):
        with wt.use(name):
            assert "Stand-in" not in wt.info().gpu
    assert not machine.calls


def replacing(old, new, only_with=""):
    """A compiler that makes this mistake in the kernels that have `only_with`."""
    return lambda source: re.sub(old, new, source) if re.search(only_with, source) else source


FAULTS = {
    "functions": replacing(r"precise::tanh\(", "precise::sinh("),
    "sums": replacing(r"threadgroup_barrier\(.*\);", ""),
    "atomics": replacing(r"&old, value,", "&old, expected,", r"= wgsl_atomicCompareExchange"),
    "matmul": replacing(r"(simdgroup_multiply_accumulate\(result), a, b", r"\1, b, a"),
}


@pytest.mark.parametrize("case", FAULTS)
def test_a_device_that_miscompiles_is_refused_for_good(case, machine):
    machine.miscompile = FAULTS[case]
    message = f"check of {case} against NumPy.*Use 'gpu'.*computed .* where NumPy has"
    with pytest.raises(wt.DeviceError, match=message):
        wt.use("metal")
    committed = machine.committed
    with pytest.raises(wt.DeviceError, match=message):
        wt.asarray([1.0], device="metal")
    assert machine.committed == committed


@pytest.mark.parametrize(
    ("knob", "value"), [("library_error", "no such thing"), ("next_failure", "PageFault")]
)
def test_a_failure_during_the_check_names_the_case(knob, value, machine):
    setattr(machine, knob, value)
    with pytest.raises(wt.DeviceError, match=f"(?s)check of NaN and infinity.*{value}"):
        wt.use("metal")
