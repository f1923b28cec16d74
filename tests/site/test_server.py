"""The server gives this computer the site, and nothing else."""

import threading
from http.client import HTTPConnection

import pytest

from webtensor.site.server import Server


@pytest.fixture
def server(tmp_path):
    (tmp_path / "site").mkdir()
    (tmp_path / "site/python.wasm").write_text("code")
    (tmp_path / "outside.txt").write_text("private")
    with Server(0) as server:
        threading.Thread(target=server.serve, args=[tmp_path / "site"], daemon=True).start()
        yield server
        server.shutdown()


def get(server, path):
    connection = HTTPConnection(*server.server_address)
    connection.request("GET", path)
    return connection.getresponse()


def test_it_listens_on_loopback_only(server):
    assert server.socket.getsockname()[0] == "127.0.0.1"


def test_files_have_the_type_that_browsers_need_and_are_never_stale(server):
    with get(server, "/python.wasm") as response:
        assert response.read() == b"code"
        assert response.headers["Content-Type"] == "application/wasm"
        assert response.headers["Cache-Control"] == "no-cache"


@pytest.mark.parametrize("path", ["/../outside.txt", "/%2e%2e/outside.txt", "/..%2foutside.txt"])
def test_files_outside_the_site_are_not_served(server, path):
    with get(server, path) as response:
        assert response.status == 404
