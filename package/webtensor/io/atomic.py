"""Replaces a file all at once, or not at all."""

import errno
import io
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO

from webtensor.io import drive


@contextmanager
def replacing(path: str) -> Iterator[IO[bytes]]:
    """A stream whose contents take the file's place if the block ends without an error."""
    if not drive.holds(path):
        with _replacing(path) as stream:
            yield stream
        return
    yield (gathered := io.BytesIO())
    drive.check_room(path, gathered.seek(0, os.SEEK_END))
    with _replacing(path) as stream:
        stream.write(gathered.getbuffer())


@contextmanager
def _replacing(path: str) -> Iterator[IO[bytes]]:
    try:
        old = os.stat(path)
    except FileNotFoundError:
        old = None
    if old and not stat.S_ISREG(old.st_mode):  # Renaming would destroy a pipe or a device.
        with open(path, "wb") as stream:
            yield stream
        return
    if old and not os.access(path, os.W_OK):  # Renaming asks only the folder's permission.
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), path)
    target = os.path.realpath(path)
    temporary = os.path.join(os.path.dirname(target), f".webtensor-{os.urandom(8).hex()}.tmp")
    mode = stat.S_IMODE(old.st_mode) if old else 0o666
    try:
        with open(temporary, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as stream:
            if old:
                _inherit(temporary, old)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        os.replace(temporary, target)
    except BaseException as error:
        with suppress(OSError):
            os.unlink(temporary)
        if isinstance(error, OSError) and error.errno:
            raise OSError(error.errno, error.strerror, path) from None
        raise


def _inherit(path: str, old: os.stat_result) -> None:
    """Gives a file another's group, owner and mode, as far as this user and file system may."""
    if os.name == "posix":
        with suppress(OSError):
            os.chown(path, -1, old.st_gid)
            os.chown(path, old.st_uid, -1)
    with suppress(OSError):
        os.chmod(path, stat.S_IMODE(old.st_mode))
