import pytest

import webtensor as wt


@pytest.mark.parametrize(
    ("module", "name", "advice"),
    [
        (wt, "busday_count", r"webtensor\.asarray\(numpy\.busday_count\(\.\.\.\)\)"),
        (wt, "ma", r"`numpy\.ma`"),
        (wt.random, "MT19937", r"`numpy\.random\.MT19937`"),
    ],
)
def test_a_missing_numpy_name_says_how_to_run_it_on_numpy(module, name, advice):
    with pytest.raises(AttributeError, match=advice):
        getattr(module, name)


@pytest.mark.parametrize("module", [wt, wt.fft, wt.linalg, wt.random])
def test_a_name_that_numpy_lacks_too_gets_the_plain_error(module):
    with pytest.raises(AttributeError, match=r"has no attribute 'summ'$"):
        _ = module.summ


def test_a_missing_ndarray_attribute_says_how_to_run_it_on_numpy():
    x = wt.zeros(2)
    with pytest.raises(AttributeError, match=r"x\.numpy\(\)\.ctypes"):
        _ = x.ctypes
    with pytest.raises(AttributeError):
        x.ctypes = None
    assert "ctypes" not in dir(x)
    assert all(hasattr(wt.zeros((2, 2)), name) for name in dir(x))
