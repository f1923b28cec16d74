"""Every notebook runs to its end in JupyterLite, offline: all but the chat, without WebGPU too."""

import shutil
from urllib.parse import urljoin

import numpy as np
import pytest
from scipy import integrate, ndimage

from tests.browser.notebook import printed
from webtensor import resources

pytestmark = pytest.mark.browser

NOTEBOOKS = sorted(path.name for path in resources.folder("notebooks").glob("*.ipynb"))
CHAT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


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
    plate = np.array(notebook.value("plate.tolist()"))
    np.testing.assert_array_equal(notebook.value("banded.tolist()"), np.floor(plate * 16) / 16)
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


def check_autodiff(notebook, site, webgpu):
    def simulate(height):
        velocity, inside = np.zeros((64, 64)), np.pad(np.ones((62, 62)), 1)
        for _ in range(12):
            velocity += 0.25 * inside * ndimage.laplace(height)
            height = height + velocity
        return height

    with np.load(site / "files/data/digits.npz") as digits:
        secret = np.pad(digits["images"][0] / 255, 18)
    observed = simulate(secret)
    np.testing.assert_allclose(notebook.value("observed.tolist()"), observed, atol=1e-5)
    # Inside the edges the simulation is a symmetric matrix, and so its own transpose.
    gradient = notebook.value("gradient[1:-1, 1:-1].tolist()")
    np.testing.assert_allclose(gradient, -2 * simulate(observed)[1:-1, 1:-1], atol=1e-5)
    assert np.linalg.norm(notebook.value("guess.tolist()") - secret) < 0.2 * np.linalg.norm(secret)
    assert notebook.value("checkpoint_difference") < 1e-5


def check_training(notebook, site, webgpu):
    with np.load(site / "files/data/digits.npz") as digits:
        correct = np.mean(notebook.value("answers.tolist()") == digits["labels"][:100])
    assert notebook.value("accuracy") == correct > 0.6
    assert notebook.value("[point['step'] for point in curve.points]") == [10, 20]
    assert notebook.page.locator(".jp-RenderedVegaCommon5 canvas, .vega-embed").count() > 0
    assert notebook.page.get_by_text("step/s").or_(notebook.page.get_by_text("s/step")).count() == 1
    assert notebook.page.get_by_text("20/20").count() == 1


def check_chat(notebook, site, webgpu):
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(CHAT_MODEL)
    model = AutoModelForCausalLM.from_pretrained(CHAT_MODEL, dtype=torch.float32)

    def continuation(ids, count):
        output = model.generate(torch.tensor([ids]), max_new_tokens=count, do_sample=False)
        return output[0, len(ids) :].tolist()

    messages = notebook.value("messages")
    assert len(messages) == 5
    for turn in (2, 4):
        prompt = tokenizer.apply_chat_template(messages[:turn], add_generation_prompt=True)
        reply = tokenizer.decode(continuation(prompt["input_ids"], 6), skip_special_tokens=True)
        assert messages[turn]["content"] == reply
        assert notebook.page.get_by_text(reply, exact=True).count() > 0

    ids = tokenizer.encode("The tallest mountain on Earth is")
    best = model(torch.tensor([ids])).logits[0, -1].softmax(0).topk(8)
    assert notebook.value("likeliest.tolist()") == best.indices.tolist()
    chances = notebook.value("chances[likeliest].tolist()")
    np.testing.assert_allclose(chances, best.values.tolist(), rtol=1e-3)
    assert notebook.value("written") == continuation(ids, 3)
    assert notebook.value("len(profile.dispatches) > 0") == webgpu
    assert notebook.value("profile.compiles + profile.fallbacks") == []


#: Every notebook needs an entry, which checks the results that it computed.
CHECKS = {
    "01_tour.ipynb": check_tour,
    "02_numpy.ipynb": check_numpy,
    "03_autodiff.ipynb": check_autodiff,
    "04_training.ipynb": check_training,
    "05_chat.ipynb": check_chat,
}
#: Edits that make the long notebooks quick.
SHORTCUTS = {
    "03_autodiff.ipynb": {"ROUNDS = 40": "ROUNDS = 20", "stages=6": "stages=2"},
    "04_training.ipynb": {
        "STEPS = 500": "STEPS = 20",
        "BATCH = 64": "BATCH = 32",
        "HELD_OUT = 1000": "HELD_OUT = 100",
    },
    "05_chat.ipynb": {"MAX_TOKENS = 100": "MAX_TOKENS = 6"},
}


def test_every_notebook_is_checked():
    assert list(CHECKS) == NOTEBOOKS


@pytest.mark.parametrize("name", [name for name in NOTEBOOKS if name != "05_chat.ipynb"])
@pytest.mark.parametrize("webgpu", [True, False], ids=["webgpu", "numpy"])
def test_notebooks_run_to_their_ends(shared_notebook, site, name, webgpu):
    run(shared_notebook(webgpu=webgpu), site, name, webgpu)


@pytest.fixture
def hub(web_root, site_url):
    """The address of a stand-in for Hugging Face, on loopback, that has the chat's model."""
    from huggingface_hub import hf_hub_download

    folder = web_root / "hub" / CHAT_MODEL / "resolve/main"
    folder.mkdir(parents=True)
    settings = ["config", "generation_config", "tokenizer", "tokenizer_config"]
    for file in ["model.safetensors", *(f"{name}.json" for name in settings)]:
        (folder / file).symlink_to(hf_hub_download(CHAT_MODEL, file))
    yield urljoin(site_url, "/hub")
    shutil.rmtree(web_root / "hub")


def test_the_chat_says_what_transformers_says(shared_notebook, site, hub):
    notebook = shared_notebook(webgpu=True)
    notebook.execute(f"import os; os.environ['HF_ENDPOINT'] = {hub!r}")
    run(notebook, site, "05_chat.ipynb", webgpu=True)


def shortened(site, name):
    text = (site / "files" / name).read_text(encoding="utf-8")
    for before, after in SHORTCUTS.get(name, {}).items():
        assert text.count(before) == 1
        text = text.replace(before, after)
    return text


def run(notebook, site, name, webgpu):
    notebook.load(shortened(site, name))
    earlier = notebook.probe["dispatches"]
    outputs = notebook.run_all_cells()

    assert printed(outputs, "stderr") == ""
    assert notebook.value("wt.info().gpu is not None") == webgpu
    assert (notebook.probe["dispatches"] > earlier) == webgpu
    assert notebook.probe["errors"] == []
    assert notebook.console_errors == []
    assert notebook.hosts - {None} == {"127.0.0.1"}
    CHECKS[name](notebook, site, webgpu)
