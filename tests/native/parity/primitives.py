"""An operation or more for each primitive that is not elementwise."""

import numpy as np

import webtensor as wt
from tests.native.parity.cells import COMPLEX, DTYPES, FLOATS, INTEGERS, SHAPE, Operation
from tests.nn import attending, gguf_blocks, windows
from webtensor import nn

_NUMBERS = (*INTEGERS, *FLOATS, *COMPLEX)
_ROWS = np.array([4, 0, 4, -1, 2, 1])
_HALF = np.arange(SHAPE[1]) < 5
_DOUBLING = wt.kernel(
    "fn main(i: u32) { y[i] = i; z[i] = x[i] + x[i]; }", "x", ["y", "z"], dtype={"y": "uint32"}
)


def _shared(name, dtypes, function, **options):
    """An operation that reads the same in both libraries."""
    return Operation(
        name, dtypes, lambda x, y: function(wt, x, y), lambda x, y, _: function(np, x, y), **options
    )


def _written(x, key, values):
    x = x.copy()
    x[key] = values
    return x


def _combined_at(ufunc, x, y):
    x = x.copy()
    ufunc.at(x, _ROWS, y)
    return x


def _images(x):
    return x.reshape(1, 1, *SHAPE)


def _filters(y):
    return y[:, :3].reshape(2, 1, 3, 3)


def _softmax(x):
    return np.exp(x) / np.exp(x).sum(-1, keepdims=True)


def _normalised(x):
    return (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5)


def _normalised_pullback(x, g):
    z, spread = _normalised(x), np.sqrt(x.var(-1, keepdims=True) + 1e-5)
    return (g - g.mean(-1, keepdims=True) - z * (g * z).mean(-1, keepdims=True)) / spread


def _pullback(function, x, cotangent):
    return wt.vjp(function, x)[1](cotangent)[0]


def _pooled(x):
    return windows.pooling("max", _images(x), (2, 2), (2, 2))


def _packed():
    data, weights = gguf_blocks.sample("q8_0", 7, 32)
    return nn.PackedMatrix.from_bytes(data, weights.shape, "q8_0"), weights


def _wide(x):
    return x.reshape(-1)[:64].reshape(2, 32)


OPERATIONS = [
    _shared(
        "views and broadcasts",
        DTYPES,
        lambda xp, x, y: xp.where(_HALF, x[::-1, ::-1], y[0]),
        exact=True,
    ),
    _shared("concatenate", DTYPES, lambda xp, x, y: xp.concatenate([x[:3], y[3:]]), exact=True),
    _shared("gather", DTYPES, lambda xp, x, y: x[xp.asarray(_ROWS) * 1], exact=True),
    _shared("slice assignment", DTYPES, lambda xp, x, y: _written(x, np.s_[:, ::2], y[:, :6])),
    _shared("index assignment", DTYPES, lambda xp, x, y: _written(x, _ROWS, y), exact=True),
    _shared("add.at", DTYPES, lambda xp, x, y: _combined_at(xp.add, x, y), sums=True),
    _shared("maximum.at", DTYPES, lambda xp, x, y: _combined_at(xp.maximum, x, y), exact=True),
    _shared("arange", ("int64",), lambda xp, x, y: x + xp.arange(SHAPE[1])),
    _shared("sum", DTYPES, lambda xp, x, y: x.sum(1), sums=True),
    _shared("prod", DTYPES, lambda xp, x, y: y.prod(1)),
    _shared("max", DTYPES, lambda xp, x, y: x.max(1), exact=True),
    _shared("argmax", DTYPES, lambda xp, x, y: x.argmax(1)),
    _shared("any", ("bool",), lambda xp, x, y: (x & y).any(1)),
    _shared("cumsum", DTYPES, lambda xp, x, y: xp.cumsum(x, axis=1), sums=True),
    _shared("sort", DTYPES, lambda xp, x, y: xp.sort(x), exact=True),
    _shared("searchsorted", DTYPES, lambda xp, x, y: xp.searchsorted(xp.sort(x)[0], y)),
    _shared("matmul", DTYPES, lambda xp, x, y: x.T @ y, sums=True),
    _shared("convolve", _NUMBERS, lambda xp, x, y: xp.convolve(x[0], y[0, :3]), sums=True),
    _shared("fft", (*FLOATS, *COMPLEX), lambda xp, x, y: xp.fft.fft(x, 4), sums=True),
    _shared("fft of a prime length", COMPLEX, lambda xp, x, y: xp.fft.fft(x, 37), sums=True),
    Operation("softmax", FLOATS, lambda x, y: nn.softmax(x), lambda x, y, _: _softmax(x)),
    Operation(
        "cross_entropy",
        FLOATS,
        lambda x, y: nn.cross_entropy(x, wt.asarray(_ROWS % 6), reduction="none"),
        lambda x, y, _: -np.log(_softmax(x)[np.arange(6), _ROWS % 6]),
        sums=True,
    ),
    Operation(
        "layer_norm",
        FLOATS,
        lambda x, y: nn.layer_norm(x),
        lambda x, y, _: _normalised(x),
        sums=True,
    ),
    Operation(
        "gradient of layer_norm",
        FLOATS,
        lambda x, y: _pullback(nn.layer_norm, x, y),
        lambda x, y, _: _normalised_pullback(x, y),
        sums=True,
    ),
    Operation(
        "conv2d",
        FLOATS,
        lambda x, y: nn.conv2d(_images(x), _filters(y)),
        lambda x, y, _: windows.convolution(_images(x), _filters(y))[0],
        sums=True,
    ),
    Operation(
        "max_pool2d",
        FLOATS,
        lambda x, y: nn.max_pool2d(_images(x), 2),
        lambda x, y, _: _pooled(x)[0],
    ),
    Operation(
        "gradient of max_pool2d",
        FLOATS,
        lambda x, y: _pullback(lambda x: nn.max_pool2d(x, 2), _images(x), _images(y)[..., :3, :5]),
        lambda x, y, _: _pooled(x)[1](_images(y)[..., :3, :5]),
    ),
    Operation(
        "attention",
        FLOATS,
        lambda x, y: nn.attention(_images(x), _images(y), _images(x)),
        lambda x, y, _: attending.reference(np, _images(x), _images(y), _images(x)),
        sums=True,
    ),
    Operation(
        "linear with packed weights",
        FLOATS[:3],
        lambda x, y: nn.linear(_wide(x), _packed()[0]),
        lambda x, y, _: _wide(x) @ _packed()[1].T,
        sums=True,
    ),
    Operation(
        "embedding of packed weights",
        ("int32", "int64"),
        lambda x, y: nn.embedding(y[0] % 7, _packed()[0]),
        lambda x, y, _: _packed()[1][y[0] % 7],
    ),
    Operation(
        "wt.kernel",
        ("int32", "uint32", "float32"),
        lambda x, y: _DOUBLING(x)[1],
        lambda x, y, _: x + x,
    ),
    _shared("linalg factorisations", ("float32",), lambda xp, x, y: xp.linalg.svdvals(x)),
    _shared("subtract.reduce", ("float32",), lambda xp, x, y: xp.subtract.reduce(x, 1)),
]
