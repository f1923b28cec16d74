"""Writing a site into a folder never costs the user a file."""

import errno
import hashlib
import json
import os
import shutil

import pytest

from webtensor.site.export import MANIFEST, export
from webtensor.site.tools import SetupError


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def read(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != MANIFEST)
    return {path.relative_to(folder).as_posix(): path.read_text() for path in files}


@pytest.fixture
def site(tmp_path):
    return write(tmp_path / "site", {"index.html": "new", "files/tour": "new"})


@pytest.fixture
def out(tmp_path):
    return tmp_path / "deep" / "out"


def test_a_new_export_replaces_the_old_and_keeps_the_users_files(site, out, tmp_path):
    export(write(tmp_path / "old", {"index.html": "old", "stale": "old", "edited": "old"}), out)
    mine = {"files/lesson": "mine", "edited": "mine"}
    write(out, mine)
    export(site, out)
    assert read(out) == read(site) | mine


def test_a_folder_that_the_site_no_longer_has_is_removed(site, out, tmp_path):
    export(write(tmp_path / "old", {"files/exam/2025/answers": "old"}), out)
    export(site, out)
    assert [path.name for path in (out / "files").iterdir()] == ["tour"]


def test_a_full_disk_leaves_the_old_export_and_does_not_block_the_next(site, out, tmp_path):
    old = write(tmp_path / "old", {"index.html": "old", "files/tour": "old", "stale": "old"})
    export(old, out)

    def fill_up(source, target, copy=shutil.copyfile):
        if source.name != "index.html":
            return copy(source, target)
        target.write_text("n")
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with pytest.MonkeyPatch.context() as patch, pytest.raises(SetupError, match="No space left"):
        patch.setattr(shutil, "copyfile", fill_up)
        export(site, out)
    assert read(out) == read(old)
    export(site, out)
    assert read(out) == read(site)


@pytest.mark.parametrize("name", ["index.html", "files", "index.html/inside"])
def test_a_users_file_in_the_way_stops_the_export_before_it_writes(site, out, name):
    write(out, {name: "mine"})
    with pytest.raises(SetupError, match="would replace"):
        export(site, out)
    assert read(out) == {name: "mine"}


def test_an_edited_file_is_the_users(site, out):
    export(site, out)
    write(out, {"files/tour": "my notes"})
    with pytest.raises(SetupError, match="files/tour"):
        export(site, out)
    assert read(out)["files/tour"] == "my notes"


def test_nothing_is_written_through_a_link(site, out, tmp_path):
    elsewhere = write(tmp_path / "elsewhere", {"other": "mine"})
    out.mkdir(parents=True)
    (out / "files").symlink_to(elsewhere)
    with pytest.raises(SetupError, match="would replace"):
        export(site, out)
    assert read(elsewhere) == {"other": "mine"}


def test_a_manifest_cannot_reach_outside_the_folder(site, out):
    outside = write(out.parent, {"outside": "mine"}) / "outside"
    digest = hashlib.sha256(b"mine").hexdigest()
    write(out, {MANIFEST: json.dumps({"../outside": digest, str(outside): digest})})
    export(site, out)
    assert outside.read_text() == "mine"


def test_a_damaged_manifest_gets_a_message(site, out):
    write(out, {MANIFEST: "{"})
    with pytest.raises(SetupError, match="damaged"):
        export(site, out)
