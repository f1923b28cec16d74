"""JupyterLite's files, which live in the browser's storage.

A write that exceeds the quota there is never answered, and the kernel hangs. So a file is gathered
in memory, and written only once it is known to fit.
"""

import errno
import os
import sys

from webtensor import resources

#: It stores base64, and renames by copying.
_OVERHEAD = 3
_RECORD_BYTES = 1 << 14


def holds(path: str) -> bool:
    return "pyodide_kernel" in sys.modules and os.path.realpath(path).startswith("/drive/")


def check_room(path: str, size: int) -> None:
    """Where Python cannot wait for the browser's answer, it takes the risk."""
    from pyodide.code import run_js
    from pyodide.ffi import can_run_sync, run_sync

    has_room = run_js((resources.folder("web") / "room.js").read_text(encoding="utf-8"))
    if can_run_sync() and not run_sync(has_room(_OVERHEAD * size + _RECORD_BYTES)):
        cause = (
            f"the browser has no room for a file of {size:,} bytes. Nothing stored was lost. "
            "Delete some files, free some disk space, or leave private browsing"
        )
        raise OSError(errno.ENOSPC, cause, path)
