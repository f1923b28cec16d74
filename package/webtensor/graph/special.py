"""The elementwise functions that NumPy lacks or gets wrong, for the CPU.

`erf` and the activations compute in float64 and return their input's float dtype. At minus infinity
the activations take their limit, not the NaN of their formula.
"""

import functools
import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from webtensor.graph import scratch

_Doubles = NDArray[np.float64]
_Formula = Callable[..., _Doubles]
_Function = Callable[..., NDArray[Any]]

_DOUBLE = np.dtype(np.float64)

#: The tanh form of gelu is x * sigmoid(GELU_SCALE * (x + GELU_CUBIC * x**3)).
GELU_SCALE, GELU_CUBIC = 2 * math.sqrt(2 / math.pi), 0.044715

#: Past this, the slope of every activation is 0 or 1 in float64.
_FLAT = 800.0

_LOWEST = float(np.finfo(np.float64).min)

#: Elements computed at a time, so that the temporaries of a long formula stay in cache.
_BLOCK = 1 << 16

#: Taylor series are centred on the multiples of 1 / _CENTRES_PER_UNIT.
_CENTRES_PER_UNIT = 256


def _in_doubles(name: str, temporaries: int) -> Callable[[_Formula], _Function]:
    """Makes `function(x, out=None)` of a formula that allocates nothing.

    The formula is given whether float32's precision will do, x in float64, and its temporaries.
    It may overwrite any of those arrays, and returns the one that holds the result.
    """

    def decorate(formula: _Formula) -> _Function:
        def function(x: NDArray[Any], out: NDArray[Any] | None = None) -> NDArray[Any]:
            x = np.asarray(x)
            if x.dtype.kind not in "biuf":
                raise TypeError(f"{name}: expected real numbers, got {x.dtype}")
            if out is None:
                out = np.empty(x.shape, x.dtype if x.dtype.kind == "f" else _DOUBLE)
            memory = [scratch.take(min(x.size, _BLOCK), _DOUBLE) for _ in range(1 + temporaries)]
            with np.errstate(all="ignore"):
                for source, place in _pieces(x, out):
                    arrays = [each[: source.size] for each in memory]
                    arrays[0].reshape(source.shape)[...] = source
                    place[...] = formula(out.itemsize < 8, *arrays).reshape(source.shape)
            scratch.give_back(memory)
            return out

        function.__name__, function.__doc__ = formula.__name__, formula.__doc__
        return function

    return decorate


def _pieces(x: NDArray[Any], out: NDArray[Any]) -> Iterator[tuple[NDArray[Any], NDArray[Any]]]:
    """Matching views of the two, of at most a block."""
    if x.size <= _BLOCK:
        yield x, out
    elif rows := _BLOCK // x[0].size:
        yield from ((x[i : i + rows], out[i : i + rows]) for i in range(0, len(x), rows))
    else:
        for pair in zip(x, out, strict=True):
            yield from _pieces(*pair)


class _GaussianIntegral:
    """A function with derivative `height * exp(-rate * x**2)`, as a table of Taylor series.

    It is constant, to rounding, outside [low, high]. A series' step counts from centre to centre.
    """

    def __init__(
        self, value: Callable[[float], float], height: float, rate: float, low: int, high: int
    ) -> None:
        self.first = low * _CENTRES_PER_UNIT
        self.low, self.high = low, high
        centres = np.arange(self.first, high * _CENTRES_PER_UNIT + 1) / _CENTRES_PER_UNIT
        self.terms = [np.array([value(centre) for centre in centres.tolist()])]
        # The derivative g obeys g' = -2 * rate * x * g, which gives each of its terms from two.
        with np.errstate(under="ignore"):
            previous, current = np.zeros_like(centres), height * np.exp(-rate * centres**2)
            for order in range(1, 10):
                self.terms.append(current / order / float(_CENTRES_PER_UNIT) ** order)
                previous, current = current, -2 * rate * (centres * current + previous) / order

    def __call__(
        self, x: _Doubles, order: int, total: _Doubles, term: _Doubles, spare: _Doubles
    ) -> _Doubles:
        """The values, in `total`. It overwrites the other arrays too."""
        step, index = x.clip(self.low, self.high, out=x), spare.view(np.intp)[: x.size]
        step *= _CENTRES_PER_UNIT
        step -= np.rint(step, out=term)
        term -= self.first
        # NaN has no index, so it is clipped to any, and reaches the result through `step`.
        np.copyto(index, term, "unsafe")
        self.terms[order].take(index, mode="clip", out=total)
        for terms in reversed(self.terms[:order]):
            total *= step
            total += terms.take(index, mode="clip", out=term)
        return total


