"""The rich displays in JupyterLab itself: its IPython, its sanitiser and its MathJax."""

import json

import pytest
from playwright.sync_api import expect

from tests.notebook.pages import HOSTILE

pytestmark = pytest.mark.browser

CELLS = [
    f"import webtensor as wt\nwt.use('gpu')\ntext = {HOSTILE!r}",
    "%%wgsl double(x) -> y, name=text, dtype={'y': wt.float32}\n"
    f"// {HOSTILE}\nfn main(i: u32) {{ y[i] = 2 * x[i]; }}",
    "%%wgsl broken(x) -> y\nfn main(i: u32) {\n    y[i] = w[i];\n}",
    "with wt.profile() as profile:\n    doubled = double([1.0, 2.0]).tolist()\nprofile",
    "picture = wt.show(wt.eye(3), 'first')\n"
    "for _ in wt.progress(range(3), text):\n    picture.update(wt.eye(3), text)\npicture",
    "wt.arange(300.0)[:, None] * wt.arange(300.0)",
]
UNTRUST = """() => {
    for (const cell of driver.panel.model.cells) cell.trusted = false;
}"""


def notebook_of(sources):
    blank = {"cell_type": "code", "execution_count": None, "metadata": {}, "outputs": []}
    cells = [blank | {"id": f"cell-{n}", "source": text} for n, text in enumerate(sources)]
    kernel = {"display_name": "Python (Pyodide)", "language": "python", "name": "python"}
    version = {"nbformat": 4, "nbformat_minor": 5}
    return json.dumps(version | {"cells": cells, "metadata": {"kernelspec": kernel}})


def check_page(page):
    outputs = page.locator(".jp-OutputArea")
    expect(outputs.locator(".webtensor-array")).to_contain_text("(300, 300) float32 on webgpu")
    expect(outputs.locator(".webtensor-images figcaption")).to_have_text([HOSTILE])
    expect(outputs.locator(".webtensor-progress")).to_contain_text(f"{HOSTILE} 3/3")
    expect(outputs.locator("progress")).to_have_attribute("value", "3")
    widths = outputs.locator("figure img").evaluate_all("all => all.map((x) => x.naturalWidth)")
    assert widths == [255, 150]

    kernel = outputs.locator("details", has_text="2 * x[i]")
    expect(kernel.locator("pre")).to_be_hidden()
    kernel.locator("summary").click()
    expect(kernel.locator("pre")).to_be_visible()
    expect(kernel.locator("pre")).to_contain_text(HOSTILE)
    expect(outputs.locator("script, [onerror], img[src=x], mjx-container")).to_have_count(0)


def test_displays_work_and_text_stays_text(shared_notebook):
    notebook = shared_notebook(webgpu=True)
    notebook.load(notebook_of(CELLS))
    notebook.run_all_cells()

    assert notebook.value("doubled") == [2, 4]
    error = notebook.execute("try: broken([1.0])\nexcept wt.KernelError as error: print(error)")
    assert "at line 3 of its source" in error
    assert "\n    y[i] = w[i];" in error

    check_page(notebook.page)
    notebook.page.evaluate(UNTRUST)
    expect(notebook.page.locator(".jp-RenderedHTML:not(.jp-mod-trusted)")).to_have_count(4)
    check_page(notebook.page)
