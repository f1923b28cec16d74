"""What runs on LAPACK: its results, its errors, and how it is counted."""

import warnings

import numpy as np
import pytest

import webtensor as wt
from tests.checks import assert_close, assert_equal, normal, whole
from tests.twins import assert_both_refuse

CALLS = [
    "cholesky(positive)",
    "cholesky(positive, upper=True)",
    "qr(tall)",
    "qr(tall, 'complete')",
    "qr(tall.mT, 'r')",
    "svd(tall)",
    "svd(tall.mT, False)",
    "svd(positive, compute_uv=False, hermitian=True)",
    "svdvals(tall)",
    "eigh(square)",
    "eigh(square, 'u')",
    "eigvalsh(square, UPLO='U')",
    "eig(square)",
    "eigvals(square)",
    "det(square)",
    "slogdet(square)",
    "inv(square)",
    "solve(square, tall.mT)",
    "solve(square, vector[:3])",
    "pinv(tall)",
    "pinv(tall, 0.6)",
    "pinv(tall.mT, rtol=None)",
    "pinv(positive, hermitian=True)",
    "matrix_rank(tall)",
    "matrix_rank(tall, 4.5)",
    "matrix_rank(tall, rtol=0.6)",
    "cond(tall)",
    "cond(square, 1)",
]
UNSTACKED = [
    "lstsq(tall, vector)",
    "lstsq(tall, tall[::-1], rcond=None)",
    "lstsq(tall, vector, 0.6)",
    "lstsq(tall.T, square)",
    "lstsq(tall[:0], vector[:0])",
    "tensorinv(square.reshape(3, 1, 3))",
    "tensorsolve(square.reshape(1, 3, 3), vector[:3], (0, 1))",
    "det(square[:0, :0])",
    "svd(tall[:0])",
    "eigh(square[:0, :0])",
    "pinv(tall[:0])",
]


@pytest.fixture
def may_fall_back(engine):
    warnings.simplefilter("ignore", wt.FallbackWarning)


def operands(stack, dtype):
    rng = np.random.default_rng(1)
    tall = rng.integers(-4, 5, (*stack, 5, 3))
    if np.dtype(dtype).kind == "c":
        tall = tall + 1j * rng.integers(-4, 5, tall.shape)
    values = {"tall": tall, "square": tall[..., :3, :], "positive": tall.conj().mT @ tall}
    return {name: a.astype(dtype) for name, a in (values | {"vector": np.arange(5)}).items()}


def check(call, stack, dtype):
    given = operands(stack, dtype)
    result = eval(
        f"linalg.{call}", {"linalg": wt.linalg} | {k: wt.asarray(given[k]) for k in given}
    )
    doubles = {name: a * np.float64(1) for name, a in given.items()}
    expected = eval(f"linalg.{call}", {"linalg": np.linalg} | doubles)
    assert getattr(result, "_fields", None) == getattr(expected, "_fields", None)
    if not isinstance(expected, tuple):
        result, expected = [result], [expected]
    real = np.dtype("float64" if dtype in ("float64", "complex128") else "float32")
    for ours, theirs in zip(result, map(np.asarray, expected), strict=True):
        kind = "c" if call.startswith(("eig(", "eigvals(")) else theirs.dtype.kind
        kind = "f" if call.startswith("cond") else kind
        wanted = {"i": np.int64, "f": real, "c": np.result_type(real, 1j)}[kind]
        assert (ours.shape, ours.dtype, ours.numpy().dtype) == (theirs.shape, wanted, wanted)
        tolerance = 20 * np.finfo(real).eps
        np.testing.assert_allclose(ours.numpy(), theirs, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("dtype", ["int64", "float32", "float64", "complex64", "complex128"])
@pytest.mark.parametrize("call", CALLS + UNSTACKED)
def test_shapes_dtypes_and_values(call, dtype):
    for stack in [(), (2, 1), (0,)] if call in CALLS else [()]:
        check(call, stack, dtype)


@pytest.mark.usefixtures("may_fall_back")
@pytest.mark.parametrize("call", ["svd(tall)", "slogdet(square)", "pinv(tall)", *UNSTACKED[:1]])
@pytest.mark.parametrize("dtype", ["float32", "complex64"])
def test_on_every_device(device, call, dtype):
    check(call, (), dtype)


def test_several_results_are_one_counted_fallback(gpu):
    x, a = normal(6, 4)
    with wt.profile() as profile, pytest.warns(wt.FallbackWarning, match="svd") as caught:
        u, s, vh = wt.linalg.svd(x * 2, full_matrices=False)
        assert_close(u * s @ vh, a * 2)
    assert [each.op for each in profile.fallbacks] == ["svd"]
    assert caught[0].filename == __file__
    assert {u.device, s.device, vh.device} == {gpu}


@pytest.mark.usefixtures("may_fall_back")
def test_results_can_be_written_to_separately(device):
    x, a = normal(3, 3)
    q, r = wt.linalg.qr(x)
    q[0] = 0
    assert_close(r, np.linalg.qr(a).R)
    assert_close(x, a)


@pytest.mark.usefixtures("may_fall_back")
def test_a_singular_matrix_raises_at_the_call(device):
    x = wt.ones((3, 3)) * 2
    for function in (wt.linalg.inv, wt.linalg.cholesky, lambda a: wt.linalg.solve(a, a)):
        with pytest.raises(np.linalg.LinAlgError):
            function(x - 2)
    assert wt.linalg.LinAlgError is np.linalg.LinAlgError
    assert_equal(wt.linalg.cond(x, 1), np.float32("inf"))
    assert_equal(wt.linalg.matrix_rank(x), np.int64(1))
    assert_close(wt.linalg.pinv(x, rtol=None), np.full((3, 3), 1 / 18))


def test_tolerances_for_each_matrix():
    x, a = whole(2, 5, 3)
    assert_close(wt.linalg.pinv(x, rtol=[0, 0.9]), np.linalg.pinv(a, rtol=[0, 0.9]))
    expected = np.linalg.matrix_rank(a, rtol=np.array([0, 0.9])).tolist()
    assert_equal(wt.linalg.matrix_rank(x, rtol=wt.asarray([0, 0.9])), expected)
    assert_equal(wt.linalg.matrix_rank([0, 2]), np.int64(1))


@pytest.mark.parametrize(
    "call",
    [
        "inv(m)",
        "det(u)",
        "eigh(q, 'X')",
        "eig(q * np.nan)",
        "qr(m, 'thin')",
        "svd(u)",
        "solve(q, u)",
        "solve(q, s)",
        "solve(m, u)",
        "lstsq(m, v)",
        "lstsq(t, u)",
        "cond(e)",
        "cond(m, 1)",
        "pinv(m, 0.1, rtol=0.1)",
        "matrix_rank(m, 0.1, rtol=0.1)",
        "tensorinv(q, 0)",
        "tensorsolve(t, u)",
    ],
)
def test_mistakes_raise_what_numpy_raises(call):
    assert_both_refuse(f"np.linalg.{call}")
