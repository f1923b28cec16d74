"""What an operation in the grid is, and how one cell of it is judged against NumPy."""

import warnings
from collections.abc import Callable
from typing import NamedTuple
from unittest.mock import patch

import numpy as np

import webtensor as wt
from webtensor.compiler import task

INTEGERS = ("int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64")
FLOATS = ("float16", "bfloat16", "float32", "float64")
COMPLEX = ("complex64", "complex128")
DTYPES = ("bool", *INTEGERS, *FLOATS, *COMPLEX)
SHAPE = (6, 11)
FALLBACK = "ran on NumPy"

#: Two roundings of a 16-bit result. Other tests hold each function to its documented error.
_TOLERANCES = {"float16": 2**-10, "bfloat16": 2**-7, "float32": 1e-5, "complex64": 1e-5}


class Operation(NamedTuple):
    name: str
    dtypes: tuple[str, ...]
    #: From two of our arrays to a lazy one.
    ours: Callable
    #: From the same values as ndarrays, with floats in double precision, and their dtype's name.
    numpy: Callable
    #: Its floats are right to the last bit.
    exact: bool = False
    #: It sums, so an element's error is relative to a typical element.
    sums: bool = False


def operands(dtype):
    """Integers are any first operand and a small second one, which suits powers and shifts too."""
    rng = np.random.default_rng(0)
    if dtype == "bool":
        return rng.random((2, *SHAPE)) < 0.5
    if dtype in INTEGERS:
        limits = np.iinfo(dtype)
        x = rng.integers(limits.min, limits.max, SHAPE, dtype, endpoint=True)
        x[::2] = rng.integers(-4 if limits.min else 0, 5, x[::2].shape)
        return np.where(x == 0, 1, x), rng.integers(0, 8, SHAPE, dtype)
    # These have at most 8 significant bits, so every float dtype holds them.
    parts = rng.integers(1, 200, (2, 2, *SHAPE)) / rng.choice([-64, 64], (2, 2, *SHAPE))
    x, y = parts[0] + 1j * parts[1] if dtype in COMPLEX else parts[0]
    y[0, :3] = x[0, :3]
    return x, y


def gap(operation, dtype):
    """What is wrong with the operation on the default device, or None."""

    def compute(x, y, a, b):
        result = operation.ours(x, y)
        yield operation, result.numpy(), result.dtype, operation.numpy(a, b, dtype)

    return _judge(compute, operands(dtype), dtype)


def planning_gap(operation, dtype):
    """The same, for all but its values."""

    def compute(x, y, a, b):
        wt.eval(operation.ours(x, y))
        return []

    return _judge(compute, operands(dtype), dtype)


def fused_gaps(operations, dtype):
    """The same for many elementwise operations, by name. Only after a failure do they run apart.

    Building a kernel costs far more than running it. So each operation is given one layer of a
    stack, in a single expression that is allowed to fuse past the compiler's usual bounds.
    """

    def compute(x, y, a, b):
        layer = wt.asarray(np.arange(len(operations), dtype=np.int32)).reshape(-1, 1, 1)
        stacks, dtypes = {}, []
        for k, operation in enumerate(operations):
            result = operation.ours(x, y)
            dtypes.append(result.dtype)
            carrier = _carrier(result.dtype)
            stacks[carrier] = wt.where(layer == k, result.astype(carrier), stacks.get(carrier, 0))
        del result
        stacks = {carrier: stack.numpy() for carrier, stack in stacks.items()}
        for k, (operation, each) in enumerate(zip(operations, dtypes, strict=True)):
            actual = stacks[_carrier(each)][k]
            actual = actual.real if each.kind == "f" else actual
            yield operation, actual, each, operation.numpy(a, b, dtype)[k]

    stacked = [np.stack([array] * len(operations)) for array in operands(dtype)]
    with patch.multiple(task, _MAX_CALLS=400, _MAX_COST=10**6, _MAX_ACCESSES=100):
        together = _judge(compute, stacked, dtype)
    if not together:
        return {}
    apart = {each.name: found for each in operations if (found := gap(each, dtype))}
    return apart or {"fusion": together}


def _carrier(dtype):
    """A dtype that keeps every bit of this one."""
    return "complex64" if dtype.kind in "fc" else "int64"


def _judge(compute, arrays, dtype):
    try:
        with wt.profile() as profile, warnings.catch_warnings():
            warnings.simplefilter("ignore", wt.FallbackWarning)
            warnings.simplefilter("ignore", RuntimeWarning)
            for outcome in compute(*(wt.asarray(array, dtype) for array in arrays), *arrays):
                if complaint := _compare(*outcome):
                    return complaint
    except Exception as error:
        return f"{type(error).__name__}: {error}"[:500]
    return FALLBACK if profile.fallbacks else None if profile.dispatches else "no kernel ran"


def _compare(operation, actual, dtype, expected):
    if (actual.shape, dtype.kind) != (expected.shape, expected.dtype.kind):
        return f"gave {dtype} {actual.shape}, not {expected.dtype} {expected.shape}"
    if dtype.kind not in "fc":
        right = actual.astype(np.int64) == expected.astype(np.int64)
    elif operation.exact:
        right = actual == expected
    else:
        tolerance = _TOLERANCES.get(str(dtype), 1e-12)
        typical = np.sqrt(np.mean(np.abs(expected) ** 2)) if operation.sums else 1e-3
        rounded = expected.astype(np.float32 if dtype == "bfloat16" else dtype)  # It may overflow.
        right = np.isclose(actual, rounded, tolerance, tolerance * typical, equal_nan=True)
    return None if right.all() else f"gave {actual[~right][0]}, not {expected[~right][0]}"
