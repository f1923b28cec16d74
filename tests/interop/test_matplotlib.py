import warnings

import numpy as np
import pytest

import webtensor as wt

pytestmark = pytest.mark.desktop


def pixels(draw, x, projection=None):
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.figure import Figure

    canvas = FigureCanvasAgg(Figure((2, 2), dpi=40))
    draw(canvas.figure.add_subplot(projection=projection), x)
    canvas.draw()
    return np.asarray(canvas.buffer_rgba())


DRAWINGS = {
    "imshow": lambda axes, x: axes.imshow(x, vmin=x.min(), vmax=x.max()),
    "colour image": lambda axes, x: axes.imshow(x.reshape(4, 4, 3)),
    "plot": lambda axes, x: axes.plot(x[0], x.T, x[1]),
    "scatter": lambda axes, x: axes.scatter(x[0], x[1], c=x[2], s=x[3]),
    "hist": lambda axes, x: axes.hist(x.ravel(), bins=5),
    "boxplot": lambda axes, x: axes.boxplot(x),
    "bar": lambda axes, x: axes.bar(x[0], x[1]),
    "contourf": lambda axes, x: axes.contourf(x),
    "pcolormesh": lambda axes, x: axes.pcolormesh(x),
    "fill_between": lambda axes, x: axes.fill_between(x[0], x[1], x[2]),
    "errorbar": lambda axes, x: axes.errorbar(x[0], x[1], x[2]),
    "quiver": lambda axes, x: axes.quiver(x, x),
}


@pytest.mark.parametrize("name", DRAWINGS)
def test_the_picture_is_that_of_the_same_ndarray_and_nothing_warns(name):
    host = np.random.default_rng(0).random((6, 8), np.float32)
    expected = pixels(DRAWINGS[name], host)
    with warnings.catch_warnings(action="error"):
        np.testing.assert_array_equal(pixels(DRAWINGS[name], wt.asarray(host) * 1), expected)


def test_a_surface_which_matplotlib_walks_by_strides():
    def draw(axes, x):
        axes.plot_surface(x.T, x[::-1].T, x[:, ::-1].T)

    host = np.random.default_rng(0).random((6, 8), np.float32)
    np.testing.assert_array_equal(pixels(draw, wt.asarray(host), "3d"), pixels(draw, host, "3d"))
