import numpy as np
import pytest

import webtensor as wt
from tests.checks import assert_close, assert_equal, normal, whole


def test_axes_are_given_as_trees(device):
    (x, a), (y, b), (w, c) = whole(3, 4), whole(4, 3, seed=1), whole(3)

    def f(tree, w, *, bias):
        return {"sum": tree["x"] * w + tree["ys"][0] + bias, "fixed": w, "one": 1.0}

    axes = {"sum": -1, "fixed": None, "one": 0}
    result = wt.vmap(f, ({"x": 1, "ys": 0}, None), axes)({"x": x, "ys": [y]}, w, bias=a[0])
    assert_equal(result["sum"], a * c[:, None] + b.T + a[0])
    assert_equal(result["fixed"], c)
    assert_equal(result["one"], np.ones(4, np.float32))


def test_nested_maps_close_over_each_other(device):
    (x, a), (y, b) = whole(3, 5), whole(4, 5, seed=1)
    assert_equal(wt.vmap(lambda p: wt.vmap(lambda q: p @ q)(y))(x), a @ b.T)


def test_a_map_is_one_batch_and_not_a_loop(gpu):
    (x, a), (w, b) = normal(100, 32), normal(32, 32)
    with wt.profile() as profile:
        assert_close(wt.vmap(lambda row: wt.tanh(w @ row))(x), np.tanh(a @ b.T))
    assert len(profile.dispatches) == 1


def test_gradients_for_each_example_and_through_a_map(device):
    (x, a), (w, b) = normal(6, 3), normal(3)
    each = np.cos(a @ b)[:, None] * a
    assert_close(wt.vmap(wt.grad(lambda w, x: wt.sin(w @ x)), (None, 0))(w, x), each)
    assert_close(wt.grad(lambda w: wt.vmap(lambda x: wt.sin(w @ x))(x).sum())(w), each.sum(0))


def test_writes_to_mapped_arguments_reach_the_caller(device):
    def f(column, i):
        column[i] += 10
        scratch = wt.zeros(2)
        scratch[1] = column.sum()
        return scratch

    x = wt.zeros((3, 2))
    assert_equal(wt.vmap(f, (1, 0))(x, wt.asarray([2, 0])), [[0, 10], [0, 10]])
    assert_equal(x, [[0, 10], [0, 0], [10, 0]])


def test_a_mapped_write_to_a_shared_array_is_refused():
    total = wt.ones(())
    with pytest.raises(ValueError, match="they all share"):
        wt.vmap(lambda x: wt.add(total, x, out=total))(wt.ones(3))
    assert_equal(total, 1)


def test_each_call_draws_what_it_would_in_a_loop(device):
    rng = wt.random.default_rng(1)
    drawn = wt.vmap(wt.vmap(lambda x: x + rng.random(2)))(wt.zeros((3, 4)))
    expected = wt.random.default_rng(1).random(25).numpy()
    assert_equal(drawn, expected[:24].reshape(3, 4, 2))
    assert_equal(rng.random(), expected[24])
    reseeded = wt.vmap(lambda: wt.random.default_rng(1).random(), axis_size=2)()
    assert_equal(reseeded, expected[[0, 0]])


def test_the_columns_of_a_jacobian_share_their_random_numbers():
    rng = wt.random.default_rng(1)
    jacobian = wt.jacfwd(lambda x: x * rng.random())(wt.ones(2))
    assert_equal(jacobian, np.eye(2, dtype="f") * wt.random.default_rng(1).random().numpy())


def test_an_empty_batch_gives_empty_results(device):
    assert wt.vmap(lambda x: x.max() + x[wt.argmax(x)])(wt.ones((0, 3))).numpy().shape == (0,)


def test_a_mapped_index_is_checked(device):
    with pytest.raises(IndexError):
        wt.vmap(lambda row, i: row[i])(wt.ones((2, 3)), wt.asarray([3, 0])).numpy()


def test_a_long_loop_is_evaluated_as_it_goes(device):
    def count(x):
        for _ in range(3000):
            x = x + 1
        return x

    assert_equal(wt.vmap(count)(wt.arange(2)), [3000, 3001])


@pytest.mark.parametrize(
    ("error", "message", "options", "shapes"),
    [
        (ValueError, "2 for argument 0, 3 for argument 1", {}, [(2,), (3,)]),
        (ValueError, "has 0 axes, and so no axis 0", {}, [(2,), ()]),
        (ValueError, "in_axes has .* does not match", {"in_axes": (0,)}, [(2,), (2,)]),
        (ValueError, "no argument is mapped", {"in_axes": None}, [(2,), (2,)]),
        (ValueError, "out_axes is None", {"out_axes": None}, [(2,), (2,)]),
        (TypeError, "integers and None", {"in_axes": "0"}, [(2,), (2,)]),
    ],
)
def test_a_mistake_is_named(error, message, options, shapes):
    with pytest.raises(error, match=message):
        wt.vmap(wt.add, **options)(*map(wt.ones, shapes))


def test_branching_on_a_mapped_value_names_the_line():
    with pytest.raises(TypeError, match=r"test_mapping\.py, line \d+.*mapped by vmap"):
        wt.vmap(lambda x: x if x > 0 else -x)(wt.ones(3))
