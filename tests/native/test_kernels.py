"""Every kernel variant, as translated source on the CPU."""

from contextlib import contextmanager

import numpy as np
import pytest

import webtensor as wt
from tests.native.catalogue import CASES
from tests.native.emulator import DIALECTS, ORDERS, EmulatedBackend, EmulationError
from webtensor.compiler import allocation
from webtensor.compiler.variants import VARIANTS
from webtensor.runtime import devices, pool
from webtensor.runtime.gpu import Gpu

NAMED = {case.name: case for case in CASES}
#: A kernel may touch the rest of the four elements in which an array ends. The widest has 16 bytes.
VECTOR_BYTES = 64

pytestmark = pytest.mark.parametrize("dialect", DIALECTS)


class Damaged(EmulatedBackend):
    """Changes one occurrence of some text in each kernel that has it."""

    def __init__(self, dialect, order, old, new, occurrence=0):
        super().__init__(dialect, order)
        self.damage = old, new, occurrence + 1

    def compile(self, source, *layout):
        old, new, cuts = self.damage
        *before, after = source.split(old, cuts)
        assert len(before) == cuts
        return super().compile(old.join(before) + new + after, *layout)


@contextmanager
def running_on(backend, software=False):
    gpu = Gpu(backend, backend.dialect)
    gpu.target = gpu.target._replace(software=software)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(devices, "_found", {gpu.name: gpu})
        # The pool's rounding up would hide what fails at a size that needs none.
        patch.setattr(pool, "GRANULE", VECTOR_BYTES)
        patch.setattr(pool, "_size_class", lambda nbytes: nbytes + -nbytes % VECTOR_BYTES)
        # As in a dispatch too long for one dimension, some workgroups come after the last job.
        patch.setattr(allocation, "_grid", lambda count: (count // 2 + 1, 2, 1))
        with wt.use(gpu.name):
            yield


def test_the_catalogue_names_every_variant(dialect):
    assert set().union(*(case.variants for case in CASES)) == set(VARIANTS)


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("case", CASES, ids=str)
def test_a_kernel_agrees_with_numpy(case, dialect, order):
    with running_on(EmulatedBackend(dialect, order), case.software):
        case.check()


@pytest.mark.parametrize("occurrence", range(2))
def test_a_deleted_barrier_gives_a_wrong_result(dialect, occurrence):
    with pytest.raises(AssertionError, match=r"Mismatched elements|nan location mismatch"):
        for order in ORDERS:
            with running_on(Damaged(dialect, order, "workgroupBarrier();", "", occurrence)):
                NAMED["sums-hardware"].check()


@pytest.mark.parametrize(
    ("name", "old", "new", "complaint"),
    [
        ("gathering", "step < params.steps", "true", r"out of range: \d+ bytes .* of argument"),
        ("sums", "member < reach", "true", "out of range: index 256 of an array of 256"),
        ("sums", "reach > 0u", "reach > member", "divergence: the barrier"),
    ],
)
def test_a_weakened_condition_is_caught(dialect, name, old, new, complaint):
    backend = Damaged(dialect, "forward", old, new)
    with running_on(backend), pytest.raises(EmulationError, match=complaint):
        NAMED[f"{name}-hardware"].check()


@pytest.mark.parametrize("dtype", ["int32", "uint32", "int64"])
def test_a_bad_computed_index_stays_inside_its_buffer(dialect, dtype):
    limits = np.iinfo(dtype)
    with running_on(EmulatedBackend(dialect)):
        x = wt.asarray(np.ones((64, 5), np.float32))
        bad = wt.asarray(np.array([0, 63, limits.max - 1, limits.min], dtype)) + 1
        with pytest.raises(IndexError):
            x[bad].numpy()
        with pytest.raises(IndexError):
            wt.add.at(x, bad, 1)
            x.numpy()
