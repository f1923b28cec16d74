"""Derivatives and batches of `linalg`."""

import warnings
from math import inf

import numpy as np
import pytest

import webtensor as wt
from tests.checks import assert_close, normal
from tests.transforms.against_torch import assert_gradients_like_torch
from tests.transforms.oracles import check_derivatives, check_vmap, direction

la = wt.linalg
SQUARE, TALL, WIDE = (3, 3), (4, 2), (2, 4)
ANY = [SQUARE, TALL, WIDE]

#: Expressions in `a`, and the shapes to try. Each is the same whatever phase a vector is given.
SHARED = {
    "la.inv(a)": [SQUARE],
    "la.det(a)": [SQUARE, (1, 1)],
    "tuple(la.slogdet(a))": [SQUARE],
    "la.solve(a[..., :3], a[..., 3:])": [(3, 5)],
    "la.cholesky(a @ a.mT.conj())": [WIDE],
    "la.cholesky(a @ a.mT.conj(), upper=True)": [WIDE],
    "tuple(la.qr(a))": ANY,
    "la.eigvalsh(a + a.mT.conj())": [SQUARE],
    "projector(la.eigh(a + a.mT.conj(), 'U')[1][..., :2])": [SQUARE],
    "la.svdvals(a)": ANY,
    "la.svd(a)[1]": [TALL],
    "polar(*la.svd(a, full_matrices=False))": ANY,
    "projector(la.svd(a, full_matrices=False)[0][..., :1])": ANY,
    "(la.eigvals(a) ** 3).sum(-1)": [SQUARE],
    "(abs(la.eig(a)[1]) ** 2 * la.eig(a)[0][..., None, :]).sum(-1)": [SQUARE],
    "la.pinv(a)": ANY,
    "la.pinv(a + a.mT.conj(), hermitian=True)": [SQUARE],
    "la.pinv(a @ a.mT.conj(), rtol=1e-9)": [TALL],
    "la.matrix_power(a, -3)": [SQUARE],
    "la.cond(a)": [TALL],
    "tuple(la.matrix_norm(a, ord=p) for p in (2, -2, 1, inf, 'fro', 'nuc'))": [TALL],
    "tuple(la.vector_norm(a, ord=p) for p in (2, 1, 3, 0.5, -1, inf))": [TALL],
}
#: PyTorch has no gradient for these, or ignores the singular values that it drops.
OURS = {
    "la.pinv(a, rcond=0.9)": ANY,
    "tuple(la.cond(a, p) for p in (-2, 1, -inf, 'fro', 'nuc'))": [SQUARE],
    "la.qr(a, 'r')": [TALL, WIDE],
    "la.qr(a, 'complete').R": [TALL],
    "la.svd(a + a.mT.conj(), hermitian=True).S": [SQUARE],
}


def cases(table):
    return [(expression, shape) for expression, shapes in table.items() for shape in shapes]


def function(expression, linalg=la):
    names = {
        "la": linalg,
        "inf": inf,
        "projector": lambda v: v @ v.mT.conj(),
        "polar": lambda u, s, vh: (u @ vh, s),
    }
    code = compile(expression, "<case>", "eval")
    return lambda a: eval(code, names | {"a": a})


def sample(*shape, dtype=float):
    return direction(np.empty(shape, dtype), 3)


@pytest.fixture
def cpu():
    with wt.use("cpu"):
        yield


@pytest.mark.desktop  # The rules are the same on every host, and this is slow under Pyodide.
@pytest.mark.parametrize("dtype", [float, complex])
@pytest.mark.parametrize(("expression", "shape"), cases(SHARED | OURS))
def test_against_differences(expression, shape, dtype):
    stack = (2,) if dtype is float else ()
    check_derivatives(function(expression), sample(*stack, *shape, dtype=dtype))


@pytest.mark.desktop
@pytest.mark.parametrize("dtype", [float, complex])
@pytest.mark.parametrize(("expression", "shape"), cases(SHARED))
def test_against_torch(expression, shape, dtype):
    import torch

    theirs = function(expression, torch.linalg)
    assert_gradients_like_torch(function(expression), theirs, sample(*shape, dtype=dtype))


@pytest.mark.usefixtures("cpu")
@pytest.mark.parametrize(("expression", "shapes"), (SHARED | OURS).items())
def test_gradients_are_mapped_and_compiled(expression, shapes):
    f = function(expression)
    both = wt.value_and_grad(lambda a: sum((abs(y) ** 3).sum() for y in wt.tree.leaves(f(a))))
    stack = sample(2, *shapes[-1])
    check_vmap(both, stack)
    compiled = wt.jit(both)
    for a in map(wt.asarray, stack):
        np.testing.assert_allclose(compiled(a)[1].numpy(), both(a)[1].numpy(), 1e-10, 1e-10)


@pytest.mark.desktop
@pytest.mark.parametrize("expression", ["la.cholesky(a)", "la.eigvalsh(a, 'U')", "la.eigh(a)[0]"])
def test_a_function_of_one_triangle_has_a_symmetric_gradient(expression):
    import torch

    a = sample(3, 3) + 5 * np.eye(3)
    assert_gradients_like_torch(function(expression), function(expression, torch.linalg), a)


