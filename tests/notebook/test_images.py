"""`wt.show`."""

import numpy as np
import pytest

import webtensor as wt
from tests.notebook.pages import HOSTILE, Page, block_means, moved

COLOURS = np.random.default_rng(0).integers(0, 256, (2, 6, 8, 4), np.uint8)
GREYS = np.arange(3 * 6 * 8).reshape(3, 6, 8)


def drawn(*arguments, **options):
    return Page(wt.show(*arguments, **options).html)


@pytest.mark.parametrize("channels", [3, 4])
@pytest.mark.parametrize("axes", [(0, 1, 2, 3), (0, 3, 1, 2)], ids=["last", "first"])
def test_colours_are_kept(device, on_device, channels, axes):
    expected = COLOURS[..., :channels]
    batch = wt.asarray(expected).transpose(axes)
    for images in (batch, batch / 255, list(batch), batch.numpy()):
        np.testing.assert_array_equal(drawn(images, size=8).images, expected)
    np.testing.assert_array_equal(drawn(batch[1], size=8).images, expected[1:])


def test_a_grid_of_matrices_shares_one_scale():
    expected = (255 * GREYS / GREYS.max()).round()
    for images, options in [
        (list(GREYS), {}),
        (GREYS, {"captions": wt.arange(3)}),
        (GREYS, {"channels": "none"}),
        (GREYS[:, None], {}),
        (GREYS[..., None], {}),
    ]:
        np.testing.assert_array_equal(
            np.mean(drawn(images, size=8, **options).images, -1), expected
        )


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"vmin": 1, "vmax": 6}, [0, 0, 51, 204]),
        ({"vmax": 10, "cmap": "gray_r"}, [255, 230, 204, 128]),
        ({"vmin": 7}, [0, 0, 0, 0]),
        ({"vmax": -1}, [255, 255, 255, 255]),
    ],
)
def test_the_range_can_be_given(options, expected):
    assert drawn([[0, 1, 2, 5]], size=4, **options).images[0][0, :, 0].tolist() == expected


def test_a_large_image_is_reduced_on_the_gpu(gpu):
    values = np.random.default_rng(0).random((301, 400), np.float32)
    x = -wt.asarray(-values)
    wt.synchronize(x)
    with wt.profile() as profile:
        (image,) = drawn(x, size=50, vmin=0, vmax=1).images
    np.testing.assert_allclose(image[..., 0], 255 * block_means(values, 8, 8), atol=0.51)
    assert moved(profile, "download") == 38 * 50 * 4


def test_a_long_batch_is_cut_short_and_says_so():
    page = drawn(np.zeros((1500, 2, 2)), range(1500), columns=10)
    assert len(page.all("figure")) == 100
    assert page.text.endswith("98 99 and 1,400 more")
    assert drawn([]).text == drawn(np.zeros((0, 5, 5)), []).text == "no images"


def test_frames_replace_each_other(outputs):
    picture = wt.show([[0.0]], "first", vmin=0, vmax=1)
    picture.update([[1.0]], "second")
    (frames,) = outputs
    assert [(p.text, p.images[0].max()) for p in map(Page, frames)] == [
        ("first", 0),
        ("second", 255),
    ]


def test_a_script_is_told_what_it_missed(capsys):
    wt.show(GREYS, ["a", "b", "c"])
    assert capsys.readouterr().out == "<3 images, which a notebook would show>\n"


def test_captions_stay_text():
    page = drawn(GREYS[0], HOSTILE)
    page.assert_inert()
    assert page.all("img")[0]["alt"] == HOSTILE


@pytest.mark.parametrize(
    ("images", "options", "message"),
    [
        (np.ones(5), {}, r"shape \(5,\) is not an image"),
        (np.ones((0, 5)), {}, "not an image"),
        (np.ones((2, 5, 6, 7)), {}, "not an image"),
        (np.ones((2, 1, 6, 7)), {"channels": "none"}, "not an image"),
        (np.ones((5, 6, 7)), {"channels": "last"}, "not an image"),
        (np.ones((5, 6, 7)), {"captions": ["a"]}, "5 images and 1 captions"),
        ("cat.png", {}, "an array of numbers, not str"),
        (GREYS, {"cmap": "jet"}, "cmap is one of gray"),
        (GREYS, {"channels": -1}, "'first', 'last' or 'none'"),
        (GREYS, {"size": 10**6}, "size is from 1"),
        (GREYS, {"columns": 0}, "at least 1"),
    ],
)
def test_mistakes_are_explained(images, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        wt.show(images, **options)


def test_inside_jit_there_is_nothing_to_show():
    with pytest.raises(TypeError, match="needs the value"):
        wt.jit(wt.show)(wt.ones((2, 2)))
