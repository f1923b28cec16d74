"""Streams a source's tensors to a device, a few megabytes at a time."""

import traceback
from collections.abc import Iterable, Iterator
from math import prod
from types import TracebackType
from typing import Any, Self

import numpy as np

from webtensor import nn, notebook
from webtensor.api.array import Array
from webtensor.graph.dtypes import HostArray
from webtensor.graph.packing import FORMATS, decode, encode
from webtensor.graph.packing.encoding import encodable
from webtensor.graph.packing.operations import runs
from webtensor.io.loading import placed
from webtensor.llm.capacity import check_room, too_large
from webtensor.llm.sources import Source, Tensor
from webtensor.runtime import devices, placement

_CHUNK_BYTES = 1 << 23
#: Converting makes several float32 temporaries of a chunk.
_CONVERTED_ELEMENTS = 1 << 19
#: From here on, float16 rounds to infinity.
_HALF_LIMIT = 65520


class Weights:
    """Reads tensors by the file's own names. As a context manager, it shows the progress.

    `quantize` is the format for matrices that the file has in floats.
    """

    def __init__(
        self,
        source: Source,
        device: str | None = None,
        quantize: str | None = None,
        progress: bool = True,
    ) -> None:
        if not isinstance(quantize, str | None):
            raise TypeError(f"quantize must be a format's name, such as 'q8_0', not {quantize!r}")
        self._quantize = None if quantize is None else quantize.lower()
        if self._quantize is not None:
            encodable(self._quantize)
        self.source = source
        self.device = devices.resolve(device)
        self._progress = progress
        self._bar: Any = None
        self._entered = False
        self._total: int | None = None

    def __enter__(self) -> Self:
        self._entered = True
        return self

    def __exit__(
        self, kind: object, error: BaseException | None, frames: TracebackType | None
    ) -> None:
        self._entered = False
        bar, self._bar = self._bar, None
        if bar is None:
            return
        if error is None:
            bar.total = bar.n
        bar.close()
        _release(error)
        if isinstance(error, MemoryError):
            cause = str(error) or "an allocation failed"
            raise too_large(self.source.name, self.device, cause) from None

    def check_fits(self, names: Iterable[str]) -> None:
        """Raises if one of these is absent or unreadable, or if they are too large together."""
        tensors = [self._tensor(name) for name in dict.fromkeys(names)]
        largest = max((prod(tensor.shape) for tensor in tensors), default=0)
        gpu = placement.home_of_weights(self.device, largest)
        nbytes = sum(self._device_bytes(tensor, on_host=gpu is None) for tensor in tensors)
        check_room(self.source.name, nbytes, self.device, gpu)
        self._total = sum(tensor.stop - tensor.start for tensor in tensors)

    def can_stack(self, *names: str) -> bool:
        """Whether these matrices will have one format and one width."""
        tensors = [self._matrix(name) for name in names]
        return len({self._layout(tensor, False, False) for tensor in tensors}) == 1

    def matrix(
        self, *names: str, transposed: bool = False, precise: bool = False
    ) -> nn.PackedMatrix:
        """These matrices, one below the other.

        `transposed` is for those saved as [in, out]. `precise` quantises to no less than Q8_0.
        """
        tensors = [self._matrix(name) for name in names]
        layouts = {self._layout(tensor, transposed, precise) for tensor in tensors}
        if len(layouts) != 1:
            raise ValueError(
                f"cannot stack {', '.join(map(repr, names))} of {self.source.name!r}: "
                f"their formats and widths are {sorted(layouts)}"
            )
        ((format, width),) = layouts
        self._begin()
        stream = self._columns if transposed else self._rows
        chunks = (chunk for tensor in tensors for chunk in stream(tensor, format))
        shape = (sum(tensor.shape[transposed] for tensor in tensors), width)
        return nn.PackedMatrix.from_bytes(chunks, shape, format, device=self.device)

    def array(self, name: str) -> Array:
        """A small tensor of any shape, in float32."""
        tensor = self._tensor(name)
        self._begin()
        values = np.empty(tensor.shape, np.float32)
        block = FORMATS[tensor.format].block
        at, flat = 0, values.reshape(-1).view(np.uint8)
        for chunk in self._rows(tensor._replace(shape=(values.size // block, block)), "float32"):
            flat[at : at + chunk.size] = chunk.reshape(-1)
            at += chunk.size
        return placed(values, self.device)

    def _tensor(self, name: str) -> Tensor:
        if (tensor := self.source.tensors.get(name)) is None:
            raise ValueError(f"cannot load {self.source.name!r}: it has no tensor {name!r}")
        if tensor.format not in FORMATS:
            raise ValueError(
                f"cannot load {self.source.name!r}: tensor {name!r} is {tensor.format}, and "
                f"weights must be one of {', '.join(FORMATS)}"
            )
        return tensor

    def _matrix(self, name: str) -> Tensor:
        if len((tensor := self._tensor(name)).shape) != 2 or 0 in tensor.shape:
            raise ValueError(
                f"cannot load {self.source.name!r}: tensor {name!r} should be a matrix, "
                f"and has the shape {tensor.shape}"
            )
        return tensor

    def _layout(self, tensor: Tensor, transposed: bool, precise: bool) -> tuple[str, int]:
        """The format and the width that a matrix has on the device."""
        width = tensor.shape[not transposed]
        if FORMATS[tensor.format].block > 1:
            if transposed:
                raise ValueError(f"cannot transpose {tensor.name!r}, which is {tensor.format}")
            return tensor.format, width
        wanted = self._quantize or tensor.format
        if precise and FORMATS[wanted].block > 1:
            wanted = "q8_0"
        return tensor.format if width % FORMATS[wanted].block else wanted, width

    def _device_bytes(self, tensor: Tensor, on_host: bool) -> int:
        """At least this many, whichever way round a matrix is read."""
        if len(tensor.shape) != 2:
            return 4 * prod(tensor.shape)
        ways = (False, True) if FORMATS[tensor.format].block == 1 else (False,)
        formats = [self._layout(tensor, transposed, False)[0] for transposed in ways]
        if on_host:
            formats = [each if FORMATS[each].block > 1 else "float32" for each in formats]
        return min(_nbytes(prod(tensor.shape), format) for format in formats)

    def _rows(self, tensor: Tensor, format: str) -> Iterator[HostArray]:
        count, width = tensor.shape
        same = format == tensor.format
        pitch, most = (
            (_nbytes(width, format), _CHUNK_BYTES) if same else (width, _CONVERTED_ELEMENTS)
        )
        for rows in runs(count, pitch, most):
            raw = self._read(tensor, rows)
            yield raw if same else self._encode(tensor, decode(raw, tensor.format), format)
            self._advance(raw.size)

    def _columns(self, tensor: Tensor, format: str) -> Iterator[HostArray]:
        """Columns, as rows. Each band of them takes a pass over the tensor."""
        height, width = tensor.shape
        size = FORMATS[tensor.format].block_bytes
        for columns in runs(width, height * size, 2 * _CHUNK_BYTES):
            band = np.empty((columns.stop - columns.start, height), f"u{size}")
            for rows in runs(height, width * size, _CHUNK_BYTES):
                band[:, rows] = self._read(tensor, rows).view(band.dtype)[:, columns].T
            for rows in runs(len(band), height, _CONVERTED_ELEMENTS):
                raw = band[rows].view(np.uint8)
                same = format == tensor.format
                yield raw if same else self._encode(tensor, decode(raw, tensor.format), format)
                self._advance(raw.size)

    def _read(self, tensor: Tensor, rows: slice) -> HostArray:
        pitch = _nbytes(tensor.shape[1], tensor.format)
        data = self.source.read(tensor, rows.start * pitch, rows.stop * pitch)
        return np.frombuffer(data, np.uint8).reshape(-1, pitch)

    def _encode(self, tensor: Tensor, values: HostArray, format: str) -> HostArray:
        try:
            if format == "float16" and (np.isfinite(values) & (abs(values) >= _HALF_LIMIT)).any():
                raise ValueError("a weight is too large for it; use bfloat16")
            return encode(values, format)
        except ValueError as error:
            raise ValueError(f"cannot convert {tensor.name!r} to {format}: {error}") from None

    def _begin(self) -> None:
        """Downloads the weights before the first of them is allocated."""
        if missing := self.source.unfetched():
            with _progress_bar("downloading", missing, self._progress) as bar:
                self.source.fetch(bar.update)
        if self._entered and self._bar is None:
            self._bar = _progress_bar("loading", self._total, self._progress)

    def _advance(self, nbytes: int) -> None:
        if self._bar is not None:
            self._bar.update(nbytes)


def _nbytes(elements: int, format: str) -> int:
    return elements // FORMATS[format].block * FORMATS[format].block_bytes


def _release(error: BaseException | None) -> None:
    """A notebook keeps the last error, whose frames would keep the half-loaded model."""
    while error is not None:
        traceback.clear_frames(error.__traceback__)
        error = error.__context__


def _progress_bar(action: str, total: int | None, shown: bool) -> Any:
    return notebook.progress(desc=action, total=total, unit="B", unit_scale=True, disable=not shown)
