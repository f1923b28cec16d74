"""Operation by dtype by backend: each gives NumPy's result from a kernel, or is an allowed gap.

Elementwise functions share kernels, so all of their cells always run. Each other cell costs a build
of its own: those are all planned, and a different dtype of each operation runs on each backend.
With `--backend`, as in `make test-parity` and `make gpu-check`, every cell runs.
"""

import itertools
from unittest.mock import MagicMock, patch

import pytest

import webtensor as wt
from tests.native.parity import cells, functions, grid, page, primitives
from webtensor.api.array import value_of
from webtensor.graph.elementwise import Elementwise
from webtensor.graph.factorisations.base import Factor, Factorisation
from webtensor.graph.fourier import Fft
from webtensor.graph.movement import Concatenate
from webtensor.graph.node import FUNCTIONS, pending
from webtensor.graph.primitive import Primitive
from webtensor.runtime import devices
from webtensor.runtime.gpu import Gpu

pytestmark = pytest.mark.backends(*devices.GPUS)


def is_sampled(operation, dtype, backend):
    dtypes = [each for each in operation.dtypes if not grid.is_allowed(operation, each)]
    turn = 3 * primitives.OPERATIONS.index(operation) + devices.GPUS.index(backend)
    return dtype == dtypes[turn % len(dtypes)]


def planning_gaps(operations, dtype, engine):
    """Finds fallbacks and the compiler's errors, on a backend that does nothing."""
    idle = MagicMock(adapter=engine.backend.adapter, lost="")
    idle.run_timed.return_value = None
    idle.allocate.side_effect = itertools.count()
    gpu = Gpu(idle, engine.name)
    gpu.target = engine.target
    with patch.dict(devices._found, {engine.name: gpu}):
        gaps = {each.name: gap for each in operations if (gap := cells.planning_gap(each, dtype))}
    assert idle.prepare.called or not operations
    return gaps


@pytest.mark.parametrize("dtype", cells.DTYPES)
def test_every_operation_is_like_numpy(engine, dtype, pytestconfig, record_property):
    def select(operations, allowed):
        taking = (each for each in operations if dtype in each.dtypes)
        return [each for each in taking if grid.is_allowed(each, dtype) == allowed]

    fused, apart = select(functions.OPERATIONS, False), select(primitives.OPERATIONS, False)
    allowed, planned = select(grid.OPERATIONS, True), []
    if not pytestconfig.getoption("--backend"):
        planned = [each for each in apart if not is_sampled(each, dtype, engine.name)]
        apart = [each for each in apart if each not in planned]

    engine.target = engine.target._replace(software=False)
    with wt.use(engine.name):
        gaps = cells.fused_gaps(fused, dtype) if fused else {}
        gaps |= {each.name: gap for each in apart if (gap := cells.gap(each, dtype))}
        gaps |= planning_gaps(planned, dtype, engine)
        for each in allowed:
            if (gap := cells.gap(each, dtype)) != cells.FALLBACK:
                gaps[each.name] = gap or "runs on the GPU, so its allowed gap is stale"

    # For the report of `make gpu-check`.
    record_property("right", [(e.name, dtype) for e in fused + apart if e.name not in gaps])
    record_property("allowed", [(e.name, dtype) for e in allowed if e.name not in gaps])
    record_property("gaps", [(name, dtype, gap) for name, gap in gaps.items()])
    assert not gaps, "\n".join(f"{name}: {gap}" for name, gap in gaps.items())


def test_each_allowed_gap_covers_all_that_it_names():
    by_name = {operation.name: operation for operation in grid.OPERATIONS}
    assert len(by_name) == len(grid.OPERATIONS)
    for gap in grid.ALLOWED:
        for name in gap.operations or ():
            assert any(gap.covers(by_name[name], dtype) for dtype in gap.dtypes)


#: These are base classes, but for the last, which is a view.
WITHOUT_A_CELL = {"Composite", "Write", "Normalising", "Packed", "Pooling", "StopGradient"}


def descendants(kind):
    return {each for child in kind.__subclasses__() for each in (child, *descendants(child))}


@pytest.mark.backends("webgpu")
def test_the_grid_has_every_primitive_and_every_function(engine):
    recorded = set()
    with wt.use(engine.name):
        for operation in grid.OPERATIONS:
            assert operation.dtypes, operation.name
            for dtype in (d for d in operation.dtypes if not grid.is_allowed(operation, d)):
                result = operation.ours(*(wt.asarray(x, dtype) for x in cells.operands(dtype)))
                nodes = pending([value_of(result)])
                split = (node for node in nodes if isinstance(node.op, Concatenate | Fft))
                nodes += pending([node.op.decompose(*node.inputs) for node in split])
                recorded.update(node.op for node in nodes)
    rows = {op.name for op in recorded if isinstance(op, Elementwise)}
    assert FUNCTIONS.keys() - rows == set()

    kinds = {
        kind for kind in descendants(Primitive) if kind.__module__.startswith("webtensor.graph")
    }
    kinds -= {Factor, Factorisation, *descendants(Factorisation)}  # One cell stands for them all.
    assert {kind.__name__ for kind in kinds - set(map(type, recorded))} == WITHOUT_A_CELL


@pytest.mark.parametrize(
    ("ours", "complaint"),
    [
        (lambda x, y: x + y * 1.001, "gave "),
        (lambda x, y: (x.astype("float64") + y).astype("float32"), cells.FALLBACK),
        (lambda x, y: x @ y, "ValueError"),
    ],
)
@pytest.mark.backends("webgpu")
def test_a_gap_is_found_and_blamed_on_its_operation(engine, ours, complaint):
    right = cells.Operation("right", (), lambda x, y: x + y, lambda x, y, _: x + y)
    with wt.use(engine.name):
        gaps = cells.fused_gaps([right, right._replace(name="wrong", ours=ours)], "float32")
    assert list(gaps) == ["wrong"] and gaps["wrong"].startswith(complaint)


def test_the_manuals_table_is_current():
    text = page.PAGE.read_text("utf-8")
    assert page.rewritten(text, page.recorded()) == text, "run `make docs`"


def test_a_report_upgrades_only_the_operations_that_ran_on_its_backend():
    from benchmarks.hardware import report
    from benchmarks.hardware.stages import Stage

    probe = Stage([{"adapter": "A card", "software": False, "driver": "1"}], 1, 0, "")
    parity = Stage([{"right": [["conv2d", "float32"]]}], 1, 0, "")
    text = report.render({"cuda": {"probe": probe, "parity": parity}}, rehearsal=False)
    tables = page.tables(page.runs_in(text))
    (row,) = (line for line in tables.split("\n") if line.startswith("| `") and "hardware" in line)
    assert row.startswith("| `conv2d` |")
    assert row.endswith("| emulated | ran on hardware | emulated |")
    assert "A card" in tables
