"""WGSL to machine code, kept on disk so that a later process neither translates nor compiles."""

import os
import struct
from contextlib import suppress
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple
from uuid import uuid4

import platformdirs

from webtensor import resources
from webtensor.backends.cuda import nvrtc

#: An entry is a digest of its key and of the rest, then the block's size, then the machine code.
_DIGEST_BYTES = 32
_BLOCK = struct.Struct("<3I")


class Cubin(NamedTuple):
    code: bytes
    block: tuple[int, int, int]


def folder() -> Path:
    root = os.environ.get("WEBTENSOR_CACHE") or platformdirs.user_cache_path("webtensor")
    return Path(root, "cubins")


def cubin_of(wgsl: str, guarded: bool, architecture: str) -> Cubin:
    recipe = (wgsl, guarded, architecture, nvrtc.OPTIONS, nvrtc.version(), _translator_digest())
    path = folder() / sha256(repr(recipe).encode()).hexdigest()
    if cubin := _load(path):
        return cubin

    from webtensor.translator import translate  # Its parser takes a while to build.

    translation = translate(wgsl, "cuda", guarded)
    code, _ = nvrtc.compile_cubin(translation.source, architecture)
    cubin = Cubin(code, translation.workgroup)
    with suppress(OSError):  # A full or read-only disk only costs the next process some time.
        _store(path, cubin)
    return cubin


def _load(path: Path) -> Cubin | None:
    """The driver trusts what it is given, so only an entry that is whole gets that far."""
    try:
        entry = path.read_bytes()
    except OSError:
        return None
    digest, body = entry[:_DIGEST_BYTES], entry[_DIGEST_BYTES:]
    if digest != _digest(path, body):
        return None
    return Cubin(body[_BLOCK.size :], _BLOCK.unpack_from(body))


def _store(path: Path, cubin: Cubin) -> None:
    body = _BLOCK.pack(*cubin.block) + cubin.code
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f"partial-{uuid4().hex}")
    try:
        draft.write_bytes(_digest(path, body) + body)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _digest(path: Path, body: bytes) -> bytes:
    return sha256(path.name.encode() + body).digest()


@cache
def _translator_digest() -> str:
    """Stands for the CUDA source in the key: it changes with all that turns WGSL into that."""
    digest = sha256()
    for root in (Path(resources.__file__).with_name("translator"), resources.folder("native")):
        for path in sorted(root.rglob("*")):
            if path.is_file() and path.parent.name != "__pycache__":
                digest.update(path.read_bytes())
    return digest.hexdigest()
