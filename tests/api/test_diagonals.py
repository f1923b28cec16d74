"""Diagonals and triangles."""

import pytest

import webtensor as wt
from tests.checks import assert_equal, whole
from tests.twins import assert_agree, assert_both_refuse

#: These cover each way in which work reaches a device.
ON_EVERY_DEVICE = [
    "np.diagonal(t, 1, 1, 2), np.diag(u, 1), np.trace(m)",
    "np.fill_diagonal(m.T, 0); np.fill_diagonal(q, q[0]); m, q",
    "np.tril(t, 1), np.triu(m), np.tri(3, 4)",
    "np.triu(m * np.inf, 1)",
    "np.vander(-v)",
    "x = np.zeros((7, 2)); np.fill_diagonal(x, u, wrap=True); x",
]

#: These vary the arguments, which are handled before any device is involved.
FORMS = [
    "np.vander(u, 5, True), np.vander(u, 0), np.vander(u[:0], 2), np.vander([0, 2], 1)",
    "[np.diagonal(m, k) for k in range(-4, 6)], np.diagonal(e), np.diagonal(m[::-1].T)",
    "[np.diagonal(t, k, *axes) for k in (-1, 0, 2) for axes in [(0, 2), (-1, 1)]]",
    "d = np.diag(m); m[1] = 0; d",
    "np.diag(u, -2), np.diag([1, 2]), np.diag(u[:0], 1), np.diagflat(m, 1), np.diagflat(s)",
    "np.fill_diagonal(q, [1, 2, 3]); np.fill_diagonal(m, q); np.fill_diagonal(e, 1); q, m, e",
    "x = t[:, :2, :2]; np.fill_diagonal(x, 0.5); np.fill_diagonal(m, []); t, m",
    "x = [np.zeros((n, 2)) for n in range(9)]; [np.fill_diagonal(a, u, wrap=True) for a in x]; x",
    "np.trace(t), np.trace(t, 1, 1, 2), np.trace(m > 3), np.trace(e)",
    'np.trace(m, dtype="complex64")',
    "np.identity(3), np.identity(0), np.identity(2, bool)",
    "np.tri(3), np.tri(2, 4, 1, bool), np.tri(0), np.tri(3, k=-9)",
    "[(np.tril(m, k), np.triu(m, k)) for k in range(-4, 6)]",
    "np.tril(u), np.triu(e), np.triu(m > 4), np.tril([[1, 2], [3, 4]])",
    "np.diag_indices(3), np.diag_indices(2, 3), np.diag_indices_from(q)",
    "np.tril_indices(3), np.triu_indices(3, 1, 5), np.tril_indices_from(m, -1)",
    "np.triu_indices_from(m)",
]

MISTAKES = [
    "np.vander(m)",
    "np.vander(u, -1)",
    "np.diagonal(u)",
    "np.diagonal(m, 0, 1, 1)",
    "np.diagonal(m, 0, 0, 2)",
    "np.diagonal(m)[0] = 0; m",
    "np.diag(m)[0] = 0; m",
    "np.diag(t)",
    "np.fill_diagonal(u, 0)",
    "np.fill_diagonal(t, 0)",
    "np.fill_diagonal(np.broadcast_to(u, (3, 3)), 0)",
    "np.tril(s)",
    "np.diag_indices_from(m)",
    "np.triu_indices_from(t)",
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


def test_diagonals_far_outside_the_matrix():
    x, a = whole(3, 4)
    assert_equal(wt.tril(x, 2**40), a)
    assert_equal(wt.triu(x, -(2**40)), a)