@functools.cache
def _erf_table() -> _GaussianIntegral:
    return _GaussianIntegral(math.erf, 2 / math.sqrt(math.pi), 1.0, 0, 6)


@functools.cache
def _normal_cdf_table() -> _GaussianIntegral:
    # In the tail, erfc magnifies the rounding of x / sqrt(2) by x**2. A centre times the 26-bit
    # `high` is exact, which gives what the rounding lost, and erfc's slope puts that back.
    high = round(math.sqrt(0.5) * 2**26) / 2**26
    low = (0.5 - high * high) / (math.sqrt(0.5) + high)

    def cdf(x: float) -> float:
        z = x * high + x * low
        lost = (x * high - z) + x * low
        return math.erfc(-z) / 2 + lost * math.exp(-z * z) / math.sqrt(math.pi)

    return _GaussianIntegral(cdf, 1 / math.sqrt(2 * math.pi), 0.5, -39, 9)


def _one_plus_exp(x: _Doubles) -> _Doubles:
    """In place. It overflows only where a sigmoid is subnormal."""
    np.exp(x, out=x)
    x += 1
    return x


def _above_minus_infinity(x: _Doubles) -> _Doubles:
    """In place, for the product with a gate that vanishes faster than x falls."""
    return x.clip(_LOWEST, math.inf, out=x)


@_in_doubles("erf", temporaries=4)
def erf(narrow: bool, x: _Doubles, magnitude: _Doubles, *spare: _Doubles) -> _Doubles:
    """The error function."""
    total = _erf_table()(np.abs(x, out=magnitude), 3 if narrow else 6, *spare)
    return np.copysign(total, x, out=total)


@_in_doubles("sigmoid", temporaries=0)
def sigmoid(narrow: bool, x: _Doubles) -> _Doubles:
    """1 / (1 + exp(-x))."""
    return np.divide(1, _one_plus_exp(np.negative(x, out=x)), out=x)


@_in_doubles("silu", temporaries=1)
def silu(narrow: bool, x: _Doubles, divisor: _Doubles) -> _Doubles:
    """x * sigmoid(x)."""
    _one_plus_exp(np.negative(x, out=divisor))
    return np.divide(_above_minus_infinity(x), divisor, out=x)


@_in_doubles("gelu", temporaries=4)
def gelu(narrow: bool, x: _Doubles, finite: _Doubles, *spare: _Doubles) -> _Doubles:
    """x times the standard normal distribution function of x."""
    x.clip(_LOWEST, math.inf, out=finite)
    finite *= _normal_cdf_table()(x, 3 if narrow else 9, *spare)
    return finite


@_in_doubles("gelu", temporaries=1)
def gelu_tanh(narrow: bool, x: _Doubles, minus_u: _Doubles) -> _Doubles:
    """x * sigmoid(u), for u = 2 * sqrt(2 / pi) * (x + 0.044715 * x**3)."""
    np.square(x, out=minus_u)
    minus_u *= -GELU_SCALE * GELU_CUBIC
    minus_u -= GELU_SCALE
    minus_u *= x
    return np.divide(_above_minus_infinity(x), _one_plus_exp(minus_u), out=x)


@_in_doubles("tanh", temporaries=0)
def sech_squared(narrow: bool, x: _Doubles) -> _Doubles:
    """The slope of tanh."""
    return np.square(np.divide(1, np.cosh(x, out=x), out=x), out=x)


@_in_doubles("silu", temporaries=3)
def silu_slope(narrow: bool, x: _Doubles, u: _Doubles, a: _Doubles, spare: _Doubles) -> _Doubles:
    np.negative(_distance(x, a), out=u)
    return _either_side(x, _logistic_tail_slope(u, a, spare))


