"""Every notebook runs to its end in JupyterLite, offline, with WebGPU and without it."""

import numpy as np
import pytest

from tests.browser.notebook import printed
from webtensor import resources

pytestmark = pytest.mark.browser

NOTEBOOKS = sorted(path.name for path in resources.folder("notebooks").glob("*.ipynb"))


def check_tour(notebook, site, webgpu):
    with np.load(site / "files/data/digits.npz") as digits:
        points, labels = digits["images"].reshape(5000, -1).astype(float), digits["labels"]
    distances = (points[500:] ** 2).sum(axis=1) - 2 * points[:500] @ points[500:].T
    expected = np.mean(labels[500:][distances.argmin(axis=1)] == labels[:500])

    assert expected > 0.9
    # float32 may break one near tie the other way.
    assert notebook.value("neighbour_accuracy") == pytest.approx(expected, abs=1.5 / 500)
    assert notebook.value("cluster_accuracy") > 0.65
    assert 0.5 < notebook.value("heat_left") < 1
    assert notebook.page.locator(".jp-OutputArea figure img").count() > 0
    if webgpu:
        assert notebook.value("len(profile.dispatches)") == 1
        assert notebook.value("'tanh' in profile.dispatches[0].ops")


#: Every notebook needs an entry, which checks the results that it computed.
CHECKS = {"01_tour.ipynb": check_tour}


@pytest.mark.parametrize("webgpu", [True, False], ids=["webgpu", "numpy"])
@pytest.mark.parametrize("name", NOTEBOOKS)
def test_a_notebook_runs_to_its_end(open_notebook, site, name, webgpu):
    notebook = open_notebook(name, webgpu=webgpu)
    outputs = notebook.run_all_cells()

    assert printed(outputs, "stderr") == ""
    assert notebook.value("wt.info().gpu is not None") == webgpu
    assert (notebook.probe["dispatches"] > 0) == webgpu
    assert notebook.probe["errors"] == []
    assert notebook.console_errors == []
    assert notebook.hosts - {None} == {"127.0.0.1"}
    CHECKS[name](notebook, site, webgpu)
