"""The elementwise functions that NumPy lacks or gets wrong, for the CPU.

`erf` and the activations compute in float64 and return their input's float dtype. At minus infinity
the activations take their limit, not the NaN of their formula.
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

_Doubles = NDArray[np.float64]

#: Elements computed at a time, so that the temporaries of a long formula stay in cache.
_BLOCK = 8192

#: Taylor series are centred on the multiples of 1 / _CENTRES_PER_UNIT.
_CENTRES_PER_UNIT = 256


def _blockwise(
    name: str, x: NDArray[Any], formula: Callable[[_Doubles], _Doubles]
) -> NDArray[np.floating[Any]]:
    x = np.asarray(x)
    if x.dtype.kind not in "biuf":
        raise TypeError(f"{name}: expected real numbers, got {x.dtype}")
    flat = x.reshape(-1)
    result = np.empty(x.size, x.dtype if x.dtype.kind == "f" else np.float64)
    with np.errstate(all="ignore"):
        for start in range(0, x.size, _BLOCK):
            block = slice(start, start + _BLOCK)
            result[block] = formula(flat[block].astype(np.float64))
    return result.reshape(x.shape)


class _GaussianIntegral:
    """A function with derivative `height * exp(-rate * x**2)`, as a table of Taylor series.

    It is constant, to rounding, outside [low, high].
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
                self.terms.append(current / order)
                previous, current = current, -2 * rate * (centres * current + previous) / order

    def __call__(self, x: _Doubles, order: int) -> _Doubles:
        x = np.clip(x, self.low, self.high)
        nearest = np.rint(x * _CENTRES_PER_UNIT)
        step = x - nearest / _CENTRES_PER_UNIT
        # NaN has no index, so it is clipped to any, and reaches the result through `step`.
        index = nearest.astype(np.intp) - self.first
        total: _Doubles = self.terms[order].take(index, mode="clip")
        for term in reversed(self.terms[:order]):
            total *= step
            total += term.take(index, mode="clip")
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


def _is_narrow(x: NDArray[Any]) -> bool:
    """Whether the result has at most float32's precision, so that a short series will do."""
    return np.asarray(x).dtype in (np.float16, np.float32)


def _logistic(x: _Doubles) -> _Doubles:
    # The exponential overflows only where the result is subnormal.
    decay: _Doubles = np.exp(-x)
    return 1 / (1 + decay)


def _gated(x: _Doubles, gate: _Doubles) -> _Doubles:
    """x * gate, where the gate vanishes faster than x falls."""
    finite: _Doubles = np.maximum(x, np.finfo(np.float64).min)
    return finite * gate


def erf(x: NDArray[Any]) -> NDArray[np.floating[Any]]:
    """The error function."""
    table, order = _erf_table(), 3 if _is_narrow(x) else 6
    return _blockwise("erf", x, lambda v: np.copysign(table(np.abs(v), order), v))


def sigmoid(x: NDArray[Any]) -> NDArray[np.floating[Any]]:
    """1 / (1 + exp(-x))."""
    return _blockwise("sigmoid", x, _logistic)


def silu(x: NDArray[Any]) -> NDArray[np.floating[Any]]:
    """x * sigmoid(x)."""
    return _blockwise("silu", x, lambda v: _gated(v, _logistic(v)))


def gelu(x: NDArray[Any]) -> NDArray[np.floating[Any]]:
    """x times the standard normal distribution function of x."""
    table, order = _normal_cdf_table(), 4 if _is_narrow(x) else 9
    return _blockwise("gelu", x, lambda v: _gated(v, table(v, order)))


def gelu_tanh(x: NDArray[Any]) -> NDArray[np.floating[Any]]:
    """x * (1 + tanh(u)) / 2 = x * sigmoid(2 * u), for u = sqrt(2 / pi) * (x + 0.044715 * x**3)."""
    scale = 2 * math.sqrt(2 / math.pi)
    return _blockwise("gelu", x, lambda v: _gated(v, _logistic(scale * v * (1 + 0.044715 * v * v))))


def make_complex(x: NDArray[Any], y: NDArray[Any]) -> NDArray[Any]:
    """x + 1j * y, without turning an infinite y into NaN or losing the sign of a zero."""
    z = np.empty(np.broadcast_shapes(x.shape, y.shape), np.result_type(x, y, np.complex64))
    z.real, z.imag = x, y
    return z


def expm1(z: NDArray[Any]) -> NDArray[Any]:
    """NumPy's, whose complex formula meets inf * 0 once the real part is large or not finite."""
    if z.dtype.kind != "c":
        return np.asarray(np.expm1(z))
    near = (np.abs(z.real) < 1) & (z != 0)
    return np.asarray(np.where(near, np.expm1(z), np.exp(z) - 1))


def log1p(z: NDArray[Any]) -> NDArray[Any]:
    """NumPy's, whose complex formula rounds 1 + z, and so loses the real part of a small z."""
    result: NDArray[Any] = np.asarray(np.log1p(z))
    if z.dtype.kind == "c":
        near = np.log1p(z.real * (2 + z.real) + z.imag * z.imag) / 2
        np.copyto(result.real, near, where=np.abs(z) < 0.5)
    return result


def frexp_exponent(x: NDArray[Any]) -> NDArray[np.int32]:
    """0 for infinities and NaN, where Pyodide's NumPy leaves it uninitialised."""
    return np.where(np.isfinite(x), np.frexp(x)[1], 0).astype(np.int32)


def nextafter_bfloat16(x: NDArray[np.float32], y: NDArray[np.float32]) -> NDArray[np.float32]:
    """bfloat16's neighbour of x: float32's, with the step continued to a multiple of 2**16 bits."""
    nearest = np.asarray(np.nextafter(x, y))
    onwards = np.where(np.abs(nearest) > np.abs(x), np.uint32(0xFFFF), np.uint32(0))
    return np.asarray((nearest.view(np.uint32) + onwards) & 0xFFFF0000).view(np.float32)
