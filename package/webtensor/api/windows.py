"""Window functions, computed on the host in float64 and rounded once."""

import numpy as np

from webtensor.api.array import Array
from webtensor.api.creation import asarray
from webtensor.api.following import refuse_derivative
from webtensor.graph.dtypes import FLOAT32

__all__ = ["bartlett", "blackman", "hamming", "hanning", "kaiser"]


def bartlett(M: int) -> Array:
    """The triangular window of `M` points."""
    return asarray(np.bartlett(M), FLOAT32)


def blackman(M: int) -> Array:
    """The Blackman window of `M` points."""
    return asarray(np.blackman(M), FLOAT32)


def hamming(M: int) -> Array:
    """The Hamming window of `M` points."""
    return asarray(np.hamming(M), FLOAT32)


def hanning(M: int) -> Array:
    """The Hann window of `M` points."""
    return asarray(np.hanning(M), FLOAT32)


def kaiser(M: int, beta: float) -> Array:
    """The Kaiser window of `M` points."""
    refuse_derivative("kaiser", "beta", beta)
    return asarray(np.kaiser(M, beta), FLOAT32)
