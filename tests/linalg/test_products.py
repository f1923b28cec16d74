"""Chains of products, and linalg's forms of the other products."""

import numpy as np
import pytest

import webtensor as wt
from tests.checks import assert_close, normal
from tests.twins import assert_agree, assert_both_refuse

#: These cover each way in which work reaches a device.
ON_EVERY_DEVICE = [
    "np.linalg.matrix_power(q, 3), np.linalg.multi_dot([u, m, q, v]), np.linalg.trace(t)",
]

#: These vary the arguments, which are handled before any device is involved.
FORMS = [
    "[np.linalg.matrix_power(t[:, :2, :2] % 3, n) for n in range(8)]",
    "np.linalg.matrix_power(e[:, :0], 2)",
    "np.linalg.matrix_power(q, 0)[0] = 0; q",
    "np.linalg.multi_dot([u, m]), np.linalg.multi_dot([u, m, q]), np.linalg.multi_dot([m, q, v])",
    "np.linalg.multi_dot([m, q, q], out=m); m",
    "np.linalg.cross(m, m[::-1], axis=0), np.linalg.outer(u, v), np.linalg.vecdot(m, v)",
    'np.linalg.diagonal(t, offset=-1), np.linalg.trace(t, offset=1, dtype="uint32")',
    "np.linalg.matmul(m, v), np.linalg.tensordot(m, q, axes=1), np.linalg.matrix_transpose(t)",
]

MISTAKES = [
    "np.linalg.matrix_power(m, 2)",
    "np.linalg.matrix_power(v, 2)",
    "np.linalg.matrix_power(q, 1.5)",
    "np.linalg.multi_dot([m])",
    "np.linalg.multi_dot([m, v, q])",
    "np.linalg.multi_dot([m, m, m])",
    "np.linalg.cross(m[:, :2], m[:, :2])",
    "np.linalg.outer(m, u)",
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


def test_a_negative_power_inverts():
    x, a = normal(3, 3)
    assert_close(wt.linalg.matrix_power(x, -3), np.linalg.matrix_power(a, -3))


def test_multi_dot_takes_the_order_of_least_work(gpu):
    (x, a), (y, b) = normal(500, 2), normal(2, 500)
    with wt.profile() as profile:
        assert_close(wt.linalg.multi_dot([x, y, x]), a @ b @ a)
    assert max(np.prod(each.shape) for each in profile.dispatches) <= 2 * a.size
