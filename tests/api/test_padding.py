"""Every mode of `pad`."""

import numpy as np
import pytest

import webtensor as wt
from tests.checks import assert_equal, whole
from tests.twins import assert_agree, assert_both_refuse

#: These cover each way in which work reaches a device.
ON_EVERY_DEVICE = [
    'np.pad(np.where(m > 12, np.nan, m), ((0, 0), (1, 1)), "median")',
    "np.pad(m, ((1, 2), (0, 3)), constant_values=5)",
    "np.pad(m, 1, constant_values=((1, 2), (3, 4)))",
    '[np.pad(m, (2, 9), mode) for mode in ("edge", "reflect", "symmetric", "wrap")]',
    'np.pad(v, 9, "reflect", reflect_type="odd")',
    'np.pad(v, 2, "linear_ramp"), np.pad(v, 2, "mean"), np.pad(v, 2, "maximum")',
]

#: These vary the arguments, which are handled before any device is involved.
FORMS = [
    'np.pad(t, 1, "median"), np.pad(m, (2, 1), "median", stat_length=(1, 2))',
    "np.pad(t, 1), np.pad(s, 1), np.pad(e, 1), np.pad([1, 2], (0, 2), constant_values=7.5)",
    "np.pad(m, [[1], [2]], constant_values=(1, 2)), np.pad(m, (1,), constant_values=s)",
    'np.pad(e, ((0, 0), (1, 2)), "reflect"), np.pad(e, 1, constant_values=(1, 2))',
    'np.pad(u, 0)[0] = 0; np.pad(u, 0, "edge")[1] = 0; u',
    'np.pad(m, 2, "empty")[2:-2, 2:-2]',
    'np.pad(m, 2, "maximum", stat_length=((1, 2), (3, 9))), np.pad(m, (0, 1), "minimum")',
    'np.pad(q, (1, 2), "mean", stat_length=2), np.pad(q, 1, "mean")',
    'np.pad(m, (4, 2), "linear_ramp", end_values=(-5, 3))',
    'np.pad(u, 2, "linear_ramp", end_values=0.5)',
    'np.pad(m > 5, 1), np.pad(m > 5, 2, "wrap"), np.pad(m > 5, 1, "maximum")',
]

MISTAKES = [
    "np.pad(u, -1)",
    "np.pad(u, 1.5)",
    "np.pad(m, (1, 2, 3))",
    'np.pad(u, 1, "mirror")',
    'np.pad(u, 1, "edge", constant_values=1)',
    'np.pad(e, 1, "wrap")',
    'np.pad(u, 1, "maximum", stat_length=0)',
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


@pytest.mark.parametrize(
    ("mode", "options"),
    [
        ("wrap", {}),
        ("reflect", {}),
        ("symmetric", {}),
        ("reflect", {"reflect_type": "odd"}),
        ("symmetric", {"reflect_type": "odd"}),
    ],
)
@pytest.mark.parametrize("length", [1, 2, 3, 5])
def test_widths_larger_than_the_array(mode, options, length):
    x, a = whole(length)
    for widths in np.ndindex(13, 13):
        assert_equal(wt.pad(x, widths, mode, **options), np.pad(a, widths, mode, **options))


def test_widths_by_axis():
    x, a = whole(2, 3, 4)
    assert_equal(wt.pad(x, {0: 1, -1: (0, 2)}), np.pad(a, ((1, 1), (0, 0), (0, 2))))


def test_the_mean_of_large_integers_is_exact(device):
    a = np.array([1, 2, 6], "int64") + 10**12
    assert_equal(wt.pad(a, 1, "mean"), np.pad(a, 1, "mean"))
