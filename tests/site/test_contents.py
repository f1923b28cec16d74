"""What of a user's folder is published, and how the welcome page presents it."""

import json
import os
import re
from html import unescape
from urllib.parse import unquote

import pytest

from webtensor.cli import lab
from webtensor.site import builder, contents, welcome
from webtensor.site.export import MANIFEST
from webtensor.site.tools import SetupError


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
    return folder


def names(folder):
    return {path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()}


def notebook(markdown):
    return json.dumps({"cells": [{"cell_type": "markdown", "source": markdown.splitlines(True)}]})


@pytest.fixture
def published(tmp_path):
    def published(folder):
        contents.copy(folder, tmp_path / "published", frozenset())
        return names(tmp_path / "published")

    return published


@pytest.fixture
def page(tmp_path):
    def page(files, title="course"):
        write(tmp_path / "files", files)
        welcome.write(tmp_path, title)
        return (tmp_path / "index.html").read_text(encoding="utf-8")

    return page


def links(html):
    found = re.findall(r'<a href="lab/index.html\?path=([^"]*)">([^<]*)</a>', html)
    return [(unquote(path), unescape(text)) for path, text in found]


def test_hidden_files_checkpoints_environments_and_old_builds_stay_private(published, tmp_path):
    wanted = ["a b.ipynb", "données/日本.csv", "lib/help.py"]
    private = [".env", ".git/config", "w/.ipynb_checkpoints/a.ipynb", "lib/__pycache__/h.pyc"]
    private += ["notes~", "env/pyvenv.cfg", "env/bin/pip", f"old/{MANIFEST}", "old/files/a.ipynb"]
    assert published(write(tmp_path / "mine", dict.fromkeys(wanted + private, ""))) == set(wanted)


def test_links_are_followed_but_not_in_circles(published, tmp_path, capsys):
    mine = write(tmp_path / "mine", {"week/a": ""})
    (mine / "data").symlink_to(write(tmp_path / "data", {"b": ""}))
    (mine / "week/up").symlink_to(mine)
    (mine / "gone").symlink_to("nowhere")
    os.mkfifo(mine / "pipe")
    assert published(mine) == {"week/a", "data/b"}
    assert re.findall(r"(\w+)' is left out", capsys.readouterr().err) == ["gone", "pipe"]


def test_a_name_that_jupyterlite_cannot_open_is_changed_with_a_warning(published, tmp_path, capsys):
    mine = write(tmp_path / "mine", dict.fromkeys(["#1: why?.ipynb", "100%/a\nb"], ""))
    assert published(mine) == {"_1_ why_.ipynb", "100_/a_b"}
    assert capsys.readouterr().err.count("is published as") == 3


@pytest.mark.parametrize("other", ["a_", "a?"])
def test_a_changed_name_never_takes_anothers_place(published, tmp_path, other):
    with pytest.raises(SetupError, match="Rename it"):
        published(write(tmp_path / "mine", {"a#": "", other: ""}))


def test_a_site_inside_the_folder_is_not_part_of_the_next(tmp_path, monkeypatch):
    def jupyterlite(*_, cwd, purpose):
        (cwd.parent / "site").mkdir()
        (cwd.parent / "files").rename(cwd.parent / "site/files")

    monkeypatch.setattr(builder, "run_module", jupyterlite)
    monkeypatch.setattr(builder.distribution, "write", lambda folder: folder.mkdir(parents=True))
    mine = write(tmp_path, {"a.ipynb": notebook("# A"), "public/CNAME": "mine"})
    before = (mine / "a.ipynb").stat()
    for _ in range(2):
        lab.build(mine / "public", mine)
    assert names(mine / "public") == {"CNAME", MANIFEST, "index.html", "files/a.ipynb"}
    assert sorted(os.listdir(mine)) == ["a.ipynb", "public"]
    assert (mine / "a.ipynb").stat().st_ctime_ns == before.st_ctime_ns


def test_notebooks_are_listed_by_heading_in_reading_order(page):
    files = {
        "week 10/a.ipynb": notebook("No heading"),
        "week 2/b.ipynb": notebook("## The `@` of **two**\n\nSee [this](x), a * b * c.\n\nMore"),
        "Z.ipynb": notebook("# Last"),
        "a.ipynb": '{"cells": []}',
        "data.csv": "",
    }
    html = page(files)
    assert links(html) == [
        ("a.ipynb", "a"),
        ("Z.ipynb", "Last"),
        ("week 2/b.ipynb", "The @ of two"),
        ("week 10/a.ipynb", "a"),
    ]
    assert "<p>See this, a * b * c.</p>" in html


def test_names_and_headings_stay_text(page):
    text = "<u x=\"'> & {{ 1 }} é"
    html = page({f"{text}/{text}.ipynb": notebook(f"# {text}\n{text}")}, title=text)
    assert links(html) == [(f"{text}/{text}.ipynb", text)]
    assert "<u " not in html
    # The page's title and heading, the folder, the link, the file's name and the summary.
    assert unescape(html).count(text) == 6


@pytest.mark.parametrize("text", ["", "<<<<<<< HEAD", "[]", "{}", '{"cells": [1]}'])
def test_a_broken_notebook_is_named_and_not_linked(page, capsys, text):
    assert links(page({"bad.ipynb": text, "good.ipynb": notebook("# Good")})) == [
        ("good.ipynb", "Good")
    ]
    assert "'bad.ipynb' is not a valid notebook" in capsys.readouterr().err
