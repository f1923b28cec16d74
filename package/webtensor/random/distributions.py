"""The distributions that `Generator` and `RandomState` share, with NumPy's signatures."""

import math
import warnings
from typing import Any

import numpy as np

from webtensor.api import elementwise as xp
from webtensor.api.arguments import as_shape, deliver, writable
from webtensor.api.array import Array, value_of
from webtensor.api.creation import astype, zeros
from webtensor.api.following import is_followed, refuse_derivative
from webtensor.api.joining import concatenate, stack
from webtensor.graph.dtypes import FLOAT32, INT64, DType, HostArray
from webtensor.linalg import cholesky
from webtensor.random import variates
from webtensor.random.parameters import (
    NONZERO_PROBABILITY,
    NOT_NEGATIVE,
    POSITIVE,
    PROBABILITY,
    Rule,
    checked,
    comparable,
    converted,
    device_of,
    float_dtype,
    named_dtype,
    shape_of,
    unless,
)
from webtensor.random.stream import Stream, key_of
from webtensor.runtime import devices
from webtensor.runtime.fallbacks import count_fallback

#: Counts stay below this, which is a little less than int64's limit.
_LARGEST_COUNT = 9.2e18
_POISSON_MEAN = Rule(
    lambda x: ~((x >= 0) & (x <= _LARGEST_COUNT)), "{0} < 0, {0} is NaN or {0} is too large"
)


