"""Copies a built site into a user's folder, and never overwrites or removes a file of theirs."""

import hashlib
import json
import os
import shutil
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from webtensor.site.tools import SetupError

#: Lists the files of the last export with their hashes, which tells them from the user's own.
MANIFEST = ".webtensor-site.json"


def export(site: Path, folder: Path) -> None:
    """Makes `folder` hold `site`, in place of any earlier export. Other files stay as they are."""
    folder = folder.resolve()
    files = sorted(path for path in site.rglob("*") if path.is_file())
    new = {path.relative_to(site).as_posix(): _digest(path) for path in files}
    old = _read_manifest(folder / MANIFEST)

    def is_ours(name: str) -> bool:
        return (folder / name).is_file() and _digest(folder / name) in (
            old.get(name),
            new.get(name),
        )

    def is_free(name: str) -> bool:
        return _is_plain(folder / name) and (not (folder / name).exists() or is_ours(name))

    if taken := [name for name in new if not is_free(name)]:
        raise SetupError(
            f"the site would replace files in {folder} that are yours or that you changed, "
            f"such as {', '.join(taken[:3])}. Move them, or choose another folder."
        )

    _install(site, folder, new)
    for name in old.keys() - new.keys():
        if (folder / name).is_relative_to(folder) and _is_plain(folder / name) and is_ours(name):
            (folder / name).unlink()
            with suppress(OSError):  # It stops at the first folder that is not empty.
                os.removedirs((folder / name).parent)


def _install(site: Path, folder: Path, digests: dict[str, str]) -> None:
    """Writes every file before it replaces any, so a full disk leaves the earlier export whole."""
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=folder, prefix=".webtensor-partial-") as scratch:
        drafts = {name: Path(scratch, str(i)) for i, name in enumerate([*digests, MANIFEST])}
        try:
            for name in digests:
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(site / name, drafts[name])
            drafts[MANIFEST].write_text(json.dumps(digests, indent=0), encoding="utf-8")
        except OSError as error:
            raise SetupError(
                f"could not write the site to {folder}: {error.strerror}. No file has changed."
            ) from error
        for name, draft in drafts.items():
            draft.replace(folder / name)


def _read_manifest(path: Path) -> dict[str, str]:
    if not os.path.lexists(path):
        return {}
    try:
        return dict(json.loads(path.read_bytes()))
    except (ValueError, TypeError) as error:
        raise SetupError(f"{path} is damaged. Delete it, or choose another folder.") from error


def _is_plain(path: Path) -> bool:
    """Whether the way to `path` has no link, no `..` and no file where a folder belongs."""
    return path.resolve() == path and not any(parent.is_file() for parent in path.parents)


def _digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()
