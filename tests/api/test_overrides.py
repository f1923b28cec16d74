import io
import warnings

import numpy as np
import pytest

import webtensor as wt
from tests.checks import assert_close, assert_equal, normal, whole


@pytest.fixture
def lenient(engine):
    """The GPU, with fallbacks allowed, and the profile that counts them."""
    with wt.use("gpu"), wt.profile() as p:
        warnings.simplefilter("ignore", wt.FallbackWarning)
        yield p


@pytest.mark.parametrize(
    "call",
    [
        lambda x: np.sum(x, axis=0),
        lambda x: np.mean(x, 1, keepdims=True),
        lambda x: np.concatenate([x, np.ones((1, 4), np.float32)]),
        lambda x: np.ones(4, np.float32) + x,
        lambda x: np.ones((2, 3), np.float32) @ x,
        lambda x: np.float32(2) * np.abs(x),
        lambda x: np.where(x > 0, x, 0),
        lambda x: np.ravel(x, order="C"),
        lambda x: np.zeros_like(x, subok=True),
        lambda x: np.add(x, 1, casting="same_kind", where=True),
        lambda x: np.add.reduce(x, axis=1),
        lambda x: np.add.accumulate(x),
        lambda x: np.multiply.outer(x[0], x[1]),
        lambda x: np.linalg.norm(x, axis=1),
        lambda x: np.fft.fftshift(x),
    ],
)
def test_numpys_functions_stay_on_the_device(device, call):
    x, host = normal(3, 4)
    x = x * 1
    with wt.profile() as p:
        result = call(x)
    assert not [each for each in p.transfers if each.direction == "download"]
    assert result.device == device
    assert_close(result, call(host))


def test_ufuncs_take_out_dtype_and_at(device):
    x, host = whole(4, dtype="int32")
    assert_equal(np.multiply(x, 3, dtype="float32"), np.multiply(host, 3, dtype="float32"))
    assert np.negative(host, out=x) is x
    np.add.at(x, [0, 0, 2], 1)
    assert_equal(x, -host + np.array([2, 0, 1, 0], np.int32))


def test_an_ndarray_that_is_updated_changes_in_place(device):
    def update(host, x):
        same = host
        host += x
        np.add.at(host, [0, 0], x[:2])
        np.put(host, [1], x[3])
        np.putmask(host, x > 2, x)
        np.copyto(dst=host[2:3], src=x[:1])
        assert host is same
        return host

    values = np.array([1, 2, 5, 7], np.float32)
    result = update(np.ones(4, np.float32), wt.asarray(values))
    np.testing.assert_array_equal(result, update(np.ones(4, np.float32), values))


def test_an_ndarray_given_as_out_is_filled(lenient):
    x, host = whole(3, 4)
    out = np.zeros((3, 4), np.float32)
    assert np.add(x, x, out=out) is out
    np.sum(x, 0, None, out[0])
    np.testing.assert_array_equal(out, [host.sum(0), *(2 * host[1:])])
    assert [each.op for each in lenient.fallbacks] == ["numpy.add", "numpy.sum"]


def test_what_we_lack_runs_on_numpy_and_is_counted(gpu):
    x, host = whole(6)
    with wt.profile() as p, pytest.warns(wt.FallbackWarning, match="no add.reduceat") as caught:
        result = np.add.reduceat(x, [0, 2])
    np.testing.assert_array_equal(result, np.add.reduceat(host, [0, 2]), strict=True)
    assert (len(p.fallbacks), caught[0].filename) == (1, __file__)


@pytest.mark.parametrize("name", ["cpu", "auto"])
def test_only_a_named_gpu_counts_fallbacks(engine, name):
    with wt.profile() as p:
        np.add.reduceat(wt.ones(3, device=name), [0])
    assert not p.fallbacks


@pytest.mark.parametrize(
    "call",
    [
        lambda x: np.zeros_like(x, dtype="U1"),
        lambda x: np.add(x, 0.5, dtype="int32", casting="unsafe"),
        lambda x: np.concatenate([x, np.array(["a"])]),
        lambda x: np.where(x > 0, "yes", "no"),
        lambda x: np.emath.sqrt(x),
    ],
)
def test_arguments_that_ours_do_not_take_run_on_numpy(lenient, call):
    x, host = whole(5)
    np.testing.assert_array_equal(call(x), call(host), strict=True)
    assert len(lenient.fallbacks) == 1


def test_a_mask_is_not_dropped(lenient):
    masked = np.ma.array([1, 2], mask=[False, True])
    assert np.add(wt.ones(2), masked).tolist() == [2, None]


@pytest.mark.parametrize(
    "write",
    [
        lambda a: np.add.reduceat(a, [0, 2], out=a[:2]),
        lambda a: np.multiply(a, 0.5, out=a, casting="unsafe"),
        lambda a: np.divmod(a[:2], 3, a[:2], a[2:]),
        lambda a: np.place(a, a > 5, [1, 2]),
        lambda a: np.copyto(a[::2], np.ma.array([8.5, 9.5]), casting="unsafe"),
        lambda a: np.cumsum(np.ma.array([1, 2]), 0, None, a[1:3]),
    ],
)
def test_a_write_on_numpy_reaches_our_array(lenient, write):
    host = np.array([4, 5, 6, 7], np.int32)
    x = wt.asarray(host)
    write(x)
    write(host)
    assert_equal(x, host)


def test_a_fallback_returns_the_out_that_it_was_given(lenient):
    out = wt.zeros(1)
    assert np.add.reduceat(wt.ones(3), [0], out=out) is out


def test_a_write_that_could_not_reach_our_array_raises(lenient):
    x = wt.zeros(4)
    windows = np.lib.stride_tricks.sliding_window_view(x, 2)
    with pytest.raises(ValueError, match="read-only"):
        windows[0] = 1
    with pytest.raises(ValueError, match="read-only"):
        np.add.reduceat(x, [0, 1], out=wt.broadcast_to(x[:1], 2))


def test_a_mistake_raises_numpys_error_and_is_no_fallback(gpu):
    x = wt.zeros(3, "int32")
    with pytest.raises(np.exceptions.AxisError):
        np.sum(x, axis=2)
    with pytest.raises(TypeError, match="same_kind"):
        np.add(x, 0.5, out=x)
    assert_equal(x, [0, 0, 0])


def test_an_error_found_on_the_gpu_is_not_lost_by_trying_numpy(gpu):
    x = wt.asarray([1, 2]) ** (wt.asarray([1, 2]) - 2)
    with pytest.raises(ValueError, match="negative integer powers"):
        np.unique(x)


def test_saving_and_numpys_assertions_do_not_warn(gpu):
    x, host = whole(3, 4)
    np.save(file := io.BytesIO(), x)
    np.testing.assert_equal(np.load(io.BytesIO(file.getvalue())), x)
    np.testing.assert_array_less(x, x + 1)
    for name in ("allclose", "array_equal", "array_almost_equal", "equal", "almost_equal"):
        check = getattr(np.testing, f"assert_{name}")
        for actual, expected in ((x, host), (host, x)):
            check(actual, expected)
            with pytest.raises(AssertionError):
                check(actual, expected + 1)
    np.testing.assert_allclose(x, x)
    np.testing.assert_almost_equal(x.sum(), float(host.sum()))
    np.testing.assert_array_equal(x, x)
