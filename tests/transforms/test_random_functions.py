"""Random polynomial functions that view, gather and write, under each transform, against NumPy."""

import os
import random

import numpy as np
import pytest

import webtensor as wt

#: For a longer search, set WEBTENSOR_PROGRAMS to some thousands.
SEEDS = range(int(os.environ.get("WEBTENSOR_PROGRAMS", "40")))
SIDE = 8


def function(seed):
    """Of three square matrices, which it writes to. Every call makes the same choices."""

    def f(*arrays):
        xp, choose = np if isinstance(arrays[0], np.ndarray) else wt, random.Random(seed)
        values = list(arrays)

        def pick():
            x = choose.choice(values)
            return choose.choice([x, x, x.T, x[::-1], x[:, ::-1]])

        def window(rows, columns):
            top, left = choose.randint(0, SIDE - rows), choose.randint(0, SIDE - columns)
            return np.s_[top : top + rows, left : left + columns]

        def indices():
            return np.array(choose.choices(range(-SIDE, SIDE), k=SIDE))

        def assign():
            shape = choose.choice([(SIDE, SIDE), (1, 3), (SIDE - 2, SIDE - 1), (SIDE, 1)])
            target, key, value = pick(), window(*shape), pick()[window(*shape)]
            formulas = [value.copy, lambda: target[key] - value, lambda: target[key] * value / 4]
            target[key] = choose.choice(formulas)()

        def update():
            target = choose.choice(arrays)
            target -= choose.choice(formulas)() / 2

        def scatter():
            pick()[indices()] = pick().copy()

        formulas = [
            lambda: pick() + pick(),
            lambda: pick() * pick()[window(1, SIDE)] / 2,
            lambda: pick() * pick()[window(1, 1)] / 2,
            lambda: pick() @ pick() / 8,
            lambda: pick() - pick().mean(choose.randrange(2), keepdims=True),
            lambda: pick()[:, indices()],
            lambda: pick().copy(),
            lambda: xp.concatenate([pick()[:3], pick()[3:]]),
            lambda: xp.cumsum(pick(), choose.randrange(2)) / 4,
        ]
        for _ in range(choose.randint(3, 14)):
            action = choose.choice([None, None, None, assign, assign, update, update, scatter])
            if action:
                action()
            else:
                values.append(choose.choice(formulas)())
        return values[-1] * 1, choose.choice(values).copy()

    return f


def inputs(seed, *stack):
    return np.random.default_rng(seed).uniform(-1, 1, (3, *stack, SIDE, SIDE)).astype(np.float32)


def assert_near(results, expected, seed):
    scale = max(1, *(np.abs(each).max() for each in expected))
    np.testing.assert_allclose(results, expected, 0, 2e-5 * scale, err_msg=f"seed {seed}")


def some(device):
    """Each new function compiles kernels."""
    return SEEDS if device == "cpu" else SEEDS[:: 10 if len(SEEDS) < 100 else 1]


def test_replays_agree_with_numpy(device):
    for seed in some(device):
        f, theirs = function(seed), inputs(seed).astype(np.float64)
        ours = list(map(wt.asarray, inputs(seed)))
        jitted = wt.jit(lambda a, b, f=f, c=ours[2]: f(a, b, c))
        for _ in range(3):
            results = jitted(*ours[:2])
            assert_near([*results, *ours], [*f(*theirs), *theirs], seed)
            theirs = np.array(ours, np.float64)


@pytest.mark.parametrize("around", [wt.jit, wt.checkpoint])
def test_derivatives_agree_with_a_complex_step(device, around):
    for seed in some(device)[around is wt.jit :: 2]:
        f, values, direction = function(seed), inputs(seed), inputs(seed + 1)

        def loss(*arrays, f=f):
            first, second = f(*arrays)
            return (first * second).mean() + arrays[0][1, 2]

        slope = loss(*values + 1e-30j * direction.astype(np.float64)).imag * 1e30
        gradient = around(wt.grad(wt.checkpoint(loss) if seed % 4 < 2 else loss, (0, 1, 2)))(
            *values
        )
        tangent = wt.jvp(around(loss), tuple(values), tuple(direction))[1]
        assert_near([np.vdot(gradient, direction), tangent], [slope, slope], seed)


def test_a_map_agrees_with_a_loop(device):
    for seed in some(device)[::2]:
        f, theirs = function(seed), inputs(seed, 2).astype(np.float64)
        ours = list(map(wt.asarray, inputs(seed, 2)))
        expected = np.stack([f(*theirs[:, i]) for i in range(2)], 1)
        assert_near([*wt.vmap(f)(*ours), *ours], [*expected, *theirs], seed)
