"""Every notebook runs to its end in JupyterLite, offline, with WebGPU and without it."""

import numpy as np
import pytest
from scipy import integrate, ndimage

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


def check_numpy(notebook, site, webgpu):
    check_fractal(notebook)
    check_filters(notebook, site)
    check_orbits(notebook)
    assert notebook.page.locator(".jp-OutputArea figure img").count() > 0
    assert notebook.value("[list(times) for times in timings.values()]") == 3 * [
        ["NumPy", "webtensor"]
    ]


def check_fractal(notebook):
    def escape(c):
        z = 0
        for step in range(1, 61):
            z = z * z + c
            if abs(z) > 2:
                return step
        return 0

    real, imaginary = np.linspace(-2.2, 0.8, 500)[::5], np.linspace(-1.2, 1.2, 400)[::5]
    expected = np.array([[escape(complex(x, y)) for x in real] for y in imaginary])
    # On the boundary, float32's rounding changes the step of a few points.
    assert np.mean(notebook.value("fractal[::5, ::5].tolist()") != expected) < 0.002
    assert notebook.value("float((fractal != numpy_fractal).mean())") < 0.002


def check_filters(notebook, site):
    with np.load(site / "files/data/digits.npz") as digits:
        page = np.block([list(row) for row in digits["images"][:256].reshape(16, 16, 28, 28)]) / 255
    # With the stripes, the page loses its own small share of their wave.
    down, across = np.indices(page.shape) / 448
    wave = np.exp(2j * np.pi * (45 * down + 70 * across))
    page -= 2 * (np.mean(page / wave) * wave).real
    blurred = ndimage.gaussian_filter(page, 2.5, mode="wrap", truncate=8)
    actual = notebook.value("filtered[1:, ::5, ::5].tolist()")
    expected = np.array([page, blurred, page - blurred])[:, ::5, ::5]
    np.testing.assert_allclose(actual, expected, atol=1e-5)
    assert notebook.value("filter_difference") < 1e-5


def check_orbits(notebook):
    def motion(time, state):
        position, velocity = state.reshape(2, 2, -1)
        apart = position[:, None] - position[:, :, None]
        pulls = apart / ((apart**2).sum(axis=0) + 0.15**2) ** 1.5
        return np.ravel([velocity, pulls.mean(axis=2)])

    start = np.ravel(notebook.value("[position.tolist(), velocity.tolist()]"))
    end = integrate.solve_ivp(motion, (0, 1.6), start, rtol=1e-6, atol=1e-8).y[:, -1]
    # The notebook's steps of 0.04 are good to second order.
    expected = end.reshape(2, 2, -1)[0]
    np.testing.assert_allclose(notebook.value("orbits[1].tolist()"), expected, atol=0.01)
    assert notebook.value("drift") < 0.01


#: Every notebook needs an entry, which checks the results that it computed.
CHECKS = {"01_tour.ipynb": check_tour, "02_numpy.ipynb": check_numpy}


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
