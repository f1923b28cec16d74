"""A test that is marked `backends` runs on each of those named, and CUDA and Metal on stand-ins.

With `--backend`, it runs on that one alone, as the rest of the suite does.
"""

import pytest

from tests import gpus


def pytest_generate_tests(metafunc):
    marker = metafunc.definition.get_closest_marker("backends")
    if marker and "adapter" in metafunc.fixturenames and not metafunc.config.getoption("--backend"):
        each = [pytest.param(name, marks=getattr(pytest.mark, name)) for name in marker.args]
        metafunc.parametrize("adapter", each, indirect=True)


@pytest.fixture
def adapter(request):
    name = getattr(request, "param", None)
    if name in gpus.STAND_INS:
        with gpus.opened(name, emulated=True) as gpu:
            yield gpu
    else:
        yield request.getfixturevalue("session_gpu")
