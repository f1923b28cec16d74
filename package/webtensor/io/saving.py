"""`save` and NumPy's `savez`. All that can be refused is refused before a byte is written."""

from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import IO, Any, Literal, cast

from webtensor.io import npy, safetensors
from webtensor.io.atomic import replacing
from webtensor.io.contents import Item, as_item, is_tree, named_items
from webtensor.io.streams import File, path_of

_FORMATS = ("safetensors", "npy", "npz")


def save(
    file: File,
    arr: Any,
    allow_pickle: bool = False,
    *,
    metadata: Mapping[str, str] | None = None,
    format: Literal["safetensors", "npy", "npz"] | None = None,
) -> None:
    """Saves an array as npy, or a tree or module as safetensors or npz, under dotted names.

    The format is `format`, or else the path's suffix. Failing both, a tree is saved as safetensors,
    and an array as npy, with ".npy" added to the path. A path is replaced atomically.
    Nothing is pickled, whatever `allow_pickle` says.
    """
    path = path_of(file, "write")
    if format not in (*_FORMATS, None):
        raise ValueError(f"unknown format {format!r}; the formats are {', '.join(_FORMATS)}")
    chosen = format or _suffix(path)
    if chosen is None and is_tree(arr):
        chosen = _suffix(getattr(file, "name", None)) or "safetensors"
    if metadata is not None and chosen != "safetensors":
        raise ValueError("only safetensors holds metadata; save a dict of arrays to .safetensors")
    if chosen == "safetensors":
        items = named_items(arr)
        header = safetensors.make_header(items, metadata)
        with _opened(file) as stream:
            safetensors.write(stream, header, items)
    elif chosen == "npz":
        _save_npz(file, named_items(arr), compress=False)
    else:
        item = as_item(arr, "the value to save")
        npy.check(item, "the array")
        with _opened(file if chosen else _with_suffix(file, ".npy")) as stream:
            npy.write(stream, item)


def savez(file: File, *args: Any, allow_pickle: bool = False, **kwds: Any) -> None:
    """Saves arrays as npz, under their keywords or as arr_0, arr_1 and so on."""
    _save_npz(_with_suffix(file, ".npz"), _numbered(args, kwds), compress=False)


def savez_compressed(file: File, *args: Any, allow_pickle: bool = False, **kwds: Any) -> None:
    """`savez`, with deflate compression."""
    _save_npz(_with_suffix(file, ".npz"), _numbered(args, kwds), compress=True)


def _save_npz(file: File, items: dict[str, Item], compress: bool) -> None:
    from webtensor.io import npz  # zipfile is slow to import.

    npz.check(items)
    with _opened(file) as stream:
        npz.write(stream, items, compress)


def _numbered(args: tuple[Any, ...], named: dict[str, Any]) -> dict[str, Item]:
    numbered = {f"arr_{index}": value for index, value in enumerate(args)}
    if both := numbered.keys() & named.keys():
        raise ValueError(f"the keyword {min(both)} is also the name of a positional array")
    return {name: as_item(value, repr(name)) for name, value in (named | numbered).items()}


def _suffix(name: object) -> str | None:
    return next((each for each in _FORMATS if str(name).endswith(f".{each}")), None)


def _with_suffix(file: File, suffix: str) -> File:
    path = path_of(file, "write")
    return file if path is None else path.removesuffix(suffix) + suffix


def _opened(file: File) -> AbstractContextManager[IO[bytes]]:
    path = path_of(file, "write")
    return nullcontext(cast(IO[bytes], file)) if path is None else replacing(path)
