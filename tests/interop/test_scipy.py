"""SciPy's functions on our arrays, against themselves on NumPy in float64."""

import numpy as np
import pytest

import webtensor as wt
from tests.checks import assert_close, normal

pytestmark = pytest.mark.desktop


@pytest.mark.parametrize("name", ["logsumexp", "softmax", "log_softmax"])
def test_special_functions_written_for_the_standard_run_on_the_gpu(name):
    from scipy import special

    x, host = normal(5, 7)
    with wt.profile() as p:
        assert_close(getattr(special, name)(x, axis=1), getattr(special, name)(host, axis=1))
    assert p.dispatches


@pytest.mark.parametrize("name", ["erf", "expit", "gammaln", "ndtr", "i0"])
def test_compiled_special_functions_return_our_arrays(name):
    from scipy import special

    x, host = normal(5, 7)
    result = getattr(special, name)(x)
    assert result.device == wt.info().device
    assert_close(result, getattr(special, name)(host))


@pytest.mark.parametrize(
    "call",
    [
        lambda signal, x, taps: signal.fftconvolve(x, taps, mode="same"),
        lambda signal, x, taps: signal.convolve(x, taps),
        lambda signal, x, taps: signal.correlate(x, taps, mode="valid"),
        lambda signal, x, taps: signal.hilbert(x).imag,
        lambda signal, x, taps: signal.resample(x, 32),
        lambda signal, x, taps: signal.lfilter(taps, taps[:1], x),
        lambda signal, x, taps: signal.detrend(x, type="constant"),
    ],
    ids=["fftconvolve", "convolve", "correlate", "hilbert", "resample", "lfilter", "detrend"],
)
def test_signal(call):
    from scipy import signal

    (x, host), (taps, host_taps) = normal(64), normal(5)
    result = call(signal, x, taps)
    assert result.device == wt.info().device
    assert_close(result, call(signal, host, host_taps))


def test_a_compiled_routine_that_writes_to_our_array_reaches_it():
    from scipy import special

    x = wt.asarray([1.0, 4.0])
    with pytest.warns(wt.FallbackWarning, match="cosdg"):
        special.cosdg(x * 0, out=x)
    np.testing.assert_array_equal(x, [1, 1])
