"""Real libraries, given arrays on the GPU. They are imported inside tests: Pyodide has none."""

import os

import pytest

import webtensor as wt

# SciPy reads this once, as it is imported. Collection ends before any test imports it.
os.environ["SCIPY_ARRAY_API"] = "1"


@pytest.fixture(autouse=True)
def on_the_gpu(engine):
    with wt.use("webgpu"):
        yield
