"""Every kernel variant, once, on whichever WebGPU the suite is running on."""

import pytest

import webtensor as wt
from tests.native.catalogue import CASES

pytestmark = [pytest.mark.kernels, pytest.mark.webgpu]


@pytest.mark.parametrize("case", CASES, ids=str)
def test_a_variant_agrees_with_numpy(engine, case):
    engine.target = engine.target._replace(software=case.software)
    with wt.use("gpu"):
        case.check()
