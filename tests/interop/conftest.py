"""Real libraries, given arrays on the GPU. They are imported inside tests: Pyodide has none."""

import pytest

import webtensor as wt


@pytest.fixture(autouse=True)
def on_the_gpu(engine):
    with wt.use("gpu"):
        yield
