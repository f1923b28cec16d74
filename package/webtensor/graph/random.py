"""Elementwise rows that make random 64-bit words, and turn each word into one random number.

A method that needs more bits, or another attempt, takes `threefry(word, 0)`, `threefry(word, 1)`
and so on. wgsl/lib/random.wgsl has the same functions, and the reasons for their forms.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from webtensor.graph.dtypes import FLOAT32, INT64, UINT64, DType, HostArray, gpu_type
from webtensor.graph.elementwise import Elementwise

#: The elements that NumPy takes at a time. Its many passes over them then stay in the cache.
_BLOCK = 1 << 16
_MAX_ATTEMPTS = 64
_ROTATIONS = ((13, 15, 26, 6), (17, 29, 16, 24))
_LOW_HALF = 0xFFFFFFFF


class Sampler(Elementwise):
    """A function of a word and of parameters. `block` computes it for 1-D arrays of one length."""

    def __init__(
        self, name: str, block: Callable[..., HostArray], code: str, dtype: DType, cost: int
    ) -> None:
        super().__init__(name, block, {"u64 f32": code}, cost=cost)
        self.dtype = dtype

    def result_dtype(self, *operands: DType) -> DType:
        return self.dtype

    def runs_on_gpu(self, *dtypes: DType) -> bool:
        return all(map(gpu_type, (*dtypes, self.dtype)))

    def numpy(self, *operands: HostArray) -> HostArray:
        result = np.empty(np.broadcast_shapes(*(x.shape for x in operands)), self.dtype)
        access: Any = [["writeonly"], *[["readonly"]] * len(operands)]
        flags: Any = ["external_loop", "buffered", "zerosize_ok"]
        with np.nditer([result, *operands], flags, access, buffersize=_BLOCK) as blocks:
            for out, *parts in blocks:
                out[...] = self.function(*parts)
        return result


def _threefry(key: HostArray, counter: HostArray) -> HostArray:
    low, high = _halves(key if key.strides[0] else key[:1])
    keys = (low, high, low ^ high ^ 0x1BD11BDA)
    x, y = _halves(counter)
    x += low
    y += high
    carried = np.empty_like(y)
    for group in range(1, 6):
        for distance in _ROTATIONS[1 - group % 2]:
            x += y
            np.right_shift(y, 32 - distance, out=carried)
            y <<= distance
            y |= carried
            y ^= x
        x += keys[group % 3]
        y += keys[(group + 1) % 3] + group
    return np.stack([x, y], axis=1).view(UINT64)[:, 0]


def _halves(words: HostArray) -> tuple[HostArray, HostArray]:
    return words.astype(np.uint32), (words >> 32).astype(np.uint32)


def _further(words: HostArray, n: int) -> HostArray:
    return _threefry(words, np.full(words.shape, n, UINT64))


def _retried(
    attempt: Callable[..., tuple[HostArray, HostArray]], *operands: HostArray
) -> HostArray:
    """For each element, the first candidate of `attempt(n, *operands)` that it accepts."""
    result, accepted = attempt(0, *operands)
    waiting = np.flatnonzero(~accepted)
    for n in range(1, _MAX_ATTEMPTS):
        if not waiting.size:
            break
        result[waiting], accepted = attempt(n, *(operand[waiting] for operand in operands))
        waiting = waiting[~accepted]
    return result


def _exponential(words: HostArray) -> HostArray:
    near_one = words >= 1 << 63
    gap = (np.where(near_one, ~words, words) | 1).view(INT64) * 2.0**-64
    return -np.where(near_one, np.log1p(-gap), np.log(gap))


def _normal(words: HostArray) -> HostArray:
    # float64 holds the 41 bits of this fraction, so it needs none of `_exponential`'s care.
    fraction = ((words >> 24).view(INT64) + 0.5) * 2.0**-40
    angle = ((words & 0xFFFFFF).view(INT64) + 0.5) * (2 * np.pi / 2**24)
    result: HostArray = np.sqrt(-2 * np.log(fraction)) * np.cos(angle)
    return result


def _below(words: HostArray, span: HostArray) -> HostArray:
    def attempt(n: int, words: HostArray, span: HostArray) -> tuple[HostArray, HostArray]:
        candidates = _further(words, n)
        return candidates, candidates * span >= -span % span

    chosen, doubtful = words.copy(), np.flatnonzero(words * span < span)
    unfair = doubtful[words[doubtful] * span[doubtful] < -span[doubtful] % span[doubtful]]
    if unfair.size:
        chosen[unfair] = _retried(attempt, words[unfair], span[unfair])
    return np.where(span == 0, words, _high_product(chosen, span))


def _high_product(x: HostArray, y: HostArray) -> HostArray:
    x_low, x_high, y_low, y_high = x & _LOW_HALF, x >> 32, y & _LOW_HALF, y >> 32
    first = x_high * y_low + (x_low * y_low >> 32)
    second = x_low * y_high + (first & _LOW_HALF)
    result: HostArray = x_high * y_high + (first >> 32) + (second >> 32)
    return result


def _gamma(words: HostArray, shape: HostArray) -> HostArray:
    def attempt(n: int, words: HostArray, d: HostArray) -> tuple[HostArray, HostArray]:
        t = _normal(_further(words, 2 * n)) / (3 * np.sqrt(d))
        past_cubic = np.log1p(t) - t * (1 + t * (t / 3 - 0.5))
        accepted = -3 * past_cubic * d < _exponential(_further(words, 2 * n + 1))
        return d * (1 + t) ** 2 * (1 + t), accepted | ~np.isfinite(d)

    return _retried(attempt, words, shape.astype(np.float64) - 1 / 3)


def _successes(words: HostArray, mean: HostArray, chance: HostArray) -> HostArray:
    operands = words, mean.astype(np.float64), chance.astype(np.float64)
    counts, many = np.empty(words.shape, INT64), mean >= 10
    if many.any():
        counts[many] = _retried(_many_successes, *(operand[many] for operand in operands))
    counts[~many] = _few_successes(*(operand[~many] for operand in operands))
    return counts


def _few_successes(words: HostArray, mean: HostArray, chance: HostArray) -> HostArray:
    p = np.maximum(chance, 1e-9)
    log_of_none = mean * np.log1p(-p) / p
    term, tail = np.exp(log_of_none), -np.expm1(log_of_none)
    negligible, u = tail * 2.0**-26, words * 2.0**-64
    counts, going = np.zeros(words.shape, INT64), np.ones(words.shape, bool)
    for k in range(_MAX_ATTEMPTS):
        going &= (u < tail) & (term > negligible)
        if not going.any():
            break
        counts += going
        term *= (mean - k * chance) / ((k + 1) * (1 - chance))
        tail -= term
    return counts


def _many_successes(
    n: int, words: HostArray, mean: HostArray, chance: HostArray
) -> tuple[HostArray, HostArray]:
    failures = mean * (1 - chance) / np.maximum(chance, 1e-9)
    spread = np.sqrt(mean * (1 - chance))
    b = 1.15 + 2.53 * spread
    a = -0.0873 + 0.0248 * b + 0.01 * chance
    fraction = mean - np.floor(mean)

    def weight(offset: HostArray) -> Any:
        return _log_poisson_weight(offset, mean) + _log_poisson_weight(-offset, failures)

    low, high = _halves(_further(words, n))
    u, v = ((high >> 8) + 0.5) * 2.0**-24 - 0.5, ((low >> 8) + 1) * 2.0**-24
    edge = 0.5 - abs(u)
    steps = np.floor((2 * a / edge + b) * u + fraction + 0.5)
    offset, mode = steps - fraction, np.floor(fraction + chance) - fraction
    possible = (offset > -mean - 0.5) & (offset < failures + 0.5) & (abs(offset) < 12 * spread + 20)
    height = v * (2.83 + 5.1 / b) * spread / (a / edge**2 + b)
    accepted = possible & (np.log(height) <= weight(offset) - weight(mode))
    return mean.astype(INT64) + steps.astype(INT64), accepted


def _log_poisson_weight(offset: HostArray, mean: HostArray) -> Any:
    step = 1 / mean
    e = (offset + 3) * step
    r = step / (1 + e)
    stirling = r * (1 / 12 + r**2 * (r**2 / 1260 - 1 / 360))
    back = np.sqrt(1 + e) * (1 + e - step) * (1 + e - 2 * step)
    return np.log(back) - mean * ((1 + e) * np.log1p(e) - e) - stirling


#: Threefry-2x32-20 of a key and a counter. The low half of each uint64 is its first word.
threefry = Sampler("threefry", _threefry, "threefry({x}, {y})", UINT64, 120)
#: An integer below a uint64 span, where 0 stands for 2^64.
below = Sampler("random_below", _below, "random_below({x}, {y})", UINT64, 150)
#: A binomial count, from its float32 mean and a chance of at most 1/2. A chance of 0 is Poisson's.
successes = Sampler("random_successes", _successes, "random_successes({x}, {y}, {z})", INT64, 480)


@cache
def uniform(dtype: DType) -> Sampler:
    """The leading bits of a word, as a fraction in [0, 1)."""
    digits = 24 if dtype == FLOAT32 else 53

    def fraction(words: HostArray) -> HostArray:
        return (words >> (64 - digits)).view(INT64) * 2.0**-digits

    return Sampler("random_uniform", fraction, "opaque(random_uniform({x}))", dtype, 3)


@cache
def exponential(dtype: DType) -> Sampler:
    """Never zero, and never infinite."""
    code = "opaque(random_exponential({x}))"
    return Sampler("random_exponential", _exponential, code, dtype, 110)


@cache
def normal(dtype: DType) -> Sampler:
    """Never zero."""
    return Sampler("random_normal", _normal, "opaque(random_normal({x}))", dtype, 170)


@cache
def gamma(dtype: DType) -> Sampler:
    """For a shape of at least 1."""
    return Sampler("random_gamma", _gamma, "opaque(random_gamma({x}, {y}))", dtype, 400)
