import math
from collections import namedtuple

import numpy as np
import pytest

import webtensor as wt
from tests.checks import assert_close, assert_equal, normal
from tests.transforms.oracles import check_derivatives

Pair = namedtuple("Pair", "first second")


def simulate(xp, u, rate, steps=5):
    for _ in range(steps):
        inner = u[1:-1, 1:-1]
        around = u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2]
        u[1:-1, 1:-1] += rate * xp.sin(around - 4 * inner)
        edge = u[0]
        edge *= 0.5
        u[:, -1] = u[:, -2]
    return (u**2).sum()


@pytest.mark.desktop
def test_a_simulation_that_writes_in_place_matches_torch(device):
    import torch

    u, values = normal(8, 9)
    twins = (
        torch.tensor(values, requires_grad=True),
        torch.tensor(0.1, requires_grad=True, dtype=float),
    )
    expected = simulate(torch, twins[0].clone(), twins[1])
    expected.backward()
    value, gradients = wt.value_and_grad(simulate, (1, 2))(wt, u, 0.1)
    assert_close(value, expected.item())
    for gradient, twin in zip(gradients, twins, strict=True):
        assert_close(gradient, twin.grad)
    assert_equal(u, values.astype(np.float32))


@pytest.mark.desktop
def test_a_hessian_through_writes_matches_torch():
    import torch

    _, values = normal(4, 4)
    expected = torch.autograd.functional.hessian(
        lambda u: simulate(torch, u.clone(), 0.1), torch.tensor(values)
    )
    for outer in (wt.jacfwd, wt.jacrev):
        for inner in (wt.jacfwd, wt.jacrev):
            result = outer(inner(lambda u: simulate(wt, u, 0.1)))(values)
            np.testing.assert_allclose(result, expected, atol=1e-12)


def test_a_simulation_matches_finite_differences():
    check_derivatives(lambda u, r: simulate(wt, u.copy(), r, 3), normal(4, 5)[1], np.float64(0.2))


def newton_root(a):
    x = a
    while float(abs(x * x - a)) > 1e-5:
        x = (x + a / x) / 2
    return x if x > 1 else -x


def test_a_function_may_branch_on_values(device):
    assert_close(wt.grad(newton_root)(4.0), 0.25, 1e-4)
    assert_close(wt.jvp(newton_root, (0.25,), (1.0,))[1], -1, 1e-4)


def test_derivatives_nest_to_any_depth(device):
    f = wt.sin
    for order in range(1, 5):
        f = wt.grad(f) if order % 2 else wt.jacfwd(f)
        assert_close(f(0.5), np.sin(0.5 + order * np.pi / 2))


@pytest.mark.parametrize("outer", [wt.grad, wt.jacfwd])
@pytest.mark.parametrize("inner", [wt.grad, wt.jacfwd])
def test_nested_derivatives_keep_their_variables_apart(outer, inner):
    assert float(outer(lambda x: x * inner(lambda y: x + y)(x))(3.0)) == 1
    assert float(outer(lambda x: inner(lambda y: x * y * y)(x))(3.0)) == 12


def test_trees_keep_their_structure(device):
    def f(tree, scale):
        total = tree["pair"].first * tree["list"][0].sum() * scale
        return total, {"note": "text", "twice": 2 * total}

    tree = {"pair": Pair(2.0, None), "list": [np.float32([1, 2]), wt.ones((1, 1))]}
    (value, aux), gradient = wt.value_and_grad(f, has_aux=True)(tree, scale=10)
    assert (float(value), aux["note"], aux["twice"].tolist()) == (60, "text", 120)
    assert wt.tree.map(wt.Array.tolist, gradient) == {
        "pair": Pair(30, None),
        "list": [[20, 20], [[0]]],
    }
    assert type(gradient["pair"]) is Pair


def test_one_array_in_two_places_has_two_partial_derivatives():
    x = wt.asarray(3.0)
    assert [float(g) for g in wt.grad(lambda a, b: a * b * b, (0, -1))(x, x)] == [9, 18]


