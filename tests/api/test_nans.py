import numpy as np
import pytest

import webtensor as wt
from tests.checks import assert_close, assert_equal

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

nan, inf = np.nan, np.inf
GAPPY = np.array(
    [
        [1, nan, -2, 4],
        [nan, nan, nan, nan],
        [nan, 3, nan, nan],
        [-inf, nan, nan, -inf],
        [2, 5, 1, 3],
    ],
    np.float32,
)
NAMES = ["sum", "prod", "mean", "var", "std", "min", "max", "cumsum", "cumprod"]


@pytest.mark.parametrize("name", NAMES)
def test_nan_is_left_out(device, name):
    ours, theirs = getattr(wt, f"nan{name}"), getattr(np, f"nan{name}")
    assert_close(ours(GAPPY, 1), theirs(GAPPY.astype(float), 1))
    assert_close(ours(GAPPY[:3]), theirs(GAPPY[:3].astype(float)))


@pytest.mark.parametrize("name", [*NAMES, "argmin", "argmax"])
def test_integers_have_no_nan_to_leave_out(name):
    x = wt.asarray([[3, 1, 2], [5, 9, 4]], device="cpu")
    assert_equal(getattr(wt, f"nan{name}")(x, 0), getattr(wt, name)(x, 0).numpy())


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("nanvar", {"ddof": 1, "keepdims": True}),
        ("nanstd", {"correction": 2}),
        ("nanmean", {"where": [True, True, False, True]}),
        ("nansum", {"where": [True, True, False, True], "initial": 2}),
        ("nanmax", {"where": [True, False, True, False], "initial": 1.5}),
        ("nanmin", {"initial": nan, "keepdims": True}),
    ],
    ids=str,
)
def test_options(device, name, options):
    expected = getattr(np, name)(GAPPY.astype(float), 1, **options)
    out = wt.zeros(expected.shape)
    assert getattr(wt, name)(GAPPY, 1, out=out, **options) is out
    assert_close(out, expected)


@pytest.mark.parametrize("name", ["nanargmin", "nanargmax"])
def test_the_position_of_an_extreme(device, name):
    ours, theirs = getattr(wt, name), getattr(np, name)
    x = wt.asarray(GAPPY)
    assert_equal(ours(x + 0, 0), theirs(GAPPY, 0).astype(np.int64))
    assert_equal(ours(x), np.int64(theirs(GAPPY)))
    with pytest.raises(ValueError, match="All-NaN slice"):
        ours(x, 1)
    with pytest.raises(ValueError, match="All-NaN slice"):
        ours(x + 0, 1).numpy()


def test_empty_arrays(device):
    x = wt.zeros((0, 2))
    assert_equal(wt.nansum(x, 0), [0, 0])
    assert_equal(wt.nanmean(x, 0), [nan, nan])
    assert wt.nanmax(x, 1).shape == (0,)
    for function in (wt.nanmax, wt.nanargmin):
        with pytest.raises(ValueError, match="empty"):
            function(x, 0)
