"""Sizes past what one dispatch, one loop or one binding can take."""

import numpy as np
import pytest

import webtensor as wt
from tests.checks import assert_close, assert_equal, whole
from webtensor.compiler import allocation

pytestmark = [pytest.mark.kernels, pytest.mark.large]


def test_a_dispatch_past_65535_workgroups(gpu):
    # Reading backwards takes an invocation for each element, and a workgroup has at most 256.
    a = np.arange(65535 * 256 + 1000, dtype="int32")
    assert_equal(wt.asarray(a)[::-1] + 1, a[::-1] + 1)


def test_more_rows_than_65535_workgroups_hold(gpu):
    x, a = whole(4_300_000, 3)
    assert_equal(x.sum(1), a.sum(1))
    np.testing.assert_allclose(wt.nn.softmax(x * 0).numpy(), 1 / 3, rtol=1e-6)


def test_more_matrices_than_a_dimension_has_workgroups(gpu, monkeypatch):
    """With a lower limit, since a software adapter takes half a minute over 65,535 tiles."""
    monkeypatch.setattr(allocation, "_MAX_WORKGROUPS", 100)
    (x, a), (y, b) = whole(661, 9, 1), whole(661, 1, 9)
    assert_equal(x @ y, a * b)


def test_reductions_over_tens_of_millions(device):
    a = np.random.default_rng(0).random(30_000_001, np.float32)
    a[29_999_999] = 2
    x = wt.asarray(a)
    assert_close(x.sum(), a.sum(dtype="float64"), 1e-6)
    assert_close(x[1:].reshape(-1, 3).mean(0), a[1:].reshape(-1, 3).mean(0, "float64"), 1e-6)
    assert_equal(x.argmax(), 29_999_999)
    assert_equal((x >= 0).sum(), 30_000_001)


def test_a_product_deeper_than_one_loop_may_run(gpu):
    (x, a), (y, b) = whole(9, 600_000), whole(600_000, 9)
    assert_equal(x @ y, a @ b)
    assert_equal(x[0] @ y, a[0] @ b)


def test_a_fused_value_may_be_larger_than_a_binding(gpu, engine):
    engine.target = engine.target._replace(max_bytes=1 << 20)
    x, a = whole(1000)
    assert_equal(abs(x[:, None] - x).sum(0), abs(a[:, None] - a).sum(0))


def test_an_array_past_the_binding_limit_stays_on_the_gpu(engine):
    # On an adapter with a huge limit, WebGPU's default stands in for it.
    engine.target = engine.target._replace(max_bytes=min(engine.target.max_bytes, 128 << 20))
    rows = engine.target.max_bytes // 4 // 1024 + 1
    a = np.random.default_rng(0).integers(-4, 5, (rows, 1024), "int8")
    with wt.use("gpu"):
        x = wt.asarray(a, "float32") * 2
        x[-1, 5] = 100
        a *= 2
        a[-1, 5] = 100
        assert_equal(x.argmax(), int(a.argmax()))
        assert_equal(x.sum(0), a.sum(0, "float32"))
        assert_equal(x[[0, -1, rows // 2]], a[[0, -1, rows // 2]].astype("float32"))
        assert_equal(x @ wt.ones(1024), a.sum(1, "float32"))
        assert np.array_equal(x.numpy(), a)
