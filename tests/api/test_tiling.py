"""Rolling, tiling, repeating, turning and sliding windows."""

import pytest

import webtensor as wt
from tests.twins import assert_agree, assert_both_refuse

#: These cover each way in which work reaches a device.
ON_EVERY_DEVICE = [
    "np.roll(m, 1), np.roll(m, (1, -1), (0, 1))",
    "x = np.tile(m.T, (2, 3)); x[0] = 0; x, m",
    "np.repeat(m, 2, 0), np.repeat(m, [2, 0, 1], 0), np.repeat(m, np.asarray([0, 3, 0, 1]), 1)",
    "np.resize(m, (5, 5))",
    "np.lib.stride_tricks.sliding_window_view(m + 1, (2, 3)).sum((2, 3))",
    "q[:3, :2] = np.lib.stride_tricks.sliding_window_view(q[0], 2); q",
]

#: These vary the arguments, which are handled before any device is involved.
FORMS = [
    "np.repeat(v, v > 3), np.repeat(u[:0], np.arange(0)), np.repeat(u, np.zeros(3, int))",
    "np.roll(v, 9), np.roll(s, 1), np.roll(e, 1, 0), np.roll(m, (1, 2)), np.roll(m, 1, (0, 1))",
    "np.roll(t, (1, 2, -1), (2, -1, 1)), np.roll(v, np.asarray(1)), np.roll(m, (), ())",
    "np.roll(u, 0)[0] = 0; np.tile(u, 1)[1] = 0; np.repeat(u, 1)[2] = 0; np.resize(u, 3)[0] = 0; u",
    "np.tile(u, (2, 1, 2)), np.tile(t, 2), np.tile(s, 3), np.tile(m, (0, 1)), np.tile(s, ())",
    "np.repeat(m, 2), np.repeat(s, 3), np.repeat(m, [2], 1), np.repeat(m, 0, 0)",
    "np.repeat(e, [], 0)",
    "np.repeat(3, 2), np.repeat(u, [0, 0, 0]), np.repeat(u, np.asarray(2)), np.repeat(s, 2, 0)",
    "np.resize(m, 5), np.resize(e, (2, 2)), np.resize(u, (0, 2)), np.resize(u, ())",
    "np.fliplr(t), np.flipud(u)",
    "[np.rot90(t, k, axes) for k in range(-1, 5) for axes in [(0, 1), (2, 0), (-1, 1)]]",
    "np.rot90(m)[0] = 0; np.fliplr(m)[0, 1] = 1; m",
    "[np.rollaxis(t, axis, start) for axis in range(-3, 3) for start in range(-3, 4)]",
    "[np.lib.stride_tricks.sliding_window_view(v[::-1], n) for n in range(5)]",
    "np.lib.stride_tricks.sliding_window_view(t, (2, 2), (2, -1))",
    "w = np.lib.stride_tricks.sliding_window_view(v, 2); v[1] = 0; w, w.reshape(-1), w.T[1]",
]

MISTAKES = [
    "np.roll(m, 1, 2)",
    "np.roll(m, (1, 2, 3), (0, 1))",
    "np.roll(m, [[1]], 0)",
    "np.tile(u, -1)",
    "np.repeat(u, -1)",
    "np.repeat(u, np.asarray([1, -1, 2]))",
    "np.repeat(u, [1, 2])",
    "np.repeat(u, u)",
    "np.resize(u, -1)",
    "np.rot90(m, 1, (0, 0))",
    "np.rot90(u)",
    "np.fliplr(u)",
    "np.flipud(s)",
    "np.rollaxis(m, 0, 3)",
    "np.lib.stride_tricks.sliding_window_view(u, 4)",
    "np.lib.stride_tricks.sliding_window_view(m, 2)",
    "np.lib.stride_tricks.sliding_window_view(u, 2)[0] = 0; u",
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
