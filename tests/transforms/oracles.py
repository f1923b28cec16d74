"""Checks of a transform against the plain function: finite differences, and loops."""

import numpy as np

import webtensor as wt

STEP = 1e-6


def direction(like, seed):
    rng = np.random.default_rng([seed, *like.shape])
    values = rng.standard_normal(like.shape)
    return values + 1j * rng.standard_normal(like.shape) if like.dtype.kind == "c" else values


def outputs(f, *values):
    """The plain function's results for ndarrays, as ndarrays."""
    return [np.asarray(y) for y in wt.tree.leaves(f(*map(wt.asarray, values)))]


def difference(f, values, directions):
    def at(step):
        return outputs(f, *(x + step * v for x, v in zip(values, directions, strict=True)))

    return [(a - b) / (2 * STEP) for a, b in zip(at(STEP), at(-STEP), strict=True)]


def check_derivatives(f, *values, order=2, tolerance=1e-6):
    """Both modes, and each of both again, in float64 on the CPU, along seeded directions."""

    def flat(*args):
        return [y for y in wt.tree.leaves(f(*args)) if y.dtype.kind in "fc"]

    with wt.use("cpu"):
        values = [np.asarray(x) for x in values]
        directions = [direction(x, 10 * order + i) for i, x in enumerate(values)]
        expected = difference(flat, values, directions)
        weights = [direction(y, 100 * order + i) for i, y in enumerate(expected)]
        scale = max([1, *(np.abs(y).max(initial=0) for y in expected)])

        def forward(*args):
            return wt.jvp(flat, args, directions)[1]

        def reverse(*args):
            return wt.vjp(flat, *args)[1](weights)

        for tangent, slope in zip(outputs(forward, *values), expected, strict=True):
            assert np.isfinite(slope).all()
            np.testing.assert_allclose(tangent, slope, rtol=0, atol=tolerance * scale)
        pulled = outputs(reverse, *values)
        assert [(g.shape, g.dtype) for g in pulled] == [(x.shape, x.dtype) for x in values]
        np.testing.assert_allclose(
            sum((g * v).sum().real for g, v in zip(pulled, directions, strict=True)),
            sum((w * slope).sum().real for w, slope in zip(weights, expected, strict=True)),
            rtol=0,
            atol=tolerance * scale * np.sqrt(1 + sum(y.size for y in expected)),
        )
        if order > 1:
            check_derivatives(forward, *values, order=order - 1, tolerance=tolerance)
            check_derivatives(reverse, *values, order=order - 1, tolerance=tolerance)


def check_vmap(f, *stacks, tolerance=1e-10):
    """Against a loop over the first axis: with every argument mapped, and with each alone."""
    count = len(stacks)
    for chosen in {tuple(range(count)), *((i,) for i in range(count))}:
        args = [x if i in chosen else x[0] for i, x in enumerate(stacks)]
        calls = [
            outputs(f, *(x[n] if i in chosen else x for i, x in enumerate(args)))
            for n in range(len(stacks[0]))
        ]
        mapped = wt.vmap(f, tuple(0 if i in chosen else None for i in range(count)))
        for result, expected in zip(outputs(mapped, *args), zip(*calls, strict=True), strict=True):
            assert (result.shape, result.dtype) == (np.shape(expected), expected[0].dtype)
            np.testing.assert_allclose(result, expected, rtol=tolerance, atol=tolerance)
