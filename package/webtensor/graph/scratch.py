"""Temporaries that are kept between calls, since new memory costs a fault for every page."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from webtensor.graph.dtypes import DType, HostArray

#: `malloc` keeps smaller pieces at hand by itself.
_SMALLEST = 1 << 15
_LARGEST = 1 << 21
_MOST_OF_A_SIZE = 32
_CACHE_LINE = 64

#: By their bytes: a power of two, and a cache line to align within. Any thread may take any.
_spare: dict[int, list[HostArray]] = defaultdict(list)


def take(length: int, dtype: DType) -> HostArray:
    """A flat array with arbitrary contents."""
    nbytes = length * dtype.itemsize
    if not _SMALLEST <= nbytes <= _LARGEST:
        return np.empty(length, dtype)
    size = (1 << (nbytes - 1).bit_length()) + _CACHE_LINE
    try:
        raw = _spare[size].pop()
    except IndexError:
        raw = np.empty(size, np.uint8)
    return np.ndarray(length, dtype, raw, -raw.ctypes.data % _CACHE_LINE)


def give_back(arrays: Iterable[HostArray]) -> None:
    """Of arrays that `take` returned. One that is never given back is simply freed."""
    for array in arrays:
        raw = array.base
        if raw is not None and len(_spare[raw.size]) < _MOST_OF_A_SIZE:
            _spare[raw.size].append(raw)
