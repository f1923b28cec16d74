"""Every kernel family and variant gives right results in Chromium, whose compiler is strictest."""

import shutil
from pathlib import Path

import pytest

from webtensor.site import downloads

pytestmark = pytest.mark.browser

CHECKOUT = Path(__file__).parents[2]

RUN_SUITE = """
import os, site
from pyodide.http import pyfetch

await (await pyfetch("/suite.zip")).unpack_archive(extract_dir="/suite")
site.addsitedir("/suite/tools")
os.chdir("/suite")

import pytest
options = ["--census", "-m", "kernels or simd", "-q", "--capture=sys", "--color=no"]
status = pytest.main(options)
"""


@pytest.fixture
def served_suite(web_root, tmp_path):
    """Puts the tests, with pytest and hypothesis, where the kernel can fetch them."""
    shutil.copy(CHECKOUT / "pyproject.toml", tmp_path)
    ignore = shutil.ignore_patterns("__pycache__")
    shutil.copytree(CHECKOUT / "tests", tmp_path / "tests", ignore=ignore)
    for wheel in downloads.wheels("testing"):
        shutil.unpack_archive(wheel, tmp_path / "tools", "zip")
    shutil.make_archive(web_root / "suite", "zip", tmp_path)


def test_the_kernel_tests_pass_in_chromium(open_notebook, served_suite):
    notebook = open_notebook("01_tour.ipynb", webgpu=True)
    report = notebook.execute(RUN_SUITE)
    print(report)

    assert notebook.value("int(status)") == 0
    assert notebook.probe["dispatches"] > 0
    assert notebook.probe["errors"] == []