class Distributions:
    """Parameters broadcast against each other and to `size`. Without one, they give the shape."""

    def __init__(self, seed: Any = None) -> None:
        self._stream = Stream(key_of(seed))

    def __getstate__(self) -> dict[str, int]:
        """A pickle holds only the two numbers, so it does not depend on our internals."""
        return {"key": self._stream.key, "position": self._stream.position}

    def __setstate__(self, state: dict[str, int]) -> None:
        self._stream = Stream(state["key"], state["position"])

    def random(self, size: Any = None, dtype: Any = None, out: Array | None = None) -> Array:
        """Uniform in [0, 1)."""
        words, dtype = self._standard("random", size, dtype, out)
        return deliver("random", value_of(variates.uniform(words, dtype)), out)

    def standard_normal(
        self, size: Any = None, dtype: Any = None, out: Array | None = None
    ) -> Array:
        words, dtype = self._standard("standard_normal", size, dtype, out)
        return deliver("standard_normal", value_of(variates.normal(words, dtype)), out)

    def standard_exponential(
        self, size: Any = None, dtype: Any = None, method: str = "zig", out: Array | None = None
    ) -> Array:
        """Both of NumPy's methods, "zig" and "inv", give the same values."""
        if method not in ("zig", "inv"):
            raise ValueError(f"standard_exponential: method must be 'zig' or 'inv', not {method!r}")
        words, dtype = self._standard("standard_exponential", size, dtype, out)
        return deliver("standard_exponential", value_of(variates.exponential(words, dtype)), out)

    def standard_gamma(
        self, shape: Any, size: Any = None, dtype: Any = None, out: Array | None = None
    ) -> Array:
        shape = checked("shape", shape, NOT_NEGATIVE)
        if dtype is None and out is None:
            dtype = float_dtype(shape)
        words, dtype = self._standard("standard_gamma", size, dtype, out, shape)
        values = variates.gamma(words, converted(shape, dtype, words.device))
        return deliver("standard_gamma", value_of(values), out)

    def uniform(self, low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Array:
        """Uniform in [low, high)."""
        limit = np.finfo(float_dtype(low, high)).max.item()
        start, stop = comparable(low), comparable(high)
        known = not isinstance(start, Array) and not isinstance(stop, Array)
        if known and not np.all(abs(stop.astype(float) - start) <= limit):
            raise OverflowError("uniform: high - low is not finite")
        words, low, high = self._draw(size, low, high)
        values = low + (high - low) * variates.uniform(words, low.dtype)
        # Rounding up to `high` is common in float32. Wrapping round keeps the density even.
        return xp.where(values == high, low, values)

    def normal(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Array:
        words, centre, spread = self._draw(size, loc, checked("scale", scale, NOT_NEGATIVE))
        return centre + spread * variates.normal(words, spread.dtype)

    def lognormal(self, mean: Any = 0.0, sigma: Any = 1.0, size: Any = None) -> Array:
        words, mean, sigma = self._draw(size, mean, checked("sigma", sigma, NOT_NEGATIVE))
        return xp.exp(mean + sigma * variates.normal(words, mean.dtype))

    def exponential(self, scale: Any = 1.0, size: Any = None) -> Array:
        words, spread = self._draw(size, checked("scale", scale, NOT_NEGATIVE))
        return spread * variates.exponential(words, spread.dtype)

    def laplace(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Array:
        words, centre, spread = self._draw(size, loc, checked("scale", scale, NOT_NEGATIVE))
        # An exponential variate does not depend on the last bit of its word.
        signed = xp.where(words & 1, -spread, spread)
        return centre + signed * variates.exponential(words, spread.dtype)

    def logistic(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Array:
        words, centre, spread = self._draw(size, loc, checked("scale", scale, NOT_NEGATIVE))
        return centre + spread * xp.log(xp.expm1(variates.exponential(words, spread.dtype)))

    def gumbel(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Array:
        words, centre, spread = self._draw(size, loc, checked("scale", scale, NOT_NEGATIVE))
        return centre - spread * xp.log(variates.exponential(words, spread.dtype))

    def rayleigh(self, scale: Any = 1.0, size: Any = None) -> Array:
        words, spread = self._draw(size, checked("scale", scale, NOT_NEGATIVE))
        return spread * xp.sqrt(2 * variates.exponential(words, spread.dtype))

    def weibull(self, a: Any, size: Any = None) -> Array:
        words, a = self._draw(size, checked("a", a, NOT_NEGATIVE))
        return xp.where(a == 0, 0, variates.exponential(words, a.dtype) ** (1 / a))

    def pareto(self, a: Any, size: Any = None) -> Array:
        """The Lomax distribution, which starts at 0."""
        words, a = self._draw(size, checked("a", a, POSITIVE))
        return xp.expm1(variates.exponential(words, a.dtype) / a)

    def power(self, a: Any, size: Any = None) -> Array:
        words, a = self._draw(size, checked("a", a, POSITIVE))
        return xp.exp(-variates.exponential(words, a.dtype) / a)

    def triangular(self, left: Any, mode: Any, right: Any, size: Any = None) -> Array:
        words, left, mode, right = self._draw(size, left, mode, right)
        first, middle, last = map(comparable, (left, mode, right))
        disordered = (first > middle) | (middle > last) | (first == last)
        width = unless(disordered, "left > mode, mode > right or left == right", right - left)
        u = variates.uniform(words, left.dtype)
        rising = left + xp.sqrt(u * width * (mode - left))
        falling = right - xp.sqrt((1 - u) * width * (right - mode))
        return xp.where(u * width < mode - left, rising, falling)

    def standard_cauchy(self, size: Any = None) -> Array:
        (words,) = self._draw(size)
        x, y = (variates.normal(variates.further(words, n), FLOAT32) for n in (0, 1))
        return x / y

    def gamma(self, shape: Any, scale: Any = 1.0, size: Any = None) -> Array:
        shape, scale = checked("shape", shape, NOT_NEGATIVE), checked("scale", scale, NOT_NEGATIVE)
        words, shape, spread = self._draw(size, shape, scale)
        return spread * variates.gamma(words, shape)

    def chisquare(self, df: Any, size: Any = None) -> Array:
        words, df = self._draw(size, checked("df", df, POSITIVE))
        return 2 * variates.gamma(words, df / 2)

    def standard_t(self, df: Any, size: Any = None) -> Array:
        words, df = self._draw(size, checked("df", df, POSITIVE))
        factor, exponent = variates.gamma_parts(variates.further(words, 1), df / 2)
        stretch = xp.sqrt(df / 2 / factor) * xp.exp(-0.5 * exponent)
        return variates.normal(variates.further(words, 0), df.dtype) * stretch

    def beta(self, a: Any, b: Any, size: Any = None) -> Array:
        words, a, b = self._draw(size, checked("a", a, POSITIVE), checked("b", b, POSITIVE))
        return 1 / (1 + _gamma_ratio(words, b, a))

    def f(self, dfnum: Any, dfden: Any, size: Any = None) -> Array:
        dfnum, dfden = checked("dfnum", dfnum, POSITIVE), checked("dfden", dfden, POSITIVE)
        words, dfnum, dfden = self._draw(size, dfnum, dfden)
        return _gamma_ratio(words, dfnum / 2, dfden / 2) * xp.divide(dfden, dfnum)

    def binomial(self, n: Any, p: Any, size: Any = None) -> Array:
        n, p = _trials(n), checked("p", p, PROBABILITY)
        words = self._words(size, n, p)
        p = p if isinstance(p, Array) else np.asarray(p, np.float64)
        return variates.binomial(words, converted(n, INT64, words.device), p, 1 - p)

    def poisson(self, lam: Any = 1.0, size: Any = None) -> Array:
        words, lam = self._draw(size, checked("lam", lam, _POISSON_MEAN), dtype=FLOAT32)
        return variates.poisson(words, lam)

    def geometric(self, p: Any, size: Any = None) -> Array:
        """The trials up to and including the first success."""
        words, p = self._draw(size, checked("p", p, NONZERO_PROBABILITY), dtype=FLOAT32)
        failures = variates.exponential(words, FLOAT32) / -xp.log1p(-p)
        return astype(xp.minimum(failures, _LARGEST_COUNT), INT64) + 1

    def negative_binomial(self, n: Any, p: Any, size: Any = None) -> Array:
        """The failures before the `n`th success."""
        n, p = checked("n", n, POSITIVE), checked("p", p, NONZERO_PROBABILITY)
        p = p if isinstance(p, Array) else np.asarray(p, np.float64)
        words, n, odds = self._draw(size, n, (1 - p) / p, dtype=FLOAT32)
        mean = variates.gamma(variates.further(words, 0), n) * odds
        return variates.poisson(variates.further(words, 1), xp.minimum(mean, _LARGEST_COUNT))

    def dirichlet(self, alpha: Any, size: Any = None) -> Array:
        if np.ndim(alpha) != 1:
            raise ValueError(f"dirichlet: alpha must be 1-D, not of shape {np.shape(alpha)}")
        shape = (*shape_of(size), len(alpha))
        words, alpha = self._draw(shape, checked("alpha", alpha, NOT_NEGATIVE))
        factor, exponent = variates.gamma_parts(words, alpha)
        weights = factor * xp.exp(exponent - exponent.max(-1, keepdims=True, initial=-math.inf))
        return weights / weights.sum(-1, keepdims=True)

    def multinomial(self, n: Any, pvals: Any, size: Any = None) -> Array:
        """How many of `n` trials have each outcome. The last has whatever chance is left."""
        n, device = _trials(n), device_of(n, pvals)
        if not np.ndim(pvals) or not np.shape(pvals)[-1]:
            raise ValueError("multinomial: pvals needs at least one outcome along its last axis")
        *batch, outcomes = np.shape(pvals)
        shape = shape_of(size, np.shape(n), tuple(batch))
        p = comparable(checked("pvals", pvals, PROBABILITY))
        left_over = 1 - p[..., :-1].sum(-1, keepdims=True)
        left_over = unless(left_over < -1e-5, "sum(pvals[:-1]) > 1.0", left_over)
        parts = [converted(x, FLOAT32, device) for x in (p[..., :-1], left_over * (left_over > 0))]
        # The trials are divided between two halves of the outcomes, then quarters, and so on.
        padding = zeros((*batch, (1 << (outcomes - 1).bit_length()) - outcomes), device=device)
        levels = [concatenate([*parts, padding], -1)]
        while levels[-1].shape[-1] > 1:
            levels.append(levels[-1][..., ::2] + levels[-1][..., 1::2])
        counts = zeros((*shape, 1), INT64, device=device) + converted(n, INT64, device)[..., None]
        for total, halves in zip(levels[:0:-1], levels[-2::-1], strict=True):
            total = xp.where(total > 0, total, 1)
            words = self._stream.take(counts.shape, device)
            first = variates.binomial(
                words, counts, halves[..., ::2] / total, halves[..., 1::2] / total
            )
            counts = stack([first, counts - first], -1).reshape(*shape, halves.shape[-1])
        return counts[..., :outcomes].copy()

    def multivariate_normal(
        self,
        mean: Any,
        cov: Any,
        size: Any = None,
        check_valid: str = "warn",
        tol: float = 1e-8,
        *,
        method: str = "svd",
    ) -> Array:
        """`cov` is factorised on NumPy. The methods "svd" and "eigh" give the same values."""
        dtype, device = float_dtype(mean, cov), device_of(mean, cov)
        mean, cov = (converted(x, dtype, device) if is_followed(x) else x for x in (mean, cov))
        if np.ndim(mean) != 1:
            raise ValueError(f"mean must be 1 dimensional, not of shape {np.shape(mean)}")
        if np.shape(cov) != (len(mean),) * 2:
            raise ValueError(f"cov must be square and of mean's length, not {np.shape(cov)}")
        centre = converted(mean, dtype, device)
        if method == "cholesky" and is_followed(cov):
            factor = cholesky(cov).T
        else:
            refuse_derivative("multivariate_normal without method='cholesky'", "cov", cov)
            if isinstance(comparable(cov), Array) and devices.is_gpu(cov.device):
                count_fallback("multivariate_normal", "the covariance is factorised by LAPACK")
            factor = converted(_root(np.asarray(cov), check_valid, tol, method), dtype, device)
        words = self._stream.take((*shape_of(size), len(mean)), device)
        return variates.normal(words, dtype) @ factor + centre

    def bytes(self, length: int) -> bytes:
        (length,) = as_shape([length])
        return self._stream.take((-(-length // 8),), "cpu").numpy().tobytes()[:length]

    def _words(self, size: Any, *parameters: Any) -> Array:
        shape = shape_of(size, *map(np.shape, parameters))
        return self._stream.take(shape, device_of(*parameters))

    def _draw(self, size: Any, *parameters: Any, dtype: DType | None = None) -> list[Array]:
        """A word for each result, and then the parameters as floats of one dtype."""
        dtype, device = float_dtype(*parameters) if dtype is None else dtype, device_of(*parameters)
        arrays = [converted(each, dtype, device) for each in parameters]
        return [self._words(size, *arrays), *arrays]

    def _standard(
        self, name: str, size: Any, dtype: Any, out: Array | None, *parameters: Any
    ) -> tuple[Array, DType]:
        if out is None:
            dtype = named_dtype(name, dtype)
            return self._words(size, *parameters), dtype
        dtype = named_dtype(name, writable(name, out).dtype if dtype is None else dtype)
        if out.dtype != dtype:
            raise TypeError(f"{name}: out has dtype {out.dtype}, not {dtype}")
        if size is not None and as_shape(size) != out.shape:
            raise ValueError(f"{name}: size must match out.shape, {out.shape}")
        return self._words(out.shape, out, *parameters), dtype


def _gamma_ratio(words: Array, above: Array, below: Array) -> Array:
    x, x_exponent = variates.gamma_parts(variates.further(words, 0), above)
    y, y_exponent = variates.gamma_parts(variates.further(words, 1), below)
    return x / y * xp.exp(x_exponent - y_exponent)


def _trials(n: Any) -> Any:
    n = n if isinstance(n, Array) else np.asarray(n)
    if n.ndim and n.dtype.kind not in "iub":
        raise TypeError(f"n must hold integers, not {n.dtype}")
    return checked("n", n, NOT_NEGATIVE)


def _root(cov: HostArray, check_valid: str, tol: float, method: str) -> HostArray:
    """A matrix with `root.T @ root == cov`, and no signs that depend on the host's LAPACK."""
    if check_valid not in ("warn", "raise", "ignore"):
        raise ValueError("check_valid must equal 'warn', 'raise', or 'ignore'")
    if method not in ("svd", "eigh", "cholesky"):
        raise ValueError("method must be one of {'eigh', 'svd', 'cholesky'}")
    if cov.dtype.kind == "c":
        raise TypeError("mean and cov must not be complex")
    rounding = len(cov) * np.finfo(cov.dtype).eps if cov.dtype.kind == "f" else 0
    cov = cov.astype(np.float64)
    if method == "cholesky":
        return np.linalg.cholesky(cov).T
    values, vectors = np.linalg.eigh(cov)
    root: HostArray = (vectors * np.sqrt(abs(values))) @ vectors.T
    slack = tol + 2 * rounding * abs(values).max(initial=0)
    if check_valid != "ignore" and not np.allclose(root @ root, cov, tol, slack):
        message = "covariance is not symmetric positive-semidefinite."
        if check_valid == "raise":
            raise ValueError(message)
        warnings.warn(message, RuntimeWarning, stacklevel=3)
    return root
