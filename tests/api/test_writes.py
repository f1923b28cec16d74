"""Assignment and in-place operators, with NumPy's aliasing."""

import numpy as np
import pytest

import webtensor as wt
from tests.checks import assert_close, assert_equal, normal, whole


def test_a_write_through_a_view_reaches_its_base(device):
    a = wt.zeros((2, 3))
    a.T[1] += 5
    assert_equal(a, [[0, 5, 0], [0, 5, 0]])


def test_a_view_sees_later_writes_and_an_earlier_result_does_not(device):
    a = wt.arange(4) * 2
    wt.eval(a)
    view, earlier = a[1:3], a + 1
    a[2] = -1
    assert_equal(view, [2, -1])
    assert_equal(earlier, [1, 3, 5, 7])


@pytest.mark.parametrize(
    "statement",
    [
        "x[1:] = x[:-1]",
        "x[:-1] = x[1:]",
        "x[:, 1:] += x[:, :-1]",
        "x[...] = x[::-1]",
        "x += x.T",
        "x[1:] = x[1:].T[1:].T.sum()",
        "x[1:] -= x[1]",
        "x[:5] = x[:5] @ x",
        "x[2:] = x[:-2].max(axis=0) * x[2:]",
        "x[::2, ::3] = x[1::2, 1::3] + x[::2, ::3]",
        "x[:3] = x[[2, 0, 1]]",
        "x[0], x[1] = x[1], x[0]",
        "x @= x",
    ],
)
def test_overlapping_writes(device, statement):
    ours, theirs = whole(300, 300)
    ours *= 1
    wt.eval(ours)
    for array in (ours, theirs):
        exec(statement, {"x": array})
    assert_equal(ours, theirs)


def test_an_assigned_value_is_cast_and_broadcast(device):
    x, a = whole(3, 4, dtype="int32")
    for array, xp in ((x, wt), (a, np)):
        array[0] = 2.9
        array[1] = [1, 2, 3, 4]
        array[:, 3] = np.array([[[0.5, 1.5, -2.5]]])
        array[2, :2] = xp.asarray([True, False])
        array[1:1] = 9
    assert_equal(x, a)


def test_rank_0_arrays_change_in_place_and_scalars_do_not(device):
    array = same = wt.asarray(1)
    array += 1
    assert_equal(same, 2)
    total = first = wt.arange(3).sum()
    total /= 2
    assert_equal(total, 1.5)
    assert_equal(first, 3)


def test_a_write_that_nothing_else_needs_happens_in_place(gpu):
    x, a = whole(64, 64)
    wt.synchronize(x)
    with wt.profile() as profile:
        x[3] += 1
        wt.synchronize(x)
    a[3] += 1
    assert [each.shape for each in profile.dispatches] == [(64,)]
    assert_equal(x, a)


def test_an_array_on_two_devices_is_written_separately(gpu):
    x = wt.arange(4) * 2
    twin = x.to_device("auto").to_device("gpu")
    x[0] = 5
    assert_equal(x, [5, 2, 4, 6])
    assert_equal(twin, [0, 2, 4, 6])


def test_the_heat_equation(device):
    ours, theirs = normal(20, 24)
    for u in (ours, theirs):
        for _ in range(150):
            around = u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]
            u[1:-1, 1:-1] += 0.2 * (around - 4 * u[1:-1, 1:-1])
    assert_close(ours, theirs)
