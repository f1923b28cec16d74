import numpy as np
import pytest

import webtensor as wt
from tests.checks import assert_close, assert_equal
from tests.transforms.oracles import check_derivatives


def with_vjp(factor):
    """x * sin(y), with a rule that is `factor` times the truth."""

    @wt.custom_vjp
    def f(x, y):
        return x * wt.sin(y)

    f.defvjp(
        lambda x, y: (f(x, y), (x, y)),
        lambda saved, g: (factor * g * wt.sin(saved[1]), factor * g * saved[0] * wt.cos(saved[1])),
    )
    return f


def with_jvp(factor):
    @wt.custom_jvp
    def f(x, y):
        return x * wt.sin(y)

    f.defjvps(
        lambda t, out, x, y: factor * t * wt.sin(y), lambda t, out, x, y: factor * t * x * wt.cos(y)
    )
    return f


both = pytest.mark.parametrize("make", [with_vjp, with_jvp])
X, Y = np.float32([1, 2, 3]), np.float32(0.5)


@both
def test_a_true_rule_gives_true_derivatives_of_any_order(make):
    check_derivatives(wt.vmap(make(1), (0, None)), np.float64([1, 2]), np.float64(0.3), order=3)


@both
@pytest.mark.parametrize("mode", [wt.grad, wt.jacfwd])
@pytest.mark.parametrize("between", [lambda f: f, wt.jit, wt.checkpoint])
def test_the_rule_is_used_through_other_transforms(device, make, mode, between):
    mapped = between(wt.vmap(make(10), (0, None)))
    dx, dy = mode(lambda x, y: mapped(x, y).sum(), (0, 1))(X, Y)
    assert_close(dx, np.full(3, 10 * np.sin(0.5)))
    assert_close(dy, 60 * np.cos(0.5))
    each = wt.jit(wt.vmap(mode(between(make(10)), 1), (0, None)))
    assert_close(each(X, Y), 10 * np.cos(0.5) * X)


def test_a_rule_takes_trees_fixed_arguments_keywords_and_none():
    def scale(label, tree, index, by=2.0):
        return {"out": tree["x"][index] * by}

    def backward(label, residuals, g):
        assert (label, residuals) == ("label", "kept")
        return {"x": wt.clip(g["out"], -1, 1) * wt.ones(3)}, None, None

    f = wt.custom_vjp(scale, nondiff_argnums=(0,))
    f.defvjp(lambda *args: (scale(*args), "kept"), backward)
    assert_equal(wt.grad(lambda x: 5 * f("label", {"x": x}, index=1)["out"])(X), [1, 1, 1])
    assert f.__name__ == "scale"


def test_a_rule_may_use_numpy():
    @wt.custom_vjp
    def f(x):
        return wt.asarray(np.sinh(x.numpy()))

    f.defvjp(lambda x: (f(x), x), lambda x, g: (g * np.cosh(x.numpy()),))
    assert_close(wt.grad(lambda x: f(x).sum())(X), np.cosh(X))


def test_closing_over_a_differentiated_array_is_an_error():
    def loss(w):
        f = wt.custom_vjp(lambda x: x * w)
        f.defvjp(lambda x: (f(x), None), lambda _, g: (g,))
        return f(w)

    with pytest.raises(TypeError, match="pass it as one"):
        wt.grad(loss)(1.0)


@pytest.mark.parametrize(
    ("error", "message", "rules"),
    [
        (NotImplementedError, "until defvjp is called", None),
        (TypeError, "fwd must return a pair", (wt.sum, None)),
        (TypeError, "a tuple of 1", (lambda x: (x.sum(), x), lambda x, g: x)),
        (ValueError, r"has shape \(\), but", (lambda x: (x.sum(), x), lambda x, g: (g,))),
    ],
)
def test_a_wrong_rule_is_named(error, message, rules):
    f = wt.custom_vjp(lambda x: x.sum())
    if rules:
        f.defvjp(*rules)
    with pytest.raises(error, match=message):
        wt.grad(f)(X)
