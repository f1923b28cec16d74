"""`load`, which knows a format by its content."""

import os
from collections.abc import Collection, Iterable
from contextlib import nullcontext
from typing import IO, Any, Self, cast

from webtensor.api.array import Array, wrap
from webtensor.graph.dtypes import BFLOAT16, DType, HostArray
from webtensor.graph.node import leaf
from webtensor.io import npy, safetensors
from webtensor.io.contents import NOT_NUMBERS
from webtensor.io.elements import read_bytes, read_elements
from webtensor.io.signatures import TELLING_BYTES
from webtensor.io.streams import File, name_of, path_of
from webtensor.runtime import devices
from webtensor.runtime.evaluation import send_home

#: A member, or the end of an archive that has none.
_ZIP_SIGNATURES = (b"PK\3\4", b"PK\5\6")


class Arrays(dict[str, Any]):
    """A file's arrays by name, in its order. It also serves as NumPy's NpzFile does."""

    def __init__(self, *args: Any, **named: Any) -> None:
        super().__init__(*args, **named)
        self.metadata: dict[str, str] = {}

    @property
    def files(self) -> list[str]:
        return list(self)

    def close(self) -> None:
        """The file is closed already, and the arrays stay usable."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        pass


def load(
    file: File,
    mmap_mode: None = None,
    allow_pickle: bool = False,
    *,
    device: str | None = None,
    names: Iterable[str] | None = None,
    max_bytes: int | None = None,
) -> Any:
    """The array of an npy file, or a dict of those in a safetensors or npz file.

    The dict has `.metadata` and `.files`, and `names` limits it to some of the arrays. `max_bytes`
    is the most that an npz may unpack to. Nothing is unpickled, whatever `allow_pickle` says.
    """
    if mmap_mode is not None:
        raise NotImplementedError(
            "webtensor arrays cannot map a file. Leave out mmap_mode, or map it with numpy.load "
            "and pass slices to webtensor.asarray."
        )
    if isinstance(names, str):
        raise TypeError(f"names must be a list of names, such as [{names!r}]")
    path, device = path_of(file, "read"), devices.resolve(device)
    with nullcontext(cast(IO[bytes], file)) if path is None else open(path, "rb") as stream:
        try:
            return _read(stream, device, names, max_bytes)
        except (ValueError, EOFError, KeyError) as error:
            kind = next(
                each for each in (ValueError, EOFError, KeyError) if isinstance(error, each)
            )
            cause = error.args[0] if kind is KeyError else error
            raise kind(f"cannot load {name_of(file)}: {cause}") from None


def _read(
    stream: IO[bytes], device: str, names: Iterable[str] | None, max_bytes: int | None
) -> Array | HostArray | Arrays:
    if not stream.seekable():
        raise ValueError("it cannot seek; pass io.BytesIO(file.read())")
    origin = stream.tell()
    stream.seek(0, os.SEEK_END)
    size = stream.tell() - origin
    stream.seek(origin)
    first = read_bytes(stream, TELLING_BYTES)
    stream.seek(origin)
    if not first:
        raise EOFError("no data is left in it" if origin else "it is empty")
    if first.startswith(npy.SIGNATURE):
        if names is not None:
            raise ValueError("an npy file has one array and no names; leave out names=")
        return _placed(npy.read(stream, size), device)
    arrays = Arrays()
    if first.startswith(_ZIP_SIGNATURES):
        from webtensor.io import npz  # zipfile is slow to import.

        archive = npz.Reader(stream, origin + size)
        chosen = _chosen(archive.members, names)
        archive.check_size(chosen, max_bytes)
        arrays.update((name, _placed(archive.read(name), device)) for name in chosen)
        return arrays
    header = read_bytes(stream, safetensors.header_size(first, size))
    tensors, arrays.metadata = safetensors.parse_header(header, size)
    for name in _chosen(tensors, names):
        _, dtype, shape, start, _ = tensors[name]
        stream.seek(origin + start)
        arrays[name] = placed(read_elements(stream, shape, dtype), device, dtype)
    return arrays


def _chosen(present: Collection[str], names: Iterable[str] | None) -> list[str]:
    chosen = list(dict.fromkeys(present if names is None else names))
    if absent := [name for name in chosen if name not in present]:
        raise KeyError(f"it has no array named {absent[0]!r}")
    return chosen


def _placed(values: HostArray, device: str) -> Array | HostArray:
    return values if values.dtype.kind in NOT_NUMBERS else placed(values, device)


def placed(values: HostArray, device: str, dtype: DType | None = None) -> Array:
    """An array that takes these values over. On a GPU it keeps no copy on the host."""
    node = leaf(values, device, dtype if dtype is BFLOAT16 else None)
    send_home(node)
    if node.buffer is not None:
        node.settle(buffer=node.buffer)  # So that the host never holds a whole model.
    return wrap(node, scalar=False)
