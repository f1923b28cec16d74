"""The manual is true: its examples run, its links lead somewhere, and it lists every name."""

import re
import sys
from types import SimpleNamespace

import numpy as np
import pytest

import webtensor as wt
from tests import gpus, manual
from tests.distributed.test_jobs import launch
from tests.manual import FENCE, PAGES
from webtensor._namespace import SUBPACKAGES
from webtensor.runtime import devices

TEXTS = {name: page.read_text("utf-8") for name, page in PAGES.items()}
#: These have tests of their own. Any other page with an example runs on `auto`.
SPECIAL = ("cuda.md", "distributed.md", "matrix-units.md", "metal.md")
DOWNLOADING = ("llm.md", "tokenizers.md")
ALSO_ON_THE_GPU = ("getting-started.md", "transforms.md")


def runs():
    for name in sorted(TEXTS.keys() - SPECIAL):
        if manual.examples(TEXTS[name]):
            yield pytest.param(name, "auto", marks=[pytest.mark.desktop] * (name in DOWNLOADING))
    yield from ((name, "hardware") for name in ALSO_ON_THE_GPU)


@pytest.mark.parametrize(("name", "device"), list(runs()), indirect=["device"])
def test_the_examples_run(name, device, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    manual.run(PAGES[name])


@pytest.mark.desktop
def test_the_examples_run_on_two_ranks():
    job = launch(manual.__file__, "distributed.md", PYTHONSAFEPATH="1")
    assert job.returncode == 0, job.stderr


@pytest.mark.desktop
@pytest.mark.metal
def test_the_examples_run_on_metal(monkeypatch):
    with gpus.opened("metal", emulated=True) as gpu:
        monkeypatch.setattr(devices, "_found", {"metal": gpu})
        assert manual.run(PAGES["metal.md"])["x"].device == "metal"


@pytest.mark.desktop
@pytest.mark.cuda
@pytest.mark.parametrize("name", ["cuda.md", "matrix-units.md"])
def test_the_examples_run_on_cuda(name, monkeypatch):
    """With a stand-in for torch. tests/native/test_cuda_hardware.py has the real one."""
    from tests.native.cuda_driver import in_use
    from tests.native.cuda_driver.neighbour import Library

    with in_use() as driver:
        torch = SimpleNamespace(zeros=lambda n, device: Library(driver).tensor(np.zeros(n, "f4")))
        monkeypatch.setitem(sys.modules, "torch", torch)
        assert manual.run(PAGES[name])["x"].device == "cuda"


def test_a_wrong_result_on_a_page_is_found(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("```python\nx = 2\n```\n\n```python\nprint(x, 3)\n```\n\n```text\n... 4\n```\n")
    with pytest.raises(AssertionError, match=r"page.md:5 shows\n... 4\nbut prints\n2 3"):
        manual.run(page)


def prose(text):
    return FENCE.sub("", text)


def anchors(text):
    """As GitHub makes them."""
    titles = re.findall(r"^#+ (.+)", prose(text), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("name", PAGES)
def test_no_example_is_in_a_block_that_would_not_run(name):
    languages = {fence["language"] for fence in FENCE.finditer(TEXTS[name])}
    assert languages <= {"python", "text", "sh", "js", "json", "html", "wgsl"}
    assert not re.search("```|~~~|>>> ", prose(TEXTS[name]))


@pytest.mark.parametrize("name", PAGES)
def test_links_lead_somewhere(name):
    text = re.sub(r"`[^`]*`", "", prose(TEXTS[name]))
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        target = PAGES[name].parent / (path or name)
        assert target.exists(), path
        assert not anchor or anchor in anchors(target.read_text("utf-8")), f"{path}#{anchor}"


def test_the_list_of_functions_has_exactly_the_public_names():
    listed = {}
    for title, table in re.findall(r"^## (.+)\n([^#]*)", TEXTS["functions.md"], re.MULTILINE):
        owner = title.strip("`") if title.startswith("`") else "webtensor"
        listed.setdefault(owner, set()).update(re.findall(r"`(\w+)`", table))
    packages = {name: set(getattr(wt, name).__all__) for name in SUBPACKAGES}
    public = packages | {
        "webtensor": set(wt.__all__) - packages.keys(),
        "random.Generator": {name for name in dir(wt.random.Generator) if name[0] != "_"},
    }
    assert listed == public, "run `make docs`"
