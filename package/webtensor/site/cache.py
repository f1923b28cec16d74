"""The user's cache folder, whose entries are either whole or absent."""

import hashlib
import os
import sys
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import platformdirs


def root() -> Path:
    """Where downloads are kept. Any of it may be deleted between runs."""
    chosen = os.environ.get("WEBTENSOR_CACHE")
    return Path(chosen or platformdirs.user_cache_path("webtensor")).resolve()


def entry(name: str, recipe: str, fill: Callable[[Path], None]) -> Path:
    """The folder that `fill` makes. It is made once for each `recipe`, such as a list of pins."""
    folder = root() / f"{name}-{hashlib.sha256(recipe.encode()).hexdigest()[:12]}"
    if folder.is_dir():
        return folder

    print(f"webtensor: preparing {name} (first run only)", file=sys.stderr)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=folder.parent, prefix="partial-") as scratch:
        draft = Path(scratch, name)
        draft.mkdir()
        fill(draft)
        try:
            draft.rename(folder)
        except OSError:
            # Another process may have finished the same entry first.
            if not folder.is_dir():
                raise
    return folder
