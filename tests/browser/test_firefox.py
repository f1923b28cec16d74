"""A student with Firefox follows a link on a teacher's site, and runs every kind of kernel."""

import json
import shutil
from pathlib import Path
from urllib.parse import urljoin

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from tests.browser import firefox
from tests.browser.notebook import HERE, checked, printed
from webtensor.cli import lab
from webtensor.compiler.variants import VARIANTS

pytestmark = pytest.mark.browser

LESSON = "week 1; été & co/日本語 l'=1+2.ipynb"
HEADING = "<img src=x> & <b>bold</b>"
CELLS = {
    "data": "print(open('données 1.csv', encoding='utf-8').read())",
    "repr": "import webtensor as wt\nwt.use('gpu')\nwt.arange(3) * 7",
    "awaited": "print(await (wt.arange(3) * 9).numpy_async())",
    "saved": "wt.save('x.npy', wt.arange(3) * 5)\nprint(wt.load('x.npy'))",
    "kernels": """
import json, shutil, sys
shutil.unpack_archive("catalogue.zip", "/suite")
sys.path.insert(0, "/suite")
from tests.native.catalogue import CASES

gpu, dispatched = wt.runtime.devices.open_gpu("webgpu"), set()
for case in CASES:
    gpu.target = gpu.target._replace(software=case.software)
    dispatched |= {dispatch.kernel for dispatch in case.check().dispatches}
print(json.dumps(sorted(dispatched)))
""",
}

UNTIL_IDLE = """async () => {
  while (driver.kernel?.status !== "idle") await new Promise((wake) => setTimeout(wake, 200));
}"""
LINKS = "() => Array.from(document.querySelectorAll('li a'), (a) => [a.textContent, a.href])"


@pytest.fixture(scope="module")
def course(web_root, site_url, tmp_path_factory):
    """The address of a teacher's site, whose notebook was saved by desktop Jupyter."""
    lesson = tmp_path_factory.mktemp("course") / LESSON
    lesson.parent.mkdir()
    cells = [new_markdown_cell(f"# {HEADING}"), *map(new_code_cell, CELLS.values())]
    kernel = {"name": "python3", "display_name": "Python 3 (ipykernel)", "language": "python"}
    metadata = {"kernelspec": kernel, "language_info": {"name": "python"}}
    nbformat.write(new_notebook(cells=cells, metadata=metadata), lesson)
    (lesson.parent / "données 1.csv").write_text("é,1", encoding="utf-8")
    shutil.make_archive(lesson.parent / "catalogue", "zip", Path(__file__).parents[2], "tests")
    lab.build(web_root / "course", lesson.parents[1])
    return urljoin(site_url, "/course/")


@pytest.fixture(scope="module")
def tab():
    with firefox.launched() as tab:
        yield tab


@pytest.fixture(scope="module")
def outputs(tab, course):
    tab.goto(course)
    ((_, address),) = tab.evaluate(LINKS)
    tab.goto(address)
    tab.evaluate("source => void (0, eval)(source)", (HERE / "driver.js").read_text("utf-8"))
    tab.evaluate(UNTIL_IDLE)
    cells = tab.evaluate("() => driver.runAllCells()")
    return {name: checked(cell["outputs"]) for name, cell in zip(CELLS, cells, strict=True)}


def test_a_heading_stays_text_on_the_welcome_page(tab, course):
    tab.goto(course)
    assert [text for text, _ in tab.evaluate(LINKS)] == [HEADING]


def test_a_notebook_reads_the_data_beside_it(outputs):
    assert printed(outputs["data"]) == "é,1\n"


def test_reads_block_or_are_awaited(outputs):
    assert "[ 0,  7, 14]" in "".join(outputs["repr"][-1]["data"]["text/plain"])
    assert printed(outputs["awaited"]) == "[ 0  9 18]\n"


def test_a_saved_array_comes_back(outputs):
    assert printed(outputs["saved"]) == "[ 0  5 10]\n"


def test_every_kernel_variant_agrees_with_numpy(outputs):
    assert printed(outputs["kernels"], "stderr") == ""
    assert set(json.loads(printed(outputs["kernels"]))) == VARIANTS.keys()