@_in_doubles("gelu", temporaries=5)
def gelu_slope(narrow: bool, x: _Doubles, a: _Doubles, b: _Doubles, *spare: _Doubles) -> _Doubles:
    tail = _normal_cdf_table()(np.negative(_distance(x, a), out=b), 4 if narrow else 9, *spare)
    np.square(a, out=b)
    b *= -0.5
    a *= 1 / math.sqrt(2 * math.pi)
    a *= np.exp(b, out=b)
    tail -= a
    return _either_side(x, tail)


@_in_doubles("gelu", temporaries=3)
def gelu_tanh_slope(
    narrow: bool, x: _Doubles, a: _Doubles, minus_u: _Doubles, cubic: _Doubles
) -> _Doubles:
    np.square(_distance(x, a), out=cubic)
    a *= GELU_SCALE
    cubic *= -GELU_CUBIC
    cubic *= a
    np.subtract(cubic, a, out=minus_u)
    cubic *= 3
    a -= cubic
    return _either_side(x, _logistic_tail_slope(minus_u, a, cubic))


def _distance(x: _Doubles, out: _Doubles) -> _Doubles:
    """abs(x), up to where slopes are flat."""
    return np.abs(x, out=out).clip(0, _FLAT, out=out)


def _either_side(x: _Doubles, tail: _Doubles) -> _Doubles:
    """The slopes of a gated unit at x and -x add up to 1. `tail` is the slope at -abs(x).

    In arithmetic, since `where` branches on every element. It overwrites both arrays.
    """
    side = np.copysign(1, x, out=x)
    tail *= side
    side.clip(0, 1, out=side)
    return np.subtract(side, tail, out=tail)


def _logistic_tail_slope(minus_u: _Doubles, stretch: _Doubles, share: _Doubles) -> _Doubles:
    """The slope of x * sigmoid(u) at x = -a, from u and a times its slope, both taken at a.

    It overwrites all three arrays.
    """
    decay = np.exp(minus_u, out=minus_u)
    np.divide(1, np.add(decay, 1, out=share), out=share)
    stretch *= share
    decay *= share
    decay *= np.subtract(1, stretch, out=stretch)
    return decay


def make_complex(x: NDArray[Any], y: NDArray[Any]) -> NDArray[Any]:
    """x + 1j * y, without turning an infinite y into NaN or losing the sign of a zero."""
    z = np.empty(np.broadcast_shapes(x.shape, y.shape), np.result_type(x, y, np.complex64))
    z.real, z.imag = x, y
    return z


def expm1(z: NDArray[Any], out: NDArray[Any] | None = None) -> NDArray[Any]:
    """NumPy's, whose complex formula meets inf * 0 once the real part is large or not finite."""
    if z.dtype.kind != "c":
        return np.asarray(np.expm1(z, out=out))
    near = (np.abs(z.real) < 1) & (z != 0)
    return np.asarray(np.positive(np.where(near, np.expm1(z), np.exp(z) - 1), out=out))


def log1p(z: NDArray[Any], out: NDArray[Any] | None = None) -> NDArray[Any]:
    """NumPy's, whose complex formula rounds 1 + z, and so loses the real part of a small z."""
    if z.dtype.kind != "c":
        return np.asarray(np.log1p(z, out=out))
    real, near = np.log1p(z.real * (2 + z.real) + z.imag * z.imag) / 2, np.abs(z) < 0.5
    result: NDArray[Any] = np.asarray(np.log1p(z, out=out))
    np.copyto(result.real, real, where=near)
    return result


def frexp_exponent(x: NDArray[Any]) -> NDArray[np.int32]:
    """0 for infinities and NaN, where Pyodide's NumPy leaves it uninitialised."""
    return np.where(np.isfinite(x), np.frexp(x)[1], 0).astype(np.int32)


def nextafter_bfloat16(x: NDArray[np.float32], y: NDArray[np.float32]) -> NDArray[np.float32]:
    """bfloat16's neighbour of x: float32's, with the step continued to a multiple of 2**16 bits."""
    nearest = np.asarray(np.nextafter(x, y))
    onwards = np.where(np.abs(nearest) > np.abs(x), np.uint32(0xFFFF), np.uint32(0))
    return np.asarray((nearest.view(np.uint32) + onwards) & 0xFFFF0000).view(np.float32)
