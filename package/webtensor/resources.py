"""Finds the folders that ship beside the Python code: wgsl, simd, web, notebooks and others."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent
_BUNDLED = _PACKAGE / "_data"

#: The repository that the package is running from, or None for an installed wheel.
CHECKOUT: Path | None = None if _BUNDLED.is_dir() else _PACKAGE.parents[1]


def folder(name: str) -> Path:
    """The named folder: the checkout's own, so that edits need no reinstall, or the wheel's."""
    return (CHECKOUT or _BUNDLED) / name
