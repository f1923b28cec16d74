"""Weight matrices that stay in their file's format, and loading and quantising them."""

from collections.abc import Iterable, Iterator
from typing import Any, NoReturn, Self

import numpy as np

from webtensor.api import control, trees
from webtensor.api.arguments import as_node, as_shape
from webtensor.api.array import Array, wrap
from webtensor.api.creation import arange, zeros
from webtensor.graph.dtypes import FLOAT32, INT32, UINT32, DType, HostArray, as_dtype
from webtensor.graph.movement import concatenate
from webtensor.graph.node import Node, apply
from webtensor.graph.packing.encoding import encodable, encode
from webtensor.graph.packing.formats import Format, decode, format_named
from webtensor.graph.packing.operations import PackedRows, runs
from webtensor.graph.packing.planes import plane_widths, to_planes
from webtensor.runtime import devices, placement
from webtensor.runtime.filling import Filling
from webtensor.runtime.gpu import Gpu

#: The host converts this much at a time, however large a chunk it is given.
_RUN_BYTES = 1 << 20
#: Under "auto", a matrix on the host may yet be uploaded, to a GPU that binds only this much.
_LEAST_BINDING = 128 << 20


class PackedMatrix(trees.Sealed):
    """A frozen (out, in) weight for `linear` and `embedding`, which decode it as they go.

    Make one with `quantize` or `PackedMatrix.from_bytes`.
    """

    __slots__ = ("_device", "_form", "_parts", "_shape")

    _device: str
    _form: Format
    #: Runs of rows that each fit a binding, as their planes.
    _parts: tuple[tuple[Node, ...], ...]
    _shape: tuple[int, int]

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        raise TypeError("make a PackedMatrix with nn.quantize or PackedMatrix.from_bytes")

    @classmethod
    def from_bytes(cls, chunks: Any, shape: Any, format: str, device: str | None = None) -> Self:
        """From a file's bytes: all of them, or an iterable of runs of whole rows.

        A GPU gets each chunk as it comes, and the host keeps none.
        """
        form, lengths = format_named(format), as_shape(shape)
        if len(lengths) != 2:
            raise ValueError(f"a PackedMatrix has shape (out, in), not {lengths}")
        rows, columns = lengths
        pieces = _whole_rows(chunks, rows, form.row_bytes(columns))
        matrix = object.__new__(cls)
        matrix._form, matrix._shape, matrix._device = form, (rows, columns), devices.resolve(device)
        matrix._parts = _stored(pieces, rows, columns, form, matrix._device)
        return matrix

    @property
    def shape(self) -> tuple[int, int]:
        return self._shape

    @property
    def format(self) -> str:
        return self._form.name

    @property
    def device(self) -> str:
        return self._device

    @property
    def nbytes(self) -> int:
        """The memory that it holds. On the host, float16 and bfloat16 are held as float32."""
        return sum(plane.size * plane.dtype.itemsize for part in self._parts for plane in part)

    def unpack(self) -> Array:
        """The weights, as a new float32 array."""
        if not self._parts:
            return zeros(self.shape, FLOAT32, device=self.device)
        lookup, parts = PackedRows(self._quantised), []
        for planes in self._parts:
            ids = arange(planes[0].shape[0], dtype=INT32, device=self.device)
            parts.append(apply(lookup, as_node(ids), *planes))
        return wrap(concatenate(parts, 0) if len(parts) > 1 else parts[0])

    @property
    def _quantised(self) -> Format | None:
        return self._form if self._form.header else None

    def __repr__(self) -> str:
        return f"PackedMatrix(shape={self.shape}, format={self.format!r}, device={self.device!r})"

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: Any) -> Self:
        return self

    def __array__(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise TypeError("a PackedMatrix is not an array; use nn.linear, nn.embedding or .unpack()")

    def __reduce__(self) -> NoReturn:
        raise TypeError("a PackedMatrix cannot be pickled; pickle its .unpack()")


def quantize(weight: Any, format: str) -> PackedMatrix:
    """An (out, in) matrix rounded to a format, on the same device. It reads the values."""
    form = encodable(format)
    source = weight if isinstance(weight, Array) else np.asarray(weight)
    if source.dtype.kind not in "biuf" and source.dtype.name != "bfloat16":
        raise TypeError(f"quantize: expected real numbers, got {source.dtype}")
    if source.ndim != 2:
        raise ValueError(f"quantize: expected an (out, in) matrix, got shape {source.shape}")
    device = source.device if isinstance(source, Array) else None
    if isinstance(source, Array):
        control.eval(source)  # Once, and not again for each run.
    rows, columns = source.shape
    chunks = (encode(np.asarray(source[run]), form.name) for run in runs(rows, columns, _RUN_BYTES))
    return PackedMatrix.from_bytes(chunks, source.shape, form.name, device)


def _whole_rows(chunks: Any, rows: int, row_bytes: int) -> Iterator[HostArray]:
    """The chunks as matrices of bytes. It raises unless they add up to exactly these rows."""
    expected = f"PackedMatrix: {rows:,} rows of {row_bytes:,} bytes take {rows * row_bytes:,}"
    if isinstance(chunks, bytes | bytearray | memoryview | np.ndarray):
        if (given := _as_bytes(chunks).size) != rows * row_bytes:
            raise ValueError(f"{expected}, but the data has {given:,}")
        chunks = [chunks]

    def checked(chunks: Iterable[Any]) -> Iterator[HostArray]:
        total = 0
        for chunk in chunks:
            data = _as_bytes(chunk)
            total += data.size
            if total > rows * row_bytes:
                raise ValueError(f"{expected}, but the data has more")
            if data.size:
                if data.size % row_bytes:
                    raise ValueError(f"{expected}, but a chunk of {data.size:,} splits a row")
                yield data.reshape(-1, row_bytes)
            del chunk, data
        if total < rows * row_bytes:
            raise ValueError(f"{expected}, but the data ends after {total:,}")

    return checked(iter(chunks))


def _as_bytes(chunk: Any) -> HostArray:
    if isinstance(chunk, np.ndarray):
        return np.ascontiguousarray(chunk).reshape(-1).view(np.uint8)
    return np.frombuffer(chunk, np.uint8)


def _stored(
    pieces: Iterator[HostArray], rows: int, columns: int, form: Format, device: str
) -> tuple[tuple[Node, ...], ...]:
    """Each part's planes, filled from the pieces."""
    gpu = placement.home_of_weights(device, rows * columns)
    planes: list[tuple[int, DType]]
    if form.header:
        planes = [(width, UINT32) for width in plane_widths(form, columns)]
    else:  # BLAS takes only float32.
        planes = [(columns, as_dtype(form.name) if gpu else FLOAT32)]
    widest = max(width * dtype.itemsize for width, dtype in planes)
    limit = gpu.target.max_bytes if gpu else rows * widest if device == "cpu" else _LEAST_BINDING
    if gpu and widest > limit:
        raise ValueError(
            f"PackedMatrix: a row takes {widest:,} bytes, and this GPU binds only {limit:,}"
        )
    lengths = (run.stop - run.start for run in runs(rows, widest, limit))
    parts: list[list[Filling]] = []
    room = 0
    for piece in pieces:
        while len(piece):
            if not room:
                room = next(lengths)
                parts.append([Filling((room, n), dtype, device, gpu) for n, dtype in planes])
            count = min(room, len(piece), max(_RUN_BYTES // piece.shape[1], 1))
            for filling, data in zip(parts[-1], _converted(piece[:count], form, gpu), strict=True):
                filling.append(data)
            piece, room = piece[count:], room - count
        del piece
    return tuple(tuple(filling.node for filling in part) for part in parts)


def _converted(rows: HostArray, form: Format, gpu: Gpu | None) -> tuple[HostArray, ...]:
    if form.header:
        return to_planes(rows, form)
    return (rows if gpu else decode(rows, form.name),)
