"""Exchanging arrays with other libraries."""

from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy as np

from webtensor.api import elementwise, products
from webtensor.api.array import Array
from webtensor.api.ufuncs import Ufunc

__all__: list[str] = []

_FOR_NUMPY_UFUNC: dict[Any, Callable[..., Array]] = {np.matmul: products.matmul} | {
    each._op.function: each for each in vars(elementwise).values() if isinstance(each, Ufunc)
}


def _array_ufunc(self: Array, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
    """NumPy's ufuncs record ours where we have them, as in `ndarray + x`. The rest read."""
    if method == "__call__" and not options and ufunc in _FOR_NUMPY_UFUNC:
        return _FOR_NUMPY_UFUNC[ufunc](*inputs)
    written = (*options.get("out", ()), *inputs[: method == "at"])
    if any(isinstance(each, Array) for each in written):
        return NotImplemented
    options = {name: x.numpy() if isinstance(x, Array) else x for name, x in options.items()}
    inputs = tuple(x.numpy() if isinstance(x, Array) else x for x in inputs)
    return getattr(ufunc, method)(*inputs, **options)


def attach(namespace: ModuleType) -> None:
    for name, member in {"__array_ufunc__": _array_ufunc}.items():
        setattr(Array, name, member)
