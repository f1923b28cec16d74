"""Operators, broadcasting and promotion. Each function's values are tested in graph/ and wgsl/."""

import operator

import numpy as np
import pytest

import webtensor as wt
from tests.checks import assert_equal, whole

COMPARISONS = [operator.lt, operator.le, operator.gt, operator.ge, operator.eq, operator.ne]
INTEGER_OPERATORS = [
    "add",
    "sub",
    "mul",
    "floordiv",
    "mod",
    "pow",
    "and_",
    "or_",
    "xor",
    "lshift",
    "rshift",
]


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ((), ()),
        ((5,), ()),
        ((3, 1), (8,)),
        ((2, 1, 4), (3, 1)),
        ((2, 3, 1, 5, 1, 2), (3, 4, 1, 3, 1)),
        ((0, 3), (1, 3)),
    ],
)
def test_broadcasting(device, left, right):
    (x, a), (y, b) = whole(*left), whole(*right, seed=1)
    assert_equal(x * y - y, a * b - b)


@pytest.mark.parametrize("name", INTEGER_OPERATORS)
def test_an_operator_in_each_of_its_forms(device, name):
    forward, in_place = getattr(operator, name), getattr(operator, f"i{name.rstrip('_')}")
    a, b = np.array([7, 2, 9], "int32"), np.array([2, 3, 1], "int32")
    x, y = wt.asarray(a), wt.asarray(b)
    results = [forward(x, y), forward(x, b), forward(a, y), forward(5, y), forward(x, 3)]
    assert in_place(x, y) is x
    wt.eval(results, x)
    expected = [forward(a, b)] * 3 + [forward(5, b), forward(a, 3), forward(a, b)]
    for result, values in zip([*results, x], expected, strict=True):
        assert_equal(result, values)


@pytest.mark.parametrize(
    ("left", "right", "expected"),
    [
        ("int32", "int64", "int64"),
        ("int32", "uint32", "int64"),
        ("bool", "uint32", "uint32"),
        ("int64", "float32", "float32"),
        ("int32", 2, "int32"),
        ("bool", 2, "int64"),
        ("int32", 0.5, "float32"),
        ("float32", np.float64(0.5), "float32"),
        ("int32", np.int64(2), "int32"),
    ],
)
def test_promotion(device, left, right, expected):
    x, a = whole(6, dtype=left)
    y, b = whole(6, dtype=right, seed=1) if isinstance(right, str) else (right, right)
    assert_equal(x + y, (a + b).astype(expected))
    assert_equal(y * x, (b * a).astype(expected))


@pytest.mark.parametrize(
    ("left", "right", "expected"),
    [
        ("float32", "float64", "float64"),
        ("int8", "uint8", "int16"),
        ("float16", "int8", "float16"),
        ("float16", "int64", "float32"),
        ("complex64", "float64", "complex128"),
    ],
)
def test_promotion_of_the_dtypes_that_numpy_computes(left, right, expected):
    (x, a), (y, b) = whole(6, dtype=left), whole(6, dtype=right)
    assert_equal(x - y, (a - b).astype(expected))


def test_integers_divide_to_float32(device):
    assert_equal(wt.arange(4) / wt.full(4, 2), np.array([0, 0.5, 1, 1.5], "float32"))


@pytest.mark.parametrize("scalar", [2.5, -2.5, 2**24 + 1.0, 2**40, -(2**70), np.inf, np.nan, -1])
@pytest.mark.parametrize("dtype", ["int32", "uint32"])
def test_integers_compare_exactly_with_any_scalar(device, dtype, scalar):
    values = np.array([-3, -2, 0, 2, 3, 2**24, 2**24 + 1, 2**24 + 2]).astype(dtype)
    x = wt.asarray(values)
    results = wt.stack([wt.stack([op(x, scalar), op(scalar, x)]) for op in COMPARISONS])
    numbers = values.tolist()
    expected = [
        [[op(n, scalar) for n in numbers], [op(scalar, n) for n in numbers]] for op in COMPARISONS
    ]
    assert_equal(results, expected)


def test_powers_with_shortcuts(device):
    a = np.array([0.25, 4, 9, np.inf], "float32")
    for exponent in (2, 0.5, -1, 1, 0):
        assert_equal(wt.asarray(a) ** exponent, a**exponent)
    assert_equal(wt.arange(3) ** 2.0, np.array([0, 1, 4], "float32"))


def test_a_computed_negative_integer_exponent_raises_by_the_next_read(device):
    with pytest.raises(ValueError, match="negative integer powers"):
        (wt.arange(3) ** (wt.arange(3) - 1)).numpy()


def test_where_and_clip(device):
    (x, a), (y, b) = whole(3, 4), whole(4, dtype="int32")
    assert_equal(wt.where(x > 0, x, y), np.where(a > 0, a, b).astype("float32"))
    assert_equal(wt.where(y, 1, 0), np.where(b, 1, 0).astype("int64"))
    assert_equal(wt.where(x < 0, -np.inf, x), np.where(a < 0, -np.inf, a))
    assert_equal(x.clip(-1, y), a.clip(-1, b).astype("float32"))
    assert_equal(wt.clip(y, None, 1), b.clip(None, 1))


@pytest.mark.parametrize("decimals", [0, 2, -1])
def test_rounding_to_decimals(device, decimals):
    for values in (np.linspace(-40, 40, 97, dtype="float32"), np.arange(-40, 40, dtype="int32")):
        assert_equal(wt.round(wt.asarray(values), decimals), values.round(decimals))


def test_out_and_dtype(device):
    x, a = whole(4, dtype="int32")
    table = wt.zeros((2, 4))
    wt.multiply(x, 2, out=table[1])
    assert_equal(table, [np.zeros(4), a * 2])
    assert_equal(wt.multiply(x, 2**30, dtype=wt.int64), a.astype("int64") * 2**30)


def test_numpy_functions_accept_arrays(device):
    x, a = whole(4)
    assert_equal(np.abs(x), np.abs(a))
    assert_equal(np.sum(x), a.sum())
    np.testing.assert_array_equal(np.cumsum(x), a.cumsum())
    host = alias = np.ones(4, "float32")
    host += x
    assert host is alias
    np.testing.assert_array_equal(alias, a + 1)