@pytest.mark.usefixtures("cpu")
@pytest.mark.parametrize(
    ("a", "b"), [((), (3,)), ((2,), (3,)), ((), (2, 3, 3)), ((2, 1), (4, 3, 2))]
)
def test_solve_broadcasts(a, b):
    check_derivatives(la.solve, sample(*a, 3, 3, dtype=complex), sample(*b))
    check_vmap(la.solve, sample(3, *a, 3, 3), sample(3, *b))


@pytest.mark.usefixtures("cpu")
@pytest.mark.parametrize("shape", ANY)
@pytest.mark.parametrize(("sides", "dtype"), [((), float), ((2,), complex)])
def test_lstsq(shape, sides, dtype):
    a, b = sample(2, *shape, dtype=dtype), sample(2, shape[0], *sides, dtype=dtype)[::-1]
    check_derivatives(la.lstsq, a[0], b[0])
    check_derivatives(lambda a, b: la.lstsq(a, b, 0.9), a[0], b[0], order=1)
    check_vmap(la.lstsq, a, b)


@pytest.mark.parametrize("dtype", [float, complex])
def test_det_of_singular_matrices(dtype):
    a = sample(4, 3, 3, dtype=dtype)
    a[0, 1], a[1, 1:], a[2, :, 0] = 0, 0, a[2, :, 1]
    check_derivatives(la.det, a)


@pytest.mark.usefixtures("cpu")
def test_the_hessian_of_det_is_the_last():
    expected = np.fliplr(np.diag([1.0, -1.0, -1.0, 1.0]))
    hessian = wt.hessian(la.det)(wt.ones((2, 2)))
    assert_close(hessian.reshape(4, 4), expected)
    for derivative in (wt.jacrev, wt.jacfwd):
        with pytest.raises(NotImplementedError, match="det has no derivative past"):
            derivative(wt.hessian(la.det))(np.eye(3))


@pytest.mark.usefixtures("cpu")
@pytest.mark.parametrize(
    "expression",
    ["la.eigh(a)[0].sum()", "la.svd(a)[1].sum()", "la.eig(a)[0].sum().real", "-la.pinv(a).trace()"],
)
def test_repeated_values_harm_nothing_that_is_smooth(expression):
    for derivative in (wt.grad, wt.jacfwd):
        np.testing.assert_allclose(derivative(function(expression))(np.eye(3)).numpy(), np.eye(3))


@pytest.mark.usefixtures("cpu")
def test_a_vector_has_a_gradient_though_other_values_repeat():
    gradient = wt.grad(lambda a: (v := la.eigh(a)[1][:, -1])[0] * v[2])(np.diag([1.0, 1.0, 3.0]))
    np.testing.assert_allclose(gradient.numpy(), [[0, 0, 0.25], [0, 0, 0], [0.25, 0, 0]])


@pytest.mark.desktop
@pytest.mark.usefixtures("cpu")
def test_each_eigenvalue_of_a_large_matrix_gets_its_own_derivative():
    """At this size LAPACK's order depends on whether it finds the vectors too."""
    a = sample(160, 160)
    values, changes = wt.jvp(la.eigvals, [a], [a])
    np.testing.assert_allclose(changes.numpy(), values.numpy(), 1e-9)


@pytest.mark.usefixtures("cpu")
@pytest.mark.parametrize("order", [2, 1, 3, 0.5, inf])
def test_the_norm_of_zero_has_a_zero_gradient(order):
    for derivative in (wt.grad, wt.jacfwd):
        assert derivative(lambda x: la.norm(x, order))(np.zeros(2)).tolist() == [0, 0]


@pytest.mark.usefixtures("cpu")
@pytest.mark.parametrize(
    ("expression", "advice"),
    [("la.svd(a).U", "full_matrices=False"), ("la.qr(a, 'complete').Q", "mode='reduced'")],
)
def test_an_arbitrary_basis_is_refused(expression, advice):
    for derivative in (wt.jacrev, wt.jacfwd):
        with pytest.raises(NotImplementedError, match=advice):
            derivative(function(expression))(sample(*TALL))


@pytest.mark.usefixtures("cpu")
def test_a_singular_matrix_in_a_batch_raises_at_the_call():
    with pytest.raises(la.LinAlgError):
        wt.vmap(la.inv)(np.zeros((2, 3, 3)))


def test_gradients_stay_on_the_device(gpu):
    warnings.simplefilter("ignore", wt.FallbackWarning)
    x, a = normal(4, 3)
    u, _, vh = np.linalg.svd(a, full_matrices=False)
    gradient = wt.grad(lambda x: ((f := la.svd(x, full_matrices=False)).U * f.S @ f.Vh * x).sum())
    assert gradient(x).device == gpu
    assert_close(gradient(x), 2 * a, 1e-4)
    assert_close(wt.grad(lambda x: la.norm(x, "nuc"))(x), u @ vh)
