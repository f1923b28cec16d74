"""The derivatives of the elementwise functions."""

from decimal import Decimal, localcontext
from functools import partial
from math import erfc, inf, nan, pi

import numpy as np
import pytest

import webtensor as wt
from tests.transforms.against_torch import assert_gradients_like_torch
from tests.transforms.oracles import check_derivatives, check_vmap
from webtensor.api.array import value_of, wrap
from webtensor.graph import functions
from webtensor.graph.elementwise import Elementwise

TABLE = {name: row for name, row in vars(functions).items() if isinstance(row, Elementwise)}
#: Their operands are not floats of any width, so they have tests of their own.
APART = {"ldexp", "nextafter_bfloat16"}
COMPLEX_ONLY = {"real", "imag"}

X, Y = np.array([-0.83, -0.31, 0.17, 0.62]), np.array([[0.71], [-0.23], [1.9]])
POSITIVE = {"sqrt", "log", "log2", "log10", "pow", "acosh"}

gelu_tanh = partial(wt.nn.gelu, approximate="tanh")


def takes(name, code):
    """Whether the row has a loop over this type, with a result that can have a derivative."""
    row = TABLE[name]
    loops = [loop for loop in row.ufunc.types if loop.startswith(code * row.ufunc.nin + "-")]
    fits = name != "relu" if code == "D" else name not in COMPLEX_ONLY
    return fits and loops and row.result_dtype(*[np.dtype(code)] * row.ufunc.nin).kind in "fc"


def called(name):
    return lambda *xs: wrap(TABLE[name](*map(value_of, xs)))


def slopes(f):
    return wt.grad(lambda x: f(x).sum())


@pytest.mark.parametrize("name", [n for n in TABLE if n not in APART and takes(n, "d")])
def test_every_real_row(name):
    operands = (np.abs(X) + 1.1 if name in POSITIVE else X, Y)[: TABLE[name].ufunc.nin]
    check_derivatives(called(name), *operands)


@pytest.mark.parametrize("name", [n for n in TABLE if takes(n, "D")])
def test_every_complex_row(name):
    x = np.array([2.1 + 0.4j, -1.7 + 0.8j, -0.3 - 1.6j, 0.4 - 0.2j, -2.2 - 0.3j])
    check_derivatives(called(name), *(x, Y + 0.3j)[: TABLE[name].ufunc.nin])


def test_the_rows_apart():
    check_derivatives(lambda x: wt.ldexp(x, [-3, 0, 1, 5]), X)
    x = wt.asarray([1.0, 2.0], dtype=wt.bfloat16, device="cpu")
    assert slopes(lambda x: wt.nextafter(x, 9))(x).tolist() == [1, 1]


def test_real_and_complex_operands_mix():
    check_derivatives(lambda x, z: wt.angle(z * x) + abs(x + z) * z.imag, X, Y + 0.3j)


def test_rows_are_mapped_whatever_their_ranks():
    check_vmap(lambda x, y: wt.atan2(x, y) * wt.nn.gelu(x), np.outer(Y, X), np.stack([Y, -Y, Y]))


@pytest.mark.desktop
@pytest.mark.parametrize(
    "expression",
    [
        "xp.abs(x)", "xp.sign(x) * y", "xp.maximum(x, y)", "xp.minimum(x, y)", "xp.fmax(x, y)",
        "xp.fmin(x, y)", "xp.copysign(x, y)", "xp.atan2(x, y)", "x**3", "x**0",
        "x**1", "xp.abs(x) ** xp.abs(y)", "0.0 ** xp.abs(y)", "2.5**x", "xp.remainder(x, y + 0.75)",
        "xp.fmod(x, y + 0.75)", "xp.frexp(x)[0]", "xp.nextafter(x, y)", "xp.logaddexp(x, y)",
        "xp.abs(x + 1j * y)", "nn.relu(x)", "nn.silu(x)", "nn.gelu(x)", "nn.sigmoid(x)",
        "nn.gelu(x, approximate='tanh')",
    ],
)  # fmt: skip
def test_kinks_and_ties_are_as_in_torch(expression):
    import torch

    def under(xp, nn):
        return lambda x, y: eval(expression, {"xp": xp, "nn": nn, "x": x, "y": y})

    grid = np.meshgrid(*[[-2.0, -1.0, 0.0, 1.0, 2.0]] * 2)
    assert_gradients_like_torch(under(wt, wt.nn), under(torch, torch.nn.functional), *grid)


@pytest.mark.desktop
@pytest.mark.parametrize("name", ["maximum", "minimum", "fmax", "fmin"])
def test_extremes_beside_nan_are_as_in_torch(name):
    import torch

    grid = np.meshgrid(*[[nan, -inf, 1.0, inf]] * 2)
    assert_gradients_like_torch(getattr(wt, name), getattr(torch, name), *grid)


