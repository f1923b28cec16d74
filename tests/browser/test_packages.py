"""Packages that the site does not carry come from Pyodide's CDN."""

import hashlib
import json
from zipfile import ZipFile

import pytest

pytestmark = pytest.mark.browser


@pytest.fixture
def stand_in_for_six(site, tmp_path):
    """A wheel to answer with. Pyodide checks hashes, so the lock file takes this one's."""
    wheel = tmp_path / "six.whl"
    with ZipFile(wheel, "w") as archive:
        archive.writestr("six.py", "origin = 'the CDN'")
        archive.writestr("six-1.17.0.dist-info/METADATA", "Name: six\nVersion: 1.17.0\n")

    path = site / "static/pyodide/pyodide-lock.json"
    original = path.read_bytes()
    lock = json.loads(original)
    lock["packages"]["six"]["sha256"] = hashlib.sha256(wheel.read_bytes()).hexdigest()
    path.write_text(json.dumps(lock))
    yield wheel
    path.write_bytes(original)


def test_importing_another_package_fetches_it_from_the_cdn(stand_in_for_six, open_notebook):
    notebook = open_notebook("01_tour.ipynb", webgpu=False)
    version = notebook.value("__import__('pyodide').__version__")
    notebook.context.route(
        f"https://cdn.jsdelivr.net/pyodide/v{version}/full/six-*.whl",
        lambda route: route.fulfill(
            path=stand_in_for_six, headers={"Access-Control-Allow-Origin": "*"}
        ),
    )
    assert notebook.execute("import six; print(six.origin)") == "the CDN\n"
