"""Stacking, splitting, inserting and deleting."""

import pytest

import webtensor as wt
from tests.twins import assert_agree, assert_both_refuse

#: These cover each way in which work reaches a device.
ON_EVERY_DEVICE = [
    "np.hstack([m, m]), np.vstack([m, v]), np.dstack([m, m]), np.column_stack([m, u])",
    "np.block([[m, u[:, None]], [v, 1]])",
    "np.insert(m, 1, 0, 0), np.insert(m, [3, 0, 0], u, 1)",
    "np.delete(m, 1, 1), np.delete(m, [0, 2], 0)",
    "np.r_[u, 0, 1:3]",
]

#: These vary the arguments, which are handled before any device is involved.
FORMS = [
    "np.atleast_1d(s, u, m), np.atleast_1d(3), np.atleast_1d()",
    "np.atleast_2d(s, u, m, t), np.atleast_3d(s, u, m, t)",
    "np.atleast_3d(u)[0, 1] = 0; u",
    "x = u.sum(); np.atleast_1d(x)[0] = 0; x",
    "np.hstack([u, s, 7, [1, 2]]), np.hstack((t, t)), np.hstack(m)",
    'np.vstack([e, v]), np.vstack([u, u], dtype="complex64"), np.vstack([1, 2])',
    "np.dstack([u, u]), np.dstack([s, s]), np.dstack([t, t])",
    "np.column_stack([u, [1, 2, 3]]), np.column_stack([s, s])",
    "np.hstack([u])[0] = 0; np.block(u)[1] = 0; np.delete(u, [])[2] = 0; u",
    "np.block([u, 1, s]), np.block([[u], [u]]), np.block([[[1]], [[2]]]), np.block([t, t])",
    "np.append(m, 1), np.append(m, [v], 0), np.append([], u)",
    "np.split(m, 2, -1), np.split(v, [1, 3, 9]), np.split(v, np.asarray([-1])), np.split(e, 3)",
    "np.array_split(v, 3), np.array_split(u, 5), np.array_split(v, [3, 1]), np.split(v, [])",
    "np.hsplit(v, 2), np.hsplit(t, [1]), np.vsplit(m, 3), np.dsplit(t, 2)",
    "np.split(m, 2, 1)[1][0] = 0; np.unstack(m, axis=1)[0][1] = 0; m",
    "np.unstack(t, axis=-2), np.unstack(u), np.unstack(e)",
    "np.insert(m, 1, 0), np.insert(u, -1, [7.5, 8]), np.insert(u, 3, s), np.insert(e, 0, v, 0)",
    "np.insert(m, 1, u, 1), np.insert(m, [1], u, 1), np.insert(m, [1], u[:, None], 1)",
    "np.insert(t, 2, m[:2], 1), np.insert(m, 0, [u, u], -1), np.insert(u, 1, [[5, 6]][0])",
    "np.insert(v, slice(0, 4, 2), [0, 1]), np.insert(v, [], []), np.insert(v, [4, -4, 0], u)",
    "np.insert(v, np.asarray([1, 2]), 0), np.insert(v, np.asarray(1), u)",
    "np.delete(m, -1), np.delete(m, slice(None, None, 2), 1), np.delete(v, [0, 0, -1])",
    "np.delete(v, v > 3), np.delete(v, np.argmax(v)), np.delete(u[:1], 0)",
    "np.broadcast_arrays(u[:, None], v, 1), np.broadcast_arrays()",
    "np.broadcast_shapes((3, 1), 4, ()), np.broadcast_shapes(), np.broadcast_shapes((0,), (1,))",
    "np.r_[1:4], np.r_[0:1:5j, 2], np.r_[1, 2.5], np.r_[:2:0.5], np.r_[True, False], np.r_[1, 2]",
    'np.r_["1", m, m], np.r_["0,2", u, u], np.r_["0,2,0", u, 1:3], np.r_["1,3,1", u, u]',
    'np.c_[u], np.c_[1:4, u, m], np.c_[1, 2], np.c_["0", u, u], np.r_[[1, 2], 0.5]',
]

MISTAKES = [
    "np.hstack([])",
    "np.vstack([u, v])",
    "np.block([[u], u])",
    "np.block([])",
    "np.block([(u, u)])",
    "np.split(v, 3)",
    "np.array_split(v, 0)",
    "np.array_split(v, 2, 1)",
    "np.vsplit(v, 2)",
    "np.unstack(s)",
    "np.insert(u, 4, 0)",
    "np.insert(u, [0, 4], 0)",
    "np.insert(u, 1.5, 0)",
    "np.insert(u, [[1]], 0)",
    "np.insert(m, 1, v, 1)",
    "np.delete(u, 3)",
    "np.delete(u, [5])",
    "np.delete(u, [True])",
    "np.append(m, v, 0)",
    "np.broadcast_arrays(u, v)",
    "np.broadcast_shapes((2,), (3,))",
    'np.r_[u, "0"]',
    'np.r_["x", u]',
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


def test_scalars_and_ranges_beside_doubles_keep_their_digits():
    assert_agree("np.r_[u, 0.1, 0:1:4j], np.insert(u, 0, 0.1), np.append(u, 0.1)", "float64")


def test_lists_follow_the_array_beside_them(gpu):
    x = wt.ones(2, device="cpu")
    results = wt.vstack([x, [1, 2]]), wt.block([x, 1]), wt.r_[x, 1, :2], wt.insert(x, 0, 1)
    assert {each.device for each in results} == {"cpu"}