def test_a_pullback_can_be_called_again_after_its_inputs_change(device):
    x = wt.asarray([1.0, 2.0])
    y, pullback, aux = wt.vjp(lambda x: ({"y": x**3}, "aux"), x, has_aux=True)
    x += 1
    y["y"][...] = 0
    assert aux == "aux"
    assert_equal(pullback({"y": np.ones(2)})[0], [3, 12])
    assert_equal(pullback({"y": wt.asarray([0, 2])})[0], [0, 24])


@pytest.mark.parametrize("jacobian", [wt.jacfwd, wt.jacrev])
def test_a_jacobian_is_an_output_tree_of_input_trees(device, jacobian):
    (w, a), (x, b) = normal(2, 3), normal(3)
    blocks, aux = jacobian(lambda w, x: ({"y": w @ x, "s": x.sum()}, x + 1), (0, 1), True)(w, x)
    assert_close(blocks["y"][0], np.einsum("ij,k->ijk", np.eye(2), b))
    assert_close(blocks["y"][1], a)
    assert_equal(blocks["s"][0], np.zeros((2, 3), np.float32))
    assert_equal(blocks["s"][1], np.ones(3, np.float32))
    assert_close(aux, b + 1)


def test_complex_gradients_follow_jax():
    z = np.complex64(1 + 2j)
    assert complex(wt.grad(lambda z: z.real**2 + z.imag**2)(z)) == 2 - 4j
    assert complex(wt.grad(lambda z: z * z, holomorphic=True)(z)) == 2 + 4j


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float64"])
def test_a_gradient_has_its_inputs_dtype(dtype):
    x = wt.asarray([1, 2], dtype)
    gradient = wt.grad(lambda x: (x * wt.asarray([[0.5], [1.0]]) * x).sum())(x)
    assert (gradient.dtype, gradient.tolist()) == (x.dtype, [3, 6])


def test_a_gradient_crosses_devices(gpu):
    gradient = wt.grad(lambda x: (x.to_device("cpu") ** 2).sum())(wt.asarray([1.0, 2.0]))
    assert (gradient.device, gradient.tolist()) == (gpu, [2, 4])


def test_stop_gradient_holds_at_every_order():
    def f(x):
        return x * x * wt.stop_gradient({"x": x})["x"]

    assert [float(d(3.0)) for d in (wt.grad(f), wt.jacfwd(f), wt.hessian(f))] == [18, 18, 6]


def test_a_long_loop_differentiates_in_both_modes(device):
    def f(x):
        for _ in range(3000):
            x = x * 1.0005
        return x

    assert_close(wt.grad(f)(1.0), np.float64(np.float32(1.0005)) ** 3000, 1e-4)
    assert_close(wt.jvp(f, (1.0,), (1.0,))[1], np.float64(np.float32(1.0005)) ** 3000, 1e-4)


def products(profile):
    return sum("matmul" in dispatch.ops for dispatch in profile.dispatches)


def test_an_inactive_input_costs_no_derivative_work(gpu):
    x, w = normal(32, 32)[0], normal(32, 32, seed=1)[0]
    for argnums, expected in [(1, 2), ((0, 1), 3)]:
        with wt.profile() as profile:
            wt.eval(wt.grad(lambda x, w: wt.tanh(x @ w).sum(), argnums)(x, w))
        assert products(profile) == expected


def test_only_what_the_backward_pass_reads_is_saved(gpu):
    def saved(step, x):
        def run(x):
            for _ in range(8):
                x = step(x)
                wt.eval(x)
            return x

        wt.eval(x)
        before = wt.memory().live
        kept = wt.vjp(run, x)
        return (wt.memory().live - before) / kept[0].nbytes

    x, w = normal(64, 64)[0], normal(64, 64, seed=1)[0]
    wt.eval(w)
    assert saved(lambda x: x @ w + wt.exp(w), x) == 1
    assert saved(lambda x: wt.nn.relu(x @ w), x) == 8


