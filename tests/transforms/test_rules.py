"""The rules of the primitives that move, reduce and multiply."""

import numpy as np
import pytest

import webtensor as wt
from tests.checks import assert_close
from tests.transforms.oracles import check_derivatives, check_vmap

ROWS = np.array([2, 0, 2, -1])


def assigned(x, key, value):
    x = x.copy()
    x[key] = value
    return x


def combined(ufunc, x, key, value):
    x = x.copy()
    ufunc.at(x, key, value)
    return x


#: Of x and y, both of shape (3, 4).
CASES = {
    "transpose": lambda x, y: x.T * y.T[::-1],
    "slices": lambda x, y: x[1:, ::2] * x[:2, 1::2] + y[::-2, 3:0:-2],
    "stencil": lambda x, y: (x[1:, 1:] + x[:-1, 1:] + x[1:, :-1] + x[:-1, :-1]) ** 2 * y[1:, 1:],
    "element": lambda x, y: x[1, 2] * y[0, 0] * x[1, 2],
    "many elements": lambda x, y: sum(a * b for a, b in zip(x.ravel(), y.ravel(), strict=True)),
    "reshape": lambda x, y: x.T.reshape(2, 6) * y.reshape(2, 6),
    "broadcast": lambda x, y: wt.broadcast_to(x[:, None, :1], (2, 3, 3, 4)) * y,
    "diagonal": lambda x, y: wt.diagonal(x) * wt.diagonal(y, 1),
    "short windows": lambda x, y: wt.sliding_window_view(x.ravel(), 3) * y[0, :3],
    "long windows": lambda x, y: wt.sliding_window_view(wt.tile(x.ravel(), 2), 12) * y.ravel(),
    "assignment": lambda x, y: assigned(x, np.s_[1:, ::2], y[0, :2] * x[0, 0]) ** 2,
    "overlapping assignment": lambda x, y: assigned(x, np.s_[1:], x[:2] * y[1:]) * x,
    "take": lambda x, y: x[ROWS] * y[:, ROWS][ROWS],
    "two indices": lambda x, y: x[ROWS, ROWS[::-1]] * y[1],
    "computed indices": lambda x, y: x[y.argmax(0)] * x[:, y.argmin(1)].sum(),
    "scatter": lambda x, y: assigned(x, ROWS, y[[0, 1, 2, 1]]) ** 2,
    "scatter of one value": lambda x, y: assigned(x, (ROWS, ROWS), y[0, 0]) ** 2,
    "mask": lambda x, y: assigned(x, y > 0, y[0, 0]) ** 2,
    "add.at": lambda x, y: combined(wt.add, x, ROWS, y[0]) ** 2,
    "multiply.at": lambda x, y: combined(wt.multiply, x, ROWS, y[0]),
    "maximum.at": lambda x, y: combined(wt.maximum, x, ROWS, y[[0, 1, 2, 1]]) ** 2,
    "concatenate": lambda x, y: wt.concatenate([x, y[:, :0], x * y, y[:, :1]], 1) ** 2,
    "list": lambda x, y: wt.asarray([[x[0, 0] * y[1, 1], 2], [y[0, 1], x[2, 2]]]) ** 2,
    "sum": lambda x, y: (x * y).sum(0) * x.sum() + (y * y).sum(1, keepdims=True),
    "max": lambda x, y: (x * y).max(1) * x.min() + (y * y).min(1, keepdims=True),
    "prod": lambda x, y: x.prod(0) * y.prod() + x.prod(1, keepdims=True),
    "argmax": lambda x, y: x.ravel()[y.argmax()] ** 2,
    "cumsum": lambda x, y: wt.cumsum(x * y, 1) * wt.cumsum(x, 0),
    "cumprod": lambda x, y: wt.cumprod(x, 1) * wt.maximum.accumulate(y, 0),
    "sort": lambda x, y: wt.sort(x, 0) * wt.sort(y * x, 1, descending=True),
    "searchsorted": lambda x, y: x * wt.searchsorted(wt.sort(y[0]), x),
    "softmax": lambda x, y: wt.nn.softmax(x * y, 0) * wt.nn.log_softmax(x),
    "where": lambda x, y: wt.where(x > y, x * y, y[0] ** 2),
    "matmul": lambda x, y: x @ y.T,
    "matrix and vector": lambda x, y: (x @ y[0]) * (y[1] @ x.T) * (x[0] @ y[2]),
    "stacks": lambda x, y: x.reshape(3, 1, 2, 2) @ y.reshape(2, 2, 3),
    "stack and matrix": lambda x, y: (x.reshape(2, 2, 3) @ y, y.T @ x.reshape(2, 3, 2)),
    "stack and vector": lambda x, y: (x.reshape(2, 2, 3) @ y[:, 0], y[:, 0] @ x.reshape(2, 3, 2)),
    "complex": lambda x, y: ((x + 1j * y) @ (y - 2j * x).T).imag,
    "empty": lambda x, y: x[:0].sum() + (x[:, :0] @ y[:, :0].T) * y[0, 0],
}


def inputs(*stack):
    return np.random.default_rng(len(stack)).standard_normal((2, *stack, 3, 4))


@pytest.mark.parametrize("name", CASES)
def test_derivatives_match_finite_differences(name):
    check_derivatives(CASES[name], *inputs())


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("size", [1, 5])
def test_vmap_matches_a_loop(name, size):
    with wt.use("cpu"):
        check_vmap(CASES[name], *inputs(size))


def loss(f):
    return lambda x, y: sum(wt.sin(each).sum() for each in wt.tree.leaves(f(x, y)))


@pytest.mark.parametrize("name", CASES)
def test_a_batch_of_gradients_matches_a_loop(name):
    with wt.use("cpu"):
        check_vmap(wt.grad(loss(CASES[name]), (0, 1)), *inputs(2))


@pytest.mark.parametrize(
    "name",
    ["slices", "stencil", "short windows", "overlapping assignment", "take", "scatter", "max"],
)
def test_gradients_in_float32(gpu, name):
    values, f = inputs().astype(np.float32), loss(CASES[name])
    gradient = wt.jit(wt.grad(f))(*values)
    x, y = values.astype(np.float64)
    steps = 1e-6 * np.eye(12).reshape(12, 3, 4)
    with wt.use("cpu"):
        slopes = [
            float(f(*map(wt.asarray, (x + s, y))) - f(*map(wt.asarray, (x - s, y)))) for s in steps
        ]
    assert_close(gradient, np.reshape(slopes, (3, 4)) / 2e-6)


@pytest.mark.parametrize("values", [[2, 0, 3, 4], [0, 5, 0], [0, 0, 0, 2], [7]])
def test_products_with_zeros_have_exact_derivatives(values):
    check_derivatives(lambda x: (x.prod(), wt.cumprod(x)), np.float64(values), order=3)


def test_equal_extremes_share_the_gradient(device):
    x = wt.asarray([[1.0, 3, 3], [2, np.nan, 0]])
    assert_close(wt.grad(lambda x: x.max(1).sum())(x), [[0, 0.5, 0.5], [0, 1, 0]])
