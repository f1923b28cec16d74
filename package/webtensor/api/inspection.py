"""Questions about arrays and about the namespace. None of them runs pending work."""

from math import prod
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.lib.stride_tricks import as_strided

from webtensor.api.arguments import Axis
from webtensor.api.array import Array
from webtensor.api.datatypes import isdtype
from webtensor.api.settings import (
    errstate,
    get_printoptions,
    geterr,
    printoptions,
    set_printoptions,
    seterr,
)
from webtensor.graph.dtypes import DEFAULTS, DType, HostArray, gpu_type
from webtensor.graph.view import Shape
from webtensor.runtime import devices

__all__ = [
    "errstate", "get_printoptions", "geterr", "iscomplexobj", "isrealobj", "isscalar", "iterable",
    "may_share_memory", "ndim", "printoptions", "set_printoptions", "seterr", "shape",
    "shares_memory", "size",
]  # fmt: skip

API_VERSIONS = ("2021.12", "2022.12", "2023.12", "2024.12", "2025.12")

_STANDARD_DTYPES = (
    "bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64", "float32",
    "float64", "complex64", "complex128",
)  # fmt: skip

#: What the views of `_addresses` are measured from.
_ORIGIN = np.empty(1, np.uint8)


class NamespaceInfo:
    """What `__array_namespace_info__()` returns: the standard's inspection functions."""

    def capabilities(self) -> dict[str, Any]:
        return {"boolean indexing": True, "data-dependent shapes": True, "max dimensions": 64}

    def default_device(self) -> str:
        return devices.resolve(None)

    def devices(self) -> tuple[str, ...]:
        """The devices that are present. This opens every GPU."""
        present = (name for name in devices.GPUS if not isinstance(devices.find_gpu(name), str))
        return ("auto", "cpu", *present)

    def default_dtypes(self, *, device: str | None = None) -> dict[str, DType]:
        devices.resolve(device)
        return {
            "real floating": DEFAULTS["f"],
            "complex floating": DEFAULTS["c"],
            "integral": DEFAULTS["i"],
            "indexing": DEFAULTS["i"],
        }

    def dtypes(self, *, device: str | None = None, kind: Any = None) -> dict[str, DType]:
        """A GPU lists only what it computes itself, so that libraries choose float32 there."""
        on_gpu = devices.is_gpu(devices.resolve(device))
        return {
            dtype.name: dtype
            for dtype in map(np.dtype, _STANDARD_DTYPES)
            if (kind is None or isdtype(dtype, kind)) and (not on_gpu or gpu_type(dtype))
        }


def shape(a: Any) -> Shape:
    return a.shape if isinstance(a, Array) else np.shape(a)


def ndim(a: Any) -> int:
    return len(shape(a))


def size(a: Any, axis: Axis = None) -> int:
    """The number of elements, in all or along some axes."""
    lengths = shape(a)
    axes = range(len(lengths)) if axis is None else normalize_axis_tuple(axis, len(lengths))
    return prod(lengths[each] for each in axes)


def isscalar(element: Any) -> bool:
    """True also of a result that NumPy would return as a scalar, such as a sum."""
    if isinstance(element, Array):
        return element._cell.scalar and not element.shape
    return np.isscalar(element)


def iterable(y: Any) -> bool:
    return np.iterable(y)


def iscomplexobj(x: Any) -> bool:
    return x.dtype.kind == "c" if isinstance(x, Array) else np.iscomplexobj(x)


def isrealobj(x: Any) -> bool:
    return not iscomplexobj(x)


def shares_memory(a: Any, b: Any, /, max_work: Any = -1) -> bool:
    """Whether a write to one array could change an element of the other.

    For `real`, `imag` or a view as another dtype, it tells only whether the two have one base.
    """
    if not isinstance(a, Array) and not isinstance(b, Array):
        return np.shares_memory(a, b, max_work)
    if not (isinstance(a, Array) and isinstance(b, Array) and a.size and b.size):
        return False
    if a._cell is not b._cell:
        return a._cell.origin is b._cell.origin
    return np.shares_memory(_addresses(a), _addresses(b), max_work)


def may_share_memory(a: Any, b: Any, /, max_work: Any = 0) -> bool:
    """`shares_memory`, but true also where that is too costly to decide."""
    try:
        return shares_memory(a, b, max_work)
    except np.exceptions.TooHardError:
        return True


def _addresses(array: Array) -> HostArray:
    """An ndarray with a byte for each element, laid out as the array is. It must not be read."""
    lengths, strides, offset = array._view
    start = as_strided(_ORIGIN, (2,), (offset,))[1:]
    return as_strided(start, lengths, strides, writeable=False)


__array_api_version__ = API_VERSIONS[-1]
__array_namespace_info__ = NamespaceInfo
