"""Array: a view of a cell that points at an immutable node. A write points the cell elsewhere."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from math import prod
from typing import TYPE_CHECKING, Any, ClassVar, TypeAlias

from webtensor.graph import interpreters
from webtensor.graph.dtypes import DType, HostArray
from webtensor.graph.movement import Strided, strided, update
from webtensor.graph.node import Node
from webtensor.graph.view import Shape, View, contiguous
from webtensor.runtime import LOCK, backlog, eager, readers, reading

if TYPE_CHECKING:
    from webtensor.api.attributes import Flags, Flat

Method: TypeAlias = "Callable[..., Array]"
Operator: TypeAlias = "Callable[[Array, Any], Array]"

#: A terabyte of float32. A value that is fused away takes no memory, so this is past any device's.
MAX_ELEMENTS = 1 << 38


class Cell:
    """The memory that views share. `scalar` marks what NumPy would return as a scalar.

    `node` is the contents as a running transform sees them, and `stored` as they really are.
    """

    __slots__ = ("__weakref__", "scalar", "stored")

    def __init__(self, node: Node, scalar: bool) -> None:
        self.stored = node
        self.scalar = scalar
        if interpreters.running:
            for interpreter in interpreters.stack():
                interpreter.created(self)

    @property
    def node(self) -> Node:
        if interpreters.running and (stack := interpreters.stack()):
            return stack[0].reading(self, self.stored)
        return self.stored

    @node.setter
    def node(self, value: Node) -> None:
        if interpreters.running and any(
            each.writing(self, value) for each in reversed(interpreters.stack())
        ):
            return
        self.stored = value

    @property
    def origin(self) -> Cell:
        """The cell that holds the data, where this one only shows it in another form."""
        return self


class Array:
    """An n-dimensional array, on a GPU or on NumPy. Make one with `asarray`, `zeros` and the like.

    Operations are recorded, and run when a value is read.
    """

    __slots__ = ("__weakref__", "_cell", "_view", "_writeable")
    __module__ = "webtensor"

    def __init__(self, cell: Cell, view: View, writeable: bool = True) -> None:
        self._cell = cell
        self._view = view
        self._writeable = writeable

    @property
    def shape(self) -> Shape:
        return self._view.shape

    @shape.setter
    def shape(self, shape: Any) -> None:
        reshaped = self.reshape(shape)
        if reshaped._cell is not self._cell:
            raise AttributeError("this view needs a copy to take that shape; use .reshape()")
        self._view = reshaped._view

    @property
    def ndim(self) -> int:
        return len(self._view.shape)

    @property
    def size(self) -> int:
        return self._view.size

    @property
    def dtype(self) -> DType:
        return self._cell.node.dtype

    @property
    def itemsize(self) -> int:
        return self.dtype.itemsize

    @property
    def nbytes(self) -> int:
        return self.size * self.itemsize

    @property
    def device(self) -> str:
        """One of "auto", "cpu", "webgpu", "cuda" and "metal"."""
        return self._cell.node.device

    def numpy(self) -> HostArray:
        """The values, in a new NumPy array. This runs what is pending, and waits for it."""
        self._check_no_derivative_is_lost()
        return reading.read(*self._source())

    async def numpy_async(self) -> HostArray:
        """`numpy`, for code that cannot block, such as a JavaScript callback."""
        self._check_no_derivative_is_lost()
        return await reading.read_async(*self._source())

    def tolist(self) -> Any:
        return self.numpy().tolist()

    def item(self, *index: Any) -> Any:
        """One element, as a Python number. A function may branch on it while differentiated."""
        for interpreter in interpreters.stack():
            interpreter.read_as_number(self._cell.node)
        return reading.read(*self._source()).item(*index)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> HostArray:
        if copy is False:
            raise ValueError("NumPy cannot share a webtensor array's memory; leave out copy=False")
        return self.numpy() if dtype is None else self.numpy().astype(dtype, copy=False)

    def __bool__(self) -> bool:
        if self.size != 1:
            raise ValueError(
                f"the truth value of an array of shape {self.shape} is ambiguous; "
                "use a.any() or a.all()"
            )
        return bool(self.item())

    def __int__(self) -> int:
        return int(self._number())

    def __float__(self) -> float:
        return float(self._number())

    def __complex__(self) -> complex:
        return complex(self._number())

    def __index__(self) -> int:
        if self.shape or self.dtype.kind not in "iu":
            raise TypeError("only integer scalar arrays can be converted to a scalar index")
        return int(self.item())

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("len() of unsized object")
        return self.shape[0]

    def __iter__(self) -> Iterator[Array]:
        if not self.shape:
            raise TypeError("iteration over a 0-d array")
        return map(self.__getitem__, range(self.shape[0]))

    def _source(self) -> tuple[Node, View]:
        """What to read. An element is read from its array, whose host copy then serves the rest."""
        node = self._cell.node
        if node.op is not None:
            with LOCK:  # An evaluation counts on nobody taking hold of an operand meanwhile.
                if isinstance(node.op, Strided) and (view := node.op.view.compose(self._view)):
                    return node.inputs[0], view
        return node, self._view

    def _check_no_derivative_is_lost(self) -> None:
        if interpreters.running and interpreters.is_differentiated(self._cell.node):
            raise TypeError(
                "this array is being differentiated, and NumPy or a list would lose its "
                "derivative; use webtensor's functions on it, or convert wt.stop_gradient(x)"
            )

    def _number(self) -> Any:
        if self.size != 1:
            raise TypeError(
                f"an array of shape {self.shape} cannot be converted to a Python scalar"
            )
        return self.item()

    # The remaining methods are the functions of the modules beside this one; see `methods`.
    __getitem__: ClassVar[Operator]
    __setitem__: ClassVar[Callable[[Array, Any, Any], None]]
    __hash__: ClassVar[Callable[[Array], int]]
    __neg__: ClassVar[Method]
    __pos__: ClassVar[Method]
    __abs__: ClassVar[Method]
    __invert__: ClassVar[Method]
    __eq__: ClassVar[Operator]  # type: ignore[assignment]
    __ne__: ClassVar[Operator]  # type: ignore[assignment]
    __lt__: ClassVar[Operator]
    __le__: ClassVar[Operator]
    __gt__: ClassVar[Operator]
    __ge__: ClassVar[Operator]
    __add__: ClassVar[Operator]
    __radd__: ClassVar[Operator]
    __sub__: ClassVar[Operator]
    __rsub__: ClassVar[Operator]
    __mul__: ClassVar[Operator]
    __rmul__: ClassVar[Operator]
    __truediv__: ClassVar[Operator]
    __rtruediv__: ClassVar[Operator]
    __floordiv__: ClassVar[Operator]
    __rfloordiv__: ClassVar[Operator]
    __mod__: ClassVar[Operator]
    __rmod__: ClassVar[Operator]
    __pow__: ClassVar[Operator]
    __rpow__: ClassVar[Operator]
    __matmul__: ClassVar[Operator]
    __rmatmul__: ClassVar[Operator]
    __and__: ClassVar[Operator]
    __rand__: ClassVar[Operator]
    __or__: ClassVar[Operator]
    __ror__: ClassVar[Operator]
    __xor__: ClassVar[Operator]
    __rxor__: ClassVar[Operator]
    __lshift__: ClassVar[Operator]
    __rlshift__: ClassVar[Operator]
    __rshift__: ClassVar[Operator]
    __rrshift__: ClassVar[Operator]
    T: Array
    mT: Array
    real: Array
    imag: Array
    flags: Flags
    flat: Flat
    strides: tuple[int, ...]
    all: ClassVar[Method]
    any: ClassVar[Method]
    argmax: ClassVar[Method]
    argmin: ClassVar[Method]
    argpartition: ClassVar[Method]
    argsort: ClassVar[Method]
    astype: ClassVar[Method]
    choose: ClassVar[Method]
    clip: ClassVar[Method]
    compress: ClassVar[Method]
    conj: ClassVar[Method]
    conjugate: ClassVar[Method]
    copy: ClassVar[Method]
    cumprod: ClassVar[Method]
    cumsum: ClassVar[Method]
    diagonal: ClassVar[Method]
    dot: ClassVar[Method]
    fill: ClassVar[Callable[..., None]]
    flatten: ClassVar[Method]
    max: ClassVar[Method]
    mean: ClassVar[Method]
    min: ClassVar[Method]
    nonzero: ClassVar[Callable[[Array], tuple[Array, ...]]]
    partition: ClassVar[Callable[..., None]]
    prod: ClassVar[Method]
    put: ClassVar[Callable[..., None]]
    ravel: ClassVar[Method]
    repeat: ClassVar[Method]
    reshape: ClassVar[Method]
    round: ClassVar[Method]
    searchsorted: ClassVar[Method]
    setflags: ClassVar[Callable[..., None]]
    sort: ClassVar[Callable[..., None]]
    squeeze: ClassVar[Method]
    std: ClassVar[Method]
    sum: ClassVar[Method]
    swapaxes: ClassVar[Method]
    take: ClassVar[Method]
    to_device: ClassVar[Method]
    to_numpy: ClassVar[Callable[[Array], HostArray]]
    tobytes: ClassVar[Callable[..., bytes]]
    trace: ClassVar[Method]
    transpose: ClassVar[Method]
    var: ClassVar[Method]
    view: ClassVar[Method]


def wrap(node: Node, scalar: bool = True) -> Array:
    """A new array. With rank 0 it stands for a NumPy scalar, unless `scalar` is false."""
    if (size := prod(node.shape)) > MAX_ELEMENTS:
        raise MemoryError(
            f"an array of shape {node.shape} would take {size * node.dtype.itemsize:,} bytes; "
            f"the limit is {MAX_ELEMENTS:,} elements"
        )
    if node.depth > backlog.SHALLOW or interpreters.running:
        backlog.bound(node)
    elif node.op is not None and size <= eager.SMALL and node.device in eager.HOSTS:
        eager.compute_if_small(node)
    return Array(Cell(node, scalar and not node.shape), contiguous(node.shape))


def value_of(array: Array) -> Node:
    """The array's contents at this moment."""
    base = array._cell.node
    value = strided(base, array._view)
    if value is not base:
        readers.note_reader(value, base)
    return value


def view_of(array: Array, view: View) -> Array:
    """Another view of the same memory. One that repeats elements cannot be written to."""
    return Array(array._cell, view, array._writeable and view.distinct >= view.size)


def write(array: Array, value: Node) -> None:
    """Stores a value of the array's dtype, which broadcasts to its shape."""
    with LOCK:  # Or this would undo what another thread writes to other elements meanwhile.
        array._cell.node = node = update(writeable_node(array), array._view, value)
        backlog.bound(node)


def writeable_node(array: Array) -> Node:
    """The node that a write to the array will replace."""
    if not array._writeable:
        raise ValueError("assignment destination is read-only; write to a .copy() of this view")
    return array._cell.node
