"""NumPy's format for several arrays: a zip archive of npy files."""

import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import IO

from webtensor.graph.dtypes import HostArray
from webtensor.io import npy
from webtensor.io.contents import Item

#: Unless the caller says otherwise, an archive may unpack to the larger of these.
_UNPACKED_BYTES = 1 << 30
_UNPACKED_RATIO = 100
#: The most that each method can expand its data. Others cannot be unpacked a piece at a time.
_EXPANSION = {zipfile.ZIP_STORED: 1, zipfile.ZIP_DEFLATED: 1032}
_LONGEST_NAME = 0xFFFF - len(".npy")
_ENCRYPTED = 1


def check(items: Mapping[str, Item]) -> None:
    for name, item in items.items():
        npy.check(item, repr(name))
        if zipfile.ZipInfo(name).filename != name or len(name.encode()) > _LONGEST_NAME:
            raise ValueError(f"a zip archive cannot hold the name {name!r:.80}")


def write(stream: IO[bytes], items: Mapping[str, Item], compress: bool) -> None:
    method = zipfile.ZIP_DEFLATED if compress else zipfile.ZIP_STORED
    with zipfile.ZipFile(stream, "w", method) as archive:
        for name, item in items.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                npy.write(member, item)


class Reader:
    """An archive whose directory has been checked. `members` has its arrays by name."""

    def __init__(self, stream: IO[bytes], size: int) -> None:
        with _explained():
            self._archive = zipfile.ZipFile(stream)
        self._size = size
        self.members: dict[str, zipfile.ZipInfo] = {}
        entries = [entry for entry in self._archive.infolist() if entry.filename[-1:] != "/"]
        if any(entry.filename.endswith("/data.pkl") for entry in entries):
            raise ValueError(
                "it is a PyTorch pickle. Unpickling can run code, so webtensor never does. "
                "Convert it with safetensors.torch.save_file."
            )
        end = 0
        for entry in sorted(entries, key=lambda entry: entry.header_offset):
            start, end, previous = (
                entry.header_offset,
                entry.header_offset + entry.compress_size,
                end,
            )
            if start < previous or end > size:
                raise ValueError(f"{entry.filename!r} overlaps another member or the file's end")
        for entry in entries:
            name = entry.filename.removesuffix(".npy")
            if self.members.setdefault(name, entry) is not entry:
                raise ValueError(f"the name {name!r} occurs twice")

    def check_size(self, names: list[str], max_bytes: int | None) -> None:
        if max_bytes is None:
            max_bytes = max(_UNPACKED_BYTES, _UNPACKED_RATIO * self._size)
        unpacked = sum(self.members[name].file_size for name in names)
        if unpacked > max_bytes:
            raise ValueError(
                f"its {self._size:,} bytes unpack to {unpacked:,}, and the limit against zip bombs "
                f"is {max_bytes:,}. If you trust it, pass max_bytes={unpacked}."
            )

    def read(self, name: str) -> HostArray:
        entry = self.members[name]
        try:
            if entry.flag_bits & _ENCRYPTED or entry.compress_type not in _EXPANSION:
                raise ValueError("it is encrypted, or compressed by a method other than deflate")
            if entry.file_size > entry.compress_size * _EXPANSION[entry.compress_type]:
                raise ValueError(f"{entry.compress_size:,} bytes cannot hold {entry.file_size:,}")
            with _explained(), self._archive.open(entry) as member:
                values = npy.read(member, entry.file_size)
                if member.read(1):  # The checksum is verified only at the end.
                    raise ValueError("it is corrupt: data follows the array")
        except ValueError as error:
            raise ValueError(f"member {entry.filename!r}: {error}") from None
        return values


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, OverflowError) as error:
        raise ValueError(f"the zip archive is truncated or corrupt ({error})") from None
