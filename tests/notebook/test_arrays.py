"""An array's rich display."""

import numpy as np
import pytest

import webtensor as wt
from tests.notebook.pages import Page, block_means, moved
from webtensor.notebook import pixels, shrinking

#: The ends of viridis.
LOW, HIGH = [68, 1, 84], [253, 231, 37]
NAN, ABOVE, BELOW = [255, 0, 255], [255, 0, 0], [0, 255, 255]


def shown(array):
    return Page(array._repr_html_())


def computed(values, dtype=None):
    """An array with no copy on the host, if its device is a GPU that has the dtype."""
    array = wt.asarray(values[::-1], dtype=dtype)[::-1].copy()
    wt.synchronize(array)
    return array


def test_it_shows_shape_dtype_device_range_and_values(device):
    values = np.arange(6, dtype=np.float32).reshape(2, 3) - 1.5
    page = shown(computed(values))
    assert page.text.startswith(f"(2, 3) float32 on {device} · values from -1.5 to 3.5")
    assert str(values) in page.raw
    (image,) = page.images
    assert (image[0, 0].tolist(), image[-1, -1].tolist()) == (LOW, HIGH)


@pytest.mark.parametrize("blocks", [(1, 5), (3, 1), (4, 7), (50, 2)])
def test_blocks_are_averaged_to_the_ragged_edge(device, on_device, blocks):
    values = np.random.default_rng(0).standard_normal((37, 23), np.float32)
    means = shrinking.shrunk(shrinking.located(computed(values).T[::-1]), *blocks)
    np.testing.assert_allclose(means, block_means(values.T[::-1], *blocks), atol=1e-6)


@pytest.mark.parametrize("name", ["gpu", "auto"])
@pytest.mark.parametrize("max_bytes", [1 << 27, 1 << 20], ids=["whole", "sharded"])
def test_a_large_array_is_reduced_on_its_gpu(engine, name, max_bytes):
    engine.target = engine.target._replace(max_bytes=max_bytes)
    with wt.use("gpu"):
        x = wt.arange(801.0)[:, None] + wt.zeros(640)
        wt.synchronize(x)
    x._cell.node.device = x.device if name == "gpu" else "auto"
    with wt.profile() as profile:
        page = shown(x)
    assert "values from 0 to 800" in page.text
    assert "means of 6 \N{MULTIPLICATION SIGN} 4 blocks" in page.text
    assert (page.images[0][0] == LOW).all() and (page.images[0][-1] == HIGH).all()
    assert moved(profile, "download") < 160 * 160 * 4
    assert (moved(profile, "upload"), profile.fallbacks) == (0, [])


def test_what_is_on_the_host_stays_there(gpu):
    for x in (wt.asarray(np.ones((300, 300))), wt.asarray(np.full((300, 300), 1j))):
        with wt.profile() as profile:
            assert "from 1 to 1" in shown(x).text
        assert profile.transfers + profile.dispatches + profile.fallbacks == []


def test_one_bad_value_among_many_is_counted_and_marked(device, on_device):
    values = np.full((2, 640), 3e38, np.float32)
    values[0, [1, 5, 9, 12, 13, 20]] = np.nan, np.inf, -np.inf, np.inf, -np.inf, -3e38
    page = shown(computed(values))
    assert "finite values from -3e+38 to 3e+38 · 1 NaN · 2 +inf · 2 -inf" in page.text
    assert page.images[0][0, :5].tolist() == [NAN, ABOVE, BELOW, ABOVE, HIGH]


@pytest.mark.parametrize(
    ("dtype", "last", "note"),
    [
        ("bool", True, "values from False to True"),
        ("int8", 127, "values from 0 to 127"),
        ("int64", 2**62 + 1, f"values from 0 to {2**62 + 1}"),
        ("float16", 60000, "values from 0 to 6e+04"),
        ("bfloat16", 512, "values from 0 to 512"),
        ("complex64", 3 + 4j, "magnitudes from 0 to 5"),
    ],
)
@pytest.mark.parametrize("device", ["cpu", "hardware"], indirect=True)
def test_every_kind_of_dtype(device, on_device, dtype, last, note):
    x = wt.zeros(640, dtype=dtype)
    x[320:] = last
    page = shown(x)
    assert f"(640,) {dtype} on {device} · {note}" in page.text
    assert page.images[0][0, [0, -1]].tolist() == [LOW, HIGH]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("values", "note", "images"),
    [
        (np.float32(2.5), "() float32 on auto 2.5", 0),
        (np.zeros((0, 3)), "(0, 3) float64 on auto []", 0),
        (np.full(3, np.nan), "auto · 3 NaN", 1),
        (np.ones((2, 2)), "from 1 to 1", 1),
        (np.tile([1.7e308, 1.7e308, -1.7e308, -1.7e308], 160), "from -1.7e+308 to 1.7e+308", 1),
        (np.ones((2, 5, 5)), "[0] [1]", 2),
        (np.ones((2, 1, 3, 2, 2)), "[0, 0, 0] [0, 0, 1] [0, 0, 2] [1, 0, 0]", 4),
    ],
)
def test_odd_shapes_and_values(values, note, images):
    page = shown(wt.asarray(values, device="auto"))
    assert note in page.text
    assert len(page.images) == images


def test_a_broadcast_is_not_visited_element_by_element():
    row = wt.asarray([np.nan, 1.0, 2.0], device="cpu")
    page = shown(wt.broadcast_to(row, (500, 10**6, 3)))
    assert "from 1 to 2 · 500,000,000 NaN" in page.text


@pytest.mark.parametrize("axes", [(0, 1, 2), (2, 0, 1)])
def test_a_photograph_keeps_its_colours(axes):
    photograph = np.random.default_rng(0).integers(0, 256, (160, 90, 3), np.uint8)
    for values in (photograph, photograph / 255):
        (image,) = shown(wt.asarray(values.transpose(axes), device="cpu")).images
        np.testing.assert_array_equal(image, photograph)


@pytest.mark.parametrize("transform", [wt.jit, wt.vmap])
def test_a_placeholder_has_only_a_shape(transform):
    pages = []
    transform(lambda x: pages.append(shown(x.ravel()[:1] + 1)) or x)(wt.ones((2, 3)))
    assert pages[0].text.startswith("(1,) float32 on auto · a placeholder")


def test_displaying_leaves_a_derivative_alone(device, on_device, capsys):
    def loss(x):
        y = x * x
        assert "values from 0 to 1.521e+05" in shown(y).text
        wt.show(y[None], size=8)
        return y.sum()

    x = wt.arange(391.0)
    np.testing.assert_array_equal(wt.grad(loss)(x), 2 * np.arange(391))
    assert float(wt.jvp(loss, [x], [wt.ones(391)])[1]) == 390 * 391


def test_where_python_cannot_wait_nothing_is_read(gpu, engine, monkeypatch):
    x = wt.arange(5.0) * 2
    monkeypatch.setattr(engine.backend, "can_block", lambda: False)
    with wt.profile() as profile:
        assert "(5,) float32" in (text := shown(x).text)
    assert "numpy_async" in text
    assert profile.transfers == []


@pytest.mark.desktop
@pytest.mark.parametrize("name", pixels.COLOUR_MAPS)
def test_colour_maps_are_close_to_matplotlibs(name):
    from matplotlib import colormaps

    shares = np.linspace(0, 1, 256)[None]
    expected = 255 * colormaps[name](shares)[..., :3]
    np.testing.assert_allclose(pixels.mapped(shares, name, 0, 1), expected, atol=20)
