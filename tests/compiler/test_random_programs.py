"""Whatever is fused, reordered or written in place, the answer is NumPy's."""

import os

import pytest
from hypothesis import HealthCheck, given, settings, strategies as st

from tests.compiler.programs import Program

#: For a longer search, set WEBTENSOR_PROGRAMS to some thousands.
COUNT = int(os.environ.get("WEBTENSOR_PROGRAMS", "10"))


@pytest.mark.kernels
@pytest.mark.parametrize("seed", range(3))
def test_a_seeded_program_agrees_with_numpy(gpu, seed):
    """For Chromium, since hypothesis cannot set its recursion limit in JupyterLite's kernel."""
    Program(seed).run(40)


@settings(
    max_examples=COUNT,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
# Hypothesis's own choices shrink well, and truly random ones make busier programs.
@given(st.randoms(use_true_random=True) | st.randoms(), st.integers(20, 60))
def test_a_random_program_agrees_with_numpy(device, source, steps):
    Program(source).run(steps)
