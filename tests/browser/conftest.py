"""The built site, served under a sub-path, and a Chromium that can reach nothing else."""

import threading
from contextlib import ExitStack

import pytest
from playwright.sync_api import sync_playwright

from tests.browser import chromium
from tests.browser.notebook import Notebook
from webtensor.cli import lab
from webtensor.site.server import Server

SUB_PATH = "courses/maths"
OFFLINE = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"


@pytest.fixture(scope="session")
def web_root(tmp_path_factory):
    root = tmp_path_factory.mktemp("www")
    lab.build(root / SUB_PATH)
    return root


@pytest.fixture(scope="session")
def site(web_root):
    return web_root / SUB_PATH


@pytest.fixture(scope="session")
def site_url(web_root):
    with Server(0) as server:
        threading.Thread(target=server.serve, args=[web_root], daemon=True).start()
        yield f"{server.url}{SUB_PATH}/"
        server.shutdown()


@pytest.fixture
def open_notebook(site_url):
    """Opens a notebook in a new browser. Headless, only the flag gives it a WebGPU adapter."""
    with sync_playwright() as playwright, ExitStack() as browsers:
        executable = chromium.find(playwright)

        def open_notebook(name, *, webgpu):
            flags = [OFFLINE, "--enable-unsafe-webgpu" if webgpu else "--disable-gpu"]
            browser = playwright.chromium.launch(executable_path=executable, args=flags)
            return Notebook(browsers.enter_context(browser), site_url, name)

        yield open_notebook
