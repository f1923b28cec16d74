"""Small computations that together dispatch every kernel variant, each with NumPy's answer.

Sizes end in the middle of a vector, a tile and a workgroup, which is where an index goes astray.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

import webtensor as wt
from tests.checks import normal, whole
from tests.nn import attending, gguf_blocks, windows
from webtensor import nn


@dataclass(frozen=True)
class Case:
    name: str
    #: The names of variants that it must dispatch.
    variants: frozenset[str]
    #: The `Target.software` that it needs.
    software: bool
    #: Gives pairs of a lazy array on the default device and NumPy's value for it.
    compute: Callable
    #: A fraction of each value and of a typical one. With none, the results are exact.
    tolerance: float

    def __str__(self):
        return self.name

    def check(self):
        """Runs it on the default device, compares with NumPy, and returns the profile."""
        with wt.profile() as profile:
            pairs = [(ours.numpy(), expected) for ours, expected in self.compute()]
        assert not profile.fallbacks
        assert self.variants <= {dispatch.kernel for dispatch in profile.dispatches}
        for actual, expected in pairs:
            assert actual.shape == np.shape(expected)
            if self.tolerance:
                margin = self.tolerance * np.sqrt(np.mean(np.abs(expected) ** 2))
                np.testing.assert_allclose(actual, expected, self.tolerance, margin)
            else:
                np.testing.assert_array_equal(actual, expected)
        return profile


CASES: list[Case] = []


def case(hardware="", software="", tolerance=0.0, **arguments):
    """Lists a function once for each class of adapter whose variants are named."""

    def register(function):
        name = "-".join(map(str, [function.__name__, *arguments.values()]))
        for kind, variants in (("hardware", hardware), ("software", software)):
            if variants:
                compute, names = partial(function, **arguments), frozenset(variants.split())
                CASES.append(Case(f"{name}-{kind}", names, kind == "software", compute, tolerance))
        return function

    return register


@case("map/single", tolerance=1e-5)
def functions_of_views():
    (x, a), (y, b) = normal(7, 43), normal(43, 7)
    ours = wt.tanh(x) * wt.exp(y.T) + wt.log1p(abs(x[::-1])) - wt.sin(9 * y[:, 0])
    yield ours, np.tanh(a) * np.exp(b.T) + np.log1p(abs(a[::-1])) - np.sin(9 * b[:, 0])


@case(software="map/runs")
def long_rows():
    (x, a), (y, b) = whole(67, 1001), whole(1001)
    yield x * y + 1, a * b + 1


@case("map/single", dtype="int8")
@case("map/single", dtype="float16")
@case("map/single", dtype="int64")
def arithmetic(dtype):
    (x, a), (y, b) = whole(259, dtype=dtype), whole(259, dtype=dtype, seed=1)
    yield wt.where(x > y, x * 31, x // (abs(y) + 1)), np.where(a > b, a * 31, a // (abs(b) + 1))


@case("map/single")
def writing_part_of_a_word():
    (x, a), (y, b) = whole(5, 13, dtype="uint8"), whole(4, 4, dtype="uint8")
    x[1:, 2::3], a[1:, 2::3] = y, b
    yield x, a


@case("map/single")
def gathering():
    (x, a), (i, b) = whole(9, 5), whole(61, dtype="int64")
    yield x[i], a[b]


@case("reduce/team", "reduce/solo")
def sums():
    x, a = whole(3, 1237)
    yield (x * x).sum(1), (a * a).sum(1)


@case("reduce/team", "reduce/solo")
def positions_across_rows():
    x, a = whole(131, 37, dtype="int32")
    yield x.argmax(0), a.argmax(0)


@case("softmax/team", "softmax/solo", tolerance=1e-5)
def softmax():
    x, a = normal(5, 333)
    yield nn.softmax(x), np.exp(a) / np.exp(a).sum(1, keepdims=True)


@case("normalise/team", "normalise/solo", tolerance=1e-5)
def layer_norm():
    (x, a), (weight, b) = normal(19, 268), normal(268)
    centred = a - a.mean(1, keepdims=True)
    yield nn.layer_norm(x, weight), centred / np.sqrt(a.var(1, keepdims=True) + 1e-5) * b


@case("matmul/tiled64", "matmul/registers", rows=67, depth=35, columns=69)
@case("matmul/tiled128", rows=1028, depth=4, columns=2044)
def matmul(rows, depth, columns):
    (x, a), (y, b), (bias, c) = whole(rows, depth), whole(depth, columns), whole(columns)
    yield wt.maximum(x @ y + bias, 0), np.maximum(a @ b + c, 0)


@case("scan/team", "scan/solo")
def running_sums():
    x, a = whole(2, 4099, dtype="int32")
    yield wt.cumsum(x, axis=1, dtype="int32"), np.cumsum(a, axis=1)


@case("scatter")
def scattering():
    (x, a), (i, b), (y, c) = whole(9), whole(301, dtype="int32"), whole(301)
    wt.add.at(x, i, y)
    np.add.at(a, b, c)
    yield x, a


@case("scatter")
def assigning_where_the_last_wins():
    (x, a), (i, b) = whole(11, dtype="int16"), whole(301, dtype="int32")
    x[i], a[b] = whole(301, dtype="int16")
    yield x, a


@case("search")
def searching():
    (x, a), edges = whole(263), np.arange(-3, 4, dtype=np.float32)
    yield wt.searchsorted(wt.asarray(edges), x), np.searchsorted(edges, a)


@case("sort/team merge/team", "sort/solo merge/solo")
def sorting():
    x, a = whole(2, 777)
    yield wt.argsort(x, stable=True), np.argsort(a, stable=True)


@case("user")
def a_users_kernel():
    code = "fn main(i: u32) { z[i] = params.a * x[i] + f32(y[i]); }"
    (x, a), (y, b) = whole(301), whole(301, dtype="int32")
    yield wt.kernel(code, ["x", "y"], "z", params={"a": float})(x, y, a=3.0), 3 * a + b


@case("fft/team", "fft/solo", tolerance=1e-5, length=60)
@case("fft/chirp", tolerance=1e-5, length=37)
def fourier(length):
    (x, a), (y, b) = normal(3, length), normal(3, length, seed=1)
    yield wt.fft.fft(x + 1j * y), np.fft.fft(a + 1j * b)


@case("conv/tiled", "conv/registers", channels=9)
@case("conv/thin", channels=3)
def convolution(channels):
    (x, a), (w, b) = whole(2, 3, 7, 9), whole(channels, 3, 3, 2)
    yield nn.conv2d(x, w, padding=1), windows.convolution(a, b, padding=(1, 1))[0]


@case("conv/filters_thin", "conv/filters")
def gradient_of_filters():
    (x, a), (w, b), (g, c) = whole(2, 2, 7, 9), whole(3, 2, 2, 3), whole(2, 3, 3, 4)
    _, pullback = wt.vjp(lambda w: nn.conv2d(x, w, stride=2), w)
    yield pullback(g)[0], windows.convolution(a, b, (2, 2))[1](c)[1]


@case("pool/single unpool/single", "pool/runs unpool/runs")
def pooling():
    (x, a), (g, b) = whole(2, 3, 7, 9), whole(2, 3, 4, 5)
    y, pullback = wt.vjp(lambda x: nn.max_pool2d(x, 3, 2, 1), x)
    expected, expected_pullback = windows.pooling("max", a, (3, 3), (2, 2), (1, 1))
    yield y, expected
    yield pullback(g)[0], expected_pullback(b)


@case("attention/tiled", "attention/registers", tolerance=1e-5, queries=35, keys=41)
@case("attention/decode_wide attention/merge", "attention/decode_deep", 1e-5, queries=1, keys=531)
def attention(queries, keys):
    operands, options = attending.draw(1, 2, 1, queries, keys, 12, 12, ["causal"])
    ours = nn.attention(*map(attending.single, operands), **options)
    yield ours, attending.reference(np, *operands, **options)


def packed(name, rows, columns):
    data, weights = gguf_blocks.sample(name, rows, columns)
    return nn.PackedMatrix.from_bytes(data, (rows, columns), name), weights


@case("packed/matvec_team", "packed/matvec_solo", tolerance=1e-5, name="q4_0", tokens=1)
@case("packed/tiled", "packed/registers", tolerance=1e-5, name="q8_0", tokens=19)
def packed_product(name, tokens):
    (matrix, weights), (x, a) = packed(name, 70, 96), normal(tokens, 96)
    yield nn.linear(x, matrix), a @ weights.T


@case("unpack", name="q6_k", columns=256)
@case("unpack", name="bfloat16", columns=77)
def packed_rows(name, columns):
    (matrix, weights), ids = packed(name, 11, columns), [10, 0, 3, 3]
    yield nn.embedding(ids, matrix), weights[ids].astype(np.float32)
