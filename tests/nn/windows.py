"""Convolution and pooling, and their pullbacks, in float64 and one window at a time."""

import numpy as np


def places(image, kernel, stride, padding, dilation=(1, 1)):
    """The pooled shape, and each stop with the taps and the elements that meet there."""
    axes = []
    for length, taps, step, margin, gap in zip(
        image, kernel, stride, padding, dilation, strict=True
    ):
        starts = range(-margin, length + margin - (taps - 1) * gap, step)
        reached = [start + gap * np.arange(taps) for start in starts]
        axes.append([(np.flatnonzero(ok := (at >= 0) & (at < length)), at[ok]) for at in reached])
    shape = tuple(map(len, axes))
    return shape, [
        ((i, j), np.ix_(axes[0][i][0], axes[1][j][0]), np.ix_(axes[0][i][1], axes[1][j][1]))
        for i, j in np.ndindex(shape)
    ]


def convolution(x, w, stride=(1, 1), padding=(0, 0), dilation=(1, 1), groups=1):
    """The result, and a function from its cotangent to those of `x` and `w`."""
    shape, stops = places(x.shape[2:], w.shape[2:], stride, padding, dilation)
    images = x.reshape(len(x), groups, -1, *x.shape[2:])
    filters = w.reshape(groups, -1, *w.shape[1:])
    y = np.zeros((len(x), *filters.shape[:2], *shape))
    for stop, taps, under in stops:
        y[..., *stop] = np.einsum("ngchw,gochw->ngo", images[..., *under], filters[..., *taps])

    def pullback(cotangent):
        g, dx, dw = cotangent.reshape(y.shape), np.zeros(images.shape), np.zeros(filters.shape)
        for stop, taps, under in stops:
            dx[..., *under] += np.einsum("ngo,gochw->ngchw", g[..., *stop], filters[..., *taps])
            dw[..., *taps] += np.einsum("ngo,ngchw->gochw", g[..., *stop], images[..., *under])
        return dx.reshape(x.shape), dw.reshape(w.shape)

    return y.reshape(len(x), len(w), *shape), pullback


def pooling(kind, x, kernel, stride, padding=(0, 0)):
    """The result, and a function from its cotangent to that of `x`."""
    shape, stops = places(x.shape[2:], kernel, stride, padding)
    y, shares = np.zeros((*x.shape[:2], *shape)), []
    for stop, _, under in stops:
        window = x[..., *under]
        flat = window.reshape(*x.shape[:2], -1)
        if kind == "max":
            y[..., *stop] = flat.max(-1)
            first = np.arange(flat.shape[-1]) == flat.argmax(-1)[..., None]
            shares.append(first.reshape(window.shape))
        else:
            y[..., *stop] = flat.sum(-1) / np.prod(kernel)
            shares.append(np.full(window.shape, 1 / np.prod(kernel)))

    def pullback(g):
        dx = np.zeros(x.shape)
        for (stop, _, under), share in zip(stops, shares, strict=True):
            dx[..., *under] += share * g[..., *stop, None, None]
        return dx

    return y, pullback
