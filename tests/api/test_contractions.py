"""Products of vectors and tensors."""

import numpy as np
import pytest

import webtensor as wt
from tests.checks import assert_close, assert_equal, normal, whole
from tests.twins import assert_agree, assert_both_refuse

#: These cover each way in which work reaches a device.
ON_EVERY_DEVICE = [
    "np.dot(m, q), np.dot(v, v), np.dot(t, t.mT)",
    "np.outer(u, v), np.kron(m, q)",
    "np.vecdot(t, m), np.vdot(u * 1j, u)",
    "np.cross(m.T, u)",
]

#: These vary the arguments, which are handled before any device is involved.
FORMS = [
    "np.dot(2, m), np.dot(m, s), np.dot(u, m), np.dot(t, v), np.dot(u, t), np.dot([1, 2], [3, 4])",
    "np.dot(e, q), np.dot(e.T, e), np.dot(t[..., :0], t[:, :0]), np.dot(m > 5, q > 14)",
    "np.dot(m, q, out=m); np.outer(u, v, out=q[:3]); m, q",
    "x = y = np.dot(u, u); x += 1; x, y",
    "np.inner(m, q), np.inner(t, m), np.inner(u, u), np.inner(s, m), np.inner(t[:1], v)",
    "np.vdot(m, m.T), np.vdot(2, s), np.vdot(e, e), np.vdot(u + 1j, u * 2j)",
    "np.outer(m, u), np.outer(s, e), np.outer([1, 2], u), np.outer(u > 2, v > 2)",
    "np.tensordot(t, m), np.tensordot(u, m, 0), np.tensordot(t, q, 1), np.tensordot(s, s, 0)",
    "np.tensordot(m, t, ([1, 0], [-1, 1])), np.tensordot(m, m, (0, 0)), np.tensordot(m, m)",
    "np.tensordot(u, u, ((), ())), np.tensordot(e, e), np.tensordot(e, e, [[1], [1]])",
    "np.vecdot(t, v), np.vecdot(t, m, axis=-2), np.vecdot(m, u, axis=0), np.vecdot(e.T, e.T)",
    "np.vecdot(m[:, None], q), np.vecdot(m * 1j, v + 1j), np.vecdot(m[:, :1], u[:1])",
    "np.matvec(t, v), np.matvec(m, t), np.vecmat(u, t), np.vecmat(m.T * 1j, m)",
    "np.kron(u, m), np.kron(t, v), np.kron(2, m), np.kron(e, u), np.kron(m.T, m)",
    "np.cross(u, [1, 0, 0]), np.cross(m, m[::-1], axis=0), np.cross(t, u, 1, 0, 0)",
]

MISTAKES = [
    "np.dot(m, m)",
    "np.dot(t, t[:, :1])",
    "np.dot(m, q, out=q)",
    "np.inner(u, v)",
    "np.vdot(u, v)",
    "np.tensordot(m, q)",
    "np.tensordot(m, m, ([0], [0, 1]))",
    "np.tensordot(m, m, ([0, 0], [0, 0]))",
    "np.tensordot(m, m, 3)",
    "np.vecdot(m, v[:1])",
    "np.vecdot(m, q)",
    "np.vecdot(s, s)",
    "np.matvec(u, u)",
    "np.vecmat(v, m)",
    "np.cross(v, v)",
    "np.cross(s, s)",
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


def test_plane_vectors_cross_as_if_they_had_a_zero_third_component(device):
    (x, a), (y, b) = whole(5, 2), whole(5, 3, seed=1)
    flat = np.pad(a, ((0, 0), (0, 1)))
    assert_equal(wt.cross(x, y), np.cross(flat, b))
    assert_equal(wt.cross(y, x), np.cross(b, flat))
    assert_equal(wt.cross(x, y[:, :2]), np.cross(flat, b)[:, 2])


@pytest.mark.parametrize(
    "product",
    [
        lambda xp, a, b: xp.dot(a, b.T),
        lambda xp, a, b: xp.inner(a.reshape(4, 8, 48), b),
        lambda xp, a, b: xp.tensordot(a.reshape(32, 6, 8), b.T.reshape(6, 8, 40)),
        lambda xp, a, b: xp.vecdot(a[:, None], b),
        lambda xp, a, b: xp.matvec(b, a),
    ],
)
def test_heavy_products_are_one_matmul(gpu, product):
    (x, a), (y, b) = normal(32, 48), normal(40, 48)
    with wt.profile() as profile:
        assert_close(product(wt, x, y), product(np, a, b))
    assert [each.kernel.split("/")[0] for each in profile.dispatches] == ["matmul"]
