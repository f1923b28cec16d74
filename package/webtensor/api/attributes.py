"""The attributes and methods of ndarray that have no function of their own."""

import operator
from collections.abc import Iterator
from math import prod
from typing import Any

from webtensor.api import complexes, creation, gathering, shapes, sorting
from webtensor.api.arguments import Order
from webtensor.api.array import Array
from webtensor.graph.dtypes import HostArray, host_dtype, to_device
from webtensor.graph.view import contiguous


class Flat:
    """`a.flat`: the elements in C order, to iterate over, read and write."""

    def __init__(self, base: Array) -> None:
        self.base = base

    def __len__(self) -> int:
        return self.base.size

    def __iter__(self) -> Iterator[Array]:
        return iter(self.base.reshape(-1))

    def __getitem__(self, key: Any) -> Array:
        chosen = self.base.reshape(-1)[key]
        return chosen.copy() if chosen.ndim else chosen

    def __setitem__(self, key: Any, value: Any) -> None:
        gathering.write_flat(self.base, key, value)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> HostArray:
        return self.base.reshape(-1).__array__(dtype, copy)


class Flags:
    """`a.flags`. An array can be made read-only, but not writeable again."""

    def __init__(self, array: Array) -> None:
        self._array = array

    def __getitem__(self, name: str) -> Any:
        return getattr(self, name.lower())

    @property
    def c_contiguous(self) -> bool:
        return not self._array.size or self._array._view[:2] == contiguous(self._array.shape)[:2]

    @property
    def f_contiguous(self) -> bool:
        return Flags(self._array.T).c_contiguous

    @property
    def writeable(self) -> bool:
        return self._array._writeable

    @writeable.setter
    def writeable(self, value: bool) -> None:
        if value and not self._array._writeable:
            raise ValueError("a read-only array cannot be made writeable; write to a .copy() of it")
        self._array._writeable = bool(value)


def _strides(self: Array) -> tuple[int, ...]:
    """The strides of `np.asarray(self)`, since callers such as `as_strided` apply them to that."""
    width = host_dtype(self.dtype).itemsize
    return tuple(width * prod(self.shape[axis + 1 :]) for axis in range(self.ndim))


def _set_flat(self: Array, values: Any) -> None:
    gathering.putmask(self, creation.ones(self.shape, bool, device=self.device), values)


def _set_real(self: Array, values: Any) -> None:
    complexes.real(self)[...] = values


def _set_imag(self: Array, values: Any) -> None:
    if self.dtype.kind != "c":
        raise TypeError("array does not have imaginary part to set")
    complexes.imag(self)[...] = values


def _astype(
    self: Array, dtype: Any, order: Order = "K", casting: Any = "unsafe", *, copy: bool = True
) -> Array:
    """The elements converted to another dtype."""
    return creation.astype(self, dtype, copy=copy, order=order, casting=casting)


def _compress(
    self: Array, condition: Any, axis: int | None = None, out: Array | None = None
) -> Array:
    """The slices along an axis for which the condition holds."""
    return gathering.compress(condition, self, axis, out)


def _fill(self: Array, value: Any) -> None:
    """Sets every element to one value."""
    self[...] = creation.asarray(value, self.dtype, device=self.device).reshape(())


def _partition(self: Array, kth: Any, axis: int = -1, kind: str = "introselect") -> None:
    """Partitions in place."""
    self[...] = sorting.partition(self, kth, operator.index(axis), kind)


def _reshape(self: Array, *shape: Any, order: Order = "C", copy: bool | None = None) -> Array:
    """The same elements in another shape, given as a tuple or as separate lengths."""
    return shapes.reshape(self, shape[0] if len(shape) == 1 else shape, order, copy=copy)


def _setflags(self: Array, write: bool | None = None) -> None:
    """`write=False` makes the array read-only."""
    if write is not None:
        Flags(self).writeable = write


def _sort(self: Array, axis: int = -1, kind: str | None = None, **options: bool) -> None:
    """Sorts in place."""
    self[...] = sorting.sort(self, operator.index(axis), kind, **options)


def _tobytes(self: Array, order: Order = "C") -> bytes:
    """The elements' raw bytes."""
    values = shapes.ravel(self, order).numpy()
    if values.dtype != self.dtype:
        return to_device(values, self.dtype)[: self.nbytes].tobytes()
    return values.tobytes()


def _transpose(self: Array, *axes: Any) -> Array:
    """The axes in the order given, as a tuple or separately, or else reversed."""
    return shapes.transpose(self, axes[0] if len(axes) == 1 else axes or None)


MEMBERS: dict[str, Any] = {
    "T": property(shapes.transpose),
    "mT": property(shapes.matrix_transpose),
    "flags": property(Flags),
    "flat": property(Flat, _set_flat),
    "imag": property(complexes.imag, _set_imag),
    "real": property(complexes.real, _set_real),
    "strides": property(_strides),
    "astype": _astype,
    "compress": _compress,
    "fill": _fill,
    "partition": _partition,
    "reshape": _reshape,
    "setflags": _setflags,
    "sort": _sort,
    "tobytes": _tobytes,
    "transpose": _transpose,
}
