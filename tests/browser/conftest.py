"""The built site, served under a sub-path, and a Chromium that can reach nothing else."""

import hashlib
import json
import threading
from contextlib import ExitStack
from functools import cache, partial
from zipfile import ZipFile

import pytest
from playwright.sync_api import sync_playwright

from tests.browser import chromium
from tests.browser.notebook import Notebook
from webtensor.cli import lab
from webtensor.site.server import Server

SUB_PATH = "courses/maths"


@pytest.fixture(scope="session")
def web_root(tmp_path_factory):
    root = tmp_path_factory.mktemp("www")
    lab.build(root / SUB_PATH)
    return root


@pytest.fixture(scope="session")
def site(web_root):
    return web_root / SUB_PATH


@pytest.fixture(scope="session")
def stand_in_for_six(site, tmp_path_factory):
    """A wheel to answer for Pyodide's CDN with. A kernel reads the hash to expect as it starts."""
    wheel = tmp_path_factory.mktemp("cdn") / "six.whl"
    with ZipFile(wheel, "w") as archive:
        archive.writestr("six.py", "origin = 'the CDN'")
        archive.writestr("six-1.17.0.dist-info/METADATA", "Name: six\nVersion: 1.17.0\n")
    path = site / "static/pyodide/pyodide-lock.json"
    lock = json.loads(path.read_bytes())
    lock["packages"]["six"]["sha256"] = hashlib.sha256(wheel.read_bytes()).hexdigest()
    path.write_text(json.dumps(lock))
    return wheel


@pytest.fixture(scope="session")
def site_url(web_root):
    with Server(0) as server:
        threading.Thread(target=server.serve, args=[web_root], daemon=True).start()
        yield f"{server.url}{SUB_PATH}/"
        server.shutdown()


@pytest.fixture(scope="session")
def launch():
    with sync_playwright() as playwright:
        yield partial(chromium.launch, playwright)


@pytest.fixture
def open_notebook(launch, site_url):
    """Opens a notebook in a browser of its own, for a test that would spoil a shared one."""
    with ExitStack() as browsers:

        def open_notebook(name, *, webgpu, url=site_url):
            return Notebook(browsers.enter_context(launch(webgpu=webgpu)), url, name)

        yield open_notebook


@pytest.fixture(scope="session")
def shared_notebook(launch, site_url, stand_in_for_six):
    """A kernel takes longer to start than most tests take, so they share one."""
    with ExitStack() as browsers:

        @cache
        def shared_notebook(*, webgpu):
            browser = browsers.enter_context(launch(webgpu=webgpu))
            return Notebook(browser, site_url, "01_tour.ipynb")

        yield shared_notebook
