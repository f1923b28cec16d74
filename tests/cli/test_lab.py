"""`webtensor lab` serves the site, or writes it to a folder."""

import json
import os
import socket
import subprocess
from http.client import HTTPConnection
from urllib.parse import urlsplit

import numpy as np
import pytest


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


def test_a_taken_port_gets_a_clear_message(webtensor):
    with socket.create_server(("127.0.0.1", 0)) as other:
        port = other.getsockname()[1]
        result = webtensor("lab", "--no-browser", "--port", str(port))
    assert result.returncode == 1
    assert result.stderr.startswith(f"webtensor: port {port} is taken.")


def test_lab_serves_the_address_that_it_prints_and_tidies_up(command, tmp_path):
    arguments = [*command, "lab", "--no-browser", "--port", "0"]
    variables = os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen(arguments, env=variables, stdout=subprocess.PIPE, text=True) as lab:
        try:
            line = next(line for line in lab.stdout if line.startswith("Serving"))
            url = urlsplit(line.split()[1])
            assert url.hostname == "127.0.0.1"
            connection = HTTPConnection(url.netloc)
            connection.request("GET", url.path)
            assert b"jupyter-config-data" in connection.getresponse().read()
        finally:
            lab.terminate()
    assert list(tmp_path.iterdir()) == []
