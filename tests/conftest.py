"""One suite for every host: the devices that a test runs on, and the checks around a whole run."""

import os
import sys
import warnings

import pytest

import webtensor as wt
from tests.census import Census
from webtensor.backends import webgpu
from webtensor.runtime import devices, fallbacks
from webtensor.runtime.gpu import Gpu

IN_PYODIDE = sys.platform == "emscripten"

# SciPy reads this once, as it is imported.
os.environ["SCIPY_ARRAY_API"] = "1"

collect_ignore = ["benchmarks", "browser", "cli", "site"] if IN_PYODIDE else []

#: The GPU runs each test twice: with the kernels for each class of adapter, whichever it is.
GPU_MODES = ("hardware", "software")


def pytest_addoption(parser):
    parser.addoption("--census", action="store_true", help="fail if a kernel variant never ran")
    parser.addoption("--default-limits", action="store_true", help="use WebGPU's default limits")


def pytest_configure(config):
    for marker in (
        "kernels: also runs in Chromium and at the default limits, since it covers WGSL",
        "large: uses arrays of many megabytes",
        "desktop: needs processes or threads, which Pyodide lacks",
        "browser: drives Chromium",
    ):
        config.addinivalue_line("markers", marker)
    config.pluginmanager.register(Census(config.getoption("--census")), "census")


def pytest_collection_modifyitems(config, items):
    if IN_PYODIDE:
        config.hook.pytest_deselected(items=[item for item in items if not suits_pyodide(item)])
        items[:] = filter(suits_pyodide, items)


def suits_pyodide(item):
    """Python is slower there, so only the tests of kernels run with both sets of them."""
    modes = [
        getattr(item, "callspec", None) and item.callspec.params.get(name)
        for name in ("device", "gpu")
    ]
    repeats = "software" in modes and not item.get_closest_marker("kernels")
    return not (repeats or item.get_closest_marker("desktop"))


@pytest.fixture(scope="session")
def adapter(pytestconfig):
    """The open GPU. Without an adapter, this fails every test that needs one."""
    gpu = Gpu(webgpu.connect(pytestconfig.getoption("--default-limits")))
    pytestconfig.pluginmanager.get_plugin("census").watch(gpu)
    return gpu


@pytest.fixture
def engine(adapter, monkeypatch):
    """The GPU's runtime object, with a fallback from it made an error."""
    monkeypatch.setattr(devices, "_found", adapter)
    monkeypatch.setattr(adapter, "target", adapter.target)
    monkeypatch.setattr(fallbacks, "_warned", set())
    with warnings.catch_warnings():
        warnings.simplefilter("error", wt.FallbackWarning)
        yield adapter


@pytest.fixture(params=GPU_MODES)
def gpu(request, engine):
    yield from using(request.param, engine)


@pytest.fixture(params=["cpu", "auto", *GPU_MODES])
def device(request, engine):
    yield from using(request.param, engine)


def using(mode, engine):
    if mode in ("hardware", "software"):
        engine.target = engine.target._replace(software=mode == "software")
        mode = "webgpu"
    with wt.use(mode):
        yield mode
