"""Coordinate grids and index conversions."""

import numpy as np
import pytest

import webtensor as wt
from tests.checks import assert_equal, whole
from tests.twins import assert_agree, assert_both_refuse

#: These cover each way in which work reaches a device.
ON_EVERY_DEVICE = [
    "x, y = np.meshgrid(u, v); x[0] = 0; x + y, u",
    "np.mgrid[:2, 1:4], np.fromfunction(lambda i, j: 10 * i + j, (2, 3))",
    "np.unravel_index(np.argmax(t), t.shape)",
    "np.ravel_multi_index((m.argmax(0), q.argmin(0)), (3, 4))",
]

#: These vary the arguments, which are handled before any device is involved.
FORMS = [
    'np.meshgrid(u, v, [1, 2]), np.meshgrid(u, m, indexing="ij"), tuple(np.meshgrid(s))',
    "tuple(np.meshgrid(u, v, sparse=True)), tuple(np.meshgrid()), np.meshgrid(u, v, copy=False)",
    "np.mgrid[:3], np.mgrid[0:1:5j], np.mgrid[1:3,], np.mgrid[3:0:-1, :1:0.25], np.mgrid[:0, :2]",
    "np.ogrid[:3], np.ogrid[-1:1:3j, :2], np.ogrid[:2, :3, 1:2], np.mgrid[0:1:1j, :2]",
    'np.indices((2, 3), "float32"), np.indices((2, 3), sparse=True), np.indices(())',
    "np.indices([2])",
    "np.fromfunction(lambda i, j, k: i == j + k, (2, 3), dtype=int, k=1)",
    "np.logspace(0, 3, 7), np.logspace(0, 4, 4, False, 2, int), np.logspace([0, 1], 2, 3, axis=1)",
    "np.geomspace(1, 1000, 7), np.geomspace(-8, -1, 3, False), np.geomspace(1j, 8j, 4)",
    "np.ix_([0, 2], [True, False, True], []), m[np.ix_([2, 0], v > 3)]",
    'np.unravel_index(7, (3, 4)), np.unravel_index([[1, 22]], (2, 3, 4), "F")',
    "np.unravel_index(1, 3)",
    'np.ravel_multi_index((1, 2), (3, 4)), np.ravel_multi_index(([1, 2], 3), (3, 4), order="F")',
    'np.ravel_multi_index(np.asarray([[-1, 7], [-1, 7]]), (3, 4), ("clip", "wrap"))',
    "m[np.s_[1:, ::2]], list(np.ndindex(2, 1))",
]

MISTAKES = [
    'np.meshgrid(u, indexing="yx")',
    "np.indices((-1,))",
    "np.geomspace(0, 1)",
    "np.ix_(m)",
    "np.unravel_index(12, (3, 4))",
    "np.unravel_index([-1], (3, 4))",
    "np.unravel_index(1.0, (3, 4))",
    'np.unravel_index(1, (3, 4), "K")',
    "np.ravel_multi_index((3, 0), (3, 4))",
    "np.ravel_multi_index((1,), (3, 4))",
    'np.ravel_multi_index((1, 1), (3, 4), "ignore")',
]


@pytest.mark.parametrize("source", ON_EVERY_DEVICE)
def test_values_agree_with_numpy(device, source):
    assert_agree(source)


@pytest.mark.parametrize("dtype", ["float32", "int64"])
@pytest.mark.parametrize("source", ON_EVERY_DEVICE + FORMS)
def test_argument_forms_agree_with_numpy(source, dtype):
    with wt.use("cpu"):
        assert_agree(source, dtype)


@pytest.mark.parametrize("source", MISTAKES)
def test_mistakes_raise_what_numpy_raises(source):
    assert_both_refuse(source)


def test_a_computed_index_out_of_range_raises_when_it_is_read(device):
    with pytest.raises(ValueError, match="out of bounds"):
        wt.unravel_index(wt.asarray([1, 6]) * 2, (3, 4))[0].numpy()


def test_a_grid_takes_no_memory_of_its_own(gpu):
    (x, a), (y, b) = whole(300), whole(200)
    with wt.profile() as profile:
        columns, rows = wt.meshgrid(x, y)
        assert_equal(columns * rows, np.outer(b, a))
    assert len(profile.dispatches) == 1


@pytest.mark.parametrize("name", ["linspace", "logspace", "geomspace"])
def test_a_progression_goes_where_its_ends_are(name):
    def progression(start):
        return getattr(wt, name)(start, 4.0, 3)

    start = wt.asarray(1.0, device="cpu")
    with wt.use("auto"):
        for result in (progression(start), wt.jit(progression)(start)):
            assert result.device == "cpu"
            np.testing.assert_allclose(result, getattr(np, name)(1.0, 4.0, 3), rtol=1e-6)
