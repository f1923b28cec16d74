"""One suite for every host: the devices that a test runs on, and the checks around a whole run."""

import gc
import os
import sys
import warnings
import zlib

import pytest

import webtensor as wt
from tests import gpus
from tests.census import Census
from webtensor.runtime import devices, eager, fallbacks

IN_PYODIDE = sys.platform == "emscripten"

# SciPy reads this once, as it is imported.
os.environ["SCIPY_ARRAY_API"] = "1"

DESKTOP_ONLY = ["benchmarks", "browser", "cli", "installed", "native", "site", "translator"]
collect_ignore = DESKTOP_ONLY if IN_PYODIDE else []

#: The GPU runs each test twice: with the kernels for each class of adapter, whichever it is.
GPU_MODES = ("hardware", "software")


def pytest_addoption(parser):
    parser.addoption("--census", action="store_true", help="fail if a kernel variant never ran")
    parser.addoption("--default-limits", action="store_true", help="use WebGPU's default limits")
    parser.addoption("--backend", choices=devices.GPUS, help="the GPU to test; default: webgpu")
    parser.addoption("--emulated", action="store_true", help="run CUDA or Metal on its stand-in")
    parser.addoption("--steps", type=int, default=3000, help="of the long training loop")
    parser.addoption("--mode", choices=["cpu", "auto", "gpu"], help="run that part of the suite")


def backend_of(config):
    return config.getoption("--backend") or "webgpu"


def pytest_configure(config):
    if backend_of(config) == "webgpu" and config.getoption("--emulated"):
        raise pytest.UsageError("--emulated needs --backend cuda or --backend metal")
    if backend_of(config) != "webgpu" and config.getoption("--default-limits"):
        raise pytest.UsageError("--default-limits is for WebGPU")
    for marker in (
        "kernels: also runs in Chromium and at the default limits, since it covers WGSL",
        "large: uses arrays of many megabytes",
        "desktop: needs processes or threads, which Pyodide lacks",
        "browser: drives Chromium or Firefox",
        "backends(*names): runs on each, in tests/native",
        "hardware: in tests/native, runs on the real GPU of its other marker, for make gpu-check",
        "simd: also runs in Chromium, since it covers the compiled wheel",
        "host_memory: is left out with --emulated, where the GPU's memory is the host's",
        "webgpu: is about WebGPU, and is left out with another --backend",
        "cuda: checks the CUDA backend, with no need of a GPU",
        "metal: checks the Metal backend, with no need of a GPU",
    ):
        config.addinivalue_line("markers", marker)
    config.pluginmanager.register(Census(config.getoption("--census")), "census")


def pytest_collection_modifyitems(config, items):
    def suits(item):
        if item.get_closest_marker("webgpu") and backend_of(config) != "webgpu":
            return False
        if item.get_closest_marker("host_memory") and config.getoption("--emulated"):
            return False
        if config.getoption("--mode") not in (None, mode_of(item)):
            return False
        return not IN_PYODIDE or suits_pyodide(item)

    config.hook.pytest_deselected(items=[item for item in items if not suits(item)])
    # Browsers come last, since Playwright's event loop stays running and would stop `asyncio.run`.
    items[:] = sorted(
        filter(suits, items), key=lambda item: bool(item.get_closest_marker("browser"))
    )


@pytest.fixture(scope="module", autouse=True)
def short_collections():
    """A full collection would walk torch and every test, and take a second each time."""
    gc.collect()
    gc.freeze()


def mode_of(item):
    device = item.callspec.params.get("device") if hasattr(item, "callspec") else None
    if device in ("cpu", "auto"):
        return device
    return "gpu" if "adapter" in item.fixturenames else "cpu"


def suits_pyodide(item):
    """Python is slower there, so a test runs with one set of variants: for kernels, either one."""
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    mode = parameters.get("device") or parameters.get("gpu")
    if item.get_closest_marker("desktop") or item.get_closest_marker("large"):
        return False
    if mode not in GPU_MODES:
        return True
    turn = zlib.crc32(item.name.replace(mode, "").encode()) % 2
    return mode == GPU_MODES[turn if item.get_closest_marker("kernels") else 0]


@pytest.fixture(scope="session")
def session_gpu(pytestconfig):
    options = map(pytestconfig.getoption, ("--emulated", "--default-limits"))
    census = pytestconfig.pluginmanager.get_plugin("census")
    with gpus.opened(backend_of(pytestconfig), *options) as gpu:
        census.watch(gpu)
        yield gpu
        census.wait()


@pytest.fixture(scope="session")
def adapter(session_gpu):
    """The open GPU. Without an adapter, this fails every test that needs one."""
    return session_gpu


@pytest.fixture
def engine(adapter, monkeypatch):
    """The GPU's runtime object, with a fallback from it made an error. No other GPU is found."""
    absent = dict.fromkeys(devices.GPUS, f"The tests run on {adapter.name}.")
    monkeypatch.setattr(devices, "_found", absent | {adapter.name: adapter})
    if adapter.name not in devices._PREFERRED:
        monkeypatch.setattr(devices, "_PREFERRED", (adapter.name,))
    monkeypatch.setattr(adapter, "target", adapter.target)
    monkeypatch.setattr(fallbacks, "_warned", set())
    with warnings.catch_warnings():
        warnings.simplefilter("error", wt.FallbackWarning)
        yield adapter


@pytest.fixture(params=GPU_MODES)
def gpu(request, engine):
    yield from using(request.param, engine)


@pytest.fixture(params=["cpu", "auto", *GPU_MODES])
def device(request, engine, monkeypatch):
    if request.param == "cpu":  # `auto` computes small arrays at once. This covers the lazy path.
        monkeypatch.setattr(eager, "SMALL", -1)
    yield from using(request.param, engine)


def using(mode, engine):
    if mode in ("hardware", "software"):
        engine.target = engine.target._replace(software=mode == "software")
        mode = engine.name
    with wt.use(mode):
        yield mode
