"""Making arrays, their dtypes, and getting values out again."""

import copy
import pickle

import numpy as np
import pytest

import webtensor as wt
from tests.checks import assert_equal

EVERY_DTYPE = ["bool", *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64))]
EVERY_DTYPE += ["float16", "float32", "float64", "complex64", "complex128"]


@pytest.mark.parametrize("dtype", EVERY_DTYPE)
def test_numpy_data_keeps_its_dtype(device, dtype):
    values = np.arange(6).reshape(2, 3).astype(dtype)
    x = wt.asarray(values)
    wt.synchronize(x)
    assert_equal(x, values)
    assert_equal(x.T[::-1], values.T[::-1])


@pytest.mark.parametrize(
    ("data", "dtype"),
    [
        (1, "int64"),
        (True, "bool"),
        (0.5, "float32"),
        (1j, "complex64"),
        ([], "float32"),
        ([[1, 2], (3, 2**40)], "int64"),
        ([1, 0.5], "float32"),
        (range(3), "int64"),
        ([2**63], "uint64"),
        (np.float64(0.1), "float64"),
        ([np.array([0.1]), [0.2]], "float64"),
        ([np.int32(1), np.int32(2)], "int32"),
        (np.arange(3, dtype=">f4"), "float32"),
    ],
)
def test_the_dtype_of_python_data(data, dtype):
    assert_equal(wt.asarray(data), np.array(data, dtype))


def test_creation_functions(device):
    assert_equal(wt.zeros((2, 3)), np.zeros((2, 3), "float32"))
    assert_equal(wt.ones(3, int), np.ones(3, "int64"))
    assert_equal(wt.full((2,), 7), np.full(2, 7, "int64"))
    assert_equal(wt.full((2, 2), [0.5, 1]), np.full((2, 2), [0.5, 1], "float32"))
    assert_equal(wt.full((), True), np.array(True))
    assert_equal(wt.ones_like(wt.arange(3)), np.ones(3, "int64"))
    assert_equal(wt.eye(2, 3, 1), np.eye(2, 3, 1, "float32"))
    assert_equal(wt.arange(2**40, 2**40 + 9, 4), 2**40 + np.array([0, 4, 8], "int64"))
    assert_equal(wt.arange(0, 1000, 0.1), np.arange(0, 1000, 0.1).astype("float32"))
    assert_equal(wt.linspace(0, 1, 7), np.linspace(0, 1, 7).astype("float32"))
    assert wt.empty((4, 0)).shape == (4, 0)


def test_data_is_copied_on_the_way_in_and_out(device):
    source = np.ones(3, "float32")
    x = wt.asarray(source)
    pending = x + source
    source[:] = 5
    x.numpy()[:] = 6
    np.asarray(pending)[:] = 7
    assert_equal(pending, [2, 2, 2])
    assert_equal(x, [1, 1, 1])


@pytest.mark.parametrize("duplicate", [wt.array, wt.copy, copy.copy, copy.deepcopy])
def test_a_copy_is_independent(device, duplicate):
    original = wt.arange(3) + 1
    twin = duplicate(original)
    twin[0] = 9
    original[1] = 8
    assert_equal(twin, [9, 2, 3])
    assert_equal(original, [1, 8, 3])
    assert wt.asarray(original) is original


def test_a_pickle_holds_the_values_and_only_public_names(device):
    saved = pickle.dumps(wt.arange(4)[::2] * 2)
    assert_equal(pickle.loads(saved), np.array([0, 4], "int64"))
    assert b"webtensor." not in saved
    assert pickle.loads(pickle.dumps(wt.ones(2, wt.bfloat16))).dtype == wt.bfloat16


def test_a_list_of_arrays_is_stacked(device):
    x = wt.arange(3, dtype="int32")
    assert_equal(wt.asarray([x, x + 1]), np.array([[0, 1, 2], [1, 2, 3]], "int32"))
    assert_equal(wt.asarray([[x[1], 5]]), [[1, 5]])


def test_conversion_to_python(device):
    x = wt.arange(4) * 2
    assert (int(x[1]), float(x.mean()), bool(x[0]), complex(x[1])) == (2, 3.0, False, 2 + 0j)
    assert ["a", "b", "c"][x[1]] == "c"
    assert (x.tolist(), len(x), x[3].item(), 4 in x, 5 in x) == ([0, 2, 4, 6], 4, 6, True, False)
    assert [int(each) for each in x] == [0, 2, 4, 6]
    assert (f"{x.mean():.2f}", round(x.mean() / 7, 2), round(x.mean())) == ("3.00", 0.43, 3)


@pytest.mark.parametrize("shape", [(), (3,), (0, 2), (2, 3), (2000,), (50, 7, 41)])
def test_an_array_prints_as_numpy_does(device, shape):
    values = np.arange(np.prod(shape), dtype="float32").reshape(shape)
    assert str(wt.asarray(values).T + 1) == str(values.T + 1)


def test_repr_names_the_dtype_and_device():
    x = wt.asarray([[1, 2], [3, 4]], device="cpu")
    assert repr(x) == "Array([[1, 2],\n       [3, 4]], dtype=int64, device='cpu')"


def test_every_public_name_exists_once():
    assert len(set(wt.__all__)) == len(wt.__all__)
    assert all(hasattr(wt, name) for name in wt.__all__)