def test_special_points():
    with wt.use("cpu"):
        assert wt.grad(wt.grad(wt.grad(wt.grad(lambda x: x**3))))(0.0) == 0
        assert wt.grad(lambda y: wt.grad(wt.pow)(4.0, y))(0.0) == 0.25
        assert wt.grad(wt.logaddexp)(-inf, -inf) == 0.5
        assert wt.grad(wt.grad(wt.logaddexp))(1.0, 1.0) == 0.25
        assert wt.grad(wt.hypot)(0.0, 0.0) == 0
        assert wt.grad(wt.heaviside, 1)(0.0, 0.5) == 1
        assert wt.grad(lambda y: wt.fmod(np.float64(1), y))(np.float64(0.1)) == -9
        assert wt.vjp(wt.nn.relu, -1.0)[1](inf)[0] == 0
        assert wt.jvp(wt.sign, [0j], [1j])[1] == 0


def test_a_sampler_with_a_float_parameter_refuses():
    with wt.use("cpu"), pytest.raises(NotImplementedError, match="random_gamma"):
        wt.grad(lambda shape: wt.random.default_rng(0).gamma(shape))(2.0)


def gated(u, slope):
    """The slope of x * sigmoid(u(x)), with enough digits that nothing cancels."""

    def exact(x):
        with localcontext(prec=400):
            x = Decimal(x)
            gate = 1 / (1 + (-u(x)).exp())
            return float(gate + x * slope(x) * gate * (1 - gate))

    return np.vectorize(exact)


SCALE, CUBIC = Decimal((8 / pi) ** 0.5), Decimal("0.044715")
WIDE, EDGE = np.linspace(-40, 40, 32), 1 - np.geomspace(1e-7, 1, 32)
HUGE = np.geomspace(1e-30, 1e30, 32)

#: Each function, its slope in float64, where to try it, and the relative error allowed in float32.
TAILS = [
    (wt.tanh, lambda x: np.cosh(x) ** -2, WIDE, 1e-6),
    (wt.nn.sigmoid, lambda x: 1 / (2 + 2 * np.cosh(x)), 2 * WIDE, 1e-6),
    (wt.expm1, np.exp, WIDE, 1e-6),
    (lambda x: wt.logaddexp(x, 0), lambda x: 1 / (1 + np.exp(-x)), WIDE, 1e-6),
    (wt.nn.silu, gated(lambda x: x, lambda x: 1), 2 * WIDE, 2e-6),
    (
        wt.nn.gelu,
        lambda x: np.vectorize(erfc)(-x / 2**0.5) / 2 + x * np.exp(-x * x / 2) / (2 * pi) ** 0.5,
        WIDE * 0.3,
        2e-6,
    ),
    (
        gelu_tanh,
        gated(lambda x: SCALE * (x + CUBIC * x**3), lambda x: SCALE * (1 + 3 * CUBIC * x**2)),
        WIDE * 0.2,
        2e-5,
    ),
    (wt.asin, lambda x: ((1 - x) * (1 + x)) ** -0.5, EDGE, 1e-6),
    (wt.atanh, lambda x: 1 / ((1 - x) * (1 + x)), EDGE, 1e-6),
    (wt.asinh, lambda x: (1 + x * x) ** -0.5, HUGE, 1e-6),
    (lambda x: wt.hypot(x, 1e20), lambda x: x / np.hypot(x, 1e20), HUGE**0.5 * 1e20, 1e-6),
    (lambda x: wt.atan2(x, 1e25), lambda x: 1e25 / (x * x + 1e50), HUGE, 1e-6),
]


@pytest.mark.kernels
def test_slopes_keep_their_digits_in_the_tails(device):
    points = [x.astype(np.float32) for _, _, x, _ in TAILS]
    found = [slopes(f)(wt.asarray(x)) for (f, *_), x in zip(TAILS, points, strict=True)]
    wt.eval(*found)
    for (_, exact, _, tolerance), x, slope in zip(TAILS, points, found, strict=True):
        assert slope.dtype == np.float32
        np.testing.assert_allclose(slope.numpy(), exact(x.astype(np.float64)), tolerance)


@pytest.mark.parametrize(("f", "exact", "x"), [case[:3] for case in TAILS])
def test_slopes_have_double_precision(f, exact, x):
    np.testing.assert_allclose(slopes(f)(wt.asarray(x, device="cpu")).numpy(), exact(x), 1e-13)


@pytest.mark.kernels
def test_activations_at_their_limits(device):
    x = wt.asarray([-inf, -3e38, 0.0, 3e38, inf, nan])
    units = [slopes(f)(x) for f in (wt.nn.silu, wt.nn.gelu, gelu_tanh)]
    others = [slopes(f)(x) for f in (wt.tanh, wt.nn.relu)]
    expected = [*[[0, 0, 0.5, 1, 1, nan]] * 3, [0, 0, 1, 0, 0, nan], [0, 0, 0, 1, 1, 1]]
    np.testing.assert_allclose(wt.stack(units + others).numpy(), expected, 1e-6)


@pytest.mark.parametrize("dtype", [wt.float16, wt.bfloat16, wt.float32])
@pytest.mark.parametrize("f", [wt.tanh, wt.nn.sigmoid, wt.nn.silu, wt.nn.gelu, gelu_tanh])
def test_second_derivatives_vanish_far_out(f, dtype):
    x = wt.asarray([-6e4, -200, 200, 6e4], dtype=dtype, device="cpu")
    curvature = slopes(slopes(f))(x)
    assert (curvature.dtype, curvature.tolist()) == (dtype, [0] * 4)
