"""Checks a GPU against NumPy before it is trusted, for a backend that has not run on hardware."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from webtensor.errors import DeviceError
from webtensor.graph import functions, interpreters
from webtensor.graph.dtypes import FLOAT16, FLOAT32, INT32, HostArray
from webtensor.graph.elementwise import cast, where
from webtensor.graph.matmul import matmul
from webtensor.graph.node import Node, apply, leaf
from webtensor.graph.order import Sort
from webtensor.graph.reduction import reduce
from webtensor.graph.scan import Scan
from webtensor.graph.scatter import Scatter
from webtensor.runtime import profiling
from webtensor.runtime.downloads import Download
from webtensor.runtime.gpu import Gpu


class _Case(NamedTuple):
    name: str
    operands: tuple[HostArray, ...]
    on_gpu: Callable[..., Node]
    on_numpy: Callable[..., HostArray]
    #: The relative error allowed. Sums are of small whole numbers, so they are exact in any order.
    tolerance: float = 0.0


def check(gpu: Gpu) -> None:
    """Raises DeviceError, naming the case, unless every one agrees with NumPy."""
    with _unseen(gpu), np.errstate(all="ignore"):
        for case in _cases():
            try:
                problem = interpreters.only((), _difference, gpu, case)
            except (DeviceError, MemoryError) as error:
                problem = str(error)
            if problem:
                raise DeviceError(
                    f"{gpu.backend.adapter.description} failed its check of {case.name} against "
                    f"NumPy, so it is not used. Use 'gpu' instead. The failure: {problem}"
                )


def _cases() -> Iterator[_Case]:
    floats = _pairs(np.float32, [0, 1, -2.5, 3e38, np.inf, -np.inf, np.nan])
    yield _ufuncs("NaN and infinity", floats, "maximum subtract multiply not_equal")

    # A compiler that reassociates, or fuses the multiplication, gets other numbers.
    near_one = np.float32(1) + np.arange(1, 65, dtype=np.float32) / 4096
    yield _Case(
        "rounding",
        (near_one, np.full(64, 1e8, np.float32)),
        lambda x, big: (x * x - cast(cast(x, FLOAT16), FLOAT32)) + ((x + big) - big),
        lambda x, big: (x * x - x.astype(FLOAT16).astype(FLOAT32)) + ((x + big) - big),
    )

    hard = np.array([-60, -1, 1e-6, 0.5, 1.0001, 3, 50, 1e10], np.float32)
    yield _ufuncs("functions", (hard,), "tanh exp log sin sqrt", tolerance=1e-5)

    words = _pairs(np.int32, [0, 1, -1, 7, -7, 33, 2**31 - 1, -(2**31)])
    yield _ufuncs("int32 edge cases", words, "floor_divide remainder multiply bitwise_left_shift")
    # Apple's compiler is reported to get some unsigned quotients wrong near 2**32.
    unsigned = _pairs(np.uint32, [0, 1, 3, 65537, 2**31, 2**32 - 2, 2**32 - 1])
    yield _ufuncs("uint32 edge cases", unsigned, "floor_divide remainder")
    longs = _pairs(np.int64, [0, -1, 7, 2**32 + 5, 2**63 - 1, -(2**63)])
    yield _ufuncs("int64 edge cases", longs, "add multiply floor_divide")

    rows = _whole_numbers(2, 1500)
    yield _Case("sums", (rows,), lambda x: reduce("sum", x, (1,)), lambda x: x.sum(1))
    yield _Case("scans", (rows,), lambda x: apply(Scan("sum", 1), x), lambda x: x.cumsum(1))
    yield _Case(
        "sorting",
        (_whole_numbers(300),),
        lambda x: apply(Sort(0, descending=False, positions=False), x),
        np.sort,
    )
    yield _Case(
        "atomics",
        (np.zeros(7, np.float32), np.arange(600, dtype=INT32) % 7, _whole_numbers(600)),
        lambda *operands: apply(Scatter(functions.add), *operands),
        lambda _, offsets, values: np.bincount(offsets, values),
    )
    # It runs on the matrix units where there are any, and no side is a whole number of tiles.
    matrices = _whole_numbers(70, 45), _whole_numbers(45, 75)
    yield _Case("matmul", matrices, matmul, np.matmul)


def _ufuncs(name: str, operands: tuple[HostArray, ...], names: str, tolerance: float = 0) -> _Case:
    """Each function fills one row of the result, so that one kernel is compiled for them all."""
    ufuncs = names.split()

    def on_gpu(row: Node, *nodes: Node) -> Node:
        values: list[Node] = [getattr(functions, each)(*nodes) for each in ufuncs]
        result = values[0]
        for number, other in enumerate(values[1:], 1):
            result = where(row < number, result, other)
        return result

    def on_numpy(*_: HostArray) -> HostArray:
        return np.stack([getattr(np, each)(*operands) for each in ufuncs])

    rows = np.broadcast_arrays(np.arange(len(ufuncs), dtype=INT32)[:, None], *operands)
    return _Case(name, tuple(map(np.ascontiguousarray, rows)), on_gpu, on_numpy, tolerance)


def _pairs(dtype: type, values: list[float]) -> tuple[HostArray, ...]:
    """Two arrays that put each value beside every other."""
    column: HostArray = np.array(values, dtype)
    return np.repeat(column, column.size), np.tile(column, column.size)


def _whole_numbers(*shape: int) -> HostArray:
    return np.random.default_rng(shape).integers(-50, 50, shape).astype(np.float32)


def _difference(gpu: Gpu, case: _Case) -> str | None:
    result = case.on_gpu(*map(leaf, case.operands))
    gpu.evaluate([result])
    download = Download([result])
    (found,) = download.values(gpu.read(download.parts))
    expected = case.on_numpy(*case.operands)
    agrees = (found == expected) | (np.isnan(found) & np.isnan(expected))
    if case.tolerance:
        agrees |= np.isclose(found, expected, case.tolerance, 0)
    if agrees.all():
        return None
    return f"it computed {found[~agrees][0]} where NumPy has {expected[~agrees][0]}."


@contextmanager
def _unseen(gpu: Gpu) -> Iterator[None]:
    """The first use of a device may come inside a profile."""
    fields = [field for each in profiling.active for field in vars(each).values()]
    logs = [(log, len(log)) for log in fields if isinstance(log, list)]
    try:
        yield
    finally:
        for log, length in logs:
            del log[length:]
        gpu.pool.collect()
        gpu.pool.peak = gpu.pool.live
