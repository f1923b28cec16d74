"""The frequency of each term of a spectrum, and moving zero frequency to the middle."""

from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from webtensor.api.arguments import Axis, as_array
from webtensor.api.array import Array
from webtensor.api.creation import asarray, astype, copy
from webtensor.api.tiling import roll
from webtensor.graph.dtypes import FLOAT32, HostArray, as_dtype


def fftfreq(n: int, d: Any = 1.0, device: str | None = None, *, dtype: Any = None) -> Array:
    """The frequencies of `fft`'s terms, in cycles per unit, for `n` samples that are `d` apart."""
    return _per_unit("fftfreq", np.fft.fftfreq(n), d, device, dtype)


def rfftfreq(n: int, d: Any = 1.0, device: str | None = None, *, dtype: Any = None) -> Array:
    """The frequencies of `rfft`'s terms."""
    return _per_unit("rfftfreq", np.fft.rfftfreq(n), d, device, dtype)


def fftshift(x: Any, axes: Axis = None) -> Array:
    """A spectrum with zero frequency moved to the middle of `axes`, by default all of them."""
    return _shifted(as_array(x), axes, 1)


def ifftshift(x: Any, axes: Axis = None) -> Array:
    """The inverse of `fftshift`. The two differ for odd lengths."""
    return _shifted(as_array(x), axes, -1)


def _per_unit(name: str, per_sample: HostArray, d: Any, device: str | None, dtype: Any) -> Array:
    lazy = isinstance(d, Array)
    if dtype is None:
        dtype = d.dtype if lazy and d.dtype == np.float64 else FLOAT32
    if as_dtype(dtype).kind != "f":
        raise ValueError(f"{name}: dtype must be a real floating type, not {as_dtype(dtype)}")
    if not lazy:
        return asarray(per_sample * (1.0 / d), dtype, device=device)
    return astype(asarray(per_sample, dtype, device=d.device) / d, dtype, device=device)


def _shifted(x: Array, axes: Axis, direction: int) -> Array:
    chosen = range(x.ndim) if axes is None else axes
    axes = normalize_axis_tuple(chosen, x.ndim, allow_duplicate=True)
    return roll(x, [direction * (x.shape[axis] // 2) for axis in axes], axes) if axes else copy(x)
