"""Whatever is fused, reordered or written in place, the answer is NumPy's."""

import os

import pytest

from tests.compiler.programs import Program

pytestmark = pytest.mark.kernels

#: For a longer search, set WEBTENSOR_SEEDS to a range such as 100:2000.
SEEDS = range(*map(int, os.environ.get("WEBTENSOR_SEEDS", "0:8").split(":")))


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_program_agrees_with_numpy(device, seed):
    Program(seed).run(steps=40)
