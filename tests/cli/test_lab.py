"""`webtensor lab` serves the site, or writes it to a folder."""

import json
import os
import re
import subprocess
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlsplit

import numpy as np
import pytest

from webtensor import resources


@pytest.fixture(scope="module")
def site(webtensor, tmp_path_factory):
    folder = tmp_path_factory.mktemp("lab") / "my 'site'"
    folder.mkdir()
    (folder / "CNAME").write_text("mine")
    result = webtensor("lab", "--build", folder)
    assert result.returncode == 0, result.stderr
    return folder


def test_a_build_joins_the_files_already_there(site):
    assert (site / "CNAME").read_text() == "mine"
    assert (site / "files/01_tour.ipynb").is_file()


def test_the_first_page_links_every_notebook(site):
    links = re.findall(
        r'href="lab/index.html\?path=(.*?)"', (site / "index.html").read_text("utf-8")
    )
    assert links == sorted(path.name for path in resources.folder("notebooks").glob("*.ipynb"))


def test_the_site_carries_all_that_the_kernel_and_webtensor_need(site):
    pyodide = site / "static/pyodide"
    packages = json.loads((pyodide / "pyodide-lock.json").read_bytes())["packages"]
    needed = ["webtensor", "micropip", "ipython", "comm"]
    for name in needed:
        assert (pyodide / packages[name]["file_name"]).is_file(), name
        needed += [need for need in packages[name]["depends"] if need not in needed]
    assert {"numpy", "jinja2", "markupsafe"} < set(needed)
    assert packages["matplotlib"]["file_name"].startswith("https://")


def test_the_site_has_the_digits_and_their_credit(site):
    with np.load(site / "files/data/digits.npz") as digits:
        assert digits["images"].shape == (5000, 28, 28)
        assert np.bincount(digits["labels"]).tolist() == [500] * 10
    assert "LeCun" in (site / "files/data/digits-credit.txt").read_text(encoding="utf-8")


def test_lab_serves_a_folder_at_the_address_that_it_prints_and_tidies_up(command, tmp_path):
    # JupyterLite's own rules would leave out the last three.
    names = ["a.ipynb", "lib/help.py", "site/Untitled.ipynb", "jupyter-lite.json"]
    for name in [*names, ".env"]:
        (tmp_path / "course" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "course" / name).write_text('{"cells": []}')
    (scratch := tmp_path / "scratch").mkdir()
    arguments = [*command, "lab", "--no-browser", "--port", "0", "--contents", tmp_path / "course"]
    variables = os.environ | {"TMPDIR": str(scratch)}
    with subprocess.Popen(arguments, env=variables, stdout=subprocess.PIPE, text=True) as lab:
        try:
            line = next(line for line in lab.stdout if line.startswith("Serving"))
            url = urlsplit(line.split()[1])
            assert url.hostname == "127.0.0.1"
            assert b"?path=site/Untitled.ipynb" in get(url.netloc, url.path)
            assert {get(url.netloc, f"/files/{name}") for name in names} == {b'{"cells": []}'}
            assert get(url.netloc, "/files/.env") is None
            assert get(url.netloc, "/files/01_tour.ipynb") is None
        finally:
            lab.terminate()
    assert list(scratch.iterdir()) == []


def get(host, path):
    with closing(HTTPConnection(host)) as connection:
        connection.request("GET", path)
        response = connection.getresponse()
        return response.read() if response.status == 200 else None
