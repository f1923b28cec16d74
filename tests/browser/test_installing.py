"""Our wheel installs in sites that know nothing of it, and other packages install in ours."""

import json
import shutil
import subprocess
import sys
from urllib.parse import urljoin, urlsplit

import numpy as np
import pytest

from tests.browser import stock
from webtensor import resources
from webtensor.site import packing

pytestmark = pytest.mark.browser

COMPUTE = """
import json, webtensor as wt

def report():
    with wt.use("gpu"), wt.profile() as profile:
        x = wt.arange(12, dtype=wt.float32).reshape(3, 4)
        values = (x @ x.T + 1).tolist()
    return [values, len(profile.dispatches) > 0, len(profile.fallbacks)]
"""
X = np.arange(12).reshape(3, 4)
EXPECTED = [(X @ X.T + 1).tolist(), True, 0]


@pytest.fixture(scope="module")
def compiled_wheel(web_root):
    return stock.write_page(web_root / "plain")


def test_micropip_installs_the_compiled_wheel_in_a_plain_page(launch, site_url, compiled_wheel):
    assert compiled_wheel.endswith("wasm32.whl")
    with launch(webgpu=True) as browser:
        page, hosts = browser.new_page(), set()
        page.on("request", lambda request: hosts.add(urlsplit(request.url).hostname))
        page.goto(urljoin(site_url, "/plain/"))
        code = f"{COMPUTE}json.dumps([report(), wt.graph.simd.AVAILABLE])"
        reply = page.evaluate("job => run(job)", {"wheel": compiled_wheel, "code": code})
    assert json.loads(reply) == [EXPECTED, True]
    assert hosts == {"127.0.0.1"}


@pytest.mark.usefixtures("compiled_wheel")
def test_pip_installs_the_pure_wheel_in_a_stock_site(open_notebook, site_url, web_root, tmp_path):
    shutil.copytree(web_root / "plain/pyodide", tmp_path / "static/pyodide")
    (tmp_path / "files").mkdir()
    shutil.copy(resources.folder("notebooks") / "01_tour.ipynb", tmp_path / "files")
    # The tests work the page through the object that this exposes.
    settings = {"jupyter-config-data": {"exposeAppInBrowser": True}}
    (tmp_path / "jupyter-lite.json").write_text(json.dumps(settings))
    build = [sys.executable, "-m", "jupyterlite_core", "build", "--no-sourcemaps"]
    subprocess.run([*build, "--output-dir", web_root / "stock"], cwd=tmp_path, check=True)
    wheel = packing.for_browser(packing.build(resources.CHECKOUT, web_root / "stock"), None)

    url = urljoin(site_url, "/stock/")
    notebook = open_notebook("01_tour.ipynb", webgpu=True, url=url)
    assert notebook.value("__import__('importlib.util').util.find_spec('webtensor')") is None
    notebook.execute(f"%pip install {url}{wheel.name}")
    notebook.execute(COMPUTE)
    assert notebook.value("report()") == EXPECTED
    assert notebook.probe["dispatches"] > 0
    assert notebook.probe["errors"] == []
    assert notebook.hosts - {None} == {"127.0.0.1"}


def test_importing_another_package_fetches_it_from_the_cdn(shared_notebook, stand_in_for_six):
    notebook = shared_notebook(webgpu=False)
    version = notebook.value("__import__('pyodide').__version__")
    headers = {"Access-Control-Allow-Origin": "*"}
    notebook.context.route(
        f"https://cdn.jsdelivr.net/pyodide/v{version}/full/six-*.whl",
        lambda route: route.fulfill(path=stand_in_for_six, headers=headers),
    )
    try:
        assert notebook.execute("import six; print(six.origin)") == "the CDN\n"
    finally:
        notebook.context.unroute_all()
        notebook.hosts.discard("cdn.jsdelivr.net")
