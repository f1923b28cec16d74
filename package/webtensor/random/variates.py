"""Turns each random word into one number from a standard distribution."""

from typing import Any

import numpy as np

from webtensor.api.array import Array, value_of, wrap
from webtensor.api.creation import astype, zeros_like
from webtensor.api.elementwise import exp, minimum, where
from webtensor.graph import random
from webtensor.graph.dtypes import FLOAT32, UINT64, DType
from webtensor.graph.elementwise import cast
from webtensor.graph.node import apply
from webtensor.random.parameters import converted


def further(words: Array, n: int) -> Array:
    """Independent words, for a number that is made from several others."""
    return wrap(apply(random.threefry, value_of(words), cast(n, UINT64)))


def uniform(words: Array, dtype: DType) -> Array:
    return _sample(random.uniform(dtype), words)


def exponential(words: Array, dtype: DType) -> Array:
    return _sample(random.exponential(dtype), words)


def normal(words: Array, dtype: DType) -> Array:
    return _sample(random.normal(dtype), words)


def below(words: Array, span: Any) -> Array:
    """uint64 values below `span`, where 0 stands for 2**64."""
    return _sample(random.below, words, converted(span, UINT64, words.device))


def gamma(words: Array, shape: Array) -> Array:
    factor, exponent = gamma_parts(words, shape)
    return factor * exp(exponent)


def gamma_parts(words: Array, shape: Array) -> tuple[Array, Array]:
    """A gamma variate as `factor * exp(exponent)`, since for a small shape it often underflows."""
    small = shape < 1
    factor = _sample(random.gamma(shape.dtype), further(words, 0), shape + small)
    return factor, where(small, -exponential(further(words, 1), shape.dtype) / shape, 0)


def poisson(words: Array, mean: Array) -> Array:
    mean = astype(mean, FLOAT32)
    return _sample(random.successes, words, mean, zeros_like(mean))


def binomial(words: Array, n: Array, success: Any, failure: Any) -> Array:
    """Counts the rarer outcome. Both chances are given, as float32 may hold only the smaller."""
    p, q = (converted(chance, FLOAT32, words.device) for chance in (success, failure))
    rare = minimum(p, q)
    count = minimum(_sample(random.successes, words, astype(n, np.float32) * rare, rare), n)
    return where(p > q, n - count, count)


def _sample(row: random.Sampler, *operands: Array) -> Array:
    return wrap(apply(row, *map(value_of, operands)))
