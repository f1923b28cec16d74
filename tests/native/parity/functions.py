"""An operation for each row of the table of elementwise functions, and for each conversion.

A row takes the dtypes for which NumPy has a loop. Any other is converted first, by `astype`.
"""

import math

import numpy as np

import webtensor as wt
from tests.native.parity.cells import COMPLEX, DTYPES, FLOATS, Operation
from webtensor.api.array import value_of, wrap
from webtensor.graph import random
from webtensor.graph.elementwise import loop_dtypes
from webtensor.graph.node import FUNCTIONS, apply
from webtensor.graph.rotation import Rotation

_erf = np.vectorize(math.erf)


def _sigmoid(x):
    return 1 / (1 + np.exp(-x))


def _gelu_tanh(x):
    return x / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))


def _slope(function):
    """By a step along the imaginary axis, which cancels no digits."""
    return lambda x: function(x + 1e-30j).imag / 1e-30


#: The rows that NumPy has under no name.
_FORMULAS = {
    "divide_unless_zero": lambda x, y: x / y,
    "erf": _erf,
    "frexp_exponent": lambda x: np.frexp(x)[1],
    "frexp_fraction": lambda x: np.frexp(x)[0],
    "gelu": lambda x: x / 2 * (1 + _erf(x / math.sqrt(2))),
    "gelu_slope": lambda x: (
        (1 + _erf(x / math.sqrt(2))) / 2 + x * np.exp(-x * x / 2) / math.sqrt(2 * math.pi)
    ),
    "gelu_tanh": _gelu_tanh,
    "gelu_tanh_slope": _slope(_gelu_tanh),
    "make_complex": lambda x, y: x + 1j * y,
    "modf_fraction": lambda x: np.modf(x)[0],
    "modf_whole": lambda x: np.modf(x)[1],
    "relu": lambda x: np.maximum(x, 0),
    "sech_squared": lambda x: np.cosh(x) ** -2,
    "sigmoid": _sigmoid,
    "silu": lambda x: x * _sigmoid(x),
    "silu_slope": _slope(lambda x: x * _sigmoid(x)),
}
#: The rows that are recorded for fewer dtypes than their ufunc takes.
_DTYPES = {"real": COMPLEX, "imag": COMPLEX, "make_complex": FLOATS[2:], "relu": FLOATS}


def _has_loop(row, dtype):
    try:
        with wt.use("cpu"):
            x = value_of(wt.ones(1, dtype))
        return set(loop_dtypes(row, *[x] * row.ufunc.nin)) == {x.dtype}
    except TypeError:
        return False


def _plain(name):
    row = FUNCTIONS[name]
    formula, arity = _FORMULAS.get(name) or getattr(np, name), row.ufunc.nin
    return Operation(
        name,
        _DTYPES.get(name) or tuple(dtype for dtype in DTYPES if _has_loop(row, dtype)),
        lambda *arrays: wrap(row(*map(value_of, arrays[:arity]))),
        lambda *arrays: formula(*arrays[:arity]),
    )


def _conversion(to):
    def convert(x):
        x = x.real if x.dtype.kind == "c" and to not in ("bool", *COMPLEX) else x
        # NumPy leaves a negative float's conversion to an unsigned integer undefined.
        return abs(x) if x.dtype.kind == "f" and to.startswith("u") else x

    return Operation(
        f"astype({to})",
        tuple(dtype for dtype in DTYPES if dtype != to and dtype not in ("float64", "complex128")),
        lambda x, y: convert(x).astype(to),
        lambda x, y, _: convert(x).astype("float64" if to == "bfloat16" else to),
    )


def _neighbours(x, y, dtype):
    if dtype != "bfloat16":
        return np.nextafter(x.astype(dtype), y.astype(dtype))
    steps = (np.sign(y - x) * np.sign(x)).astype(np.int32) << 16
    return (x.astype(np.float32).view(np.int32) + steps).view(np.float32)


def _rotation(name, angle, radians):
    def ours(x, y):
        return wrap(apply(FUNCTIONS[name], value_of(wt.asarray(angle)), value_of(x), value_of(y)))

    def numpy(x, y, _):
        return x * np.cos(radians) + y * np.sin(radians)

    return Operation(name, ("float32",), ours, numpy, sums=True)


def _draws(name, dtype, draw):
    """A seed promises the same numbers everywhere. tests/random checks NumPy's against theory."""

    def on_numpy(x, y, _):
        with wt.use("cpu"):
            return draw(wt.random.default_rng(1), x.shape).numpy()

    return Operation(name, (dtype,), lambda x, y: draw(wt.random.default_rng(1), x.shape), on_numpy)


_STEPS = np.arange(11)
_ODD = _STEPS % 2 == 1
_SPECIAL = [
    Operation(
        "where", DTYPES, lambda x, y: wt.where(_ODD, x, y), lambda x, y, _: np.where(_ODD, x, y)
    ),
    Operation("ldexp", FLOATS, lambda x, y: wt.ldexp(x, 3), lambda x, y, _: x * 8, exact=True),
    Operation("nextafter", FLOATS, wt.nextafter, _neighbours, exact=True),
    _rotation("rotate", _STEPS.astype(np.float32), _STEPS),
    _rotation("rotate_by_turns", _STEPS.astype(np.uint64) << 60, _STEPS * math.pi / 8),
    _draws("random.random", "float32", lambda rng, shape: rng.random(shape)),
    _draws("random.normal", "float32", lambda rng, shape: rng.standard_normal(shape)),
    _draws("random.exponential", "float32", lambda rng, shape: rng.standard_exponential(shape)),
    _draws("random.gamma", "float32", lambda rng, shape: rng.standard_gamma(2.5, shape)),
    _draws("random.integers", "int64", lambda rng, shape: rng.integers(0, 10**12, shape)),
    _draws("random.poisson", "int64", lambda rng, shape: rng.poisson(20.0, shape)),
]
_NOT_PLAIN = {"astype", "bitcast", "nextafter_float16", "nextafter_bfloat16"}
_NOT_PLAIN |= {operation.name for operation in _SPECIAL}

OPERATIONS = [
    *(
        _plain(name)
        for name, row in FUNCTIONS.items()
        if name not in _NOT_PLAIN and not isinstance(row, random.Sampler | Rotation)
    ),
    *_SPECIAL,
    *(_conversion(to) for to in DTYPES if to not in ("float64", "complex128")),
]
