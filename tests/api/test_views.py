"""Views select NumPy's elements, share memory where NumPy's do, and copy nothing."""

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from hypothesis.extra.numpy import array_shapes, basic_indices

import webtensor as wt
from tests.checks import assert_equal, whole

VIEWS = {
    "row": lambda xp, x: x[1],
    "steps": lambda xp, x: x[::-1, 1::2, ::-3],
    "new axes": lambda xp, x: x[None, ..., None, 2],
    "empty": lambda xp, x: x[:, 5:],
    "transpose": lambda xp, x: x.transpose(2, 0, 1),
    "T": lambda xp, x: x.T,
    "mT": lambda xp, x: x.mT,
    "reshape": lambda xp, x: x.reshape(6, -1)[1:, 1:],
    "reshape of a slice": lambda xp, x: x[:, :, ::2].reshape(-1, 2),
    "reshape that copies": lambda xp, x: x.T.reshape(-1),
    "ravel": lambda xp, x: x[1].ravel(),
    "ravel that copies": lambda xp, x: x[0, 0, ::2].ravel(),
    "flatten": lambda xp, x: x.flatten(),
    "squeeze": lambda xp, x: xp.squeeze(xp.expand_dims(x, (0, 2)), 0),
    "moveaxis": lambda xp, x: xp.moveaxis(x, (0, 1), (-1, 0)),
    "flip": lambda xp, x: xp.flip(x, (0, 2)),
    "rank 0": lambda xp, x: x[1, 2, 3, ...],
}


@pytest.mark.parametrize("name", VIEWS)
def test_a_view_reads_and_writes_as_in_numpy(device, name):
    a = np.arange(24, dtype="float32").reshape(2, 3, 4)
    x = wt.asarray(a)
    ours, theirs = VIEWS[name](wt, x), VIEWS[name](np, a)
    assert_equal(ours * 2, theirs * 2)
    ours += 100
    theirs += 100
    assert_equal(x, a)
    assert_equal(ours, theirs)


@settings(derandomize=True, deadline=None, database=None, max_examples=150)
@given(st.data())
def test_any_chain_of_basic_indices(data):
    shape = data.draw(array_shapes(min_dims=0, max_dims=4, min_side=0, max_side=5))
    theirs = np.arange(np.prod(shape), dtype="int64").reshape(shape)
    ours = wt.asarray(theirs)
    for _ in range(2):
        key = data.draw(basic_indices(theirs.shape, allow_newaxis=True))
        ours, theirs = ours[key].T, theirs[key].T
    assert_equal(ours, theirs)
    assert_equal(ours.reshape(-1), theirs.reshape(-1))


def test_views_move_no_data(gpu):
    x, a = whole(8, 12)
    wt.synchronize(x)
    before = wt.memory().live
    with wt.profile() as profile:
        view = wt.broadcast_to(x.reshape(4, 24).T[::-2, 1:], (5, 12, 3))
        wt.synchronize(view)
    assert (profile.dispatches, profile.transfers, wt.memory().live) == ([], [], before)
    assert_equal(view, np.broadcast_to(a.reshape(4, 24).T[::-2, 1:], (5, 12, 3)))


@pytest.mark.parametrize("axis", [0, 1, -1, None])
def test_concatenate(device, axis):
    (x, a), (y, b) = whole(3, 4, 5), whole(3, 4, 5, dtype="int32")
    expected = np.concatenate([a, b[::-1], a * 2], axis).astype("float32")
    assert_equal(wt.concatenate([x, y[::-1], x * 2], axis), expected)


def test_joining_thousands_of_arrays(device):
    x, a = whole(4000, 2)
    assert_equal(wt.stack([row * 2 for row in x]), a * 2)


def test_concatenate_skips_empty_parts(device):
    x, a = whole(2, 3)
    assert_equal(wt.concatenate([x[:0], x, x[:0]]), a)
    assert_equal(wt.concatenate([x[:0], x[:0]]), a[:0])


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_stack(device, axis):
    x, a = whole(3, 4, dtype="int64")
    assert_equal(wt.stack([x, -x], axis), np.stack([a, -a], axis))
    assert_equal(wt.stack([x[0, 0], x.sum()]), np.stack([a[0, 0], a.sum()]))
