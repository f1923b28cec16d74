"""The `file` argument: a path, or a file that is open in binary mode."""

import io
import os
from typing import IO, Any, TypeAlias

File: TypeAlias = str | bytes | os.PathLike[Any] | IO[bytes]


def path_of(file: Any, method: str) -> str | None:
    """The path, or None for an open file, which has this method."""
    if isinstance(file, io.TextIOBase):
        raise TypeError(f"{name_of(file)} is open as text; open it with mode '{method[0]}b'")
    if hasattr(file, method):
        return None
    if not isinstance(file, str | bytes | os.PathLike):
        raise TypeError(
            f"the first argument must be a path or an open file, not {type(file).__name__}"
        )
    if isinstance(file, bytes) and b"\0" in file:
        raise TypeError("these bytes are not a path; wrap a file's contents in io.BytesIO")
    return os.fsdecode(file)


def name_of(file: Any) -> str:
    """What an error calls it."""
    name = file if isinstance(file, str | bytes | os.PathLike) else getattr(file, "name", None)
    if isinstance(name, str | bytes | os.PathLike):
        return repr(os.fsdecode(name))
    return f"this {type(file).__name__}"