def test_a_loop_over_rows_does_not_pass_over_the_whole_array_for_each(gpu):
    def f(x):
        for i in range(1, 10):
            x[i] = wt.sin(x[i - 1])
        return x[9].sum()

    x, values = normal(512, 64)
    wt.eval(x)
    with wt.profile() as profile:
        gradient = wt.grad(f)(x)
        wt.eval(gradient)
    assert sum(math.prod(each.shape) == x.size for each in profile.dispatches) <= 3
    row, slope = values[0], 1
    for _ in range(9):
        row, slope = np.sin(row), slope * np.cos(row)
    assert_close(gradient, np.pad([slope], ((0, 511), (0, 0))))


X = np.float32([1, 2])


@pytest.mark.parametrize(
    ("error", "message", "mistake"),
    [
        (TypeError, r"scalar, but has shape \(2,\)", lambda: wt.grad(wt.sin)(X)),
        (TypeError, "not a tuple; with has_aux", lambda: wt.grad(lambda x: (x, x))(1.0)),
        (TypeError, "must return a pair", lambda: wt.grad(wt.sin, has_aux=True)(1.0)),
        (TypeError, "int64 input at 'n'", lambda: wt.grad(lambda t: t["x"])({"x": 1.0, "n": 2})),
        (TypeError, "output is int64", lambda: wt.grad(wt.argmax)(X)),
        (TypeError, "output is complex", lambda: wt.grad(lambda x: x * 1j)(1.0)),
        (TypeError, "found a str at '0'", lambda: wt.grad(len)(["text"])),
        (TypeError, "argument 1, but 1 were", lambda: wt.grad(wt.sin, 1)(1.0)),
        (TypeError, "takes a function", lambda: wt.grad(X)),
        (TypeError, "must be tuples", lambda: wt.jvp(wt.sin, X, X)),
        (ValueError, "'0.b' is missing", lambda: wt.jvp(len, ({"a": X, "b": X},), ({"a": X},))),
        (ValueError, r"shape \(3,\), but", lambda: wt.vjp(wt.sin, X)[1](np.ones(3))),
        (ValueError, "trees do not match", lambda: wt.vjp(wt.sin, X)[1]((X, X))),
        (TypeError, "stop_gradient", lambda: wt.grad(lambda x: np.asarray(x * 2).sum())(X)),
        (TypeError, "stop_gradient", lambda: wt.jvp(lambda x: x.tolist(), (X,), (X,))),
        (TypeError, "stop_gradient", lambda: wt.grad(lambda x: wt.asarray(math.sin(x)))(1.0)),
    ],
)
def test_a_mistake_is_named(error, message, mistake):
    with pytest.raises(error, match=message):
        mistake()
    assert float(wt.grad(lambda x: x * x)(2.0)) == 4


@pytest.mark.parametrize("derivative", [wt.grad, wt.jacfwd])
def test_an_operation_with_no_derivative_is_an_error_only_if_it_matters(derivative):
    def f(x, used):
        y = x.copy()
        wt.divide.at(y, [0, 0], 2.0)
        return (y if used else x).sum()

    with wt.use("cpu"):
        assert_equal(derivative(f)(X, False), [1, 1])
        with pytest.raises(NotImplementedError, match=r"divide\.at has no derivative"):
            derivative(f)(X, True)


def test_inactive_and_stopped_values_can_be_read_and_active_ones_printed(capsys):
    def f(x, y):
        print(x, f"{x.sum():.1f}")
        return (x * np.asarray(y + wt.stop_gradient(x))).sum()

    assert_equal(wt.grad(f)(X, wt.ones(2)), [2, 3])
    assert capsys.readouterr().out == "[1. 2.] 3.0\n"


def test_allow_int_gives_integers_no_gradient():
    gradient = wt.grad(lambda t: t[0] * t[1], allow_int=True)([2.0, 3])
    assert (float(gradient[0]), gradient[1]) == (3, None)


def test_a_loss_that_uses_the_original_model_warns():
    model = wt.nn.Linear(2, 1)
    with pytest.warns(UserWarning, match="none of the 2 arrays"):
        wt.grad(lambda parameters: model(X).sum())(model.parameters())
