"""What users pickle names only public things, so that later releases can open it."""

import pickle

import numpy as np
import pytest

import webtensor as wt
from tests.checks import assert_equal


def test_a_saved_array_opens():
    assert_equal(pickle.loads(b"cwebtensor\nasarray\n((lI1\naI2\naVint8\ntR."), np.int8([1, 2]))


@pytest.mark.parametrize("name", ["Generator", "RandomState"])
def test_a_saved_generator_goes_on_where_it_stopped(name):
    key = np.random.SeedSequence(7).generate_state(1, np.uint64)[0]
    saved = f"cwebtensor.random\n{name}\n)\x81(dVkey\nL{key}L\nsVposition\nI3\nsb."
    generator = getattr(wt.random, name)(7)
    generator.random(3)
    assert b"stream" not in pickle.dumps(generator)
    assert pickle.loads(saved.encode("latin-1")).random(2).tolist() == generator.random(2).tolist()


def test_ufuncs_and_bfloat16_are_saved_by_name():
    members = [getattr(wt, name) for name in wt.__all__]
    for each in [wt.bfloat16, *(member for member in members if hasattr(member, "nin"))]:
        assert b"webtensor." not in pickle.dumps(each)
        assert pickle.loads(pickle.dumps(each)) is each
